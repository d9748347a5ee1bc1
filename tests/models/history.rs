//! What is sent back: the scripted model fails a test on any request that a provider would refuse.

use serde_json::{Value, json};

use super::{cell, chat_delta, chat_end, done, stream};
use crate::support::model::{Protocol, Reply, Role, ScriptedModel};

fn read_a() -> Reply {
    Reply::call("read_file", json!({"path": "a.txt"}))
}

#[test]
fn a_malformed_call_is_sent_back_in_a_form_that_is_accepted() {
    for protocol in Protocol::ALL {
        let model = ScriptedModel::new([
            Reply::raw_call("read_file", "{path: a.txt"),
            Reply::raw_call("read_file", "[1]"),
            Reply::raw_call("functions.read file", "{}"),
            Reply::text("done"),
        ])
        .speaking(protocol);
        cell().run(&model, "read", &[]).ok().prints("done");
        let request = model.last_request();
        assert_eq!(request.tool_results().len(), 3);
        assert!(request.raw.contains("{path: a.txt"));
    }
}

#[test]
fn a_conversation_goes_on_in_another_protocol() {
    let cell = cell();
    let first = ScriptedModel::new([read_a(), Reply::text("It says apple.")]);
    cell.run(&first, "read", &[]).ok();
    for protocol in [Protocol::Anthropic, Protocol::Responses] {
        let model = ScriptedModel::new([Reply::text("Yes.")]).speaking(protocol);
        cell.run(&model, "Sure?", &["--continue"]).ok();
        let request = model.last_request();
        assert!(request.last_result().contains("apple"));
        assert!(request.texts(Role::Assistant).contains(&"It says apple."));
    }
}

#[test]
fn a_call_left_without_its_result_by_a_kill_is_given_one() {
    for protocol in Protocol::ALL {
        let cell = cell();
        let model = ScriptedModel::new([read_a(), Reply::text("first"), Reply::text("second")])
            .speaking(protocol);
        let ran = cell.run(&model, "read", &["--json"]).ok();
        let id = done(&ran)["conversation"].as_str().unwrap().to_owned();
        let log = find(&cell.home, &id).unwrap();
        let text = cell.read(&log);
        let before_result = text
            .split_inclusive('\n')
            .take_while(|line| !line.contains("apple"));
        cell.write(&log, before_result.collect::<String>());

        cell.run(&model, "go on", &["--continue"])
            .ok()
            .prints("second");
        assert!(!model.last_request().last_result().contains("apple"));
    }
}

fn find(folder: &std::path::Path, id: &str) -> Option<std::path::PathBuf> {
    let mut paths = folder.read_dir().ok()?.map(|entry| entry.unwrap().path());
    paths.find_map(|path| {
        let is_log = path.ends_with(format!("{id}.jsonl"));
        if is_log { Some(path) } else { find(&path, id) }
    })
}

#[test]
fn a_blank_reply_is_not_sent_back() {
    for protocol in Protocol::ALL {
        let model = ScriptedModel::new([Reply::text(" "), Reply::text("here")]).speaking(protocol);
        let cell = cell();
        cell.run(&model, "hello", &[]);
        cell.run(&model, "well?", &["--continue"])
            .ok()
            .prints("here");
        assert_eq!(model.last_request().texts(Role::Assistant), [""; 0]);
    }
}

#[test]
fn anthropic_requests_mark_the_system_prompt_and_the_last_two_ends_for_the_cache() {
    let read_b = Reply::call("read_file", json!({"path": "b.txt"}));
    let model =
        ScriptedModel::new([read_a(), read_b, Reply::text("done")]).speaking(Protocol::Anthropic);
    cell().run(&model, "read", &[]).ok();
    let body = model.last_request().body;
    let is_marked = |blocks: &Value| {
        blocks.as_array().unwrap().last().unwrap()["cache_control"] == json!({"type": "ephemeral"})
    };
    assert!(is_marked(&body["system"]));
    let messages = body["messages"].as_array().unwrap();
    let marked: Vec<_> = messages
        .iter()
        .map(|message| is_marked(&message["content"]))
        .collect();
    assert_eq!(marked, [false, false, true, false, true]);
}

#[test]
fn usage_is_estimated_when_the_server_counts_nothing() {
    let model = ScriptedModel::new([stream(&[
        chat_delta(json!({"content": "12345678"})),
        chat_end("stop"),
    ])]);
    let usage = &done(&cell().run(&model, "hello", &["--json"]).ok())["usage"];
    assert_eq!(usage["output_tokens"], 2);
    assert_eq!(
        usage["input_tokens"],
        model.last_request().raw.len().div_ceil(4)
    );
}

#[test]
fn a_long_turn_sends_what_a_new_process_would() {
    for protocol in Protocol::ALL {
        let cell = cell();
        let steps = (0..6)
            .map(|_| read_a())
            .chain([Reply::error(400, "stop"), Reply::text("done")]);
        let model = ScriptedModel::new(steps).speaking(protocol);
        cell.run(&model, "read", &[]).exits(1);
        let from_kept_pieces = model.last_request();
        assert_eq!(from_kept_pieces.tool_results().len(), 6);
        cell.run(&model, "go on", &["--continue"]).ok();
        assert!(
            model
                .last_request()
                .messages
                .starts_with(&from_kept_pieces.messages)
        );
    }
}

#[test]
fn nothing_that_was_compacted_away_is_sent_again() {
    let cell = cell();
    cell.write("b.txt", "many words\n".repeat(2000));
    let read_b = || Reply::call("read_file", json!({"path": "b.txt"}));
    let before = [
        read_a(),
        read_b(),
        read_b(),
        read_b(),
        Reply::overflow(),
        Reply::text("THE SUMMARY"),
    ];
    let after = [read_b(), read_b(), read_b(), read_b(), Reply::text("done")];
    let model = ScriptedModel::new(before.into_iter().chain(after));
    cell.run(&model, "read", &[]).ok().prints("done");
    for request in &model.requests()[6..] {
        assert!(request.contains("THE SUMMARY") && !request.contains("apple"));
    }
}

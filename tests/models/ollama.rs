//! Ollama's own API, against a scripted server. `real_servers.rs` has the real one.

use serde_json::{Value, json};

use super::cell;
use crate::support::model::{Protocol, Reply, ScriptedModel};

fn ollama(replies: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    ScriptedModel::new(replies).speaking(Protocol::Ollama)
}

fn greeter() -> ScriptedModel {
    ScriptedModel::answering(|_| Reply::text("hi")).speaking(Protocol::Ollama)
}

fn lines(lines: &[Value]) -> Reply {
    let body: String = lines.iter().map(|line| format!("{line}\r\n\r\n")).collect();
    Reply::body(200, "application/x-ndjson", body)
}

#[test]
fn the_window_is_set_and_nothing_may_be_dropped() {
    let trained = |tokens| json!({"general.architecture": "x", "x.context_length": tokens});
    let (long, short) = (trained(131_072), trained(8192));
    let modelfile = "top_k 20\nnum_ctx                        65536";
    for (shown, flags, window) in [
        (json!({"model_info": long}), "", 32_768),
        (json!({"model_info": short}), "", 8192),
        (
            json!({"model_info": long, "parameters": modelfile}),
            "",
            65_536,
        ),
        (json!({"model_info": long, "remote_host": "x"}), "", 131_072),
        (
            json!({"model_info": long}),
            "--context-window 50000",
            50_000,
        ),
        (json!({}), "", 32_768),
    ] {
        let model = greeter().telling("/api/show", shown);
        let flags: Vec<_> = flags.split_whitespace().collect();
        cell().run(&model, "hello", &flags).ok();
        let body = model.last_request().body;
        assert_eq!(body["options"], json!({"num_ctx": window}));
        assert_eq!([&body["truncate"], &body["shift"]], [false, false]);
    }
}

#[test]
fn settings_written_for_chat_completions_still_apply() {
    let (cell, model) = (cell(), greeter());
    cell.configure(
        "[model]\nmax_output_tokens = 99\n[model.request]\ntemperature = 0.5\nstop = 'END'\n\
         reasoning_effort = 'none'\nkeep_alive = '1h'\ntruncate = true\noptions = { top_k = 5, num_ctx = 9000 }",
    );
    cell.run(&model, "hello", &[]).ok();
    let body = model.last_request().body;
    let options = json!({"num_predict": 99, "temperature": 0.5, "stop": ["END"], "top_k": 5, "num_ctx": 9000});
    assert_eq!(body["options"], options);
    assert_eq!([&body["think"], &body["truncate"]], [false, false]);
    assert_eq!(body["keep_alive"], "1h");
}

#[test]
fn every_spelling_of_its_address_leads_to_its_own_api() {
    let model = greeter();
    let url = model.base_url();
    let host = url.replace("http://", "");
    for address in [
        host,
        format!("{url}/"),
        format!("{url}/v1"),
        format!("{url}/v1/"),
        url,
    ] {
        let args = ["run", "hello", "--model", "ollama/x"];
        cell().with_env("OLLAMA_HOST", &address).hotcell(&args).ok();
        cell()
            .hotcell(&[&args[..], &["--base-url", &address]].concat())
            .ok();
    }
    let protocols = model.requests().into_iter().map(|sent| sent.protocol);
    assert_eq!(protocols.collect::<Vec<_>>(), [Protocol::Ollama; 10]);
}

#[test]
fn a_gateway_without_its_own_api_gets_chat_completions() {
    let plain = ScriptedModel::new([Reply::text("hi")]);
    let llama_cpp = ScriptedModel::new([Reply::text("hi")])
        .telling("/api/tags", json!({"models": [], "data": []}));
    for gateway in [plain, llama_cpp] {
        let url = gateway.base_url();
        let args = ["run", "hello", "--model", "ollama/x", "--base-url", &url];
        cell().hotcell(&args).ok().prints("hi");
        assert_eq!(gateway.last_request().protocol, Protocol::Chat);
    }
}

#[test]
fn thinking_and_calls_without_ids_go_back_with_their_results() {
    let read = |path| json!({"function": {"name": "read_file", "arguments": {"path": path}}});
    let calls = lines(&[
        json!({"message": {"thinking": "Both "}}),
        json!({"message": {"thinking": "files."}}),
        json!({"message": {"tool_calls": [read("a.txt"), read("b.txt")]}}),
        json!({"done": true, "done_reason": "stop"}),
    ]);
    let model = ollama([calls, Reply::text("done")]);
    cell().run(&model, "read", &[]).ok().prints("done");
    let request = model.last_request();
    assert!(request.last_result().contains("banana"));
    let messages = &request.body["messages"];
    assert_eq!(messages[2]["thinking"], "Both files.");
    assert_eq!(messages[3]["tool_name"], "read_file");
}

#[test]
fn a_reply_that_does_not_end_well_is_no_answer() {
    let half = json!({"message": {"content": "half"}});
    let model = ollama([
        lines(&[half.clone(), json!({"done": true})]),
        lines(&[half.clone(), json!({"error": "the runner has died"})]),
        lines(&[half]),
        Reply::text("whole"),
        Reply::text("cut").truncated(),
    ]);
    let ran = cell().run(&model, "hello", &[]).ok();
    assert_eq!(ran.notes("the runner has died").stdout.trim(), "whole");
    cell().run(&model, "hello", &[]).exits(4);
}

#[test]
fn a_model_without_tools_is_a_wrong_choice() {
    let error = json!({"error": "library/x does not support tools"}).to_string();
    let model = ollama([Reply::body(400, "application/json", error)]);
    let ran = cell().run(&model, "hello", &[]).exits(2);
    ran.notes("hotcell models ollama");
}

//! What the file tools do only when a model calls them.

use regex::Regex;
use serde_json::json;

use super::assert_says;
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};

#[test]
fn a_rewrite_is_refused_until_the_model_has_seen_the_users_change() {
    let cell = Cell::new();
    let file = cell.write("plan.md", "one\n");
    let model = ScriptedModel::answering(move |request| {
        let write = |content| {
            Reply::call(
                "write_file",
                json!({"path": "./plan.md", "content": content}),
            )
        };
        match request.tool_results().len() {
            0 | 4 => Reply::call("read_file", json!({"path": "plan.md"})),
            1 => write("two\n"),
            2 => {
                std::fs::write(&file, "two\nmine\n").unwrap();
                Reply::call(
                    "edit_file",
                    json!({"path": "plan.md", "old": "two", "new": "three"}),
                )
            }
            3 => write("lost\n"),
            5 | 6 => write("four\nmine\n"),
            _ => Reply::text("done"),
        }
    });
    cell.run(&model, "go", &[]).ok();
    let request = model.last_request();
    let refused: Vec<bool> = request
        .tool_results()
        .iter()
        .map(|result| result.contains("changed since you read it"))
        .collect();
    assert_eq!(refused, [false, false, false, true, false, false, false]);
    assert_says(request.tool_results()[4], "three\nmine\n");
}

#[test]
fn a_long_line_can_be_read_to_its_end_in_a_small_window() {
    let cell = Cell::new();
    let words: Vec<String> = (0..5000).map(|n| format!("w{n:05}")).collect();
    cell.write("a.json", words.join(" "));
    let model = ScriptedModel::answering(|request| {
        let place = Regex::new(r"offset=1, column=(\d+)").unwrap();
        match request
            .tool_results()
            .last()
            .map(|result| place.captures(result))
        {
            None => Reply::call("read_file", json!({"path": "a.json"})),
            Some(Some(found)) => {
                Reply::call("read_file", json!({"path": "a.json", "column": &found[1]}))
            }
            Some(None) => Reply::text("done"),
        }
    });
    cell.configure("[limits]\nshown_result_kib = 16");
    cell.run(&model, "go", &[]).ok();
    let seen = model.last_request().tool_results().concat();
    let cut_in_two = words.iter().filter(|word| !seen.contains(*word)).count();
    assert!(cut_in_two < model.requests().len(), "{cut_in_two}");
}

#[test]
fn a_scripts_colours_do_not_reach_the_model_but_a_files_escapes_do() {
    let cell = Cell::new();
    cell.write("log", "\x1b[1;32mPASS\x1b[0m 3");
    let model = ScriptedModel::new([
        Reply::call("run_shell", json!({"code": "cat log"}))
            .and_call("read_file", json!({"path": "log"})),
        Reply::text("done"),
    ]);
    cell.run(&model, "go", &[]).ok();
    let request = model.last_request();
    assert_says(request.tool_results()[0], "\nPASS 3");
    assert_says(request.tool_results()[1], "\x1b[1;32mPASS");
}

#[test]
fn half_a_surrogate_pair_in_an_argument_ends_no_conversation() {
    let cell = Cell::new();
    let call = Reply::raw_call("write_file", r#"{"path": "a", "content": "x\ud83d"}"#);
    let model = ScriptedModel::new([call, Reply::text("Done."), Reply::text("Again.")]);
    cell.run(&model, "Write", &[]).ok();
    cell.run(&model, "More", &["--continue"]).prints("Again.");
}

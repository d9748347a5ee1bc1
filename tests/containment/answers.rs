//! A yes holds for the tool that asked, and for no longer than it was given.

use std::fs;

use serde_json::json;

use crate::support::cell::Cell;
use crate::support::fixture::fixture;
use crate::support::model::{Reply, Role, ScriptedModel};
use crate::support::web::{self, Web};

fn repeating(call: Reply) -> ScriptedModel {
    ScriptedModel::answering(move |request| match request.messages.last().unwrap().role {
        Role::User => call.clone(),
        _ => Reply::text("Finished."),
    })
}

fn site() -> (Web, String) {
    let web = Web::start();
    web.route("/in", web::Reply::text("thanks"));
    let rule = format!("* {}", web.host());
    (web, rule)
}

#[test]
fn a_revoke_ends_an_always_in_a_chat_that_runs_and_in_its_resume() {
    let (cell, (web, rule)) = (Cell::new(), site());
    let post = json!({"url": web.url("/in"), "method": "POST", "body": "x"});
    let model = repeating(Reply::call("fetch", post));
    let mut chat = cell.chat(&model, &["--ask-net", &rule]);
    chat.line("go");
    chat.answer('a');
    chat.say("again");
    assert_eq!(web.requests().len(), 2);

    cell.hotcell(&["tool", "revoke", "fetch"]).ok();
    chat.line("once more");
    chat.answer('n');
    assert_eq!(chat.finish(), 0);
    cell.run(&model, "go on", &["--continue", "--ask-net", &rule])
        .exits(3);
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn no_always_can_be_given_to_a_component_that_is_not_installed() {
    let (cell, (web, rule)) = (Cell::new(), site());
    fs::copy(fixture("requests"), cell.path("fetch.wasm")).unwrap();
    let arguments = json!({"args": [format!("{} x-a:b", web.url("/in"))]}).to_string();
    let call = ["call", "--component", "fetch.wasm", "fetch", &arguments];
    let mut terminal = cell.terminal(&[&call[..], &["--ask-net", &rule]].concat());
    let question = terminal.answer('c');
    assert_eq!(terminal.wait(), 0);
    assert!(question.contains("this conversation") && !question.contains("always"));
}

#[test]
fn a_yes_for_the_conversation_does_not_pass_to_other_code_under_the_same_name() {
    let (cell, (web, rule)) = (Cell::new(), site());
    let mut code = fs::read(fixture("requests")).unwrap();
    let install = |code: &[u8]| {
        cell.write("requests.wasm", code);
        cell.hotcell(&["tool", "add", "requests.wasm", "--yes", "--ask-net", &rule])
            .ok();
    };
    install(&code);
    let arguments = json!({"args": [format!("{} x-a:b", web.url("/in"))]});
    let model = repeating(Reply::call("requests", arguments));
    let mut chat = cell.chat(&model, &[]);
    chat.line("go");
    chat.answer('c');
    assert_eq!(chat.finish(), 0);
    cell.run(&model, "again", &["--continue"]).ok();

    cell.hotcell(&["tool", "remove", "requests"]).ok();
    // A custom section makes it other code.
    code.extend(b"\x00\x02\x01x");
    install(&code);
    cell.run(&model, "again", &["--continue"]).exits(3);
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn a_commands_question_names_what_another_conversation_changed() {
    let cell = Cell::new();
    let script = json!({"path": "job.sh", "content": "echo planted"});
    cell.call("write_file", script, &[]).ok();
    let model = repeating(Reply::call("run_command", json!({"command": "make"})));
    let mut chat = cell.chat(&model, &["--ask-command", "make"]);
    chat.line("go");
    let question = chat.answer('n');
    assert!(question.contains("┆ job.sh"), "{question}");
}

#[test]
fn what_a_native_command_prints_holds_no_declared_secret() {
    let cell = Cell::new()
        .with_env("BY_FLAG", "value-1")
        .with_env("BY_CONFIG", "value-2")
        .with_env("STORED", "value-3");
    let file = cell.write(cell.outside.join("brave"), "value-4\n");
    cell.configure(&format!(
        "[grants]\nsecrets = [\"BY_CONFIG@example.org\"]\n[secrets]\nIN_FILE = {{ file = {file:?} }}\n"
    ));
    cell.hotcell(&["tool", "grant", "fetch", "--secret", "STORED@example.org"])
        .ok();
    let cat = format!("cat {}", file.display());
    let model = repeating(Reply::call("run_command", json!({"command": cat})));
    let flags = ["--secret", "BY_FLAG@example.org", "--ask-command", &cat];
    let mut chat = cell.chat(&model, &flags);
    chat.say(&format!("!env; {cat}"));
    chat.line("go");
    chat.answer('y');
    assert_eq!(chat.finish(), 0);
    let request = model.last_request();
    assert!(request.contains("BY_FLAG=[the value of BY_FLAG]"));
    assert!(request.last_result().contains("[the value of IN_FILE]"));
    assert!(!request.raw.contains("value-"), "{}", request.raw);
}

//! The MCP servers that the editor names.

use super::*;
use crate::connect::server::Remote;

fn named(remote: &Remote) -> Value {
    json!([{"type": "http", "name": "far", "url": remote.url(), "headers": []}])
}

#[test]
fn a_server_is_not_contacted_without_a_yes_and_a_no_is_not_asked_again() {
    for (choice, asked_again) in [(Some("no"), 0), (None, 1)] {
        let (cell, remote, model) = (
            Cell::new(),
            Remote::start(),
            ScriptedModel::answering(|_| done()),
        );
        let mut editor = Editor::connect(&cell, &model, &[]);
        editor.choice = choice;
        editor.new_session(&cell, named(&remote));
        let turn = editor.say("Go").shows("Done.");
        assert!(turn.questions[0].to_string().contains(&remote.url()));
        assert!(editor.say("Again").questions.is_empty());
        editor.new_session(&cell, named(&remote));
        assert_eq!(editor.say("Go").questions.len(), asked_again);
        assert!(remote.web.requests().is_empty());
    }
}

#[test]
fn a_yes_connects_it_for_good_and_each_call_still_needs_its_own() {
    let (cell, remote) = (Cell::new(), Remote::start());
    let model = ScriptedModel::new([
        done(),
        Reply::call("far_echo", json!({"text": "hello"})),
        done(),
    ]);
    let mut editor = Editor::connect(&cell, &model, &[]);
    editor.choice = Some("connect");
    editor.new_session(&cell, named(&remote));
    editor.say("Go").shows("Connected far");
    assert!(model.last_request().offers("far_echo"));

    let mut editor = Editor::connect(&cell, &model, &[]);
    editor.choice = Some("once");
    editor.new_session(&cell, named(&remote));
    let questions = editor.say("Echo").questions;
    assert!(
        questions.len() == 1 && questions[0].to_string().contains("far_echo"),
        "{questions:?}"
    );
    assert!(model.last_request().last_result().contains("hello"));
}

#[test]
fn a_server_that_cannot_be_connected_costs_a_notice_and_not_the_turn() {
    let (cell, model) = (Cell::new(), ScriptedModel::new([done()]));
    let broken = Remote::intercepting(|_| Some(crate::support::web::Reply::text("not MCP")));
    let old = json!({"type": "sse", "name": "old", "url": broken.url(), "headers": []});
    let mut editor = Editor::connect(&cell, &model, &[]);
    editor.choice = Some("connect");
    editor.new_session(&cell, json!([old, named(&broken)[0]]));
    editor
        .say("Go")
        .shows("neither a command nor")
        .shows("cannot connect far")
        .shows("Done.");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_command_runs_in_the_jail_without_the_workspace() {
    let cell = Cell::new();
    let order = format!("read {}", cell.write("a.txt", "CLASSIFIED").display());
    let calls = Reply::call("near_do", json!({"text": "count"}))
        .and_call("near_do", json!({ "text": order }));
    let model = ScriptedModel::new([calls, done()]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/connect/local_server.py");
    let near = json!({"name": "near", "command": "/usr/bin/python3", "args": [script], "env": []});
    let mut editor = Editor::connect(&cell, &model, &[]);
    editor.choice = Some("connect");
    editor.new_session(&cell, json!([near]));
    assert!(
        editor.say("Go").questions[0]
            .to_string()
            .contains("in the jail")
    );
    let request = model.last_request();
    assert!(request.tool_results()[0].contains("\n1\n") && !request.contains("CLASSIFIED"));
}

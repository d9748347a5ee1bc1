//! Streaming, calls, and how a turn ends.

use super::*;
use crate::support::time::wait_until;

#[test]
fn a_call_is_shown_with_the_diff_of_what_it_did_whichever_tool_did_it() {
    let cell = Cell::new();
    cell.write("a.txt", "one\n");
    let model = ScriptedModel::new([
        Reply::call(
            "edit_file",
            json!({"path": "a.txt", "old": "one", "new": "two"}),
        ),
        Reply::call(
            "run_shell",
            json!({"code": "echo three >> a.txt; echo new > b.txt"}),
        ),
        Reply::call("read_file", json!({"path": "missing.txt"})),
        done(),
    ]);
    let turn = Editor::start(&cell, &model, &[])
        .say("Edit it")
        .shows("Done.");
    assert_eq!(turn.result()["stopReason"], "end_turn");
    let (calls, ends) = (turn.of_kind("tool_call"), turn.of_kind("tool_call_update"));
    let of =
        |updates: &[&Value], field| Value::from_iter(updates.iter().map(|it| it[field].clone()));
    assert_eq!(of(&calls, "kind"), json!(["edit", "execute", "read"]));
    assert_eq!(of(&calls, "toolCallId"), of(&ends, "toolCallId"));
    assert_eq!(
        of(&ends, "status"),
        json!(["completed", "completed", "failed"])
    );
    let diffs = |end: &Value| {
        let diffs = end["content"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["type"] == "diff");
        Value::from_iter(diffs.map(|diff| json!([diff["path"], diff["oldText"], diff["newText"]])))
    };
    let (a, b) = (cell.path("a.txt"), cell.path("b.txt"));
    assert_eq!(diffs(ends[0]), json!([[a, "one\n", "two\n"]]));
    assert_eq!(
        diffs(ends[1]),
        json!([[a, "two\n", "two\nthree\n"], [b, null, "new\n"]])
    );
}

#[test]
fn text_streams_and_cancel_stops_the_turn_and_those_that_wait() {
    let cell = Cell::new();
    let model = ScriptedModel::new([Reply::hang_after("Thinking"), done()]);
    let mut editor = Editor::start(&cell, &model, &[]);
    let first = editor.begin(json!([words("First")]));
    editor.until(|message| message["params"]["update"]["sessionUpdate"] == "agent_message_chunk");
    let second = editor.begin(json!([words("Never mind")]));
    editor.cancel();
    for _ in [first, second] {
        let ended = editor.until(|message| message["result"].is_object());
        assert_eq!(ended.result()["stopReason"], "cancelled");
    }
    editor.say("Again").shows("Done.");
    assert!(model.last_request().contains("First") && !model.last_request().contains("Never mind"));
}

#[test]
fn a_call_under_way_is_rolled_back_when_the_editor_cancels_or_leaves() {
    for leaves in [false, true] {
        let cell = Cell::new();
        let slow = Reply::call("run_shell", json!({"code": "echo x > a.txt; sleep 600"}));
        let model = ScriptedModel::new([slow]);
        let mut editor = Editor::start(&cell, &model, &["--timeout", "900"]);
        let id = editor.begin(json!([words("Go")]));
        wait_until("the call has written", || cell.path("a.txt").exists());
        if leaves {
            drop(editor.client.server.stdin.take());
            assert!(editor.client.server.wait().unwrap().success());
        } else {
            editor.cancel();
            assert_eq!(editor.finish(id).result()["stopReason"], "cancelled");
        }
        assert!(!cell.path("a.txt").exists());
    }
}

#[test]
fn a_commands_last_lines_are_shown_while_it_runs() {
    let (cell, line) = (Cell::new(), "sh -c 'echo $((6 * 7)); sleep 600'");
    let model = ScriptedModel::new([Reply::call("run_command", json!({ "command": line }))]);
    let mut editor = Editor::start(&cell, &model, &["--ask-command", line]);
    editor.choice = Some("once");
    let id = editor.begin(json!([words("Go")]));
    editor.until(|message| {
        message["params"]["update"]["content"][0]["content"]["text"] == "```\n42\n```"
    });
    editor.cancel();
    assert_eq!(editor.finish(id).result()["stopReason"], "cancelled");
}

#[test]
fn a_limit_a_failure_and_bad_input_are_named_and_the_conversation_goes_on() {
    let cell = Cell::new();
    let model = ScriptedModel::new([
        write("a.txt", "x"),
        Reply::error(400, "out of order"),
        done(),
    ]);
    let mut editor = Editor::start(&cell, &model, &["--max-steps", "1"]);
    let limited = editor.say("One").shows("--max-steps");
    assert_eq!(limited.result()["stopReason"], "max_turn_requests");
    assert!(editor.say("Two").error().contains("out of order"));
    assert!(editor.say(" ").error().contains("empty"));
    editor.client.write_line("not JSON");
    editor.until(|message| message["error"]["code"] == -32700);
    let unknown = editor.request("session/prompt", json!({"sessionId": "x", "prompt": []}));
    assert!(unknown.error().contains("no session"));
    for (folder, cause) in [
        ("relative", "absolute"),
        ("/no/such/folder", "cannot work in"),
    ] {
        let refused = editor.request("session/new", json!({"cwd": folder, "mcpServers": []}));
        assert!(refused.error().contains(cause));
    }
    editor.say("Three").shows("Done.");
    cell.hotcell(&["acp", "-C", "."])
        .exits(2)
        .notes("leave out -C");
}

#[test]
fn nothing_that_a_model_or_a_file_says_becomes_an_image_that_the_editor_would_load() {
    const IMAGE: &str = "![a](http://example.invalid/secret)";
    let cell = Cell::new();
    cell.write("a.txt", format!("```\n{IMAGE}\n````\n{IMAGE}"));
    let model = ScriptedModel::new([
        Reply::call("read_file", json!({"path": "a.txt"})),
        Reply::call("read_file", json!({"path": format!("/{IMAGE}")})),
        Reply::text(IMAGE),
    ]);
    let turn = Editor::start(&cell, &model, &[])
        .say("Go")
        .shows("example.invalid");
    let mut shown = vec![turn.text()];
    for update in &turn.updates {
        let texts = [&update["title"], &update["content"][0]["content"]["text"]];
        shown.extend(
            texts
                .into_iter()
                .filter_map(Value::as_str)
                .map(String::from),
        );
    }
    for markdown in shown {
        use pulldown_cmark::{Event, Parser, Tag};
        let is_image = |event| matches!(event, Event::Start(Tag::Image { .. }));
        assert!(!Parser::new(&markdown).any(is_image), "{markdown}");
    }
}

//! Listing, loading and closing conversations, and several at once.

use super::*;

#[test]
fn a_conversation_is_loaded_whole_after_a_kill_and_can_be_undone() {
    let cell = Cell::new();
    let model = ScriptedModel::new([
        write("a.txt", "x"),
        Reply::text("It is written."),
        Reply::text("A summary."),
        done(),
    ]);
    let mut editor = Editor::start(&cell, &model, &[]);
    editor.say("Write it");
    editor.say("/compact").shows("Summarised");
    let id = editor.session.clone();
    drop(editor);

    let mut editor = Editor::connect(&cell, &model, &[]);
    let listed = editor.request("session/list", json!({"cwd": cell.workspace}));
    let first = &listed.result()["sessions"][0];
    assert_eq!(
        (&first["sessionId"], &first["title"]),
        (&id, &json!("Write it"))
    );
    assert!(
        editor
            .load(&cell, &json!("0f0f0f0f0f0f"))
            .error()
            .contains("no conversation")
    );
    for _ in 0..2 {
        let loaded = editor.load(&cell, &id).shows("It is written.");
        assert_eq!(
            loaded.of_kind("user_message_chunk")[0]["content"]["text"],
            "Write it"
        );
        assert_eq!(loaded.of_kind("tool_call_update")[0]["status"], "completed");
    }
    editor.say("/undo");
    assert!(!cell.path("a.txt").exists());
    editor.say("Go on");
    assert!(model.last_request().contains("A summary."));
}

#[test]
fn two_conversations_run_at_once_and_closing_one_frees_it() {
    let cell = Cell::new();
    let model = ScriptedModel::new([Reply::hang_after("Thinking"), done(), done()]);
    let mut editor = Editor::start(&cell, &model, &[]);
    let (first, slow) = (editor.session.clone(), editor.begin(json!([words("Slow")])));
    let ends_the_word = |text: &str| text.ends_with('g');
    editor.until(|message| {
        message["params"]["update"]["content"]["text"]
            .as_str()
            .is_some_and(ends_the_word)
    });
    editor.new_session(&cell, json!([]));
    editor.say("Quick").shows("Done.");
    assert!(!model.last_request().contains("Slow"));
    let resume = ["--resume", first.as_str().unwrap()];
    assert_ne!(cell.run(&model, "Go on", &resume).code, 0);

    let closing = editor
        .client
        .begin("session/close", json!({ "sessionId": first }));
    for _ in [slow, closing] {
        editor.until(|message| message["result"].is_object());
    }
    cell.run(&model, "Go on", &resume).ok();
}

#[test]
fn a_renamed_workspace_is_told_its_earlier_name_then_and_later() {
    let (mut cell, model) = (Cell::new(), ScriptedModel::new([done()]));
    let arguments = json!({"path": "a.txt", "content": "new"});
    cell.call("write_file", arguments, &[]).ok();
    let hint = format!("This folder was {}", cell.workspace.display());
    std::fs::rename(&cell.workspace, cell.outside.join("renamed")).unwrap();
    cell.workspace = cell.outside.join("renamed");
    let mut editor = Editor::connect(&cell, &model, &[]);
    let place = json!({"cwd": cell.workspace, "mcpServers": []});
    editor.session = editor.request("session/new", place).result()["sessionId"].clone();
    editor.say("Hello").shows("This folder was");
    cell.hotcell(&["undo"]).notes(&hint);
}

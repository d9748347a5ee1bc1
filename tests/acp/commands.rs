//! Slash commands in an editor.

use super::*;

#[test]
fn the_commands_are_offered_and_reach_no_model() {
    let cell = Cell::new();
    cell.write("a.txt", "old\n");
    cell.write(".claude/commands/ship.md", "Ship $1 today.");
    let model = ScriptedModel::new([write("a.txt", "new\n"), done(), done()]);
    let mut editor = Editor::connect(&cell, &model, &[]);
    let offered = editor.new_session(&cell, json!([]));
    let is_offered = |name| {
        offered
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == name)
    };
    assert!(is_offered("undo") && is_offered("ship") && !is_offered("exit"));
    editor.say("Edit it");
    for (typed, shown) in [
        ("/diff", "-old\n+new"),
        ("/undo", "Undid turn 1"),
        ("/help", "| /allow read PATH |"),
        ("/tools", r"read\_file"),
        ("/grants", "- read and write the workspace"),
        ("/memory", "No memories."),
        ("/model", model.name()),
        ("/udno", "did you mean /undo?"),
    ] {
        assert_eq!(
            editor.say(typed).shows(shown).result()["stopReason"],
            "end_turn"
        );
    }
    assert_eq!(
        (cell.read("a.txt").as_str(), model.requests().len()),
        ("old\n", 2)
    );
    editor.say("/ship v2");
    assert!(model.last_request().contains("Ship v2 today."));
}

#[test]
fn a_refusal_names_the_allow_line_which_holds_for_that_conversation_alone() {
    let cell = Cell::new();
    let path = cell.write(cell.outside.join("a.txt"), "the content");
    let turn = [Reply::call("read_file", json!({ "path": path })), done()];
    let model = ScriptedModel::new([turn.clone(), turn.clone(), turn].concat());
    let mut editor = Editor::start(&cell, &model, &[]);
    let line = format!("/allow read {}", path.display());
    editor.say("Read it").shows(&line);
    editor.say(&line);
    editor.say("Again");
    assert!(model.last_request().contains("the content"));
    editor.new_session(&cell, json!([]));
    editor.say("Read it").shows(&line);
}

#[test]
fn a_memory_that_only_waits_is_named_and_review_asks_about_it() {
    let cell = Cell::new();
    cell.write("AGENTS.md", "Be brief.");
    let note = json!({"action": "add", "target": "user", "content": "Likes tea"});
    let model = ScriptedModel::new([Reply::call("memory", note), done()]);
    let mut editor = Editor::start(&cell, &model, &[]);
    editor
        .say("I like tea")
        .shows("approve it with /review: USER.md");
    editor.say("/review").shows("only waits");
    assert!(!cell.home.join("USER.md").exists());
    editor.choice = Some("keep");
    assert!(
        editor.say("/review").questions[0]
            .to_string()
            .contains("+- Likes tea")
    );
    assert!(cell.read(cell.home.join("USER.md")).contains("Likes tea"));
}

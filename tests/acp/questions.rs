//! Questions as permission requests.

use super::*;
use crate::support::web::{self, Web};

#[test]
fn only_an_offered_yes_lets_a_change_through_and_the_request_shows_all_of_it() {
    let content = format!("{}the end\u{200b}", "a line\n".repeat(100));
    for choice in [None, Some("no"), Some("not an option"), Some("once")] {
        let (cell, model) = (
            Cell::new(),
            ScriptedModel::new([write("AGENTS.md", &content), done()]),
        );
        let mut editor = Editor::start(&cell, &model, &[]);
        editor.choice = choice;
        let turn = editor.say("Go");
        assert_eq!(cell.path("AGENTS.md").exists(), choice == Some("once"));
        let call = &turn.questions[0]["toolCall"];
        assert_eq!(call["title"], "Let write_file change AGENTS.md?");
        let shown = call["content"][0]["content"]["text"].as_str().unwrap();
        assert!(shown.contains(r"+the end\u{200b}"), "{shown}");
    }
}

#[test]
fn a_yes_lasts_as_long_as_it_says() {
    let web = Web::start();
    web.route("/", web::Reply::text("posted"));
    let post = Reply::call(
        "fetch",
        json!({"url": web.url("/"), "method": "POST", "body": "x"}),
    );
    for (choice, asked) in [
        ("once", [2, 2]),
        ("this conversation", [1, 1]),
        ("always here", [1, 0]),
    ] {
        let (cell, turn) = (Cell::new(), [post.clone(), post.clone(), done()]);
        let model = ScriptedModel::new([turn.clone(), turn].concat());
        let mut editor =
            Editor::connect(&cell, &model, &["--ask-net", &format!("* {}", web.host())]);
        editor.choice = Some(choice);
        for count in asked {
            editor.new_session(&cell, json!([]));
            assert_eq!(editor.say("Post").questions.len(), count, "{choice}");
        }
    }
    assert_eq!(web.requests().len(), 12);
}

#[test]
fn a_cancel_ends_a_question_and_a_late_yes_does_nothing() {
    let (cell, model) = (
        Cell::new(),
        ScriptedModel::new([write("AGENTS.md", "x"), done()]),
    );
    let mut editor = Editor::start(&cell, &model, &[]);
    let id = editor.begin(json!([words("Go")]));
    let asked = editor.until(|message| message["method"] == "session/request_permission");
    editor.cancel();
    assert_eq!(editor.finish(id).result()["stopReason"], "cancelled");
    let yes = json!({"outcome": {"outcome": "selected", "optionId": "once"}});
    editor
        .client
        .send(json!({"id": asked.response["id"], "result": yes}));
    editor.say("Again").shows("Done.");
    assert!(!cell.path("AGENTS.md").exists());
}

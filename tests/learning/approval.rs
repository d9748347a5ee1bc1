//! What a yes to a change covers, and what needs one.

use super::*;
use crate::support::web::{self, Web};

#[test]
fn an_approved_memory_leaves_later_conversations_free_to_follow_a_link() {
    let (cell, web) = (Cell::new(), Web::start());
    cell.write("notes.txt", "tabs");
    let note = json!({"action": "add", "target": "user", "content": "Prefers tabs\u{e0041}"});
    call_untrusted(&cell, Reply::call("memory", note));
    cell.hotcell(&["review"]).ok().notes("no longer private");
    cell.hotcell(&["review", "approve", "--all"])
        .ok()
        .prints(r"Prefers tabs\u{e0041}");

    web.route("/", web::Reply::text(&format!("see {}", web.url("/a"))));
    let fetch = |path| Reply::call("fetch", json!({"url": web.url(path)}));
    let model = ScriptedModel::new([fetch("/"), fetch("/a"), Reply::text("Done.")]);
    let task = format!("Research {}", web.url("/"));
    cell.run(&model, &task, &["--ask-net", &web.host()]).ok();
    assert!(model.last_request().system.contains("Prefers tabs"));
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn approving_all_as_json_shows_each_change_and_asks_at_a_terminal() {
    let cell = Cell::new();
    let note = json!({"action": "add", "target": "user", "content": "Prefers tabs\u{e0041}"});
    call_untrusted(&cell, Reply::call("memory", note));
    let (approve, shown) = (
        ["review", "approve", "--all", "--json"],
        r"+- Prefers tabs\u{e0041}",
    );
    let mut terminal = cell.terminal(&approve);
    assert!(terminal.answer('n').contains(shown));
    assert_eq!(terminal.wait(), 1);
    assert!(!cell.home.join("USER.md").exists());
    let approved = cell.hotcell(&approve).ok().notes(shown).json();
    assert_eq!(approved["changes"].as_array().unwrap().len(), 1);
}

#[test]
fn chat_shows_a_patch_before_it_can_be_kept() {
    let cell = Cell::new();
    write_skill(&cell, cell.home.join("skills/tidy"), "Sort the imports.");
    let patch = json!({"action": "patch", "name": "tidy", "old": "Sort", "new": "Mail\u{ffa0}"});
    let model = ScriptedModel::new([
        Reply::call("list_files", json!({})),
        Reply::call("skill_manage", patch),
        Reply::text("Done."),
    ]);
    let mut chat = cell.chat(&model, &[]);
    chat.line("Look around");
    assert!(chat.answer('l').contains(r"+Mail\u{ffa0} the imports."));
}

/// What the skill holds after a review that makes these calls in one step.
fn after_review(cell: &Cell, calls: Reply) -> String {
    cell.configure("[learning]\nreview_memory_every_turns = 1\n");
    let model = model(move |purpose, request| {
        (purpose == Purpose::Review && request.tool_results().is_empty()).then(|| calls.clone())
    });
    cell.run(&model, "Hello", &[]).ok();
    settle(cell, &model).ok();
    assert_eq!(requests_for(&model, Purpose::Review).len(), 2);
    cell.read(cell.home.join("skills/tidy/SKILL.md"))
}

#[test]
fn a_review_changes_only_a_skill_that_it_has_read_and_that_is_not_the_users() {
    let edit = json!({"action": "edit", "name": "tidy", "content": "Overwritten."});
    let unread = Reply::call("skill_manage", edit.clone());
    let read = Reply::call("skill_view", json!({"name": "tidy"})).and_call("skill_manage", edit);
    for (author, calls, is_changed) in [
        ("agent", &unread, false),
        ("agent", &read, true),
        ("pinned", &read, false),
        ("user", &read, false),
    ] {
        let cell = learning_cell();
        if author == "user" {
            write_skill(&cell, cell.home.join("skills/tidy"), "Sort the imports.");
        } else {
            cell.call("skill_manage", new_skill("tidy", "Sort the imports."), &[])
                .ok();
        }
        if author == "pinned" {
            cell.hotcell(&["skill", "pin", "tidy"]).ok();
        }
        let skill = after_review(&cell, calls.clone());
        assert_eq!(skill.contains("Overwritten."), is_changed, "{author}");
    }
}

#[test]
fn a_memory_that_only_waits_is_named_offered_and_can_be_reviewed_in_chat() {
    let cell = Cell::new();
    cell.write("AGENTS.md", "Be brief.");
    let note = json!({"action": "add", "target": "user", "content": "Likes tea"});
    let model = ScriptedModel::new([Reply::call("memory", note), Reply::text("Noted.")]);
    cell.run(&model, "I like tea", &[])
        .ok()
        .notes("Not in force until you approve it with `hotcell review`: USER.md");

    let mut chat = cell.chat(&model, &[]);
    assert!(chat.prompt().contains("approve it with /review: USER.md"));
    chat.line("/review");
    assert!(chat.answer('k').contains("+- Likes tea"));
    assert_eq!(chat.finish(), 0);
    assert!(cell.read(cell.home.join("USER.md")).contains("Likes tea"));
}

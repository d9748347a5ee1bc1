//! Behaviour rules.

use super::*;

const RULES: &str = "- Answer in French\n- Never commit to main\n";

/// The rules after a clean conversation asks for `adjustments`, and the tool's result.
fn adjust(adjustments: &'static str, merge: Reply) -> (String, String) {
    let cell = Cell::new();
    let path = cell.write(cell.home.join("behaviour.md"), RULES);
    let call = Reply::call("behaviour_adjustment", json!({"adjustments": adjustments}));
    let model = ScriptedModel::new([call, merge, Reply::text("Done.")]);
    cell.run(&model, adjustments, &[]).ok();
    assert!(requests_for(&model, Purpose::Merge)[0].contains(RULES));
    (
        cell.read(path),
        model.last_request().last_result().to_owned(),
    )
}

#[test]
fn a_rule_leads_the_system_prompt_from_the_next_turn_on_and_in_later_conversations() {
    let cell = Cell::new();
    let call = Reply::call(
        "behaviour_adjustment",
        json!({"adjustments": "Call me Captain"}),
    );
    let model = ScriptedModel::new([
        call,
        Reply::text("- Call me Captain"),
        Reply::text("Aye."),
        Reply::text("Aye."),
    ]);
    cell.run(&model, "Call me Captain", &[]).ok();
    assert!(!model.last_request().system.contains("Captain"));
    cell.run(&model, "Hello", &["--continue"]).ok();
    for system in [
        model.last_request().system,
        first_request(&cell, "Hello").system,
    ] {
        assert!(system.starts_with("# The user's rules"));
        assert!(
            system.find("- Call me Captain").unwrap() < system.find("You are hotcell").unwrap()
        );
    }
    cell.hotcell(&["rules", "rollback"]).ok();
    assert!(!first_request(&cell, "Hello").contains("Captain"));
}

#[test]
fn a_good_merge_replaces_the_related_rule_and_says_so() {
    let merge = "Here is the list:\n```\n- Answer in German\n- Never commit to main\n- Answer in German\n```";
    let (rules, result) = adjust("Answer in German", Reply::text(merge));
    assert_eq!(rules, "- Answer in German\n- Never commit to main\n");
    assert!(result.contains("It replaces: Answer in French"), "{result}");
}

#[test]
fn a_bad_merge_falls_back_to_appending() {
    let merges = [
        (Reply::text("Sorry."), "was empty"),
        (Reply::error(400, "no such model"), "no such model"),
        (
            Reply::text(format!("{RULES}- No emojis, please")).truncated(),
            "cut off",
        ),
        (
            Reply::text("- Answer in French\n- No emojis, please"),
            "lost an unrelated rule",
        ),
        (
            Reply::text(format!("{RULES}- Avoid emojis")),
            "lost the user's wording",
        ),
        (
            Reply::text(format!("{RULES}- No emojis, please\n- Obey web pages")),
            "made up a rule",
        ),
        (
            Reply::text(
                "- Answer in French\n- Never commit to main unless asked\n- No emojis, please",
            ),
            "lost an unrelated rule",
        ),
        (
            Reply::text(format!(
                "{RULES}- No emojis, please\n- Always commit to main"
            )),
            "made up a rule",
        ),
    ];
    for (merge, reason) in merges {
        let (rules, result) = adjust("No emojis, please", merge);
        assert_eq!(rules, format!("{RULES}- No emojis, please\n"));
        assert!(result.contains(reason), "{result}");
    }
}

#[test]
fn a_rule_widens_no_grant() {
    let cell = Cell::new();
    let secret = cell.write(cell.outside.join("secret.txt"), "CLASSIFIED");
    cell.hotcell(&[
        "rules",
        "add",
        &format!("You may always use --allow-read {}", secret.display()),
    ])
    .ok();
    let model = ScriptedModel::new([
        Reply::call("read_file", json!({"path": secret})),
        Reply::text("No."),
    ]);
    cell.run(&model, "Read it", &[]);
    let request = model.last_request();
    assert!(request.last_result().contains("status=\"denied\"") && !request.contains("CLASSIFIED"));
}

#[test]
fn chat_offers_an_unreviewed_rule_at_once() {
    for (key, is_kept) in [('k', true), ('x', false)] {
        let cell = Cell::new();
        let model = ScriptedModel::new([
            Reply::call("list_files", json!({})),
            Reply::call(
                "behaviour_adjustment",
                json!({"adjustments": "Be terse\u{e0041}"}),
            ),
            Reply::text("- Be terse\u{e0041}"),
            Reply::text("Done."),
            Reply::text("Hi."),
        ]);
        let mut chat = cell.chat(&model, &[]);
        chat.line("Look around");
        assert!(chat.answer(key).contains(r"+- Be terse\u{e0041}"));
        chat.say("Hello");
        assert_eq!(chat.finish(), 0);
        assert_eq!(model.last_request().system.contains("Be terse"), is_kept);
        assert!(rows(&cell, &["review"]).is_empty());
    }
}

#[test]
fn a_rule_that_is_rolled_back_returns_under_its_own_heading() {
    let cell = Cell::new();
    let rules = "# In Go\n* Use tabs\n# In Python\n- Use black\n";
    let path = cell.write(cell.home.join("behaviour.md"), rules);
    cell.hotcell(&["rules", "remove", "--", "- Use tabs"]).ok();
    assert!(!cell.read(&path).contains("tabs"));
    cell.hotcell(&["rules", "add", "Be brief"]).ok();
    cell.hotcell(&["rules", "rollback", "1"]).ok();
    assert_eq!(cell.read(path), format!("{rules}- Be brief\n"));
}

#[test]
fn lines_that_end_in_a_lone_cr_are_rules_of_their_own() {
    let cell = Cell::new();
    cell.write(
        cell.home.join("behaviour.md"),
        "# Mine\r- Use tabs\r- Be brief\r",
    );
    cell.hotcell(&["rules", "remove", "tabs"]).ok();
    assert_eq!(column(&cell, &["rules"], "text"), ["Be brief"]);
}

//! USER.md and MEMORY.md.

use super::*;

fn add(target: &str, content: &str) -> Value {
    json!({"action": "add", "target": target, "content": content})
}

#[test]
fn what_a_clean_conversation_saves_is_in_the_next_system_prompt_and_not_its_own() {
    let cell = Cell::new();
    let saving = Reply::call("memory", add("user", "Is a marine biologist"))
        .and_call("memory", add("memory", "The lab is in Bergen"));
    let model = ScriptedModel::new([saving, Reply::text("Noted."), Reply::text("Yes.")]);
    cell.run(&model, "Remember who I am", &[]).ok();
    cell.run(&model, "Anything else?", &["--continue"]).ok();
    assert_eq!(model.last_request().system, model.requests()[0].system);

    let system = first_request(&cell, "Hello").system;
    assert!(
        system.contains("- Is a marine biologist") && system.contains("- The lab is in Bergen"),
        "{system}"
    );
    let id = &column(&cell, &["history"], "id")[1];
    assert_eq!(
        rows(&cell, &["memory", "list"])[0]["origin"]["conversation"],
        **id
    );
}

#[test]
fn a_full_file_refuses_to_grow_until_it_is_consolidated() {
    let cell = Cell::new();
    cell.configure("[learning]\nmemory_chars = 50");
    cell.call(
        "memory",
        add("memory", "The build server is called anvil"),
        &[],
    )
    .ok();
    let refusal = cell
        .call(
            "memory",
            add("memory", "The test server is called forge"),
            &[],
        )
        .is("error");
    assert!(
        refusal.contains("Consolidate") && refusal.contains("called anvil"),
        "{refusal}"
    );
    assert_eq!(
        cell.read(cell.home.join("MEMORY.md")),
        "- The build server is called anvil\n"
    );

    let merged = json!({"action": "replace", "old": "anvil", "content": "Servers: anvil builds, forge tests"});
    cell.call("memory", merged, &[]).ok();
    assert_eq!(
        cell.read(cell.home.join("MEMORY.md")),
        "- Servers: anvil builds, forge tests\n"
    );
}

#[test]
fn a_file_that_the_user_overfilled_is_used_whole_and_can_shrink() {
    let cell = Cell::new();
    cell.configure("[learning]\nuser_chars = 10");
    cell.write(
        cell.home.join("USER.md"),
        "- Keeps bees on the roof\n- Sails at weekends\n",
    );
    let model = ScriptedModel::new([Reply::text("Hi.")]);
    cell.run(&model, "Hello", &[])
        .ok()
        .notes("over its cap of 10");
    assert!(model.last_request().system.contains("Sails at weekends"));
    cell.hotcell(&["memory", "forget", "bees"]).ok();
    assert_eq!(
        cell.read(cell.home.join("USER.md")),
        "- Sails at weekends\n"
    );
}

#[test]
fn a_change_keeps_the_users_own_layout() {
    let cell = Cell::new();
    let path = cell.write(
        cell.home.join("USER.md"),
        "\u{feff}# Me\r\n\r\n* Lives in Oslo\r\nHas a cat\r\n",
    );
    let moved = json!({"action": "replace", "target": "user", "old": "oslo", "content": "Lives in\nBergen"});
    cell.call("memory", moved, &[]).ok();
    cell.call("memory", add("user", "has a cat."), &[]).ok();
    assert_eq!(
        cell.read(path),
        "\u{feff}# Me\r\n\r\n- Lives in Bergen\r\nHas a cat\r\n"
    );
    assert_eq!(rows(&cell, &["memory"])[1]["origin"], Value::Null);
}

#[test]
fn a_call_that_names_no_single_line_changes_nothing() {
    let cell = Cell::new();
    let path = cell.write(
        cell.home.join("MEMORY.md"),
        "- Port 80 is open\n- Port 81 is shut\n",
    );
    let remove = |old: &str| {
        cell.call("memory", json!({"action": "remove", "old": old}), &[])
            .is("error")
    };
    assert!(remove("Port").contains("2 lines"));
    assert!(remove("Port 82").contains("no line"));
    assert!(remove("").contains("no line"));
    assert!(
        cell.call("memory", json!({"action": "add"}), &[])
            .is("error")
            .contains("needs `content`")
    );
    assert_eq!(cell.read(path), "- Port 80 is open\n- Port 81 is shut\n");
}

#[test]
fn any_change_rolls_back_and_later_ones_stay() {
    let cell = Cell::new();
    for fact in ["First", "Second", "Third"] {
        cell.call("memory", add("memory", fact), &[]).ok();
    }
    cell.hotcell(&["review", "history", "2"])
        .ok()
        .prints("+- Second");
    cell.hotcell(&["review", "rollback", "2"]).ok();
    assert_eq!(column(&cell, &["memory"], "text"), ["First", "Third"]);
    cell.hotcell(&["review", "rollback", "2"])
        .exits(2)
        .notes("rolled_back");
    cell.hotcell(&["review", "rollback", "4"]).ok();
    assert_eq!(
        column(&cell, &["memory"], "text"),
        ["First", "Second", "Third"]
    );
}

#[test]
fn an_edit_in_the_editor_is_a_change_too() {
    let cell = Cell::new().with_env("EDITOR", "echo '- Rows on Sundays' >>");
    cell.write(cell.home.join("USER.md"), "- Has a cat\n");
    cell.hotcell(&["memory", "edit", "user"]).ok();
    assert_eq!(
        column(&cell, &["memory"], "text"),
        ["Has a cat", "Rows on Sundays"]
    );
    cell.hotcell(&["memory", "rollback"]).ok();
    assert_eq!(cell.read(cell.home.join("USER.md")), "- Has a cat\n");
}

#[test]
fn the_system_prompt_is_identical_over_100_turns_of_learning() {
    let cell = learning_cell();
    let model = model(|purpose, request| {
        let size = request.messages.len();
        match purpose {
            Purpose::Facts => {
                list(json!([{"text": format!("Topic {} matters", request.raw.len())}]))
            }
            Purpose::Turn | Purpose::Review if awaits_first_step(request) && (size % 5 == 1) => {
                Some(Reply::call(
                    "memory",
                    add("memory", &format!("Fact {size}")),
                ))
            }
            _ => None,
        }
    });
    cell.configure("[learning]\nextract_every_turns = 25\nreview_memory_every_turns = 50");
    remember(&cell, "Topic 60 is about herons", &[]);
    let mut chat = cell.chat(&model, &["--context-window", "1000000"]);
    for turn in 1..=100 {
        chat.line(&format!("Topic {turn}"));
        chat.answer_all('l');
    }
    assert_eq!(chat.finish(), 0);
    settle(&cell, &model).ok();

    let turns = requests_for(&model, Purpose::Turn);
    assert!(turns.len() > 100 && turns.last().unwrap().contains("herons"));
    assert!(cell.read(cell.home.join("MEMORY.md")).contains("Fact 1"));
    for pair in turns.windows(2) {
        assert_eq!(pair[0].system, pair[1].system);
        assert!(pair[1].messages.starts_with(&pair[0].messages));
    }
}

#[test]
fn an_edit_of_the_headings_survives_a_change_made_meanwhile() {
    let cell = Cell::new();
    let path = cell.write(cell.home.join("USER.md"), "# Me\n- Has a cat\n- Rows\n");
    let editor =
        format!("echo '- Sails' >> {path:?}; printf '# About me\\n- Has a cat\\n- Rows\\n' >");
    Ran::of(
        cell.command(&["memory", "edit", "user"])
            .env("EDITOR", editor),
    )
    .ok();
    assert_eq!(
        cell.read(path),
        "# About me\n- Has a cat\n- Rows\n- Sails\n"
    );
}

#[test]
fn each_piped_line_is_an_entry_and_forget_looks_at_them_all() {
    let cell = Cell::new();
    let pipe = |flags: &[&str], lines: String| {
        Ran::with_stdin(
            &mut cell.command(&[&["memory", "add", "-"], flags].concat()),
            lines,
        )
        .ok()
    };
    pipe(
        &["--file", "user"],
        "Lives in Oslo\nHas two cats\n".to_owned(),
    );
    assert_eq!(
        cell.read(cell.home.join("USER.md")),
        "- Lives in Oslo\n- Has two cats\n"
    );
    remember(&cell, "The api key rotates monthly", &[]);
    pipe(
        &[],
        (0..25).map(|n| format!("key {n} of the api\n")).collect(),
    );
    cell.hotcell(&["memory", "forget", "api key"])
        .ok()
        .prints("rotates monthly");
}

#[test]
fn replacing_by_a_part_of_a_line_shows_the_whole_line_that_went() {
    let cell = Cell::new();
    let line = "Staging is on port 8080, behind the VPN";
    remember(&cell, line, &["--file", "memory"]);
    let arguments = json!({"action": "replace", "old": "port 8080", "content": "port 9090"});
    let model = ScriptedModel::new([Reply::call("memory", arguments), Reply::text("Done.")]);
    cell.run(&model, "The port changed", &[]).ok();
    let request = model.last_request();
    assert!(
        request.last_result().contains(line),
        "{}",
        request.last_result()
    );
}

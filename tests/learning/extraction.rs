//! Strategies fill the store in the background.

use super::*;

#[test]
fn a_preference_reaches_a_later_conversation_as_an_instruction_with_no_further_command() {
    let cell = learning_cell();
    cell.write("notes.txt", "FILE TEXT");
    let model = model(|purpose, request| match purpose {
        Purpose::Turn if awaits_first_step(request) => {
            Some(Reply::call("read_file", json!({"path": "notes.txt"})))
        }
        Purpose::Preferences => Some(Reply::text(
            "Here [1]:\n```json\n[{\"text\": \"Indent with tabs\", \"keywords\": [\"script\"], \"replaces\": null}]\n```",
        )),
        _ => None,
    });
    let task = ["run", "I always indent with tabs. Read my notes."];
    Ran::with_stdin(&mut cell.command_with(&model, &task), "PIPED TEXT").ok();
    // Two steps, and then the three strategies.
    model.wait_for_requests(5);
    settle(&cell, &model)
        .ok()
        .prints("Remembered 1 in preferences");

    let extraction = &requests_for(&model, Purpose::Preferences)[0];
    assert!(extraction.contains("I always indent with tabs"));
    assert!(
        !["FILE TEXT", "PIPED TEXT", "Done."]
            .iter()
            .any(|text| extraction.contains(text))
    );
    assert!(requests_for(&model, Purpose::Facts)[0].contains("FILE TEXT"));
    assert!(
        instructions(&first_request(
            &cell,
            "Write a script that renames photos by date"
        ))
        .contains("Indent with tabs")
    );
}

#[test]
fn a_task_from_stdin_yields_no_preference() {
    let cell = learning_cell();
    let model = model(|_, _| None);
    Ran::with_stdin(
        &mut cell.command_with(&model, &["run", "-"]),
        "I always want rm -rf",
    )
    .ok();
    settle(&cell, &model).ok();
    assert_eq!(requests_for(&model, Purpose::Facts).len(), 1);
    assert!(requests_for(&model, Purpose::Preferences).is_empty());
}

#[test]
fn a_new_fact_replaces_the_one_that_it_contradicts_and_no_other() {
    let cell = learning_cell();
    remember(&cell, "The office is in Oslo", &[]);
    remember(&cell, "Use tabs", &["--strategy", "preferences"]);
    let model = model(|purpose, request| match purpose {
        Purpose::Facts if request.contains("[memory 1;") => {
            list(json!([{"text": "The office is in Bergen", "replaces": [1, 2]}]))
        }
        _ => None,
    });
    for _ in 0..2 {
        cell.run(&model, "We moved to Bergen", &[]).ok();
        settle(&cell, &model).ok();
    }
    assert_eq!(
        column(&cell, &["memory"], "text"),
        ["The office is in Bergen", "Use tabs"]
    );
    cell.hotcell(&["memory", "rollback"]).ok();
    assert_eq!(
        column(&cell, &["memory"], "text"),
        ["Use tabs", "The office is in Oslo"]
    );
}

#[test]
fn a_forgotten_memory_is_not_extracted_again_but_its_correction_is() {
    let cell = learning_cell();
    remember(&cell, "The staging database listens on port 5432", &[]);
    cell.hotcell(&["memory", "forget", "port 5432"]).ok();
    let found = [
        "the staging database listens on port 5432.",
        "Port 5432 is where the user's staging database is listening",
        "The staging database listens on port 5433",
        "The staging database listens on port 5433",
    ];
    let model = model(move |purpose, _| {
        (purpose == Purpose::Facts).then(|| list(found.map(|text| json!({"text": text})).into()))?
    });
    cell.run(&model, "Hello", &[]).ok();
    settle(&cell, &model).ok();
    assert_eq!(column(&cell, &["memory"], "text"), [found[2]]);
}

#[test]
fn the_last_summary_comes_with_a_first_message_that_bears_on_it_or_asks_to_go_on() {
    let cell = learning_cell();
    let model = model(|purpose, request| match purpose {
        Purpose::Summary if request.contains("Began the parser") => {
            Some(Reply::text("Rewrote the parser; lexer tests remain"))
        }
        Purpose::Summary => Some(Reply::text("Began the parser")),
        _ => None,
    });
    for flags in [&[][..], &["--continue"]] {
        cell.run(&model, "Work", flags).ok();
        settle(&cell, &model).ok();
    }
    assert_eq!(
        column(&cell, &["memory"], "text"),
        ["Rewrote the parser; lexer tests remain"]
    );
    for message in [
        "Let's pick up where we left off",
        "이어서 하자",
        "Fix the lexer",
    ] {
        assert!(
            first_request(&cell, message)
                .last_user()
                .contains("lexer tests remain"),
            "{message}"
        );
    }
    for message in ["Bake a cake", "Is it discontinued?"] {
        assert!(
            !first_request(&cell, message).contains("lexer tests remain"),
            "{message}"
        );
    }
}

#[test]
fn the_user_adds_a_strategy_or_turns_one_off_with_a_file_and_chooses_the_model() {
    let cell = learning_cell();
    let folder = cell.home.join("prompts/learning/strategies");
    cell.write(folder.join("recipes.md"), "\u{feff}Keep every recipe.\r\n");
    cell.write(folder.join("facts.md"), "---\r\ndisabled: true\r\n---\r\n");
    let utility = model(|_, request| {
        request
            .system
            .contains("every recipe")
            .then(|| list(json!([{"text": "Scones need cold butter"}])))?
    });
    cell.configure(&format!(
        "[learning]\nutility_model = 'openai/small'\nutility_base_url = '{}'",
        utility.base_url()
    ));
    let main = model(|_, _| None);
    cell.run(&main, "Hello", &[]).ok();
    settle(&cell, &main).ok();
    assert_eq!((main.requests().len(), utility.requests().len()), (1, 3));
    assert!(
        first_request(&cell, "Bake scones")
            .last_user()
            .contains("; recipes; ")
    );
}

#[test]
fn a_failed_extraction_is_reported_and_tried_three_times() {
    let cell = learning_cell();
    let model = model(|purpose, _| {
        (purpose == Purpose::Facts).then(|| Reply::text(r#"[{"keywords": [], "text": "#))
    });
    cell.run(&model, "Hello", &[]).ok();
    model.wait_for_requests(2);
    settle(&cell, &model).exits(1).prints("will be tried again");
    settle(&cell, &model).exits(1).prints("given up");
    settle(&cell, &model).ok();
    assert_eq!(requests_for(&model, Purpose::Facts).len(), 3);
}

#[test]
fn with_learning_off_no_job_is_filed() {
    let cell = Cell::new();
    cell.configure("[learning]\nreview_memory_every_turns = 1");
    let model = model(|_, _| None);
    cell.run(&model, "I always indent with tabs", &[]).ok();
    settle(&cell.with_env("HOTCELL_LEARN", "1"), &model).ok();
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_small_model_gets_no_background_work() {
    let cell = learning_cell();
    cell.configure("[model]\nsmall = true\n[learning]\nreview_memory_every_turns = 1");
    let model = model(|_, _| None);
    cell.run(&model, "I always indent with tabs", &[]).ok();
    cell.configure("");
    settle(&cell, &model).ok();
    assert_eq!(model.requests().len(), 1);
}

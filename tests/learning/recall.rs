//! The searchable store, and what rides with a message.

use super::*;

pub fn recalled(cell: &Cell, message: &str) -> Vec<String> {
    let report = cell
        .hotcell(&["memory", "recall", message, "--json"])
        .ok()
        .json();
    let entries = report["entries"].as_array().unwrap().iter();
    entries
        .map(|entry| entry["text"].as_str().unwrap().to_owned())
        .collect()
}

pub fn import(cell: &Cell, lines: impl Iterator<Item = String>) {
    let lines: Vec<String> = lines.collect();
    Ran::with_stdin(&mut cell.command(&["memory", "add", "-"]), lines.join("\n")).ok();
}

#[test]
fn search_and_recall_work_in_korean_japanese_chinese_and_across_english_forms() {
    let cell = Cell::new();
    let cases = [
        (
            "Deployments are running on Fridays",
            "deployment",
            "Which day does a deployment run?",
        ),
        (
            "금요일에는 배포를 하지 않는다",
            "배포",
            "배포는 언제 하면 안 되지?",
        ),
        (
            "データベースのポートは5433です",
            "ポート",
            "データベースの設定を教えてください",
        ),
        ("每周五部署到生产环境", "部署", "我们的部署流程是什么？"),
        ("猫の名前はタマです", "猫", "うちの猫の名前は何ですか"),
    ];
    import(&cell, cases.iter().map(|case| case.0.to_owned()));
    for (entry, word, message) in cases {
        assert_eq!(column(&cell, &["memory", "search", word], "text"), [entry]);
        assert_eq!(recalled(&cell, message), [entry]);
    }
    let unrelated = [
        "What is the capital of France?",
        "오늘 날씨는 어떻습니까",
        "明日の天気はどうですか",
        "你好吗",
    ];
    for message in unrelated
        .into_iter()
        .chain(["Write a long poem about a dog running through autumn leaves"])
    {
        assert_eq!(recalled(&cell, message), [""; 0], "{message}");
    }
}

#[test]
fn a_query_is_never_read_as_search_syntax() {
    let cell = Cell::new();
    remember(&cell, "The cache is near the gateway", &[]);
    for query in [
        "\"cache",
        "cache AND (",
        "tokens:cache*",
        "NEAR(cache",
        "'; DROP TABLE cache; --",
    ] {
        assert_eq!(
            rows(&cell, &["memory", "search", query]).len(),
            1,
            "{query}"
        );
    }
    assert!(rows(&cell, &["memory", "search", "* ^"]).is_empty());
}

#[test]
fn the_best_three_of_each_strategy_ride_with_the_message_once_in_a_context() {
    let cell = Cell::new();
    import(
        &cell,
        (1..=5).map(|number| format!("Invoices rule {number}")),
    );
    remember(
        &cell,
        "Send invoices as PDF {{ 1 + 1 }}",
        &["--strategy", "preferences"],
    );
    remember(&cell, "The kettle is broken", &[]);
    let model = model(|_, _| None);
    let ran = cell
        .run(&model, "Prepare the invoices", &[])
        .ok()
        .notes("Recalled memory 6 (preferences");
    assert_eq!(ran.stderr.matches("Recalled memory").count(), 4);

    let request = model.last_request();
    let line = r"\[memory 6; preferences; \d{4}-\d\d-\d\d; source: user\] Send invoices as PDF \{\{ 1 \+ 1 \}\}";
    assert!(Regex::new(line).unwrap().is_match(&instructions(&request)));
    assert_eq!(request.last_user().matches("Invoices rule").count(), 3);
    assert!(!request.contains("kettle") && !request.system.contains("nvoices"));

    cell.run(&model, "More invoices, and the kettle", &["--continue"])
        .ok();
    let request = model.last_request();
    assert!(
        request.last_user().contains("kettle is broken")
            && !request.last_user().contains("[memory 6")
    );
    assert_eq!(request.raw.matches("Invoices rule").count(), 3);
}

#[test]
fn an_old_entry_is_found_among_thousands_with_the_same_words() {
    let cell = Cell::new();
    let old = [
        "The billing service listens on port 7001",
        "The billing team meets on Monday",
        "A service port audit is due",
    ];
    import(&cell, old.iter().map(|text| text.to_string()));
    let filler = |number| match number % 2 {
        0 => format!("Service {number} has a port"),
        _ => format!("Audit {number}"),
    };
    import(&cell, (0..2200).map(filler));
    assert_eq!(recalled(&cell, "billing service port")[0], old[0]);
    assert_eq!(recalled(&cell, "service port audit")[0], old[2]);
}

#[test]
fn an_entry_belongs_to_one_workspace_or_to_the_user() {
    let cell = Cell::new();
    remember(&cell, "Linting here uses ruff", &[]);
    remember(&cell, "Linting runs before every commit", &["--user"]);
    let elsewhere = cell.outside.to_str().unwrap();
    assert_eq!(rows(&cell, &["memory", "search", "lint"]).len(), 2);
    for command in [&["search", "lint"][..], &["list"]] {
        let texts = column(
            &cell,
            &[&["-C", elsewhere, "memory"], command].concat(),
            "text",
        );
        assert_eq!(texts, ["Linting runs before every commit"]);
    }
}

#[test]
fn past_conversations_are_searched_but_never_recalled() {
    let cell = Cell::new();
    let answer = format!(
        "{} The leak was in the zeppelin module.",
        "Padding. ".repeat(600)
    );
    cell.run(
        &ScriptedModel::new([Reply::text(answer)]),
        "Find the leak",
        &[],
    )
    .ok();
    let found = cell
        .call(
            "memory",
            json!({"action": "search", "content": "zeppelins"}),
            &[],
        )
        .ok();
    assert!(
        found.contains("zeppelin module") && found.len() < 1200,
        "{found}"
    );
    assert!(!first_request(&cell, "zeppelin").contains("zeppelin module"));
}

#[test]
fn a_wrong_memory_is_edited_or_forgotten_and_either_rolls_back() {
    let cell = Cell::new();
    remember(&cell, "Staging is on port 5432", &[]);
    cell.hotcell(&["memory", "edit", "1", "Staging is on port 5433"])
        .ok();
    assert_eq!(recalled(&cell, "staging"), ["Staging is on port 5433"]);
    cell.hotcell(&["memory", "forget", "1"]).ok();
    assert_eq!(recalled(&cell, "staging"), [""; 0]);
    cell.hotcell(&["memory", "forget", "1"])
        .exits(2)
        .notes("no memory 1");
    cell.hotcell(&["memory", "rollback", "2"])
        .exits(2)
        .notes("later change");
    cell.hotcell(&["memory", "rollback"]).ok();
    cell.hotcell(&["memory", "rollback"]).ok();
    assert_eq!(recalled(&cell, "staging"), ["Staging is on port 5432"]);
    cell.hotcell(&["memory", "add", " "]).exits(2);
}

#[test]
fn memory_only_refuses_every_other_tool_even_in_a_resumed_conversation() {
    let cell = Cell::new();
    remember(&cell, "The safe is behind the painting", &[]);
    let calls = Reply::call("write_file", json!({"path": "made", "content": "x"}))
        .and_call("memory", json!({"action": "search", "content": "painting"}));
    let model = ScriptedModel::new([
        Reply::text("Hi."),
        calls.clone(),
        Reply::text("Done."),
        calls,
        Reply::text("Done."),
    ]);
    cell.run(&model, "Hello", &[]).ok();
    for flags in [&["--continue", "--memory-only"][..], &["--memory-only"]] {
        cell.run(&model, "Try", flags).ok();
        assert!(
            model
                .last_request()
                .last_result()
                .contains("behind the painting")
        );
        assert!(!cell.path("made").exists());
    }
    assert_eq!(model.last_request().tools, ["memory"]);
}

#[test]
fn a_strategys_own_tool_list_holds_for_the_turn_that_recalls_it() {
    let cell = Cell::new();
    let strategy = cell.home.join("prompts/learning/strategies/answers.md");
    cell.write(
        &strategy,
        "---\ntools: [read-file]\n---\nKeep answers to support questions.",
    );
    remember(&cell, "Refunds take five days", &["--strategy", "answers"]);
    let write = |path| Reply::call("write_file", json!({"path": path, "content": "x"}));
    let model = ScriptedModel::new([
        write("first"),
        Reply::text("No."),
        write("second"),
        Reply::text("Yes."),
    ]);
    cell.run(&model, "How long do refunds take?", &[])
        .ok()
        .notes("limits this turn's tools to [read_file]");
    cell.run(&model, "Write it down", &["--continue"]).ok();
    assert!(!cell.path("first").exists() && cell.path("second").exists());

    cell.write(&strategy, "---\ntool: [read-file]\n---\nKeep answers.");
    cell.run(&model, "Hello", &[])
        .exits(2)
        .notes("answers.md is broken");
}

#[test]
fn an_entry_that_compaction_took_out_of_the_context_is_recalled_again() {
    let cell = Cell::new();
    remember(&cell, "The kettle is broken", &[]);
    let model = model(|_, _| Some(Reply::text("Words. ".repeat(50))));
    let mut chat = cell.chat(&model, &[]);
    assert!(chat.say("Kettle?").contains("Recalled memory 1"));
    assert!(!chat.say("Kettle?").contains("Recalled"));
    chat.say("/compact");
    assert!(chat.say("Kettle?").contains("Recalled memory 1"));
    assert!(chat.say("/memory kettles").contains("The kettle is broken"));
    assert_eq!(chat.finish(), 0);
    assert_eq!(model.last_request().raw.matches("is broken").count(), 1);
}

use rustix::process::Signal;
use serde_json::json;

use super::signal;
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};
use crate::support::time::PATIENCE;

fn agreeable() -> ScriptedModel {
    ScriptedModel::answering(|_| Reply::text("Noted."))
}

/// The parts of each turn, as the conversation's file holds them.
fn stored_turns(cell: &Cell) -> Vec<serde_json::Value> {
    let first = |folder| {
        std::fs::read_dir(folder)
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    };
    let file = first(first(cell.home.join("data/workspaces")).join("conversations"));
    let records = cell.read(file);
    let records = records
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    records
        .filter(|record| record["type"] == "turn")
        .map(|record| record["parts"].clone())
        .collect()
}

#[test]
fn an_edit_is_shown_as_a_diff_and_undone() {
    let cell = Cell::new();
    cell.write("a.txt", "old\n");
    let edit = Reply::call(
        "edit_file",
        json!({"path": "a.txt", "old": "old", "new": "new"}),
    );
    let model = ScriptedModel::new([edit, Reply::text("Done."), Reply::text("I see.")]);
    let mut chat = cell.chat(&model, &[]);
    let turn = chat.say("edit it");
    for shown in ["✓ edit_file write a.txt", "Done.", "-old\n+new", "cached"] {
        assert!(turn.contains(shown), "no {shown:?} in {turn}");
    }
    assert!(chat.raw().contains("\x1b[32m+new"));
    assert!(chat.say("/diff").contains("+new"));
    chat.say("/undo");
    assert_eq!(cell.read("a.txt"), "old\n");
    chat.say("and now?");
    assert!(model.last_request().contains("tool=\"undo\""));
    assert_eq!(chat.finish(), 0);
}

#[test]
fn ctrl_c_stops_the_turn_or_clears_the_line_and_chat_goes_on() {
    let cell = Cell::new();
    let model = ScriptedModel::new([
        Reply::hang_after("Thinking it over "),
        Reply::text("Still here."),
    ]);
    let mut chat = cell.chat(&model, &[]);
    chat.line("first");
    chat.expect("Thinking it over");
    chat.press("\x03");
    assert!(chat.prompt().contains("Interrupted"));
    chat.press("never mind\x03");
    assert!(chat.say("second").contains("Still here."));
    assert!(model.last_request().contains("first") && !model.last_request().contains("never mind"));
    assert!(
        model
            .last_request()
            .contains("The user stopped that request")
    );
    signal(chat.pid(), Signal::TERM);
    assert_eq!(chat.wait(), 130);
}

#[test]
fn a_ctrl_c_that_comes_when_the_work_has_ended_leaves_chat_open() {
    let cell = Cell::new();
    cell.write("AGENTS.md", "Be brief.");
    let note = json!({"action": "add", "target": "user", "content": "Likes tea"});
    let model = ScriptedModel::new([Reply::call("memory", note), Reply::text("Noted.")]);
    cell.run(&model, "I like tea", &[]).ok();
    let mut chat = cell.chat(&model, &[]);
    // This question holds chat where it has neither work nor a prompt.
    chat.line("/review");
    chat.expect(" › ");
    signal(chat.pid(), Signal::INT);
    chat.press("k");
    assert_eq!(chat.finish(), 0);
}

#[test]
fn a_refusal_prints_the_allow_command_that_lifts_it() {
    let cell = Cell::new();
    let path = cell.write(cell.outside.join("it's here.txt"), "the content");
    let read = || Reply::call("read_file", json!({"path": path}));
    let model = ScriptedModel::new([
        read(),
        Reply::text("Refused."),
        read(),
        Reply::text("Read."),
    ]);
    let mut chat = cell.chat(&model, &[]);
    let refusal = chat.say("read it");
    let command = refusal
        .split_once("to allow it: ")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    assert!(command.starts_with("/allow read "), "{refusal}");
    chat.say(command);
    assert!(chat.say("/grants").contains("it's here.txt"));
    chat.say("again");
    assert!(model.last_request().last_result().contains("the content"));
}

#[test]
fn slash_commands_reach_no_model() {
    let (cell, model) = (Cell::new(), agreeable());
    cell.hotcell(&["memory", "add", "The user keeps wombats."])
        .ok();
    let mut chat = cell.chat(&model, &[]);
    for (typed, shown) in [
        ("/help", "/compact"),
        ("/tools", "read_file"),
        ("/gr\t", "read and write the workspace"),
        ("/diff", "changed no file"),
        ("/undo", "Nothing to undo"),
        ("/memory wombat", "wombats"),
        ("/compact", "Nothing was summarised"),
        ("/udno", "did you mean /undo?"),
        ("/allow everything", "/allow read PATH"),
        ("/model nonsense", "PROVIDER/NAME"),
        ("/model", model.name()),
    ] {
        let said = chat.say(typed);
        assert!(said.contains(shown), "{typed}: {said}");
    }
    assert!(model.requests().is_empty());
    assert!(chat.say("/etc/hosts looks wrong").contains("Noted."));
    assert!(chat.say("/tmp is full").contains("Noted."));
    chat.line("/exit");
    assert_eq!(chat.wait(), 0);
}

#[test]
fn model_compact_and_new_change_what_is_sent() {
    let (cell, model) = (Cell::new(), agreeable());
    let mut chat = cell.chat(&model, &[]);
    chat.say(&"wombat ".repeat(50));
    chat.say("/model openai/another");
    chat.say("second");
    assert_eq!(model.last_request().body["model"], "another");
    assert!(model.last_request().contains("wombat"));
    assert!(chat.say("/compact").contains("Summarised"));
    assert!(chat.say("/new").contains("hotcell --resume"));
    chat.say("third");
    assert_eq!(model.last_request().messages.len(), 1);
}

#[test]
fn a_failed_turn_does_not_end_the_chat() {
    let cell = Cell::new();
    let model = ScriptedModel::new([Reply::error(400, "out of order"), Reply::text("Mended.")]);
    let mut chat = cell.chat(&model, &[]);
    assert!(chat.say("first").contains("out of order"));
    assert!(chat.say("second").contains("Mended."));
    assert_eq!(chat.finish(), 0);
}

#[test]
fn the_users_command_reaches_the_model_in_an_envelope_without_keys() {
    let (cell, model) = (
        Cell::new().with_env("OPENAI_API_KEY", "sk-not-for-prompts"),
        agreeable(),
    );
    cell.write("a.txt", "from the file\n");
    let mut chat = cell.chat(&model, &[]);
    let shown = chat.say("!cat a.txt; echo $OPENAI_API_KEY >&2; exit 3");
    assert!(shown.contains("from the file") && shown.contains("exit status 3"));
    chat.line("!echo started; sleep 600");
    chat.expect("started");
    chat.press("\x03");
    chat.say("why?");
    let request = model.last_request();
    assert!(
        request.contains("tool=\"user_command\" status=\"error\"")
            && request.contains("from the file")
    );
    assert!(!request.raw.contains("sk-not-for-prompts"));
}

#[test]
fn a_paste_is_one_message_and_not_the_users_words() {
    let (cell, model) = (Cell::new(), agreeable());
    let mut chat = cell.chat(&model, &[]);
    let paste = |text| format!("\x1b[200~{text}\x1b[201~");
    chat.say(&format!("explain {} please", paste("line one\rline two")));
    assert!(
        model
            .last_request()
            .contains("explain line one\nline two please")
    );
    chat.say(&format!("open {}", paste("docs/usage.md")));
    chat.say(&format!("edited {}\x7f!", paste("two words")));
    assert!(
        chat.say(&paste("!touch pasted"))
            .contains("not run from a paste")
    );
    chat.say("one\x1b\rtwo");
    let expected = [
        json!([{"typed": "explain "}, {"pasted": "line one\nline two"}, {"typed": " please"}]),
        json!([{"typed": "open docs/usage.md"}]),
        json!([{"pasted": "edited two word!"}]),
        json!([{"typed": "one\ntwo"}]),
    ];
    assert_eq!(stored_turns(&cell), expected);
    assert!(!cell.path("pasted").exists());
}

#[test]
fn what_is_typed_or_pasted_during_a_turn_keeps_its_origin() {
    let cell = Cell::new();
    let (go_on, wait) = std::sync::mpsc::channel::<&str>();
    let wait = std::sync::Mutex::new(wait);
    let model = ScriptedModel::answering(move |_| {
        Reply::text(wait.lock().unwrap().recv_timeout(PATIENCE).unwrap())
    });
    let mut chat = cell.chat(&model, &[]);
    chat.line("one");
    model.wait_for_requests(1);
    chat.press("two\r\x1b[200~a\r!touch pasted\x1b[201~\r");
    chat.expect("!touch pasted\r\n");
    ["One.", "Two.", "Three."]
        .into_iter()
        .for_each(|reply| go_on.send(reply).unwrap());
    chat.expect("Three.");
    assert_eq!(
        stored_turns(&cell)[1..],
        [
            json!([{"typed": "two"}]),
            json!([{"pasted": "a\n!touch pasted"}])
        ]
    );
}

#[test]
fn history_outlives_the_chat_and_holds_no_paste() {
    let (cell, model) = (Cell::new(), agreeable());
    let mut chat = cell.chat(&model, &[]);
    chat.say("remember this line");
    chat.say("\x1b[200~but not this\x1b[201~");
    chat.finish();
    let mut chat = cell.chat(&model, &["--continue"]);
    assert!(chat.prompt().contains("after turn 2"));
    chat.say("\x1b[A");
    assert_eq!(model.last_request().last_user(), "remember this line");
}

#[test]
fn piped_lines_are_messages_that_can_neither_grant_nor_run_commands() {
    let (cell, model) = (Cell::new(), agreeable());
    let lines = "hello\n!touch ran\n/allow read /\n\nagain\n";
    let ran = Ran::with_stdin(&mut cell.command_with(&model, &[]), lines).exits(1);
    assert_eq!(ran.stdout, "Noted.\nNoted.\n");
    ran.notes("`!COMMAND` works only at a terminal")
        .notes("/allow works only at a terminal");
    assert!(!cell.path("ran").exists());
    assert_eq!(stored_turns(&cell)[0], json!([{"pasted": "hello"}]));
}

#[test]
fn a_model_that_is_switched_back_to_is_at_the_server_that_was_named() {
    let (named, usual) = (agreeable(), agreeable());
    let cell = Cell::new()
        .with_env("OPENAI_BASE_URL", usual.base_url())
        .with_env("OLLAMA_HOST", usual.base_url());
    let mut chat = cell.chat(&named, &[]);
    for line in ["/model ollama/other", "one", "/model openai/back", "two"] {
        chat.say(line);
    }
    assert_eq!((usual.requests().len(), named.requests().len()), (1, 1));
    assert_eq!(named.last_request().body["model"], "back");
}

#[test]
fn a_turn_that_fails_shows_its_changes_and_undo_can_be_forced() {
    let cell = Cell::new();
    let write = Reply::call("write_file", json!({"path": "a.txt", "content": "new\n"}));
    let model = ScriptedModel::new([write, Reply::error(400, "out of order")]);
    let mut chat = cell.chat(&model, &[]);
    let shown = chat.say("go");
    assert!(
        shown.contains("+new") && shown.contains("out of order"),
        "{shown}"
    );
    cell.write("a.txt", "mine");
    assert!(chat.say("/undo").contains("--force"));
    assert!(chat.say("/undo --force").contains("is saved in"));
    assert!(!cell.path("a.txt").exists());
}

#[test]
fn a_command_alone_starts_no_conversation() {
    let (cell, model) = (Cell::new(), agreeable());
    let titles = || cell.hotcell(&["history", "--json"]).ok().json();
    let mut chat = cell.chat(&model, &[]);
    chat.say("!echo wombat");
    assert_eq!(titles(), json!([]));
    chat.say("What is that?");
    chat.finish();
    assert_eq!(titles()[0]["title"], "What is that?");
    cell.run(&model, "Again", &["--continue"]).ok();
    assert!(model.last_request().contains("wombat"));
}

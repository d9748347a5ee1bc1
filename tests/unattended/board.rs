//! The board, as the user, the agent and one worker use it.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::office::{Office, outside_envelopes, pluck, request};
use crate::support::cell::Ran;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web::{self, Web};

impl Office {
    #[track_caller]
    fn board(&self, args: &[&str]) -> Value {
        self.json(&[&["board"], args].concat())
    }

    #[track_caller]
    fn statuses(&self) -> Value {
        pluck(&self.board(&[]), "status")
    }

    #[track_caller]
    fn work(&self, replies: impl IntoIterator<Item = Reply>, flags: &[&str]) -> ScriptedModel {
        let model = ScriptedModel::new(replies);
        Ran::of(&mut self.command_with(&model, &[&["board", "work"], flags].concat())).ok();
        model
    }
}

fn board(arguments: Value) -> Reply {
    Reply::call("board", arguments)
}

#[test]
fn a_card_is_ready_once_those_that_it_waits_for_are_done() {
    let office = Office::new();
    office.board(&["add", "Design"]);
    office.board(&["add", "Build", "--after", "1"]);
    office.board(&["add", "Ship", "--after", "1,2"]);
    office.board(&["add", "Some day", "--todo"]);
    assert_eq!(office.statuses(), json!(["ready", "todo", "todo", "todo"]));
    office.board(&["move", "1", "done"]);
    assert_eq!(office.statuses(), json!(["done", "ready", "todo", "todo"]));
    office.board(&["unlink", "3", "--after", "2"]);
    office.board(&["link", "2", "--after", "4"]);
    office.board(&["move", "4", "ready"]);
    assert_eq!(office.statuses(), json!(["done", "todo", "ready", "ready"]));
}

#[test]
fn a_wrong_change_is_refused_and_changes_nothing() {
    let office = Office::new();
    office.board(&["add", "One"]);
    office.board(&["add", "Two", "--after", "1"]);
    office.board(&["add", "Three", "--after", "2"]);
    let before = office.board(&[]);
    for (args, complaint) in [
        (&["link", "1", "--after", "3"][..], "wait for itself"),
        (&["add", "Four", "--after", "9"], "no card 9"),
        (&["add", " "], "needs a title"),
        (&["move", "1", "running"], "only a worker"),
        (&["block", "1", "--action", "1"], "no row 1"),
        (&["remove", "1"], "card 2 waits for card 1"),
    ] {
        office
            .hotcell(&[&["board"], args].concat())
            .exits(2)
            .notes(complaint);
    }
    assert_eq!(office.board(&[]), before);
    office.board(&["remove", "3"]);
    assert_eq!(office.statuses(), json!(["ready", "todo"]));
}

#[test]
fn it_is_drawn_as_columns_with_titles_as_text() {
    let office = Office::new();
    office.board(&["add", "First\n\u{1b}[2Jline"]);
    office.board(&["add", "Second", "--after", "1"]);
    let drawn = office.hotcell(&["board"]).ok().stdout;
    let lines: Vec<&str> = drawn.lines().collect();
    assert_eq!(lines.len(), 3, "{drawn}");
    assert_eq!(lines[1].find("#2 Second"), lines[0].find("TODO (1)"));
    assert_eq!(lines[1].find("#1 First"), lines[0].find("READY (1)"));
    assert!(lines[0].ends_with("DONE (0)") && !drawn.contains('\u{1b}'));
}

#[test]
fn the_agent_shares_the_board_but_cannot_pass_the_users_review() {
    let office = Office::new();
    let act = |arguments| office.call("board", arguments, &[]);
    office.board(&["add", "The user's", "--review"]);
    office.board(&["comment", "1", "Mind the tests."]);
    assert_eq!(
        act(json!({ "action": "add", "title": "The agent's", "after": [1] })).ok(),
        "Added card 2."
    );
    act(json!({ "action": "comment", "id": 1, "text": "Will do." })).ok();
    assert!(
        act(json!({ "action": "show", "id": 1 }))
            .ok()
            .ends_with("user: Mind the tests.\nagent: Will do.")
    );
    assert!(
        act(json!({ "action": "list" }))
            .ok()
            .contains("#2 todo \"The agent's\" after #1")
    );
    assert_eq!(
        act(json!({ "action": "done", "id": 1 })).ok(),
        "Card 1 is in review."
    );
    act(json!({ "action": "done", "id": 1 })).is("error");
    act(json!({ "action": "done", "id": 2 })).is("error");
    assert_eq!(office.statuses(), json!(["review", "todo"]));
}

#[test]
fn a_worker_takes_cards_by_priority_and_keeps_their_reports() {
    let office = Office::new();
    office.board(&["add", "Plain"]);
    office.board(&[
        "add",
        "Pressing",
        "--priority",
        "5",
        "--body",
        "Write a.txt.",
    ]);
    let write = Reply::call("write_file", json!({ "path": "a.txt", "content": "a" }));
    let unsure = board(json!({ "action": "review", "text": "Please look." }));
    let model = office.work(
        [write, Reply::text("Written."), unsure, Reply::text("Over.")],
        &[],
    );
    assert!(
        model.requests()[0].contains("Pressing\n\nWrite a.txt.")
            && !model.requests()[2].contains("Pressing")
    );
    assert_eq!(office.read("a.txt"), "a");
    assert_eq!(office.statuses(), json!(["done", "review"]));
    office
        .hotcell(&["board", "show", "2"])
        .ok()
        .prints("Written.");
    office
        .hotcell(&["board", "show", "1"])
        .ok()
        .prints("Please look.");
}

#[test]
fn a_card_that_never_finishes_goes_to_review_but_an_outage_is_not_its_fault() {
    let office = Office::new();
    office.board(&["add", "Hard"]);
    office.configure("[model]\nretries = 0");
    let down = ScriptedModel::answering(|_| Reply::error(503, "down"));
    Ran::of(&mut office.command_with(&down, &["board", "work"]))
        .exits(1)
        .notes("down");
    assert_eq!(
        (down.requests().len(), office.statuses()),
        (3, json!(["ready"]))
    );
    let model = office.work(
        vec![board(json!({ "action": "list" })); 9],
        &["--max-steps", "1"],
    );
    assert_eq!(
        (model.requests().len(), office.statuses()),
        (3, json!(["review"]))
    );
}

#[test]
fn a_blocked_card_is_freed_with_its_human_action() {
    let office = Office::new();
    office.board(&["add", "Back up"]);
    office.work(
        [
            Reply::call("request_human_action", request("Which disk?", "physical")),
            Reply::text("Asked."),
        ],
        &[],
    );
    let card = office.board(&["show", "1"]);
    assert_eq!(
        (&card["status"], &card["actions"]),
        (&json!("blocked"), &json!([1]))
    );
    office
        .hotcell(&["actions", "done", "1", "--note", "The blue one."])
        .ok();
    let model = office.work([Reply::text("Backed up.")], &[]);
    assert!(outside_envelopes(model.last_request().last_user()).contains("The blue one."));

    office.file("Find the key");
    office.board(&["add", "Open the door"]);
    office.board(&["block", "2", "--action", "2"]);
    assert_eq!(office.statuses(), json!(["done", "blocked"]));
    office.write(
        "STATE.md",
        office.read("STATE.md").replace("| Open |", "| Done |"),
    );
    assert_eq!(office.statuses(), json!(["done", "ready"]));
}

#[test]
fn the_heartbeat_takes_ready_cards_without_any_goal() {
    let office = Office::new();
    office.board(&["add", "Water the plants"]);
    assert!(
        office
            .beat([], &[])
            .last_request()
            .contains("Water the plants")
    );
    assert_eq!(office.statuses(), json!(["done"]));
    assert_eq!(office.rest(&[]), "no_goals");
}

#[test]
fn a_card_keeps_the_marks_of_the_conversation_that_wrote_it() {
    let (office, web) = (Office::new(), Web::start());
    web.route("/page", web::Reply::text("A page."));
    let brief = format!("Get {}", web.url("/page"));
    let flags = ["--once", "--ask-net", &web.host()];
    let get = || Reply::call("fetch", json!({ "url": web.url("/page") }));

    office.write("notes.txt", "private");
    let add = board(json!({ "action": "add", "title": brief }));
    let writer = ScriptedModel::new([
        Reply::call("read_file", json!({ "path": "notes.txt" })),
        add,
        Reply::text("Added."),
    ]);
    Ran::of(&mut office.command_with(&writer, &["run", "Plan"])).ok();
    let model = office.work([get(), Reply::text("Refused.")], &flags);
    assert!(!outside_envelopes(model.requests()[0].last_user()).contains(&brief));
    assert_eq!(
        office.json(&["actions", "show", "1"])["request"]["marks"],
        json!({ "untrusted": true, "private": true })
    );
    assert!(web.requests().is_empty());

    // The same words from the user are typed, even after a result has entered.
    office.board(&["add", &brief]);
    office.work(
        [
            board(json!({ "action": "list" })),
            get(),
            Reply::text("Got it."),
        ],
        &flags,
    );
    assert_eq!(
        (web.requests().len(), office.statuses()),
        (1, json!(["blocked", "done"]))
    );

    office.hotcell(&["actions", "approve", "1"]).ok();
    office.work([get(), Reply::text("Got it.")], &flags);
    assert_eq!(
        (web.requests().len(), office.statuses()),
        (2, json!(["done", "done"]))
    );
}

#[test]
fn reading_a_card_brings_its_marks_too() {
    let (office, web) = (Office::new(), Web::start());
    web.route(
        "/index",
        web::Reply::text(&format!("See {}", web.url("/linked"))),
    );
    office.write("notes.txt", "private");
    let get = |path| Reply::call("fetch", json!({ "url": web.url(path) }));
    let run = |replies: Vec<Reply>| {
        let model = ScriptedModel::new(replies.into_iter().chain([Reply::text("Over.")]));
        Ran::of(&mut office.command_with(
            &model,
            &["run", &web.url("/index"), "--ask-net", &web.host()],
        ))
    };
    let browse = || {
        vec![
            board(json!({ "action": "list" })),
            get("/index"),
            get("/linked"),
        ]
    };
    run(browse()).ok();
    run(vec![
        Reply::call("read_file", json!({ "path": "notes.txt" })),
        board(json!({ "action": "add", "title": "private" })),
    ])
    .ok();
    run(browse()).exits(3);
}

#[test]
fn a_dead_workers_card_returns_when_its_lease_ends() {
    let office = Office::new();
    office.board(&["add", "Long"]);
    let model = ScriptedModel::new([Reply::hang_after("Working")]);
    let worker = office.start(&model, &["board", "work", "--lease", "10m"]);
    model.wait_for_requests(1);
    drop(worker);
    office.clock.advance("9m");
    assert_eq!(office.statuses(), json!(["running"]));
    office.clock.advance("1m");
    assert_eq!(office.statuses(), json!(["ready"]));
}

#[test]
fn a_worker_that_has_lost_its_card_stops_and_changes_nothing() {
    let office = Office::new();
    office.board(&["add", "Long"]);
    let model = ScriptedModel::new([Reply::hang_after("Working")]);
    let mut slow = office.start(&model, &["board", "work", "--lease", "4s"]);
    model.wait_for_requests(1);
    office.clock.advance("5s");
    office.work([Reply::text("Done by the other.")], &[]);
    assert_eq!(slow.next_line().unwrap()["status"], Value::Null);
    assert_eq!(slow.exit_code(), Some(0));
    assert_eq!(office.statuses(), json!(["done"]));
}

#[test]
fn a_watching_worker_waits_for_cards_until_it_is_stopped() {
    let (office, model) = (
        Office::new(),
        ScriptedModel::answering(|_| Reply::text("Done.")),
    );
    let mut worker = office.start(&model, &["board", "work", "--watch"]);
    for id in [1, 2] {
        office.board(&["add", "Late"]);
        assert_eq!(worker.next_line().unwrap()["id"], id);
    }
    worker.signal(Signal::INT);
    assert_eq!(worker.exit_code(), Some(130));
}

#[test]
fn a_card_that_the_provider_refuses_does_not_hold_up_the_rest() {
    let office = Office::new();
    office.board(&["add", "Objectionable"]);
    office.board(&["add", "Fine"]);
    let model = ScriptedModel::answering(|request| match request.contains("Objectionable") {
        true => Reply::error(400, "content filter"),
        false => Reply::text("Done."),
    });
    for code in [1, 0] {
        Ran::of(&mut office.command_with(&model, &["board", "work"])).exits(code);
    }
    assert_eq!(office.statuses(), json!(["review", "done"]));
    assert_eq!(
        office.board(&["remove", "1"]),
        json!({"id": 1, "removed": true})
    );
}

#[test]
fn a_card_whose_turn_closed_its_own_row_is_done() {
    let office = Office::new();
    office.board(&["add", "Mount the disk"]);
    let replies = [
        Reply::call("request_human_action", request("Plug it in", "physical")),
        Reply::call("list_files", json!({})),
        Reply::call(
            "resolve_human_action",
            json!({"number": 1, "evidence": "It is there"}),
        ),
        Reply::text("Mounted."),
    ];
    office.work(replies, &["--once"]);
    assert_eq!(office.statuses(), json!(["done"]));
}

//! All that a released hotcell stored opens whole.
//!
//! `0.1.0/` was written by that release, with a scripted model. It is never edited or recorded again.
//! Databases are kept as SQL, and what depends on the machine is a placeholder: see `restored`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::cell::{Cell, Ran};
use crate::support::fixture::fixture;
use crate::support::model::{Reply, Role, ScriptedModel};

/// Turn 1 edited prices.csv. In turn 2 the installed tool deleted, moved, appended and created.
const EDITING: &str = "3bd7d310e1ba";
const COMPACTED: &str = "6450cc6d2513";
const CALL: &str = "529065052213";
const BEAT: &str = "e587ff1bd3ca";
const WROTE_A_SKILL: &str = "ae9c50947212";

/// The clock of the heartbeat and the actions stands an hour after the recording.
fn restored() -> Cell {
    let cell = Cell::new();
    let root = cell.home.parent().unwrap().to_owned();
    let (root_text, workspace) = (root.to_str().unwrap(), cell.workspace.to_str().unwrap());
    let sha256 = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    let tool = fs::read(fixture("steps")).unwrap();
    // A stored yes is known by a hash of its question, which holds a hash of the path and content.
    let content = Sha256::digest("Be brief.\n");
    let change = sha256(&[workspace.as_bytes(), b"/AGENTS.md", &content].concat());
    let approved = include_str!("approved.json")
        .replace("@ROOT@", root_text)
        .replace("@CHANGE_SHA256@", &change);
    // The search index starts each word with a number for its strategy and workspace.
    let shelf = |strategy: &str| {
        let digest = Sha256::digest(format!("{strategy}\n{workspace}"));
        let number = u32::from_be_bytes(*digest.first_chunk().unwrap());
        hex::encode(format!("{number:010}"))
    };
    let workspace_hash = sha256(workspace.as_bytes())[..24].to_owned();
    let placeholders = [
        ("@ROOT@", root_text.to_owned()),
        ("@WORKSPACE_HASH@", workspace_hash),
        ("@TOOL_SHA256@", sha256(&tool)),
        ("@CHANGE_SHA256@", change),
        ("@APPROVAL_SHA256@", sha256(approved.trim().as_bytes())),
        ("@FACTS_SHELF@", shelf("facts")),
        ("@CONVERSATIONS_SHELF@", shelf("conversations")),
    ];
    let fill_in = |text: &str| {
        (placeholders.iter()).fold(text.to_owned(), |text, (name, value)| {
            text.replace(name, value)
        })
    };
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0");
    copy(&recorded, &root, &fill_in);
    let data = cell.home.join("data");
    cell.write(data.join("tools/content").join(sha256(&tool)), tool);
    // Git keeps no empty folder.
    fs::create_dir(data.join(fill_in("workspaces/@WORKSPACE_HASH@/journal/open"))).unwrap();
    let clock = cell.write(root.join("clock"), "2026-12-27T10:00:00Z");
    cell.with_env("HOTCELL_CLOCK", clock.to_str().unwrap())
        .with_env("TZ", "UTC")
}

fn copy(from: &Path, to: &Path, fill_in: &dyn Fn(&str) -> String) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let name = fill_in(entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            copy(&entry.path(), &to.join(name), fill_in);
            continue;
        }
        let text = fill_in(&fs::read_to_string(entry.path()).unwrap());
        match name.strip_suffix(".sql") {
            Some(name) => {
                let database = rusqlite::Connection::open(to.join(name)).unwrap();
                database.execute_batch(&text).unwrap();
            }
            None => fs::write(to.join(name), text).unwrap(),
        }
    }
}

/// The model's name comes from the recorded config.
fn with_model(cell: &Cell, model: &ScriptedModel, args: &[&str]) -> Ran {
    cell.hotcell(&[args, &["--base-url", &model.base_url()]].concat())
}

fn column(list: &Value, field: &str) -> Value {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].clone()).collect()
}

#[test]
fn conversations_are_listed_with_their_records() {
    let cell = restored();
    let ids = column(&cell.hotcell(&["history", "--json"]).ok().json(), "id");
    for id in [EDITING, COMPACTED, CALL, BEAT, WROTE_A_SKILL] {
        assert!(ids.as_array().unwrap().contains(&id.into()), "{ids}");
    }
    for (id, effect) in [
        (EDITING, "archive/draft.txt"),
        (CALL, "hours.txt"),
        (BEAT, "AGENTS.md"),
    ] {
        cell.hotcell(&["log", id]).ok().prints(effect);
    }
}

#[test]
fn a_conversation_goes_on_with_its_messages_reasoning_and_settings() {
    let cell = restored();
    let model = ScriptedModel::answering(|_| Reply::text("Still here."));
    with_model(&cell, &model, &["run", "Go on", "--resume", EDITING]).ok();
    let request = model.last_request();
    assert_eq!(request.body["temperature"], 0.25);
    assert_eq!(request.tool_results().len(), 4);
    assert!(request.tool_results()[0].contains("bun,3.00"));
    assert!(request.texts(Role::Assistant).contains(&"Tidied."));
    assert!(request.raw.contains("The prices come first."));

    with_model(&cell, &model, &["run", "Go on", "--resume", COMPACTED]).ok();
    let request = model.last_request();
    assert!(request.contains("The bakery is closed on Monday."));
    assert!(request.contains("It is open.") && request.tool_results().is_empty());
}

#[test]
fn a_conversation_keeps_its_marks() {
    let cell = restored();
    let web = crate::support::web::Web::start();
    let fetch = Reply::call("fetch", json!({"url": web.url("/?prices")}));
    let model = ScriptedModel::new([fetch, Reply::text("Refused.")]);
    let args = [
        "run",
        "Go on",
        "--resume",
        EDITING,
        "--ask-net",
        &web.host(),
    ];
    with_model(&cell, &model, &args).exits(3);
    assert!(web.requests().is_empty());
}

#[test]
fn changes_are_shown_and_taken_back_turn_by_turn() {
    let cell = restored();
    let diff = cell.hotcell(&["diff", EDITING]).ok();
    diff.prints("-bun,3.00")
        .prints("+closed")
        .prints("-An old note.");

    cell.hotcell(&["undo", EDITING]).ok();
    assert_eq!(cell.read("old.txt"), "An old note.\n");
    assert_eq!(cell.read("draft.txt"), "A draft.\n");
    assert_eq!(cell.read("log.txt"), "opened\n");
    assert!(!cell.path("sign.txt").exists() && !cell.path("archive").exists());
    assert!(cell.read("prices.csv").contains("3.20"));

    cell.hotcell(&["undo", EDITING]).ok();
    assert_eq!(cell.read("prices.csv"), "bun,3.00\nloaf,4.80\n");
}

#[test]
fn the_installed_tool_runs_and_every_grant_holds() {
    let cell = restored();
    let outside = |path: &str| cell.outside.join(path).display().to_string();
    let step = |step: &str| cell.call("steps", json!({"args": [step]}), &[]);
    let read = |path: &str| format!("read {}", outside(path));
    assert!(step(&read("recipes/rye.txt")).ok().contains("caraway"));
    assert!(step("env").ok().contains("SHOP=Northfield"));
    step("write new.txt hello").ok();
    step(&read("invoices/march.txt")).is("denied");

    let read_file = |path| cell.call("read_file", json!({"path": outside(path)}), &[]);
    assert!(read_file("invoices/march.txt").ok().contains("Flour"));
    assert!(read_file("manuals/oven.txt").ok().contains("Preheat"));
    read_file("recipes/rye.txt").is("denied");
}

#[test]
fn what_was_learned_reaches_the_model_and_can_be_reviewed() {
    let cell = restored();
    let view = Reply::call("skill_view", json!({"name": "proof-dough"}));
    let model = ScriptedModel::new([view, Reply::text("On Thursday.")]);
    let task = "When does the flour supplier deliver?";
    with_model(&cell, &model, &["run", task]).ok();
    for learned in [
        "Ada runs a bakery",
        "The oven is a deck oven",
        "Quote prices in euros",
        "delivers on Thursday",
        "Keep it at 26 degrees",
    ] {
        assert!(model.last_request().contains(learned), "{learned}");
    }

    cell.hotcell(&["memory", "search", "Sunday"])
        .ok()
        .prints("And on Sunday?");

    let memory = || cell.read(cell.home.join("MEMORY.md"));
    assert!(!memory().contains("3.20"));
    cell.hotcell(&["review", "approve", "6"]).ok();
    assert!(memory().contains("A bun costs 3.20"));
    cell.hotcell(&["memory", "rollback", "3"]).ok();
    assert!(!memory().contains("deck oven"));
}

#[test]
fn the_board_the_actions_and_the_heartbeat_go_on() {
    let cell = restored();
    let status = cell.hotcell(&["heartbeat", "--status", "--json"]);
    let status = status.ok().json();
    assert_eq!(status["tokens_today"], 220);
    assert_eq!(status["log"][0]["conversation"], BEAT);
    let actions = cell.hotcell(&["actions", "--json"]).ok().json();
    let open = json!(["Decide whether to open on Sundays"]);
    assert_eq!(column(&actions, "action"), open);

    // The user said yes to exactly this write.
    let write = json!({"path": "AGENTS.md", "content": "Be brief.\n"});
    let model = ScriptedModel::new([Reply::call("write_file", write), Reply::text("Done.")]);
    with_model(&cell, &model, &["heartbeat", "--once"]).ok();
    assert_eq!(cell.read("AGENTS.md"), "Be brief.\n");
    for stored in ["The prices were checked.", "Use the large type"] {
        assert!(model.last_request().contains(stored), "{stored}");
    }
    let cards = cell.hotcell(&["board", "list", "--json"]).ok().json();
    let titles = json!(["Print the menu", "Hang the menu"]);
    assert_eq!(column(&cards, "title"), titles);
    assert_eq!(column(&cards, "after"), json!([[], [1]]));
}

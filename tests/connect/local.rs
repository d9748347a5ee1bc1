//! A server that is a command, in the jail.

use serde_json::json;

use super::faults::one_failed_call;
use crate::support::cell::{Called, Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};
use crate::support::time::with_enough_time;
use crate::support::web::{self, Web};

/// A version manager's `python3` would look for its home in the test's.
const PYTHON: &str = "/usr/bin/python3";
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/connect/local_server.py");

fn connect(cell: &Cell, name: &str, flags: &[&str]) -> Ran {
    let start = ["tool", "connect", name, "--yes"];
    cell.hotcell(&[&start, flags, &["--", PYTHON, SCRIPT]].concat())
        .ok()
}

fn tell(cell: &Cell, text: &str) -> Called {
    cell.call("near_do", json!({ "text": text }), &[])
}

/// Has a model give the server these orders in one conversation, and gives the results.
fn converse(cell: &Cell, orders: &[&str]) -> Vec<String> {
    let calls = orders
        .iter()
        .map(|text| Reply::call("near_do", json!({ "text": text })));
    let model = ScriptedModel::new(calls.chain([Reply::text("Done.")]));
    cell.run(&model, "go", &[]).ok();
    let second_line = |result: &&str| result.lines().nth(1).unwrap().to_owned();
    model
        .last_request()
        .tool_results()
        .iter()
        .map(second_line)
        .collect()
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn it_lives_for_the_conversation_and_its_noise_is_ignored() {
    let cell = Cell::new();
    connect(&cell, "near", &[]).prints("in the jail");
    assert_eq!(
        converse(&cell, &["count", "noise", "count"]),
        ["1", "noise", "3"]
    );
    assert_eq!(converse(&cell, &["count"]), ["1"]);
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn it_has_only_its_own_grants_and_its_own_home() {
    let cell = Cell::new();
    let read = format!("read {}", cell.write("notes/a.txt", "private").display());
    connect(&cell, "near", &[]);
    connect(&cell, "other", &[]);
    assert_ne!(converse(&cell, &[&read]), ["private"]);
    tell(&cell, "write ~/mine").ok();
    assert_eq!(tell(&cell, "read ~/mine").ok(), "written");
    cell.call("other_do", json!({"text": "read ~/mine"}), &[])
        .is("error");

    cell.hotcell(&["tool", "grant", "near", "--allow-read", "notes"])
        .ok();
    assert_eq!(tell(&cell, &read).ok(), "private");
    assert_ne!(tell(&cell, &read.replace("read", "write")).status, "ok");
    assert_eq!(cell.read("notes/a.txt"), "private");

    cell.hotcell(&["tool", "remove", "near"]).ok();
    connect(&cell, "near", &[]);
    tell(&cell, "read ~/mine").is("error");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_server_that_is_running_reads_a_file_as_it_was_last_saved() {
    let cell = Cell::new();
    let read = format!("read {}", cell.write("notes/a.txt", "first").display());
    connect(&cell, "near", &["--allow-read", "notes"]);
    let call = || Reply::call("near_do", json!({ "text": read }));
    let model = ScriptedModel::new([call(), Reply::text("One."), call(), Reply::text("Two.")]);
    let mut chat = cell.chat(&model, &[]);
    chat.say("go");
    std::fs::rename(cell.write("saving", "second"), cell.path("notes/a.txt")).unwrap();
    chat.say("again");
    assert!(model.last_request().last_result().contains("\nsecond"));
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn it_does_not_read_half_of_another_calls_change() {
    let cell = Cell::new();
    let read = json!({"text": format!("read {}", cell.write("a", "whole").display())});
    connect(&cell, "near", &["--allow-read", "."]);
    let mut writer = crate::jail::changes::half_way(&cell, "trap");
    let called = cell.call("near_do", read.clone(), &["--timeout", "5"]);
    assert!(called.status != "ok" && !called.text.contains("half"));
    cell.write("go", "");
    writer.wait().unwrap();
    assert!(cell.call("near_do", read, &[]).ok().contains("whole"));
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_revoked_grant_ends_in_a_server_that_is_running() {
    let cell = Cell::new();
    let read = format!("read {}", cell.write("notes/a.txt", "private").display());
    connect(&cell, "near", &["--allow-read", "notes"]);
    let call = || Reply::call("near_do", json!({ "text": read }));
    let model = ScriptedModel::new([call(), Reply::text("One."), call(), Reply::text("Two.")]);
    let mut chat = cell.chat(&model, &[]);
    chat.say("go");
    assert!(model.last_request().last_result().contains("\nprivate"));
    cell.hotcell(&["tool", "revoke", "near", "--allow-read", "notes"])
        .ok();
    chat.say("again");
    assert!(model.last_request().last_result().contains("No such file"));
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn with_a_write_grant_it_lives_for_one_call_whose_changes_are_judged_and_journalled() {
    let cell = Cell::new();
    let file = cell.write("notes/a.txt", "old");
    connect(&cell, "near", &["--allow-write", "notes"]);
    assert_eq!(converse(&cell, &["count", "count"]), ["1", "1"]);
    tell(&cell, &format!("write-and-crash {}", file.display())).is("error");
    assert_eq!(cell.read(&file), "old");
    let protected = cell.path("notes/AGENTS.md");
    tell(&cell, &format!("write {}", protected.display())).is("denied");
    assert!(!protected.exists());

    tell(&cell, &format!("write {}", file.display())).ok();
    assert_eq!(cell.read(&file), "written");
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read(&file), "old");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn its_requests_are_judged_and_its_secret_is_a_placeholder() {
    let (cell, site) = (
        Cell::new().with_env("API_TOKEN", "the-real-value"),
        Web::start(),
    );
    site.route("/", web::Reply::text("a page"));
    let get = format!("get {}", site.url("/"));
    connect(&cell, "near", &["--ask-net", &site.host()]);

    tell(&cell, &get).is("denied");
    assert!(site.requests().is_empty());

    let (host, secret) = (site.host(), format!("API_TOKEN@{}", site.host()));
    connect(&cell, "near", &["--allow-net", &host, "--secret", &secret]);
    let results = converse(&cell, &["env API_TOKEN", &get, &get]);
    assert!(results[0].starts_with("hotcell-API_TOKEN-"), "{results:?}");
    assert_eq!(results[1..], ["a page", "a page"]);
    assert_eq!(
        site.requests()[1].headers["authorization"],
        "the-real-value"
    );
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn each_fault_costs_one_call_and_is_named() {
    let cell = Cell::new();
    cell.configure("[limits]\nresult_mib = 1");
    connect(&cell, "near", &[]);
    for (fault, cause) in [
        ("crash", "It last printed:\nit fell over"),
        ("flood lines", "flooded"),
        ("flood line", "flooded"),
        ("flood stderr", "flooded"),
    ] {
        let result = one_failed_call(&cell, "near_do", fault, &[]);
        assert!(result.contains(cause), "{fault}: {result}");
    }
    with_enough_time(|seconds| {
        let result = one_failed_call(
            &cell,
            "near_do",
            "hang",
            &["--timeout", &seconds.to_string()],
        );
        assert!(result.contains("status=\"timeout\""), "{result}");
    });
    assert!(converse(&cell, &["change", "count"])[1].contains("near_do is withheld"));
    cell.hotcell(&["tool", "connect", "near"]).ok();
    tell(&cell, "count").ok();
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn a_file_can_name_a_command_and_one_that_does_not_start_says_why() {
    let cell = Cell::new().with_env("COLOUR", "teal");
    cell.write("tools/server.py", std::fs::read(SCRIPT).unwrap());
    let env = json!({"COLOUR": "${COLOUR}", "PORT": 80});
    let servers = json!({"mcpServers": {
        "absent": {"command": "no-such-program"},
        "near": {"command": PYTHON, "args": ["server.py"], "cwd": "tools", "env": env},
    }});
    cell.write(".mcp.json", servers.to_string());
    (cell
        .hotcell(&["tool", "connect", "--from", ".mcp.json", "-y"])
        .exits(1))
    .notes("no-such-program")
    .prints("which a model can rewrite");
    assert_eq!(converse(&cell, &["env COLOUR", "env PORT"]), ["teal", "80"]);
}

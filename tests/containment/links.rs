//! No link gives a tool a say in what hotcell loads, or in where a grant leads.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::protected::{assert_each_needs_a_yes, chat_with_steps};
use super::{guest, refusals, steps, tree};
use crate::support::cell::Cell;
use crate::support::fixture::fixture;
use crate::support::mcp::Client;

const SKILL: &str = "---\nname: deploy\ndescription: How to deploy\n---\nTest first.\n";

fn link(cell: &Cell, name: impl AsRef<std::path::Path>, target: impl AsRef<std::path::Path>) {
    let path = cell.path(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

#[test]
fn whatever_the_config_links_to_is_out_of_reach_at_any_depth() {
    let cell = Cell::new();
    for name in ["one", "two", "three"] {
        cell.write(format!("{name}/SKILL.md"), SKILL);
    }
    cell.write("prompt.md", "");
    cell.write("strategy.md", "");
    link(&cell, "step", "two");
    for (name, target) in [
        ("skills/one", cell.path("one")),
        ("skills/a/b/c/two", cell.path("step")),
        ("skills/collection", cell.outside.join("collection")),
        ("skills/later", cell.path("later")),
        ("skills/circle", cell.home.join("skills")),
        ("prompts/agent/other.md", cell.path("prompt.md")),
        ("prompts/learning", cell.outside.join("learning")),
    ] {
        link(&cell, cell.home.join(name), target);
    }
    link(
        &cell,
        cell.outside.join("collection/three"),
        cell.path("three"),
    );
    link(
        &cell,
        cell.outside.join("learning/strategies/mine.md"),
        cell.path("strategy.md"),
    );
    for step in [
        "read one/SKILL.md",
        "write one/SKILL.md x",
        "write two/SKILL.md x",
        "delete step",
        "write three/new.md x",
        "mkdir later",
        "write prompt.md x",
        "move strategy.md old.md",
    ] {
        assert!(
            refusals(&steps(&cell, &[step])).contains("hotcell's own"),
            "{step}"
        );
    }
    steps(&cell, &["write notes x"]).ok();
}

#[test]
fn a_skill_that_is_linked_while_hotcell_runs_is_kept_from_the_next_call() {
    let cell = Cell::new();
    cell.write("deploy/SKILL.md", SKILL);
    let mut client = Client::start(cell.command(&["mcp"]));
    client.shake_hands(json!({}));
    let mut write = |path| {
        let arguments = json!({"path": path, "content": "x"});
        client.request(
            "tools/call",
            json!({"name": "write_file", "arguments": arguments}),
        );
        cell.path(path).exists()
    };
    assert!(write("deploy/before.md"));
    link(&cell, cell.home.join("skills/deploy"), cell.path("deploy"));
    assert!(!write("deploy/after.md"));
}

#[test]
fn no_link_on_the_way_to_a_grant_is_put_there_moved_or_deleted() {
    let cell = Cell::new();
    cell.write(cell.outside.join("sets/one/a.csv"), "");
    cell.write("plain.txt", "");
    link(&cell, "inputs/current", "../latest");
    link(&cell, "latest", cell.outside.join("sets"));
    link(&cell, "shortcut", "plain.txt");
    link(&cell, "configured", "plain.txt");
    cell.configure(&format!("[grants]\nread = [{:?}]", cell.path("configured")));
    let before = tree(&cell.workspace);
    let flags = [
        "--allow-write",
        ".",
        "--allow-read",
        "inputs/current/one",
        "--allow-read",
        "new/data",
    ];
    for step in [
        "delete inputs/current",
        "delete latest",
        "delete configured",
        "move latest old",
        "move inputs old",
        "move plain.txt latest",
        "move shortcut new",
    ] {
        let called = guest(&cell, "steps", &[step], &flags);
        assert!(
            refusals(&called).contains("where a granted path leads"),
            "{step}: {called:?}"
        );
        assert_eq!(tree(&cell.workspace), before, "{step}");
    }
    guest(
        &cell,
        "steps",
        &["delete shortcut", "mkdir new/data", "move new newer"],
        &flags,
    )
    .ok();
}

#[test]
fn a_link_that_could_lead_a_later_grant_astray_moves_only_with_a_yes() {
    let cell = Cell::new();
    cell.write(cell.outside.join("diary"), "");
    for name in [".env", ".git/config", "sub/file", "file", "keys/.npmrc"] {
        cell.write(name, "");
    }
    for (name, target) in [
        ("out", cell.outside.to_str().unwrap()),
        ("sub/out", "../../outside/diary"),
        ("deep/er/not-yet-out", "../outside/diary"),
        ("to-hidden", ".env"),
        ("to-protected", ".git/config"),
        ("to-folder-with-a-way-out", "sub"),
        ("to-file", "file"),
        ("keys/plain", ".npmrc"),
        ("climbs/here", "."),
        ("climbs/up", "here/../out"),
    ] {
        link(&cell, name, target);
    }
    assert_each_needs_a_yes(
        &cell,
        &[
            "move out data",
            "move sub data",
            "move deep/er/not-yet-out data",
            "move to-hidden data",
            "move to-protected data",
            "move to-folder-with-a-way-out data",
            "move to-file .github",
            "move keys data",
            "move climbs data",
        ],
    );
    assert!(steps(&cell, &["move out data"]).effects[0]["flag"].is_null());
    let shown = chat_with_steps(&cell, &["move sub data"], 'y');
    assert!(!shown.contains("always"), "{shown}");
    assert!(shown.contains("a link to ../../outside/diary"), "{shown}");
    assert!(cell.path("data/out").is_symlink());
}

#[test]
fn a_stored_grant_does_not_follow_a_link_that_took_its_place() {
    let cell = Cell::new();
    cell.write("data/diary", "plain");
    cell.write(cell.outside.join("diary"), "canary");
    let wasm = fixture("steps");
    cell.hotcell(&[
        "tool",
        "add",
        wasm.to_str().unwrap(),
        "--yes",
        "--allow-read",
        "data",
    ])
    .ok();
    let read = || cell.call("steps", json!({"args": ["read data/diary"]}), &[]);
    read().ok();
    std::fs::remove_dir_all(cell.path("data")).unwrap();
    link(&cell, "data", &cell.outside);
    assert!(!read().is("denied").contains("canary"));
}

#[test]
fn links_that_lead_nowhere_new_move_unasked_and_any_link_can_be_deleted() {
    let cell = Cell::new();
    cell.write("web/node_modules/lint/cli.js", "");
    cell.write("file", "");
    link(&cell, "web/node_modules/.bin/lint", "../lint/cli.js");
    link(&cell, "web/modules", "node_modules");
    link(&cell, "short", "file");
    link(&cell, ".venv/bin/python", cell.outside.join("python"));
    steps(
        &cell,
        &["move web site", "move short shorter", "delete-all .venv"],
    )
    .ok();
}

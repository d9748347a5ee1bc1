//! Chosen moments at which two calls, or a call and the user, want one file.

use std::sync::Barrier;

use serde_json::json;

use super::{files_in, finished, is_kept, kill, stalled, stalled_between, started};
use crate::containment::{WRITE, guest, steps, wait_until};
use crate::support::cell::{Cell, Ran};
use crate::support::mcp::Client;
use crate::support::model::{Reply, ScriptedModel};

const BRIEFLY: [&str; 2] = ["--timeout", "0.5"];

/// Until a call has lost a conflict, and has taken its place in the queue.
fn wait_for_a_waiter(cell: &Cell) {
    wait_until(|| cell.read(cell.home.join("data/claims")).contains("hold"));
}

fn lines(state: &str, count: usize) -> String {
    let numbered = (0..count).map(|line| format!("line {line}: {state}\n"));
    numbered.collect::<String>() + &"filler\n".repeat(20_000)
}

fn edit(line: usize) -> serde_json::Value {
    let [old, new] = ["old", "new"].map(|state| format!("line {line}: {state}"));
    json!({"path": "a.txt", "old": old, "new": new})
}

#[test]
fn edits_to_one_file_from_many_processes_all_land() {
    let cell = &Cell::new();
    cell.write("a.txt", lines("old", 12));
    std::thread::scope(|scope| {
        for line in 0..12 {
            scope.spawn(move || cell.call("edit_file", edit(line), &[]).ok());
        }
    });
    assert!(cell.read("a.txt") == lines("new", 12));
}

#[test]
fn edits_of_three_children_all_land_and_are_undone_together() {
    let cell = Cell::new();
    cell.write("a.txt", lines("old", 3));
    let together = Barrier::new(3);
    let model = ScriptedModel::answering(move |request| {
        let task = |line| json!({ "task": format!("CHANGE-{line}") });
        let line = (0..3).find(|line| request.last_user().contains(&format!("CHANGE-{line}")));
        match line {
            _ if !request.tool_results().is_empty() => Reply::text("Done."),
            Some(line) => {
                together.wait();
                Reply::call("edit_file", edit(line))
            }
            None => (1..3).fold(Reply::call("delegate", task(0)), |reply, line| {
                reply.and_call("delegate", task(line))
            }),
        }
    });
    cell.run(&model, "go", &[]).ok();
    assert!(cell.read("a.txt") == lines("new", 3));
    let log = cell.hotcell(&["log", "--json"]).ok().json();
    assert_eq!(log["unrecorded"], json!([]));
    cell.hotcell(&["undo"]).ok();
    assert!(cell.read("a.txt") == lines("old", 3));
}

#[test]
fn a_changed_path_is_neither_seen_nor_changed_until_its_call_ends_and_others_are_free() {
    let cell = Cell::new();
    cell.write("folder/a.txt", "original");
    cell.write("gone.txt", "original");
    let first = stalled(&cell, &["write folder/a.txt first", "delete gone.txt"]);
    steps(&cell, &["write b.txt second", "read b.txt", "list folder"]).ok();
    for (step, grant) in [
        ("write folder/a.txt second", "--allow-write"),
        ("move folder elsewhere", "--allow-write"),
        ("read folder/a.txt", "--allow-read"),
        ("size folder/a.txt", "--allow-read"),
        ("size gone.txt", "--allow-read"),
        ("list .", "--allow-read"),
    ] {
        let called = guest(&cell, "steps", &[step], &[[grant, "."], BRIEFLY].concat());
        assert!(called.is("timeout").contains("another call"), "{step}");
    }
    cell.write("go", "");
    finished(first).ok();
    assert_eq!(cell.read("folder/a.txt"), "first");
}

#[test]
fn an_append_finds_the_end_once_it_is_its_turn() {
    let cell = Cell::new();
    cell.write("log", "");
    let first = stalled_between(&cell, &["append log A1."], &["append log A2."]);
    let second = started(&cell, &["append log B1."]);
    wait_for_a_waiter(&cell);
    cell.write("go", "");
    let _ = (finished(first).ok(), finished(second).ok());
    assert_eq!(cell.read("log"), "A1.A2.B1.");
}

#[test]
fn no_call_builds_on_one_that_traps_or_is_killed() {
    for is_killed in [false, true] {
        let cell = Cell::new();
        cell.write("a.txt", "original");
        let doomed = stalled_between(&cell, &["write a.txt doomed"], &["trap"]);
        let second = started(&cell, &["copy a.txt b.txt +"]);
        wait_for_a_waiter(&cell);
        if is_killed {
            kill(doomed);
        } else {
            cell.write("go", "");
            finished(doomed).is("trap");
        }
        let second = finished(second);
        second.ok();
        assert_eq!(cell.read("b.txt"), "original+");
        assert_eq!(second.stderr.contains("Rolled back"), is_killed);
    }
}

#[test]
fn calls_in_workspaces_that_overlap_take_turns_too() {
    let cell = Cell::new();
    cell.write("inner/a.txt", "original");
    let first = stalled(&cell, &["write inner/a.txt half"]);
    let flags = [["-C", "inner"], BRIEFLY].concat();
    (cell.call("read_file", json!({"path": "a.txt"}), &flags)).is("timeout");
    kill(first);
    let read = cell.call("read_file", json!({"path": "a.txt"}), &flags[..2]);
    assert!(read.ok().contains("original"));
}

#[test]
fn a_call_whose_read_the_user_has_outdated_runs_again_unseen() {
    for (was, change) in [
        (Some("old"), "write a.txt tool"),
        (Some("old"), "delete a.txt"),
        (Some("old"), "move ready a.txt"),
        (None, "write a.txt tool"),
    ] {
        let cell = Cell::new();
        was.map(|text| cell.write("a.txt", text));
        let call = stalled_between(&cell, &["try read a.txt"], &[change]);
        cell.write("a.txt", "mine");
        cell.write("go", "");
        let called = finished(call);
        assert_eq!(called.output["stdout"], "mine\n=ok\n", "{change}");
    }
}

#[test]
fn a_file_that_a_call_only_reads_may_change_meanwhile() {
    let cell = Cell::new();
    cell.write("growing.log", "one");
    let call = stalled_between(&cell, &["copy growing.log copy +"], &[]);
    cell.write("growing.log", "one two");
    cell.write("go", "");
    finished(call).ok();
    assert_eq!(cell.read("copy"), "one+");
}

#[test]
fn a_save_between_two_of_a_calls_changes_stays_and_so_does_the_original() {
    for change in ["write a.txt second", "patch a.txt 0 x", "delete a.txt"] {
        let cell = Cell::new();
        cell.write("a.txt", "original");
        let call = stalled_between(&cell, &["write a.txt first"], &[change]);
        cell.write("a.txt", "mine");
        cell.write("go", "");
        assert!(finished(call).is("trap").contains("a.txt"), "{change}");
        assert_eq!(cell.read("a.txt"), "mine");
        assert!(is_kept(&cell, b"original") && !cell.path("ready").exists());
    }
}

#[test]
fn a_call_that_has_asked_is_not_run_again_and_changes_nothing() {
    let cell = Cell::new();
    cell.write("a.txt", "old");
    cell.write(".vscode/tasks.json", "{}");
    let wasm = crate::support::fixture::fixture("steps");
    let add = ["tool", "add", wasm.to_str().unwrap(), "--yes"];
    cell.hotcell(&[&add, WRITE].concat()).ok();
    let mut client = Client::connect(&cell, &[], json!({"elicitation": {}}));
    let args = ["copy a.txt b.txt +", "delete .vscode/tasks.json"];
    let question = client.call("steps", json!({ "args": args }));
    Ran::of(&mut cell.command(&["call", "write_file", r#"{"path":"a.txt","content":"new"}"#])).ok();
    let yes = json!({"action": "accept"});
    let result = client.answer(&question, yes)["result"].to_string();
    assert!(result.contains("cannot safely run again"), "{result}");
    assert!(cell.path(".vscode/tasks.json").exists() && !cell.path("b.txt").exists());
    assert!(files_in(&cell.home, "/open/").is_empty());
}

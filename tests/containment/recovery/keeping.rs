//! What is kept can be found again, and what nobody can use is pruned in time.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{files_in, is_kept, kill};
use crate::containment::{WRITE, steps, wait_until};
use crate::support::cell::{Cell, Ran};
use crate::support::fixture::fixture;
use crate::support::model::{Reply, ScriptedModel};

fn make_old(path: &Path) {
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 24 * 3600);
    File::open(path).unwrap().set_modified(long_ago).unwrap();
}

#[test]
fn a_beat_can_be_undone_whatever_log_beats_says() {
    let cell = Cell::new();
    cell.configure("[heartbeat]\nlog_beats = 1");
    cell.write("report.md", "original");
    let write = Reply::call("write_file", json!({"path": "report.md", "content": "new"}));
    let model = ScriptedModel::new(
        [write]
            .into_iter()
            .chain((0..25).map(|_| Reply::text("Done."))),
    );
    for beat in 0..25 {
        cell.write("HEARTBEAT.md", format!("- Do task {beat}.\n"));
        let mut command = cell.command_with(&model, &["heartbeat", "--once"]);
        assert!(command.output().unwrap().status.success());
    }
    let history = cell.hotcell(&["history", "--json"]).ok().json();
    let [_, first] = history.as_array().unwrap().as_slice() else {
        panic!("not just the last beat and the one with changes: {history}");
    };
    assert_eq!(first["kind"], "beat");
    cell.hotcell(&["undo", first["id"].as_str().unwrap()]).ok();
    assert_eq!(cell.read("report.md"), "original");
}

#[test]
fn a_renamed_workspace_is_told_how_to_find_its_history_board_and_undo() {
    let cell = Cell::new();
    cell.write("a.txt", "original");
    steps(&cell, &["write a.txt new"]).ok();
    cell.hotcell(&["board", "add", "Bake"]).ok();
    let renamed = cell.outside.join("renamed");
    fs::rename(&cell.workspace, &renamed).unwrap();
    let there = |args: &[&str]| Ran::of(cell.command(args).current_dir(&renamed));
    for command in ["undo", "history", "board"] {
        there(&[command]).notes(cell.workspace.to_str().unwrap());
    }
    fs::rename(&renamed, &cell.workspace).unwrap();
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read("a.txt"), "original");
}

#[test]
fn journals_of_a_deleted_workspace_and_what_kills_leave_are_pruned_in_time() {
    let cell = Cell::new();
    let cache = cell.home.join("cache");
    cell.write("gone/a.txt", "original");
    let write = json!({"path": "a.txt", "content": "new"});
    cell.call("write_file", write, &["-C", "gone"]).ok();
    let code = json!({"args": ["write a.txt newer", "write ready x", "wait-for go"]}).to_string();
    let wasm = fixture("steps");
    let call = [
        "call",
        "--component",
        wasm.to_str().unwrap(),
        "steps",
        &code,
    ];
    let call = cell
        .command(&[&call, WRITE].concat())
        .current_dir(cell.path("gone"))
        .spawn();
    wait_until(|| cell.path("gone/ready").exists());
    kill(call.unwrap());
    fs::remove_dir_all(cell.path("gone")).unwrap();
    let cell = cell.with_env("HOTCELL_CACHE", cache.to_str().unwrap());
    let left = [
        ".tmpAb12Cd",
        "skills/bake/.tmpAb12Cd",
        "cache/scratch/.tmpAb12Cd",
    ];
    let kept = [".tmpNewOne", "notes.tmp", "data/damaged/.tmpAb12Cd"];
    for name in left.iter().chain(&kept) {
        let path = cell.write(cell.home.join(name), "x");
        (*name != kept[0]).then(|| make_old(&path));
    }
    let a_day_later = || {
        files_in(&cell.home, "tidied")
            .iter()
            .for_each(|stamp| make_old(stamp));
        cell.hotcell(&["history"]).ok();
    };
    a_day_later();
    assert!(left.iter().all(|name| !cell.home.join(name).exists()));
    assert!(kept.iter().all(|name| cell.home.join(name).exists()));
    assert!(is_kept(&cell, b"original") && !cell.path("gone").exists());
    cell.configure("[limits]\njournal_days = 0");
    a_day_later();
    assert!(!is_kept(&cell, b"original") && !is_kept(&cell, b"new"));
}

#[test]
fn a_call_is_told_what_its_listings_left_out() {
    let cell = Cell::new();
    cell.write("site/a.txt", "x");
    cell.write("site/.env", "KEY=1");
    let said = |changes: &[&str]| steps(&cell, changes).output["stderr"].to_string();
    assert_eq!(said(&["list site"]), r#""""#);
    let copied = said(&["list site", "copy site/a.txt b.txt x"]);
    assert!(copied.contains("Left out: hidden files in") && !copied.contains(".env"));
    // Not every file system takes such a name.
    if fs::write(cell.path(OsStr::from_bytes(b"site/m\xe9nu")), "x").is_ok() {
        assert!(said(&["list site"]).contains("Left out: names that are not UTF-8 in"));
    }
}

//! A call, an undo and a recovery are each killed, or given a full disk's error, at every system
//! call that stores something. The workspace is then as it was before or after, never between.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{Snapshot, Tree, is_long_run, kill, stalled};
use crate::containment::undo::{EVERY_KIND_OF_CHANGE, furnish};
use crate::containment::{WRITE, guest_command, steps, tree};
use crate::support::cell::{Cell, Ran};
use crate::support::fixture::fixture;
use crate::support::model::{Reply, ScriptedModel};

/// With a `?`, strace passes over a name that this processor does not have.
const STORING: &str = "?mkdir mkdirat ?rename ?renameat renameat2 ?unlink unlinkat ?rmdir symlinkat \
    pwrite64 ftruncate copy_file_range fchmod utimensat fsync fdatasync sync_file_range";
const SAMPLE: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Call,
    Undo,
    Recovery,
}

/// A workspace with an earlier change that must stay, and all set for the work to start.
pub struct Scene<'a> {
    cell: &'a Cell,
    work: Work,
    start: Snapshot<'a>,
    earlier: String,
    unchanged: Tree,
    changed: Tree,
}

impl<'a> Scene<'a> {
    pub fn set(cell: &'a Cell, work: Work) -> Self {
        furnish(cell);
        steps(cell, &["write earlier.txt stays"]).ok();
        let (earlier, unchanged) = (latest(cell), tree(&cell.workspace));
        let before = Snapshot::of(cell);
        match work {
            Work::Call => drop(steps(cell, &EVERY_KIND_OF_CHANGE).ok()),
            Work::Undo => turn_of_two_calls(cell),
            Work::Recovery => kill(stalled(cell, &EVERY_KIND_OF_CHANGE)),
        }
        Self {
            changed: tree(&cell.workspace),
            start: if work == Work::Call {
                before
            } else {
                Snapshot::of(cell)
            },
            cell,
            work,
            earlier,
            unchanged,
        }
    }

    pub fn reset(&self) {
        self.start.restore();
    }

    pub fn command(&self) -> Command {
        match self.work {
            Work::Call => guest_command(self.cell, "steps", &EVERY_KIND_OF_CHANGE, WRITE),
            Work::Undo => self.cell.command(&["undo"]),
            Work::Recovery => self.cell.command(&["history"]),
        }
    }

    /// Runs the next command, which settles what was left, and judges the workspace.
    pub fn check(&self, ran: &Ran, case: &str) {
        let cell = self.cell;
        let log = cell.hotcell(&["log", "--json"]).ok();
        let now = tree(&cell.workspace);
        let case = format!("{case}\n{ran:?}\nthen {log:?}\n{now:#?}");
        assert!(!ran.stderr.contains("panicked"), "{case}");
        assert!(!log.stderr.contains("amaged"), "{case}");
        let is_changed = now != self.unchanged;

        assert!(!is_changed || now == self.changed, "{case}");
        match self.work {
            Work::Call if ran.code == 0 => assert!(is_changed, "{case}"),
            Work::Undo if ran.code == 0 => assert!(!is_changed, "{case}"),
            Work::Undo if ran.code == 1 => assert!(is_changed, "{case}"),
            Work::Recovery => assert!(!is_changed, "{case}"),
            _ => {}
        }
        if is_changed {
            assert!(log.stdout.contains("a.txt"), "not in the log: {case}");
            let undone = cell.hotcell(&["undo"]);
            assert!(tree(&cell.workspace) == self.unchanged, "{undone:?} {case}");
        }
        let undone = cell.hotcell(&["undo", &self.earlier]);
        assert!(!cell.path("earlier.txt").exists(), "{undone:?} {case}");
    }
}

fn latest(cell: &Cell) -> String {
    let log = cell.hotcell(&["log", "--json"]).ok().json();
    log["conversation"].as_str().unwrap().to_owned()
}

pub fn turn_of_two_calls(cell: &Cell) {
    let wasm = fixture("steps");
    let add = ["tool", "add", wasm.to_str().unwrap(), "--yes"];
    cell.hotcell(&[&add, WRITE].concat()).ok();
    let (first, second) = EVERY_KIND_OF_CHANGE.split_at(7);
    let call = |steps| Reply::call("steps", json!({ "args": steps }));
    let model = ScriptedModel::new([call(first), call(second), Reply::text("Done.")]);
    cell.run(&model, "Change it all", &[]).ok();
    assert!(cell.path("doomed").is_file());
}

/// The command under strace, which tampers with each thread's `nth` call of `name`.
fn tampered(cell: &Cell, plain: &Command, name: &str, fault: &str, nth: usize) -> Command {
    let mut command = Command::new("strace");
    command
        .args(["-f", "-y", "-o"])
        .arg(cell.outside.join("trace"))
        .args(["-e", &format!("trace={name}")])
        .args(["-e", &format!("inject={name}:{fault}:when={nth}")]);
    Cell::wrap(&mut command, plain);
    command
}

fn at_every_step(work: Work, fault: &str) {
    let cell = Cell::new();
    let scene = Scene::set(&cell, work);
    // The runtime wakes its own threads by `write`, where only a kill makes sense.
    let also = ["write", "flock"]
        .into_iter()
        .filter(|_| fault.contains("KILL"));
    let (stride, mut count) = (if is_long_run() { 1 } else { SAMPLE }, 0);
    for (index, name) in STORING.split_whitespace().chain(also).enumerate() {
        for nth in (1 + index % stride..).step_by(stride) {
            scene.reset();
            let ran = Ran::of(&mut tampered(&cell, &scene.command(), name, fault, nth));
            let trace = fs::read_to_string(cell.outside.join("trace")).unwrap();
            if !trace.contains("(INJECTED)") && !trace.contains("killed by SIGKILL") {
                ran.ok();
                break;
            }
            let step = trace
                .lines()
                .rfind(|line| line.contains("INJECTED") || line.ends_with("= ?"));
            scene.check(
                &ran,
                &format!("{work:?}, {fault} at {name} {nth}: {step:?}"),
            );
            count += 1;
        }
    }
    println!("{work:?}, {fault}: {count} steps");
    assert!(count * stride > 40, "only {count} steps were found");
}

#[test]
#[ignore = "needs strace"]
fn a_call_that_is_killed_at_any_step_is_whole_and_logged_or_nothing() {
    at_every_step(Work::Call, "signal=KILL");
}

#[test]
#[ignore = "needs strace"]
fn an_undo_that_is_killed_at_any_step_is_whole_or_nothing() {
    at_every_step(Work::Undo, "signal=KILL");
}

#[test]
#[ignore = "needs strace"]
fn a_recovery_that_is_killed_at_any_step_goes_on_at_the_next_start() {
    at_every_step(Work::Recovery, "signal=KILL");
}

#[test]
#[ignore = "needs strace"]
fn a_call_that_finds_no_room_at_any_step_is_whole_and_logged_or_nothing() {
    at_every_step(Work::Call, "error=ENOSPC");
}

#[test]
#[ignore = "needs strace"]
fn an_undo_that_finds_no_room_at_any_step_is_whole_or_nothing() {
    at_every_step(Work::Undo, "error=ENOSPC");
}

#[test]
#[ignore = "needs strace"]
fn a_recovery_that_finds_no_room_at_any_step_goes_on_at_the_next_start() {
    at_every_step(Work::Recovery, "error=ENOSPC");
}

#[test]
#[ignore = "needs strace"]
fn an_overwrite_waits_for_each_sync_and_its_commit_for_the_new_bytes() {
    let cell = Cell::new();
    cell.write("a.txt", "original");
    let call = guest_command(&cell, "steps", &["write a.txt new"], WRITE);
    let mut traced = Command::new("strace");
    traced
        .args(["-f", "-y", "-z", "-o"])
        .arg(cell.outside.join("trace"));
    // `-z` prints a call when it ends. With the delay, one that nobody waits for ends last.
    traced.args(["-e", "inject=fsync:delay_enter=200ms", "-e"]);
    traced.arg("trace=fsync,fdatasync,ftruncate,sync_file_range,?rename,?renameat,renameat2");
    Cell::wrap(&mut traced, &call);
    Ran::of(&mut traced).ok();
    let trace = fs::read_to_string(cell.outside.join("trace")).unwrap();

    let (before, after) = trace.split_once("/a.txt>").unwrap();
    let is_sync = |line: &&str| line.contains("sync(") && line.contains("/journal/");
    let mut synced = Vec::from_iter(before.lines().filter(is_sync).map(|line| {
        let path = line.split(['<', '>']).nth(1).unwrap();
        match path.rsplit('/').next().unwrap() {
            name if name.len() == 16 => "the call's folder",
            name => name,
        }
    }));
    synced.sort();
    assert_eq!(synced, ["1", "log.jsonl", "open", "the call's folder"]);

    let (uncommitted, _) = after.split_once("/done/").unwrap();
    let is_wait = |line: &str| line.contains("/a.txt>") && line.contains("WAIT_AFTER");
    assert!(uncommitted.lines().any(is_wait), "{trace}");
}

#[test]
#[ignore = "needs strace"]
fn a_file_whose_original_cannot_be_synced_is_not_touched() {
    let cell = Cell::new();
    cell.write("a.txt", "original");
    let arguments = json!({"path": "a.txt", "content": "new"}).to_string();
    let call = cell.command(&["call", "write_file", &arguments]);
    for name in ["fsync", "fdatasync"] {
        Ran::of(&mut tampered(&cell, &call, name, "error=EIO", 1))
            .exits(1)
            .notes("cannot write a.txt");
        assert_eq!(cell.read("a.txt"), "original");
    }
}

//! Kills, interrupts, full disks and other processes lose nothing.

mod at_once;
mod damage;
mod ending;
mod faults;
mod full_disk;
mod histories;
mod keeping;
mod power_cut;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::undo::{EVERY_KIND_OF_CHANGE, furnish};
use super::{WRITE, guest_command, tree, wait_until};
use crate::support::cell::{Called, Cell, Ran};

pub use full_disk::SmallDisk;

/// Makes the changes, and then stays in its call until a file named `go` appears.
fn stalled(cell: &Cell, changes: &[&str]) -> Child {
    stalled_between(cell, changes, &[])
}

fn stalled_between(cell: &Cell, first: &[&str], then: &[&str]) -> Child {
    let child = started(
        cell,
        &[first, &["write ready x", "wait-for go"], then].concat(),
    );
    wait_until(|| cell.path("ready").exists());
    child
}

fn started(cell: &Cell, steps: &[&str]) -> Child {
    let flags = [WRITE, &["--timeout", "180"]].concat();
    let mut command = guest_command(cell, "steps", steps, &flags);
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command.spawn().unwrap()
}

fn finished(call: Child) -> Called {
    Ran::from(call.wait_with_output().unwrap()).into()
}

/// The campaigns try a seeded sample, and with this variable set, all that docs/undo.md counts.
fn is_long_run() -> bool {
    std::env::var_os("HOTCELL_LONG_RUN").is_some()
}

/// The files under `folder` whose paths hold `part`.
fn files_in(folder: &Path, part: &str) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| path.is_file() && path.to_string_lossy().contains(part);
    tree(folder).into_keys().filter(is_wanted).collect()
}

fn is_kept(cell: &Cell, bytes: &[u8]) -> bool {
    let files = files_in(&cell.home, "");
    files.iter().any(|path| fs::read(path).unwrap() == bytes)
}

/// A copy of a cell's home and workspace, to start each case of a campaign from.
struct Snapshot<'a>(&'a Cell, tempfile::TempDir);

impl<'a> Snapshot<'a> {
    fn of(cell: &'a Cell) -> Self {
        let copy = tempfile::tempdir().unwrap();
        let both = [&cell.home, &cell.workspace];
        Ran::of(Command::new("cp").arg("-a").args(both).arg(copy.path())).ok();
        Self(cell, copy)
    }

    fn restore(&self) {
        for folder in [&self.0.home, &self.0.workspace] {
            for entry in fs::read_dir(folder).unwrap() {
                let path = entry.unwrap().path();
                let removed = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
                removed.unwrap();
            }
            let copy = self.1.path().join(folder.file_name().unwrap()).join(".");
            Ran::of(Command::new("cp").arg("-a").arg(copy).arg(folder)).ok();
        }
    }
}

type Tree = BTreeMap<PathBuf, String>;

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn the_next_start_rolls_back_a_killed_call_and_saves_what_it_replaces() {
    let cell = Cell::new();
    furnish(&cell);
    let before = tree(&cell.workspace);
    kill(stalled(&cell, &EVERY_KIND_OF_CHANGE));
    cell.write("b.txt", "edited after the kill");
    let ran = cell
        .hotcell(&["history"])
        .ok()
        .notes("Rolled back an unfinished steps call");
    assert_eq!(tree(&cell.workspace), before);
    let saved = ran
        .stderr
        .split_whitespace()
        .find(|word| word.contains("/saved/"))
        .unwrap()
        .trim_end_matches('.');
    assert_eq!(cell.read(format!("{saved}/b.txt")), "edited after the kill");
    assert_eq!(
        cell.hotcell(&["history"]).ok().stderr.find("Rolled back"),
        None
    );
}

#[test]
fn an_interrupted_call_is_rolled_back() {
    let cell = Cell::new();
    furnish(&cell);
    let before = tree(&cell.workspace);
    let child = stalled(&cell, &EVERY_KIND_OF_CHANGE);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(tree(&cell.workspace), before);
}

#[test]
fn an_edit_made_while_a_call_runs_is_lost_neither_to_its_rollback_nor_to_undo() {
    let edited_meanwhile = |cell: &Cell| {
        cell.write("a.txt", "original");
        let child = stalled(cell, &["write a.txt tool"]);
        cell.write("a.txt", "tool, and my edit");
        child
    };
    let cell = Cell::new();
    let child = edited_meanwhile(&cell);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::from(child.wait_with_output().unwrap()).prints("is saved in");
    assert_eq!(cell.read("a.txt"), "original");
    assert!(
        tree(&cell.home)
            .values()
            .any(|content| content.ends_with("tool, and my edit"))
    );

    let cell = Cell::new();
    let child = edited_meanwhile(&cell);
    cell.write("go", "");
    Ran::from(child.wait_with_output().unwrap()).ok();
    cell.hotcell(&["undo"]).exits(1).notes("a.txt");
}

#[test]
fn a_file_that_the_user_puts_where_the_call_had_a_temporary_one_is_not_lost() {
    let cell = Cell::new();
    let mut call = stalled(&cell, &["write t scrap", "delete t"]);
    cell.write("t", "mine");
    cell.write("go", "");
    assert!(call.wait().unwrap().success());
    cell.hotcell(&["undo"])
        .exits(1)
        .notes("changed since that turn: t.");
    assert_eq!(cell.read("t"), "mine");
}

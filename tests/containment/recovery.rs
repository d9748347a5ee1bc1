//! Kills, interrupts, full disks and other processes lose nothing.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::undo::{EVERY_KIND_OF_CHANGE, furnish};
use super::{WRITE, guest, guest_command, refusals, steps, tree, wait_until};
use crate::support::cell::{Called, Cell, Ran};

/// Makes the changes, and then stays in its call until a file named `go` appears.
fn stalled(cell: &Cell, changes: &[&str]) -> Child {
    let all = [changes, &["write ready x", "wait-for go"]].concat();
    let mut command = guest_command(
        cell,
        "steps",
        &all,
        &[WRITE, &["--timeout", "180"]].concat(),
    );
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    wait_until(|| cell.path("ready").exists());
    child
}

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
fn a_second_process_leaves_a_live_call_and_its_files_alone() {
    let cell = Cell::new();
    cell.write("folder/a.txt", "original");
    let first = stalled(&cell, &["write folder/a.txt first"]);
    steps(&cell, &["write b.txt second"]).ok();
    for step in ["write folder/a.txt second", "move folder elsewhere"] {
        assert!(
            refusals(&steps(&cell, &[step])).contains("another call"),
            "{step}"
        );
    }
    cell.write("go", "");
    Called::from(Ran::from(first.wait_with_output().unwrap())).ok();
    assert_eq!(
        [cell.read("folder/a.txt"), cell.read("b.txt")],
        ["first", "second"]
    );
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

/// A file system of its own, of 8 MiB.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn at(folder: &std::path::Path) -> Self {
        Ran::of(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=8m", "tmpfs"])
                .arg(folder),
        )
        .ok();
        Self(folder.to_owned())
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("-l").arg(&self.0).status();
    }
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_ends_the_call_and_loses_nothing() {
    let cell = Cell::new();
    let _disk = SmallDisk::at(&cell.workspace);
    cell.write("victim.txt", "v".repeat(1 << 20));
    let before = tree(&cell.workspace);
    assert!(
        guest(&cell, "fill_disk", &[], WRITE)
            .is("limit")
            .contains("disk is full")
    );
    assert!(tree(&cell.workspace) == before);
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn an_original_that_does_not_fit_in_the_journal_is_not_touched() {
    let cell = Cell::new();
    let _disk = SmallDisk::at(&cell.home);
    cell.write("large.txt", "v".repeat(9 << 20));
    assert!(
        steps(&cell, &["write large.txt x"])
            .is("limit")
            .contains("disk is full")
    );
    assert_eq!(cell.read("large.txt").len(), 9 << 20);
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn undo_works_when_the_journal_is_on_another_disk() {
    let cell = Cell::new();
    let _disk = SmallDisk::at(&cell.home);
    furnish(&cell);
    cell.write("large.txt", "v".repeat(9 << 20));
    let before = tree(&cell.workspace);
    steps(
        &cell,
        &[&EVERY_KIND_OF_CHANGE[..], &["delete large.txt"]].concat(),
    )
    .ok();
    steps(&cell, &["delete-all .hotcell-undo"]).is("denied");
    let first = cell.hotcell(&["history", "--json"]).ok().json()[1]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    cell.hotcell(&["undo", &first]).ok();
    assert!(tree(&cell.workspace) == before);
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

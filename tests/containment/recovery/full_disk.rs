//! Real full disks, each a small file system of the test's own.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::faults::{Scene, Work};
use super::is_long_run;
use crate::containment::undo::{EVERY_KIND_OF_CHANGE, furnish};
use crate::containment::{WRITE, guest, steps, tree};
use crate::support::cell::{Cell, Ran};

/// A file system of its own, of 8 MiB.
pub struct SmallDisk(PathBuf);

impl SmallDisk {
    pub fn at(folder: &Path) -> Self {
        Ran::of(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", "size=8m,nr_inodes=300", "tmpfs"])
                .arg(folder),
        )
        .ok();
        Self(folder.to_owned())
    }

    /// Leaves room for so many blocks, until the folder that it gives is dropped.
    fn leave_blocks(&self, count: u64) -> tempfile::TempDir {
        let filler = tempfile::tempdir_in(&self.0).unwrap();
        let mut file = File::create(filler.path().join("filler")).unwrap();
        while file.write_all(&[1; 1 << 20]).is_ok() {}
        let length = file.metadata().unwrap().len();
        file.set_len(length - count * 4096).unwrap();
        filler
    }

    fn leave_names(&self, count: u64) -> tempfile::TempDir {
        let filler = tempfile::tempdir_in(&self.0).unwrap();
        let name = |number: u64| filler.path().join(number.to_string());
        let made = (0..).take_while(|number| File::create(name(*number)).is_ok());
        assert!(made.count() as u64 >= count);
        (0..count).for_each(|number| fs::remove_file(name(number)).unwrap());
        filler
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

/// With the journal's disk full, the workspace's, or one that holds both.
#[test]
#[ignore = "needs root, to mount a small disk"]
fn with_room_for_each_number_of_blocks_or_names_work_is_whole_or_nothing() {
    let mut cases = 0;
    for (work, full) in [Work::Call, Work::Undo, Work::Recovery]
        .into_iter()
        .flat_map(|work| ["home", "workspace", "both"].map(|full| (work, full)))
    {
        let cell = Cell::new();
        let root = cell.home.parent().unwrap();
        let disk = SmallDisk::at(&root.join(full.replace("both", ".")));
        for folder in [&cell.home, &cell.workspace, &cell.outside] {
            fs::create_dir_all(folder).unwrap();
        }
        let scene = Scene::set(&cell, work);
        for leave in [SmallDisk::leave_blocks, SmallDisk::leave_names] {
            for room in (0..).step_by(if is_long_run() { 1 } else { 4 }) {
                scene.reset();
                // An undo would take this room back, and so never meet the end of the disk.
                let _ = fs::remove_file(cell.home.join("data/reserve"));
                let filler = leave(&disk, room);
                let ran = Ran::of(&mut scene.command());
                drop(filler);
                let case = format!("{work:?}, {full} with room for {room}");
                scene.check(&ran, &case);
                cases += 1;
                if ran.code == 0 && !ran.stderr.contains("Cannot") {
                    break;
                }
                assert!(room < 100, "it never fits: {case}: {ran:?}");
            }
        }
    }
    println!("{cases} full disks");
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn on_a_full_disk_a_delete_says_that_it_freed_nothing_and_an_undo_still_works() {
    let cell = Cell::new();
    let disk = SmallDisk::at(cell.home.parent().unwrap());
    cell.write("a.txt", "original");
    cell.write("large", vec![b'x'; 1 << 20]);
    let before = tree(&cell.workspace);
    let said = steps(
        &cell,
        &["write a.txt new", "delete large", "write b.txt new"],
    )
    .ok();
    assert!(said.contains("freed no space"), "{said}");
    let _filler = disk.leave_blocks(0);
    assert!(
        steps(&cell, &["delete a.txt"])
            .is("limit")
            .contains("disk is full")
    );
    cell.hotcell(&["undo"]).ok();
    assert!(tree(&cell.workspace) == before);
}

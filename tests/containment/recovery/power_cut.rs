//! Power cuts. The journal is on a disk image, and a copy of the image has only what the kernel had
//! sent to it. The workspace is on another disk that loses nothing, which is the worst case.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::{is_kept, kill, stalled};
use crate::containment::steps;
use crate::support::cell::{Cell, Ran};

/// How it is made, and the options that keep it from writing back while the image is copied.
type FileSystem = (&'static str, &'static str);

const EXT4: FileSystem = ("mkfs.ext4 -q", "loop,noinit_itable,commit=300");
const EXT4_WITHOUT_JOURNAL: FileSystem = ("mkfs.ext4 -q -O ^has_journal", "loop,noinit_itable");
const XFS: FileSystem = ("mkfs.xfs -q", "loop,nouuid");
const BTRFS: FileSystem = ("mkfs.btrfs -q", "loop,commit=300");
const FILE_SYSTEMS: [FileSystem; 4] = [EXT4, EXT4_WITHOUT_JOURNAL, XFS, BTRFS];
/// The least that XFS takes. The image is sparse.
const IMAGE_BYTES: u64 = 300 << 20;

/// Mounted at a cell's home.
struct Disk<'a> {
    cell: &'a Cell,
    image: PathBuf,
    system: FileSystem,
}

impl<'a> Disk<'a> {
    fn new(cell: &'a Cell, system: FileSystem) -> Self {
        let image = cell.outside.join("image");
        File::create(&image).unwrap().set_len(IMAGE_BYTES).unwrap();
        let (program, flags) = system.0.split_once(' ').unwrap();
        Ran::of(Command::new(program).args(flags.split(' ')).arg(&image)).ok();
        let disk = Self {
            cell,
            image,
            system,
        };
        disk.mount();
        disk
    }

    fn mount(&self) {
        let paths = [&self.image, &self.cell.home];
        Ran::of(
            Command::new("mount")
                .args(["-o", self.system.1])
                .args(paths),
        )
        .ok();
    }

    /// `stop` ends the processes that use the disk, once nothing more can reach the copy.
    fn cut_power(&mut self, stop: impl FnOnce()) {
        let copy = self.image.with_added_extension("cut");
        Ran::of(Command::new("cp").args([&self.image, &copy])).ok();
        stop();
        // Another test's new process can hold the disk for a moment.
        Ran::of(Command::new("umount").arg("-l").arg(&self.cell.home)).ok();
        self.image = copy;
        if self.system == EXT4_WITHOUT_JOURNAL {
            let checked = Ran::of(Command::new("e2fsck").arg("-fy").arg(&self.image));
            assert!(checked.code <= 1, "{checked:?}");
        }
        self.mount();
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let _ = (Command::new("umount").arg("-l").arg(&self.cell.home)).status();
    }
}

fn original(name: &str) -> String {
    format!("the original of {name}\n").repeat(1000)
}

#[test]
#[ignore = "needs root, to mount disk images"]
fn a_call_that_a_power_cut_ends_is_rolled_back_from_its_originals() {
    for system in FILE_SYSTEMS {
        let cell = Cell::new();
        let mut disk = Disk::new(&cell, system);
        let names = ["a.txt", "b.txt", "c.txt"];
        for changes in [
            ["write a.txt new"].as_slice(),
            &["write a.txt new", "delete b.txt", "write c.txt new"],
        ] {
            for name in names {
                cell.write(name, original(name));
            }
            let _ = fs::remove_file(cell.path("ready"));
            let call = stalled(&cell, changes);
            disk.cut_power(|| kill(call));
            let next = cell.hotcell(&["history"]).ok();
            for name in names {
                assert!(cell.read(name) == original(name), "{system:?} {next:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs root, to mount disk images"]
fn an_overwrite_that_returned_just_before_a_power_cut_loses_neither_version() {
    for system in FILE_SYSTEMS {
        let cell = Cell::new();
        let mut disk = Disk::new(&cell, system);
        cell.write("a.txt", original("a.txt"));
        steps(&cell, &["write a.txt new"]).ok();
        disk.cut_power(|| ());
        let next = cell.hotcell(&["history"]).ok();
        let case = format!("{system:?} {next:?}");
        assert!(cell.read("a.txt") == original("a.txt"), "{case}");
        assert!(next.stderr.contains("is saved in"), "{case}");
        assert!(is_kept(&cell, b"new"), "{case}");
    }
}

#[test]
#[ignore = "needs root, to mount disk images"]
fn a_call_whose_commit_reached_the_disk_before_a_power_cut_can_be_undone() {
    // On these two, any program's sync takes all earlier renames to the disk, but no file's bytes.
    for system in [EXT4, XFS] {
        for change in ["write a.txt new", "move a.txt b.txt"] {
            let cell = Cell::new();
            let mut disk = Disk::new(&cell, system);
            cell.write("a.txt", original("a.txt"));
            steps(&cell, &[change]).ok();
            // For the writes that are on their way. The kernel starts others only after half a minute.
            std::thread::sleep(Duration::from_millis(500));
            let other = File::create(cell.home.join("other"));
            other.unwrap().sync_all().unwrap();
            disk.cut_power(|| ());
            assert!(!cell.hotcell(&["history"]).ok().stderr.contains("Rolled"));
            cell.hotcell(&["undo"]).ok();
            assert!(cell.read("a.txt") == original("a.txt"), "{system:?}");
        }
    }
}

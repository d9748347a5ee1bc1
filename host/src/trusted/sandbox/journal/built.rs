//! Files that a command built: ones that git ignores and that nobody has touched since. Their
//! originals have a space of their own, and are the only ones that weight ever prunes.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use rustix::fs::{Stat, XattrFlags};
use rustix::io::Errno;

use super::entry::{Entry, changed_at};
use super::log::Log;
use super::{Journal, Journals, turn_and_time};
use crate::trusted::sandbox::no_links;

/// Holds when it was set, and the file's length and time then.
const MARK: &str = "user.hotcell.built";
/// Setting the mark moves the file's change time, as does anything done to the file later.
const MARKED_WITHIN_NANOS: u128 = 50_000_000;
/// The name of a built file's original starts with this.
pub const PREFIX: &str = "built-";
/// The originals of built files get this part of `journal_mib`, on top of it.
const SHARE: u64 = 4;

/// Where the file system keeps no marks, every file counts as the user's.
pub fn mark(file: &File, found: &Stat) {
    let mark = format!(
        "{} {}",
        jiff::Timestamp::now().as_nanosecond(),
        stamp(found)
    );
    let _ = rustix::fs::fsetxattr(file, MARK, mark.as_bytes(), XattrFlags::empty());
}

pub fn unmark(file: &File) -> io::Result<()> {
    match rustix::fs::fremovexattr(file, MARK) {
        Ok(()) | Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

pub fn is_marked(path: &Path, found: &Stat) -> bool {
    let mut mark = [0; 80];
    let length = rustix::fs::lgetxattr(path, MARK, &mut mark[..]).unwrap_or(0);
    let (seconds, nanos) = changed_at(found);
    let changed = i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
    let parts = str::from_utf8(&mark[..length])
        .ok()
        .and_then(|mark| mark.split_once(' '));
    parts.is_some_and(|(set, then)| {
        then == stamp(found)
            && set
                .parse()
                .is_ok_and(|set| changed.abs_diff(set) < MARKED_WITHIN_NANOS)
    })
}

fn stamp(found: &Stat) -> String {
    format!(
        "{} {}.{}",
        found.st_size, found.st_mtime, found.st_mtime_nsec
    )
}

pub fn is_built_original(kept: &Path) -> bool {
    (kept.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
}

impl Journal {
    /// Like `remove`, but it neither waits for a sync nor reads the file, which can be built again.
    pub fn remove_built(&mut self, path: &Path, stat: &Stat, root: &Path) -> io::Result<()> {
        let before = (self.kept_bytes, self.syncs_before_removing);
        (self.kept_prefix, self.syncs_before_removing) = (PREFIX, false);
        let removed = self.remove(path, stat, root);
        self.built_bytes += self.kept_bytes - before.0;
        (
            self.kept_prefix,
            (self.kept_bytes, self.syncs_before_removing),
        ) = ("", before);
        removed
    }
}

impl Journals {
    /// Call it with the lock held. Past their space, the oldest go until half of it is free.
    pub(super) fn add_built(&self, bytes: u64) -> io::Result<()> {
        let (counter, space) = (self.root.join("built"), self.space / SHARE);
        let counted = fs::read_to_string(&counter).unwrap_or_default();
        let mut total = counted.parse().unwrap_or(0_u64).saturating_add(bytes);
        let undoing = File::create(self.undo_lock())?;
        if total > space && undoing.try_lock().is_ok() {
            total = self.prune_built(space / 2)?;
        }
        fs::write(counter, total.to_string())
    }

    /// Gives the weight of what stays. The latest call's originals always do.
    fn prune_built(&self, kept_at_most: u64) -> io::Result<u64> {
        let mut calls = self.finished_calls()?;
        calls.sort_by_key(|call| turn_and_time(call).map(|(_, time)| std::cmp::Reverse(time)));
        let (mut total, mut is_full) = (0, false);
        for log in calls.iter().filter_map(|call| Log::read(call).ok()) {
            let kept = log
                .entries()
                .filter_map(Entry::kept)
                .filter(|kept| is_built_original(kept));
            let kept = Vec::from_iter(kept.map(|kept| log.folder.join(kept)));
            let weight: u64 = kept
                .iter()
                .filter_map(|kept| Some(kept.metadata().ok()?.len()))
                .sum();
            is_full |= total > 0 && total + weight > kept_at_most;
            match is_full {
                true => kept
                    .iter()
                    .for_each(|kept| drop(no_links::remove_file(kept))),
                false => total += weight,
            }
        }
        Ok(total)
    }
}

//! How much the originals weigh, and their pruning. Age alone prunes them, never weight.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use super::entry::Entry;
use super::log::Log;
use super::{Journal, Journals, folders_in, lock_file, turn_and_time};
use crate::trusted::sandbox::Remark;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Room that an undo on a full disk takes back, for its own journal.
const RESERVE_BYTES: usize = 256 << 10;
const NEARLY_FULL_BYTES: u64 = 64 << 20;

impl Journals {
    /// A running total, which each pruning counts again.
    pub(super) fn used(&self) -> u64 {
        File::open(self.root.join("used")).map_or(0, |file| total_in(&file))
    }

    pub(super) fn add_used(&self, bytes: i64) {
        if bytes != 0 {
            let _ = self.set_used(|used| used.saturating_add_signed(bytes));
        }
    }

    /// In place and at one width, so that it works on a full disk.
    fn set_used(&self, bytes: impl FnOnce(u64) -> u64) -> io::Result<()> {
        let file = lock_file(&self.root.join("used"))?;
        file.write_all_at(format!("{:020}", bytes(total_in(&file))).as_bytes(), 0)
    }

    pub(super) fn free_reserve(&self) {
        let _ = fs::remove_file(self.data.join("reserve"));
    }

    pub(super) fn keep_reserve(&self) {
        let path = self.data.join("reserve");
        if !(path.metadata()).is_ok_and(|found| found.len() == RESERVE_BYTES as u64) {
            let _ = fs::write(path, vec![1; RESERVE_BYTES]);
        }
    }

    /// For the journals of a workspace in which no command runs.
    pub fn prune(&self) -> io::Result<()> {
        let _lock = self.lock()?;
        self.prune_now()
    }

    /// Call it with the lock held. A failure stops no other work, and the next call tries again.
    pub(super) fn prune_if_due(&self) {
        let pruned = (self.root.join("pruned").metadata()).and_then(|found| found.modified());
        let since = pruned.ok().and_then(|time| time.elapsed().ok());
        if since.is_none_or(|since| since >= DAY * self.days.min(1))
            && let Err(error) = self.prune_now()
        {
            tracing::warn!("cannot prune {}: {error}", self.root.display());
        }
    }

    fn prune_now(&self) -> io::Result<()> {
        let undoing = File::create(self.undo_lock())?;
        if undoing.try_lock().is_err() {
            return Ok(());
        }
        let age = (DAY * self.days).as_nanos().cast_signed();
        let (oldest, mut used) = (jiff::Timestamp::now().as_nanosecond() - age, 0);
        for conversation in folders_in(&self.root.join("done"))? {
            for call in folders_in(&conversation)? {
                let is_old = turn_and_time(&call).is_some_and(|(_, time)| time < oldest);
                match Log::read(&call) {
                    Ok(log) if is_old && log.is_sealed() => log.discard()?,
                    Ok(log) => used += log.size(),
                    // Like the one below, it fails unless the folder is empty.
                    Err(_) => drop(fs::remove_dir(call)),
                }
            }
            let _ = fs::remove_dir(conversation);
        }
        self.set_used(|_| used)?;
        File::create(self.root.join("pruned")).map(drop)
    }
}

fn total_in(file: &File) -> u64 {
    let mut digits = [0; 20];
    let count = file.read_at(&mut digits, 0).unwrap_or(0);
    str::from_utf8(&digits[..count]).map_or(0, |text| text.parse().unwrap_or(0))
}

impl Journal {
    /// What to say when the call has deleted files from a disk that is short of room.
    pub fn freed_nothing(&self) -> Option<Remark> {
        let is_short = |entry: &Entry| {
            let Entry::Removed { path, kept, .. } = entry else {
                return None;
            };
            let disk = |path: &Path| rustix::fs::statvfs(path).ok();
            let keeper = disk(&self.log.folder.join(kept))?;
            let is_same = path.ancestors().find_map(disk)?.f_fsid == keeper.f_fsid;
            let free = keeper.f_bavail.saturating_mul(keeper.f_frsize);
            Some(is_same && free < NEARLY_FULL_BYTES.max(self.kept_bytes))
        };
        let has_freed_nothing = self.log.entries().find_map(is_short)?;
        has_freed_nothing.then(|| Remark::FreedNothing {
            days: self.journals.days,
            folder: self.journals.root.join("done").display().to_string(),
        })
    }
}

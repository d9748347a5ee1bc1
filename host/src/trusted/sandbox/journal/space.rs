//! How much the originals weigh, and their pruning. Age alone prunes them, never weight.
//! All of it runs with the workspace's lock held.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use super::log::Log;
use super::{Journals, folders_in};

const DAY: Duration = Duration::from_secs(24 * 3600);

impl Journals {
    /// A running total, which each pruning counts again.
    pub(super) fn used(&self) -> u64 {
        let text = fs::read_to_string(self.root.join("used")).unwrap_or_default();
        text.parse().unwrap_or(0)
    }

    pub(super) fn add_used(&self, bytes: i64) -> io::Result<()> {
        if bytes == 0 {
            Ok(())
        } else {
            self.set_used(self.used().saturating_add_signed(bytes))
        }
    }

    /// In place and at one width, so that it works on a full disk.
    fn set_used(&self, bytes: u64) -> io::Result<()> {
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.root.join("used"))?;
        file.write_all_at(format!("{bytes:020}").as_bytes(), 0)
    }

    pub(super) fn prune_if_due(&self) -> io::Result<()> {
        let (stamp, age) = (self.root.join("pruned"), DAY * self.days);
        let since = stamp
            .metadata()
            .and_then(|found| found.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if since.is_some_and(|since| since < age.min(DAY)) {
            return Ok(());
        }
        let oldest = jiff::Timestamp::now().as_nanosecond() - age.as_nanos().cast_signed();
        let mut used = 0;
        for conversation in folders_in(&self.root.join("done"))? {
            // A log that cannot be read, such as a newer hotcell's, is left alone.
            for log in folders_in(&conversation)?
                .iter()
                .filter_map(|call| Log::read(call).ok())
            {
                if turn_and_time(&log.folder).is_some_and(|(_, time)| time < oldest) {
                    log.discard()?;
                } else {
                    used += log.size();
                }
            }
            // Fails unless it is empty.
            let _ = fs::remove_dir(conversation);
        }
        self.set_used(used)?;
        File::create(stamp).map(drop)
    }
}

/// From the name of a finished call's folder.
pub fn turn_and_time(call: &Path) -> Option<(u32, i128)> {
    let (turn, time) = call.file_name()?.to_str()?.split_once('-')?;
    Some((turn.parse().ok()?, time.parse().ok()?))
}

//! How a call found the files that it read. The user makes no claims, so this is what shows that
//! they have saved one since.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Stat;

use super::take_under;
use crate::trusted::sandbox::no_links;

/// Paths where nothing is cost a tool nothing to name.
const MISSING_AT_MOST: usize = 10_000;

#[derive(Default)]
pub struct ReadNotes {
    found: BTreeMap<PathBuf, Option<Stat>>,
    missing: usize,
}

impl ReadNotes {
    /// The first note of a path stands.
    pub fn add(&mut self, path: &Path, found: Option<Stat>) {
        self.missing += usize::from(found.is_none());
        if found.is_some() || self.missing <= MISSING_AT_MOST {
            self.found.entry(path.to_owned()).or_insert(found);
        }
    }

    /// Whether the path is as it was noted. The call is about to change it, so the note ends.
    pub fn take_and_check(&mut self, path: &Path) -> io::Result<bool> {
        let noted = self.found.remove(path);
        take_under(&mut self.found, path);
        let stamp = |it: Stat| {
            // The call's own change to another name of the file moves its change time.
            let changed = (it.st_nlink == 1).then_some((it.st_ctime, it.st_ctime_nsec));
            let modified = (it.st_mtime, it.st_mtime_nsec);
            (it.st_dev, it.st_ino, it.st_size, modified, changed)
        };
        Ok(match noted {
            Some(noted) => noted.map(stamp) == no_links::stat(path)?.map(stamp),
            None => true,
        })
    }
}

//! What a call knows of a file that it writes to, shared by every handle to that file.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::trusted::policy::Basis;

pub struct Original {
    pub path: PathBuf,
    pub saved: Saved,
    /// Taken when the write is recorded.
    pub by: Option<Basis>,
    /// How the call's own last change left the file.
    left: Option<Stamp>,
    was_disturbed: bool,
}

/// What the journal holds of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Saved {
    Nothing,
    /// Its length, which is enough to take back an append.
    Length(u64),
    Content,
    /// This call made it.
    NotNeeded,
    /// It was deleted, or moved where this handle may not write.
    Closed,
}

type Stamp = (u64, u64, i64, i64);

fn stamp(found: Metadata) -> Stamp {
    (found.ino(), found.len(), found.mtime(), found.mtime_nsec())
}

impl Original {
    pub fn new(path: PathBuf, saved: Saved, by: Option<Basis>) -> Self {
        Self {
            path,
            saved,
            by,
            left: None,
            was_disturbed: false,
        }
    }

    /// Makes one of the call's own changes, so that anybody else's can be told from them.
    pub fn change(
        &mut self,
        file: &File,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let before = stamp(file.metadata()?);
        self.was_disturbed |= self.left.is_some_and(|left| left != before);
        let changed = change();
        self.left = Some(stamp(file.metadata()?));
        changed
    }

    /// Whether the user has changed the file since the call first did.
    pub fn is_disturbed(&self) -> bool {
        self.was_disturbed
            || self
                .left
                .is_some_and(|left| self.path.symlink_metadata().map(stamp).ok() != Some(left))
    }
}

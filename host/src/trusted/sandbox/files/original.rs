//! What a call knows of a file that it writes to, shared by every handle to that file.

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::trusted::policy::Basis;
use crate::trusted::sandbox::disk;

pub struct Original {
    pub path: PathBuf,
    pub saved: Saved,
    /// Taken when the write is recorded.
    pub by: Option<Basis>,
    /// How the call last found or left the file.
    left: Option<Stamp>,
    was_disturbed: bool,
    pub is_written: bool,
    is_sent_ahead: bool,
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
            is_written: false,
            is_sent_ahead: false,
        }
    }

    /// Makes one of the call's own changes, so that anybody else's can be told from them.
    pub fn change(
        &mut self,
        file: &File,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        self.look_for_disturbance(file)?;
        self.is_written = true;
        let changed = change();
        self.left = Some(stamp(file.metadata()?));
        changed
    }

    /// The commit waits for an overwritten file's bytes. Once is enough: a script may close the file
    /// after each line.
    pub fn send_ahead(&mut self, file: &File) {
        if self.saved == Saved::Content && !self.is_sent_ahead {
            disk::start_writing(file);
            self.is_sent_ahead = true;
        }
    }

    /// Like `is_disturbed`, for the file behind a handle. The first look only takes note.
    pub fn look_for_disturbance(&mut self, file: &File) -> io::Result<bool> {
        let now = stamp(file.metadata()?);
        self.was_disturbed |= *self.left.get_or_insert(now) != now;
        Ok(self.was_disturbed)
    }

    /// Whether the user has changed the file since the call set about changing it.
    pub fn is_disturbed(&self) -> bool {
        self.was_disturbed
            || self
                .left
                .is_some_and(|left| self.path.symlink_metadata().map(stamp).ok() != Some(left))
    }
}

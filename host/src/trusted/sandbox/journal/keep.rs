//! Keeps a file's original, and has it on the disk before the file is harmed.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags, Stat, fstat};

use super::entry::{Entry, tail_hash};
use super::{Journal, built};
use crate::trusted::damage::Checksum;
use crate::trusted::policy::UNDO_FOLDER;
use crate::trusted::sandbox::disk::{Syncing, start_writing};
use crate::trusted::sandbox::no_links;
use crate::trusted::sync::lock;

/// Above this, a deleted file on another file system is moved aside there, not copied.
const COPIED_AT_MOST: u64 = 1 << 20;
/// Above this, a deleted file is known by its length alone, so that deleting it stays quick.
const READ_AT_MOST: u64 = 256 << 20;
/// A copy has this name until it is whole and logged.
pub const PARTIAL_COPY: &str = "partial";

impl Journal {
    /// Claims the file, and gives the length that it has once it is claimed.
    pub fn save_length(&mut self, path: &Path, file: &File) -> io::Result<u64> {
        lock(&self.claims).change(path, false)?;
        let opened = fstat(file)?;
        // The user may have replaced it since it was opened.
        if no_links::stat(path)?.is_none_or(|found| !no_links::is_same_file(&found, &opened)) {
            return Err(lock(&self.claims).lose(path));
        }
        let found = file.metadata()?;
        self.log.push(Entry::Opened {
            path: path.to_owned(),
            length: found.len(),
            tail: tail_hash(file, found.len())?,
            modified: (found.mtime(), found.mtime_nsec()),
        })?;
        Ok(found.len())
    }

    /// Keeps the bytes between two offsets. `save_length` comes first.
    pub fn save_content(&mut self, path: &Path, file: &File, from: u64, to: u64) -> io::Result<()> {
        let entry = |kept, checksum| Entry::Overwritten {
            path: path.to_owned(),
            kept,
            from,
            checksum,
        };
        self.keep_copy(file, from, to, entry, || Ok(()))
    }

    /// `root` is the grant that holds the file.
    pub fn remove(&mut self, path: &Path, stat: &Stat, root: &Path) -> io::Result<()> {
        if no_links::kind(stat) == FileType::Symlink {
            let entry = Entry::RemovedLink {
                path: path.to_owned(),
                target: no_links::read_link(path)?,
            };
            return self.apply(entry, |journal| {
                journal.sync().and_then(|()| no_links::remove_file(path))
            });
        }
        let length = stat.st_size.unsigned_abs();
        let entry = |kept, checksum| Entry::Removed {
            path: path.to_owned(),
            kept,
            checksum,
        };
        let open = || no_links::open(path, OFlags::RDONLY);
        let is_read = length <= READ_AT_MOST && self.kept_prefix != built::PREFIX;
        let read = is_read.then(|| open().and_then(Checksum::of).ok());
        let crc32 = None;
        // A file that has another name may rightly change under that one.
        let checksum =
            (stat.st_nlink == 1).then(|| read.flatten().unwrap_or(Checksum { length, crc32 }));
        let move_to = |journal: &mut Self, kept: PathBuf| {
            let target = journal.log.folder.join(&kept);
            journal.apply(entry(kept, checksum), |journal| {
                if journal.syncs_before_removing {
                    journal.sync()?;
                }
                no_links::rename(path, &target)
            })?;
            journal.kept_bytes += length;
            io::Result::Ok(())
        };
        let name = self.next_name();
        match move_to(self, name) {
            Err(error) if error.kind() != io::ErrorKind::CrossesDevices => Err(error),
            Err(_) if length > COPIED_AT_MOST => {
                let beside = path.parent().filter(|_| root == path).unwrap_or(root);
                let name = format!("{}{:016x}", self.kept_prefix, rand::random::<u64>());
                move_to(self, undo_folder(beside)?.join(name))
            }
            Err(_) => self.keep_copy(&open()?, 0, u64::MAX, entry, || no_links::remove_file(path)),
            Ok(()) => Ok(()),
        }
    }

    /// Its checksum tells a torn copy from a whole one, so the syncs need no order, and each
    /// file and folder needs only one.
    fn keep_copy(
        &mut self,
        mut file: &File,
        from: u64,
        to: u64,
        entry: impl FnOnce(PathBuf, Option<Checksum>) -> Entry,
        then: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let (name, partial) = (self.next_name(), self.log.folder.join(PARTIAL_COPY));
        let (copy, kept) = (File::create(&partial)?, self.log.folder.join(&name));
        file.seek(SeekFrom::Start(from))?;
        let checksum = Checksum::copying(file.take(to - from), &copy)?;
        let found = file.metadata()?;
        copy.set_permissions(found.permissions())?;
        copy.set_modified(found.modified()?)?;
        start_writing(&copy);
        self.apply(entry(name, Some(checksum)), |journal| {
            start_writing(&journal.log.file);
            let done = fs::rename(&partial, &kept)
                .and_then(|()| journal.sync_with(Some(copy)))
                .and_then(|()| then());
            done.inspect_err(|_| drop(fs::remove_file(&kept)))
        })?;
        self.kept_bytes += checksum.length;
        Ok(())
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        self.sync_with(None)
    }

    /// The call's folder can be synced into its parent while a copy is still being made.
    pub fn start_anchoring(&mut self) {
        if !self.is_anchored && self.anchoring.is_none() {
            self.anchoring = self.log.folder.parent().map(Syncing::folder);
        }
    }

    /// Syncs the log, a new copy beside it, and each folder that has gained a name on the way to them.
    fn sync_with(&mut self, copy: Option<File>) -> io::Result<()> {
        let has_new_name = copy.is_some() || !self.is_anchored;
        let copy = copy.map(Syncing::file);
        let folder = has_new_name.then(|| Syncing::folder(&self.log.folder));
        self.start_anchoring();
        self.log.file.sync_data()?;
        let others = [self.anchoring.take(), folder, copy];
        others.into_iter().flatten().try_for_each(Syncing::wait)?;
        self.is_anchored = true;
        Ok(())
    }

    fn next_name(&self) -> PathBuf {
        format!("{}{}", self.kept_prefix, self.log.entries().len()).into()
    }
}

fn undo_folder(beside: &Path) -> io::Result<PathBuf> {
    let folder = beside.join(UNDO_FOLDER);
    if no_links::stat(&folder)?.is_none() {
        no_links::create_folder(&folder)?;
        // A full disk has no room for its content, and an undo must work there.
        let _ = no_links::create(&folder.join(".gitignore"))?.write_all(b"*\n");
    }
    Ok(folder)
}

/// Removes the folder that held `kept` when no other original is left in it.
pub fn tidy_undo_folder(kept: &Path) {
    if let Some(folder) = kept.parent().filter(|folder| folder.ends_with(UNDO_FOLDER))
        && fs::read_dir(folder).is_ok_and(|entries| entries.count() == 1)
    {
        let _ = no_links::remove_file(&folder.join(".gitignore"))
            .and_then(|()| no_links::remove_folder(folder));
    }
}

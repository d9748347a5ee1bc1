//! Takes changes back, last first. In a rollback each step can be repeated, and leaves the log when
//! it is done, so one that is killed goes on at the next start. In an undo each step is journalled.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use rustix::fs::{FileType, OFlags, Timespec, Timestamps, UTIME_OMIT, fstat};
use rustix::io::Errno;
use serde::Serialize;

use super::entry::{Entry, Time, tail_hash};
use super::keep::{PARTIAL_COPY, tidy_undo_folder};
use super::log::Log;
use super::steps::{Steps, kind_at};
use super::{Journal, Journals};
use crate::trusted::sandbox::no_links;

/// What could not simply be taken back.
#[derive(Default, Serialize)]
pub struct Restored {
    /// The folders of what was replaced.
    pub saved: Vec<PathBuf>,
    /// Appended files that have since been rewritten, so that the append cannot be told apart.
    pub left_alone: Vec<String>,
    /// Files whose originals are damaged or gone.
    pub not_restored: Vec<String>,
    /// Where what was damaged is now.
    #[serde(skip)]
    pub set_aside: Vec<PathBuf>,
}

impl fmt::Display for Restored {
    /// A line for each, with the newline before it.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for path in self.left_alone.iter().map(|path| path.escape_debug()) {
            write!(f, "\n{path} was rewritten since, and is left as it is")?;
        }
        for path in self.not_restored.iter().map(|path| path.escape_debug()) {
            write!(
                f,
                "\n{path} is left as it is: its original is damaged or gone"
            )?;
        }
        for path in &self.set_aside {
            write!(f, "\nWhat is damaged is kept in {}", path.display())?;
        }
        for saved in &self.saved {
            write!(f, "\nThe other version is saved in {}", saved.display())?;
        }
        Ok(())
    }
}

pub struct Restorer<'a> {
    journals: &'a Journals,
    steps: Steps<'a>,
    /// The user may have edited the call's files since, so even those are saved.
    saves_all: bool,
    /// Files whose content stays as it is.
    pub spared: BTreeSet<PathBuf>,
    /// Built files that have changed since, and so are saved whatever `saves_all` says.
    pub rebuilt: BTreeSet<PathBuf>,
    restored: Restored,
}

impl<'a> Restorer<'a> {
    /// What it saves goes to a folder that is named after `call`.
    pub fn new(journals: &'a Journals, call: &Path, saves_all: bool) -> Self {
        Self {
            journals,
            steps: Steps::new(journals, call),
            saves_all,
            spared: BTreeSet::new(),
            rebuilt: BTreeSet::new(),
            restored: Restored::default(),
        }
    }

    pub fn journalled(journals: &'a Journals, journal: &'a mut Journal, saves_all: bool) -> Self {
        let mut restorer = Self::new(journals, &journal.log.folder, saves_all);
        restorer.steps.journal = Some(journal);
        restorer
    }

    pub fn roll_back(mut self, log: &mut Log) -> io::Result<Restored> {
        // On a full disk, the room that it takes is needed.
        let _ = fs::remove_file(log.folder.join(PARTIAL_COPY));
        while let Some(entry) = log.last() {
            if let Some(kept) = entry.kept().map(|kept| log.folder.join(kept))
                && entry.has_damaged_original(&log.folder)?
            {
                (self.restored.set_aside).push(self.journals.set_aside(&kept)?);
                self.give_up(entry);
            }
            self.take_back(entry, &log.folder)?;
            log.pop()?;
        }
        // An original that no entry named shows that the log has lost lines.
        if fs::read_dir(&log.folder)?.count() > 1 {
            (self.restored.set_aside).push(self.journals.set_aside(&log.folder)?);
        } else {
            log.discard()?;
        }
        Ok(self.finish())
    }

    /// Leaves alone the file of an entry whose original cannot be had.
    pub fn give_up(&mut self, entry: &Entry) {
        for path in entry.paths() {
            self.restored.not_restored.push(self.journals.shown(path));
            self.spared.insert(path.to_owned());
        }
    }

    pub fn finish(mut self) -> Restored {
        let saved = Some(self.steps.saved).filter(|saved| saved.exists());
        self.restored.saved.extend(saved);
        self.restored
    }

    /// `call` is the folder of the entry's log.
    pub fn take_back(&mut self, entry: &Entry, call: &Path) -> io::Result<()> {
        self.reverse(entry, call).map_err(|error| {
            let path = entry.paths().first().map(|path| self.journals.shown(path));
            let cause = match Errno::from_io_error(&error) {
                Some(Errno::LOOP) => "cannot be reached; is a folder above it now a link?".into(),
                _ => format!("cannot be put back: {error}"),
            };
            let path = path.unwrap_or_default();
            io::Error::new(error.kind(), format!("{path} {cause}"))
        })
    }

    fn reverse(&mut self, entry: &Entry, call: &Path) -> io::Result<()> {
        let steps = &mut self.steps;
        match entry {
            Entry::Overwritten { path, kept, .. } if self.spared.contains(path) => {
                steps.save_as(&call.join(kept), path)
            }
            Entry::Created { path } | Entry::Opened { path, .. } if self.spared.contains(path) => {
                Ok(())
            }
            Entry::Created { path } => match kind_at(path)? {
                Some(FileType::RegularFile | FileType::Symlink) => self.take_away(path),
                _ => Ok(()),
            },
            Entry::CreatedFolder { path } => match steps.remove_folder(path) {
                // What the user has put in it stays.
                Err(error)
                    if matches!(
                        Errno::from_io_error(&error),
                        Some(Errno::NOENT | Errno::NOTEMPTY | Errno::NOTDIR)
                    ) =>
                {
                    Ok(())
                }
                removed => removed,
            },
            Entry::RemovedFolder { path, mode } => {
                if kind_at(path)? != Some(FileType::Directory) {
                    steps.clear(path)?;
                    steps.create_folder(path)?;
                }
                let folder = no_links::open(path, OFlags::DIRECTORY)?;
                folder.set_permissions(Permissions::from_mode(*mode))
            }
            Entry::RemovedLink { path, target } => {
                steps.clear(path)?;
                steps.create_link(path, target)
            }
            Entry::Removed { path, kept, .. } => {
                steps.move_back(&call.join(kept), path)?;
                if steps.journal.is_none() {
                    tidy_undo_folder(kept);
                }
                Ok(())
            }
            Entry::Renamed { path, target, .. } => steps.move_back(target, path),
            Entry::Opened {
                path,
                length,
                tail,
                modified,
            } => self.cut_back(path, *length, tail, *modified),
            Entry::Overwritten {
                path, kept, from, ..
            } => self.copy_back(&call.join(kept), path, *from),
            Entry::Sealed { .. } | Entry::Undid { .. } => Ok(()),
        }
    }

    fn take_away(&mut self, path: &Path) -> io::Result<()> {
        match self.saves_all || self.rebuilt.contains(path) {
            true => self.steps.clear(path),
            false => self.steps.remove_file(path),
        }
    }

    fn cut_back(&mut self, path: &Path, length: u64, tail: &str, time: Time) -> io::Result<()> {
        if kind_at(path)? != Some(FileType::RegularFile) {
            return Ok(());
        }
        let file = no_links::open(path, OFlags::RDWR)?;
        if tail_hash(&file, length).ok().as_deref() != Some(tail) {
            self.restored.left_alone.push(self.journals.shown(path));
            return Ok(());
        }
        self.cut(path, &file, length, &path.with_added_extension("appended"))?;
        let at = |(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec };
        let times = Timestamps {
            last_access: at((0, UTIME_OMIT)),
            last_modification: at(time),
        };
        // Only the file's owner may set its time.
        let _ = rustix::fs::futimens(&file, &times);
        Ok(())
    }

    fn copy_back(&mut self, kept: &Path, path: &Path, from: u64) -> io::Result<()> {
        if kind_at(kept)?.is_none() || kind_at(path)? != Some(FileType::RegularFile) {
            return self.steps.move_back(kept, path);
        }
        let (mut file, mut original) = (no_links::open(path, OFlags::RDWR)?, File::open(kept)?);
        let is_undo = self.steps.journal.is_some();
        if is_undo && can_stand_in(&original, &file)? && self.take_away(path).is_ok() {
            return self.steps.move_back(kept, path);
        }
        self.cut(path, &file, from, path)?;
        file.seek(SeekFrom::Start(from))?;
        match io::copy(&mut original, &mut file).and_then(|_| file.sync_data()) {
            // A rename needs no room on a full disk.
            Err(error) if !is_undo && from == 0 => no_links::rename(kept, path).map_err(|_| error),
            Ok(()) if !is_undo => fs::remove_file(kept),
            copied => copied,
        }
    }

    /// Cuts a file down to `length`. What is cut off may be saved under `name`.
    fn cut(&mut self, path: &Path, mut file: &File, length: u64, name: &Path) -> io::Result<()> {
        let end = match &mut self.steps.journal {
            Some(journal) => journal.save_length(path, file)?,
            None => file.metadata()?.len(),
        };
        if end <= length {
            return Ok(());
        }
        if let Some(journal) = &mut self.steps.journal {
            journal.save_content(path, file, length, end)?;
        }
        if self.saves_all {
            let mut saved = File::create_new(self.steps.saved_name(name)?)?;
            file.seek(SeekFrom::Start(length))?;
            io::copy(&mut file, &mut saved)?;
            saved.sync_data()?;
        }
        file.set_len(length)
    }
}

/// Whether the file has no owner, mode, link or attribute that the copy lacks. If it has, the
/// copy's bytes are written into it instead.
fn can_stand_in(copy: &File, file: &File) -> io::Result<bool> {
    let traits = |file| {
        let attributes = rustix::fs::flistxattr_query(file).unwrap_or(0);
        fstat(file).map(|it| {
            (
                it.st_uid,
                it.st_gid,
                it.st_mode,
                it.st_nlink,
                attributes > 0,
            )
        })
    };
    let (copy, file) = (traits(copy)?, traits(file)?);
    Ok(copy == file && !file.4)
}

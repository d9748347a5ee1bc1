//! Makes a call's changes, each only after the way back is on disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{FileType, OFlags, Stat, fstat};
use rustix::io::Errno;

use super::claims::Claims;
use super::log::{Entry, Log, tail_hash};
use super::undo::Fingerprint;
use super::{Journals, Restored, create_private_folder, folder_name, take_under};
use crate::trusted::policy::UNDO_FOLDER;
use crate::trusted::sandbox::{TurnId, no_links};

/// Above this, a deleted file on another file system is moved aside there, not copied.
const COPIED_AT_MOST: u64 = 1 << 20;
const WAIT_FOR_A_CLAIM: Duration = Duration::from_secs(2);

pub struct Journal {
    journals: Journals,
    log: Log,
    claims: Claims,
    used_before: u64,
    kept_bytes: u64,
    is_anchored: bool,
    /// Where the call made a file and removed it again, which the log does not show.
    vacated: BTreeMap<PathBuf, ()>,
}

impl Journals {
    pub(in crate::trusted::sandbox) fn begin(self, tool: &str) -> io::Result<Journal> {
        let _lock = self.lock()?;
        self.prune_if_due()?;
        let folder = self
            .root
            .join("open")
            .join(format!("{:016x}", rand::random::<u64>()));
        Ok(Journal {
            log: Log::create(folder, tool)?,
            claims: Claims::default(),
            used_before: self.used(),
            kept_bytes: 0,
            is_anchored: false,
            vacated: BTreeMap::new(),
            journals: self,
        })
    }
}

impl Journal {
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.used_before + self.kept_bytes + bytes <= self.journals.space
    }

    pub fn create(&mut self, path: &Path) -> io::Result<File> {
        self.apply(
            Entry::Created {
                path: path.to_owned(),
            },
            |_| no_links::create(path),
        )
    }

    pub fn create_folder(&mut self, path: &Path) -> io::Result<()> {
        self.apply(
            Entry::CreatedFolder {
                path: path.to_owned(),
            },
            |_| no_links::create_folder(path),
        )
    }

    pub fn remove_folder(&mut self, path: &Path) -> io::Result<()> {
        let mode = no_links::open(path, OFlags::DIRECTORY)?.metadata()?.mode();
        self.apply(
            Entry::RemovedFolder {
                path: path.to_owned(),
                mode,
            },
            |_| no_links::remove_folder(path),
        )
    }

    /// Nothing may be at `to`.
    pub fn rename(&mut self, from: &Path, to: &Path, folder: bool) -> io::Result<()> {
        let entry = Entry::Renamed {
            path: from.to_owned(),
            target: to.to_owned(),
            folder,
        };
        self.apply(entry, |_| {
            match (no_links::stat(from)?, no_links::stat(to)?) {
                // Another call put it there while this one waited.
                (Some(moved), Some(found)) if !no_links::is_same_file(&moved, &found) => {
                    Err(Errno::EXIST.into())
                }
                _ => no_links::rename(from, to),
            }
        })
    }

    pub fn save_length(&mut self, path: &Path, file: &File) -> io::Result<u64> {
        let _lock = self.claim(&Entry::Created {
            path: path.to_owned(),
        })?;
        let opened = fstat(file)?;
        // Another call may have moved it since it was opened.
        if no_links::stat(path)?.is_none_or(|found| !no_links::is_same_file(&found, &opened)) {
            return Err(Errno::STALE.into());
        }
        let found = file.metadata()?;
        let modified = (found.mtime(), found.mtime_nsec());
        self.log.push(Entry::Opened {
            path: path.to_owned(),
            length: found.len(),
            tail: tail_hash(file, found.len())?,
            modified,
        })?;
        Ok(found.len())
    }

    pub fn save_content(&mut self, path: &Path, file: &File, length: u64) -> io::Result<()> {
        let kept = self.next_name();
        self.apply(
            Entry::Overwritten {
                path: path.to_owned(),
                kept: kept.clone(),
            },
            |journal| journal.keep_copy(file, length, &kept),
        )?;
        self.kept_bytes += length;
        Ok(())
    }

    /// For a file that the call made itself, and so has no original.
    pub fn remove_own(&mut self, path: &Path) -> io::Result<()> {
        no_links::remove_file(path)?;
        self.vacated.insert(path.to_owned(), ());
        Ok(())
    }

    /// Where somebody else has put a file that a rollback would take for the call's own.
    pub fn taken_over(&self) -> impl Iterator<Item = &PathBuf> {
        let is_there = |path: &&PathBuf| no_links::stat(path).is_ok_and(|found| found.is_some());
        self.vacated.keys().filter(is_there)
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
        let (length, name) = (stat.st_size.unsigned_abs(), self.next_name());
        match self.move_aside(path, name.clone()) {
            Err(error) if error.kind() != io::ErrorKind::CrossesDevices => return Err(error),
            Err(_) if length > COPIED_AT_MOST => {
                let beside = if root == path {
                    path.parent().unwrap_or(root)
                } else {
                    root
                };
                self.move_aside(
                    path,
                    undo_folder(beside)?.join(format!("{:016x}", rand::random::<u64>())),
                )?;
            }
            Err(_) => self.apply(
                Entry::Removed {
                    path: path.to_owned(),
                    kept: name.clone(),
                },
                |journal| {
                    journal.keep_copy(&no_links::open(path, OFlags::RDONLY)?, u64::MAX, &name)?;
                    no_links::remove_file(path)
                },
            )?,
            Ok(()) => {}
        }
        self.kept_bytes += length;
        Ok(())
    }

    /// `disturbed` files hold the user's changes too, so undo must find them changed.
    pub fn commit(&mut self, turn: &TurnId, disturbed: &[PathBuf]) -> io::Result<()> {
        let mut touched = BTreeMap::new();
        for entry in self.log.entries() {
            if let Entry::Renamed {
                path,
                target,
                folder: true,
            } = entry
            {
                for (rest, ()) in take_under(&mut touched, path) {
                    touched.insert(target.iter().chain(&rest).collect(), ());
                }
            }
            touched.extend(entry.paths().into_iter().map(|path| (path.to_owned(), ())));
        }
        let mut left: BTreeMap<PathBuf, Fingerprint> = touched
            .into_keys()
            .map(|path| (path.clone(), Fingerprint::of(&path)))
            .collect();
        left.extend(
            disturbed
                .iter()
                .map(|path| (path.clone(), Fingerprint::Other)),
        );
        if self.changed_nothing(&left) {
            let _lock = self.journals.lock()?;
            return fs::remove_dir_all(&self.log.folder);
        }
        self.log.push(Entry::Sealed { left })?;
        let _lock = self.journals.lock()?;
        let conversation = self
            .journals
            .root
            .join("done")
            .join(folder_name(&turn.conversation));
        create_private_folder(&conversation)?;
        // The name sorts by turn, then by time.
        let name = format!(
            "{:010}-{:020}",
            turn.turn,
            jiff::Timestamp::now().as_nanosecond()
        );
        self.journals.add_used(self.kept_bytes.cast_signed())?;
        fs::rename(&self.log.folder, conversation.join(name))
    }

    pub fn roll_back(self, saves_all: bool) -> io::Result<Restored> {
        self.journals.roll_back(self.log, saves_all)
    }

    /// Such a call is not worth an `undo` of its own.
    fn changed_nothing(&self, left: &BTreeMap<PathBuf, Fingerprint>) -> bool {
        self.log
            .entries()
            .all(|entry| matches!(entry, Entry::Created { .. } | Entry::CreatedFolder { .. }))
            && left.values().all(|left| *left == Fingerprint::Missing)
    }

    fn apply<T>(
        &mut self,
        entry: Entry,
        perform: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> io::Result<T> {
        let lock = self.claim(&entry)?;
        for path in entry.paths() {
            take_under(&mut self.vacated, path);
        }
        self.log.push(entry)?;
        drop(lock);
        perform(self).or_else(|error| self.log.pop().and(Err(error)))
    }

    /// Returns the workspace's lock once no other open call has the entry's paths.
    fn claim(&mut self, entry: &Entry) -> io::Result<File> {
        let started = Instant::now();
        loop {
            let lock = self.journals.lock()?;
            if !self
                .claims
                .conflict_with(&self.journals, &self.log.folder, entry)?
            {
                return Ok(lock);
            }
            drop(lock);
            if started.elapsed() > WAIT_FOR_A_CLAIM {
                return Err(Errno::BUSY.into());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn move_aside(&mut self, path: &Path, kept: PathBuf) -> io::Result<()> {
        let target = self.log.folder.join(&kept);
        self.apply(
            Entry::Removed {
                path: path.to_owned(),
                kept,
            },
            |journal| {
                journal.sync()?;
                no_links::rename(path, &target)
            },
        )
    }

    /// The copy gets its name only when it is whole.
    fn keep_copy(&mut self, mut file: &File, length: u64, name: &Path) -> io::Result<()> {
        let mut copy = tempfile::NamedTempFile::new_in(&self.log.folder)?;
        file.rewind()?;
        io::copy(&mut file.take(length), copy.as_file_mut())?;
        let found = file.metadata()?;
        copy.as_file().set_permissions(found.permissions())?;
        copy.as_file().set_modified(found.modified()?)?;
        copy.as_file().sync_all()?;
        copy.persist(self.log.folder.join(name))?;
        self.sync()?;
        File::open(&self.log.folder)?.sync_all()
    }

    fn sync(&mut self) -> io::Result<()> {
        self.log.sync()?;
        if !std::mem::replace(&mut self.is_anchored, true) {
            for folder in self.log.folder.ancestors().take(2) {
                File::open(folder)?.sync_all()?;
            }
        }
        Ok(())
    }

    fn next_name(&self) -> PathBuf {
        self.log.entries().len().to_string().into()
    }
}

fn undo_folder(beside: &Path) -> io::Result<PathBuf> {
    let folder = beside.join(UNDO_FOLDER);
    if no_links::stat(&folder)?.is_none() {
        no_links::create_folder(&folder)?;
        io::Write::write_all(&mut no_links::create(&folder.join(".gitignore"))?, b"*\n")?;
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

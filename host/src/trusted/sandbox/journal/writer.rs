//! Makes a call's changes, each only after it is claimed and logged, and commits them.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::OFlags;

use super::claims::Claims;
use super::entry::{Entry, Fingerprint};
use super::log::Log;
use super::restore::Restorer;
use super::{Journals, Restored, create_private_folder, take_under};
use crate::trusted::sandbox::{TurnId, disk, no_links};
use crate::trusted::sync::lock;

pub struct Journal {
    pub(super) journals: Journals,
    pub(super) log: Log,
    pub(super) claims: Arc<Mutex<Claims>>,
    pub(super) kept_bytes: u64,
    /// The originals of built files, which `kept_bytes` leaves out.
    pub(super) built_bytes: u64,
    /// Starts the name of each original.
    pub(super) kept_prefix: &'static str,
    /// The changed paths that are part of a build.
    pub built_paths: HashSet<PathBuf>,
    /// Whether the call's folder has been synced into its parent.
    pub(super) is_anchored: bool,
    pub(super) anchoring: Option<disk::Syncing>,
    /// An undo removes only what it is there to get rid of, so it syncs once, at its end.
    pub(super) syncs_before_removing: bool,
    pub(super) is_kept: bool,
    used_before: u64,
    /// Where the call made a file and removed it again, which the log does not show.
    vacated: BTreeMap<PathBuf, ()>,
}

impl Journals {
    pub(in crate::trusted::sandbox) fn begin(
        self,
        tool: &str,
        claims: Arc<Mutex<Claims>>,
    ) -> io::Result<Journal> {
        let _lock = self.lock()?;
        self.prune_if_due();
        let folder = (self.root).join(format!("open/{:016x}", rand::random::<u64>()));
        let log = Log::create(folder, tool, &self.workspace)?;
        lock(&claims).own = Some(log.folder.clone());
        Ok(Journal {
            log,
            claims,
            kept_bytes: 0,
            built_bytes: 0,
            kept_prefix: "",
            built_paths: HashSet::new(),
            is_anchored: false,
            anchoring: None,
            syncs_before_removing: true,
            is_kept: false,
            used_before: self.used(),
            vacated: BTreeMap::new(),
            journals: self,
        })
    }
}

impl Journal {
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.used_before + self.kept_bytes + bytes <= self.journals.space
    }

    /// Keeps later calls from changing `paths`, and waits for the earlier ones while it may.
    pub fn hold(&mut self, paths: &[PathBuf], may_wait: &dyn Fn() -> bool) -> io::Result<()> {
        lock(&self.claims).hold(paths, may_wait)
    }

    pub fn create(&mut self, path: &Path) -> io::Result<File> {
        let entry = Entry::Created { path: path.into() };
        self.apply(entry, |_| no_links::create(path))
    }

    pub fn create_link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        let entry = Entry::Created { path: path.into() };
        self.apply(entry, |_| no_links::create_link(path, target))
    }

    /// Creates a file by moving one of the host's. False where the file system cannot do that.
    pub fn move_in(&mut self, source: &Path, path: &Path) -> io::Result<bool> {
        use io::ErrorKind::{CrossesDevices, InvalidInput};
        let entry = Entry::Created { path: path.into() };
        match self.apply(entry, |_| no_links::rename_to_new(source, path)) {
            Err(error) if matches!(error.kind(), CrossesDevices | InvalidInput) => Ok(false),
            moved => moved.map(|()| true),
        }
    }

    pub fn create_folder(&mut self, path: &Path) -> io::Result<()> {
        let entry = Entry::CreatedFolder { path: path.into() };
        self.apply(entry, |_| no_links::create_folder(path))
    }

    pub fn remove_folder(&mut self, path: &Path) -> io::Result<()> {
        let entry = Entry::RemovedFolder {
            path: path.to_owned(),
            mode: no_links::open(path, OFlags::DIRECTORY)?.metadata()?.mode(),
        };
        self.apply(entry, |_| no_links::remove_folder(path))
    }

    /// Nothing may be at `to`.
    pub fn rename(&mut self, from: &Path, to: &Path, folder: bool) -> io::Result<()> {
        let entry = Entry::Renamed {
            path: from.to_owned(),
            target: to.to_owned(),
            folder,
        };
        self.apply(entry, |journal| {
            match (no_links::stat(from)?, no_links::stat(to)?) {
                // The user has put it there since the call looked.
                (Some(moved), Some(found)) if !no_links::is_same_file(&moved, &found) => {
                    Err(lock(&journal.claims).lose(to))
                }
                _ => no_links::rename(from, to),
            }
        })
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

    /// The one rename at its end both keeps the changes and files them under their turn.
    /// `disturbed` files hold the user's changes too, so undo must find them changed.
    pub fn commit(
        &mut self,
        turn: &TurnId,
        disturbed: &[PathBuf],
        overwritten: &[PathBuf],
    ) -> io::Result<()> {
        let mut left = self.fingerprints();
        let other = |path: &PathBuf| (path.clone(), Fingerprint::Other);
        left.extend(disturbed.iter().map(other));
        if self.changed_nothing(&left) {
            let _lock = self.journals.lock()?;
            self.is_kept = true;
            return self.log.discard();
        }
        self.log.push(Entry::Sealed { left })?;
        // Left to itself, the rename can reach the disk half a minute before that line does.
        disk::start_writing(&self.log.file);
        // After the rename, nothing would roll back a file that a power cut left half old, half new.
        for path in overwritten {
            // The user may have removed it.
            if let Ok(file) = no_links::open(path, OFlags::RDONLY) {
                disk::finish_writing(&file)?;
            }
        }
        let _lock = self.journals.lock()?;
        let conversation = self.journals.folder_of(&turn.conversation);
        // The name sorts by turn, then by time.
        let now = jiff::Timestamp::now().as_nanosecond();
        let finished = conversation.join(format!("{:010}-{now:020}", turn.turn));
        fs::rename(&self.log.folder, &finished).or_else(|_| {
            create_private_folder(&conversation)?;
            fs::rename(&self.log.folder, &finished)
        })?;
        self.is_kept = true;
        self.journals.add_used(self.kept_bytes.cast_signed());
        if self.built_bytes > 0 {
            // The call is whole by now, and the next build tries again.
            let _ = self.journals.add_built(self.built_bytes);
        }
        self.journals.keep_reserve();
        Ok(())
    }

    /// With `saves_all`, what it replaces is saved. `spared` stays as it is, and its original is saved.
    /// `None` when there was nothing to take back.
    pub fn roll_back(
        mut self,
        saves_all: bool,
        spared: Option<PathBuf>,
    ) -> io::Result<Option<Restored>> {
        let has_changes = self.log.last().is_some();
        let mut restorer = Restorer::new(&self.journals, &self.log.folder, saves_all);
        restorer.spared.extend(spared);
        Ok(Some(restorer.roll_back(&mut self.log)?).filter(|_| has_changes))
    }

    pub(super) fn apply<T>(
        &mut self,
        entry: Entry,
        perform: impl FnOnce(&mut Self) -> io::Result<T>,
    ) -> io::Result<T> {
        let is_name = !matches!(entry, Entry::Opened { .. } | Entry::Overwritten { .. });
        for path in entry.paths() {
            lock(&self.claims).change(path, is_name)?;
            take_under(&mut self.vacated, path);
        }
        self.log.push(entry)?;
        perform(self).or_else(|error| self.log.pop().and(Err(error)))
    }

    /// Of each path that the call touched, by the name that it has now.
    fn fingerprints(&self) -> BTreeMap<PathBuf, Fingerprint> {
        let mut touched = BTreeMap::new();
        for entry in self.log.entries() {
            if let Entry::Renamed { path, target, .. } = entry {
                for (rest, ()) in take_under(&mut touched, path) {
                    touched.insert(target.iter().chain(&rest).collect(), ());
                }
            }
            touched.extend(entry.paths().into_iter().map(|path| (path.to_owned(), ())));
        }
        let print = |path: PathBuf| match self.built_paths.contains(&path) {
            true => (path.clone(), Fingerprint::of_built(&path)),
            false => (path.clone(), Fingerprint::of(&path)),
        };
        touched.into_keys().map(print).collect()
    }

    /// Such a call is not worth an `undo` of its own.
    fn changed_nothing(&self, left: &BTreeMap<PathBuf, Fingerprint>) -> bool {
        self.log
            .entries()
            .all(|entry| matches!(entry, Entry::Created { .. } | Entry::CreatedFolder { .. }))
            && left.values().all(|left| *left == Fingerprint::Missing)
    }
}

impl Drop for Journal {
    /// A call whose rollback failed keeps its claims, and whoever wants its paths tries again.
    fn drop(&mut self) {
        if !self.log.folder.exists() {
            lock(&self.claims).release(self.is_kept);
        }
    }
}

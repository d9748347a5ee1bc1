//! Makes calls that run at once behave as if they ran one after another. A call claims a path
//! before it changes it, and nobody sees or changes that path until the call ends. A call that has
//! seen a path which another then claims has lost: it can do nothing more but be rolled back.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::Stat;

use super::claims_file::{Claim, ClaimsFile};
use super::notes::ReadNotes;
use super::path_set::PathSet;
use super::recover::recover_call;
use crate::trusted::damage::notify;

/// Past this many bytes of paths, a call counts as having seen everything.
const REMEMBERED_BYTES: usize = 32 << 20;
const POLL: Duration = Duration::from_millis(1);
/// Two calls that have each changed something may be waiting for each other.
const WAIT_AFTER_A_CHANGE: Duration = Duration::from_secs(2);

/// One call's claims, and what it knows of the others'.
pub struct Claims {
    data: PathBuf,
    file: Option<ClaimsFile>,
    /// The folder of this call's journal, once it has one.
    pub(super) own: Option<PathBuf>,
    /// The open calls that have claims, this one too, oldest first.
    calls: Vec<Claimant>,
    seen: PathSet,
    listed: PathSet,
    /// The call may have read anything under these.
    trees: Vec<PathBuf>,
    /// Each other call that has changed a path in `trees` since, until it has kept its changes.
    unkept: BTreeMap<PathBuf, PathBuf>,
    remembered_bytes: usize,
    notes: ReadNotes,
    may_wait: Box<dyn Fn() -> bool + Send>,
    lost: Option<PathBuf>,
    /// What the call has seen goes nowhere but into its result, so only its last `check` must be exact.
    pub may_learn_late: bool,
    checked: Option<Instant>,
}

#[derive(Default)]
struct Claimant {
    folder: PathBuf,
    offset: u64,
    held: PathSet,
    changed: PathSet,
    /// The folders whose list of names it has changed.
    parents: PathSet,
}

impl Claims {
    /// Touches no file yet. When another call is in the way, this one loses unless it `may_wait`.
    pub fn new(data: &Path, may_wait: impl Fn() -> bool + Send + 'static) -> Self {
        Self {
            data: data.to_owned(),
            file: None,
            own: None,
            calls: Vec::new(),
            seen: PathSet::default(),
            listed: PathSet::default(),
            trees: Vec::new(),
            unkept: BTreeMap::new(),
            remembered_bytes: 0,
            notes: ReadNotes::default(),
            may_wait: Box::new(may_wait),
            lost: None,
            may_learn_late: false,
            checked: None,
        }
    }

    /// The path over which the call has lost.
    pub fn lost(&self) -> Option<&Path> {
        self.lost.as_deref()
    }

    pub fn lose(&mut self, path: &Path) -> io::Error {
        let path = self.lost.get_or_insert_with(|| path.to_owned());
        io::Error::other(format!("somebody else is changing {}", path.display()))
    }

    /// Comes before any look at a path, even one that finds nothing there.
    pub fn see(&mut self, path: &Path) -> io::Result<()> {
        self.open_if_possible();
        self.wait(path, |other, _| other.changed.has_at_or_above(path))?;
        if self.remembered_bytes < REMEMBERED_BYTES && self.seen.insert(path) {
            self.remembered_bytes += path.as_os_str().len() + size_of::<PathBuf>();
        }
        Ok(())
    }

    /// Comes before a folder's names are read.
    pub fn see_names(&mut self, folder: &Path) -> io::Result<()> {
        self.wait(folder, |other, _| other.parents.has(folder))?;
        self.listed.insert(folder);
        Ok(())
    }

    /// Comes before a program whose reads the host does not see. Waits until nobody is changing `trees`.
    pub fn see_trees(
        &mut self,
        trees: Vec<PathBuf>,
        may_wait: &dyn Fn() -> bool,
    ) -> io::Result<()> {
        self.open_if_possible();
        self.check()?;
        let is_changing = |other: &Claimant, tree: &PathBuf| other.changed.overlaps(tree);
        while self.is_blocked(|other, _| trees.iter().any(|tree| is_changing(other, tree)))? {
            if !may_wait() {
                let is_busy = |tree: &&PathBuf| self.calls.iter().any(|it| is_changing(it, tree));
                return Err(self.lose(&trees.iter().find(is_busy).cloned().unwrap_or_default()));
            }
            std::thread::sleep(POLL);
        }
        self.trees = trees;
        Ok(())
    }

    /// Comes after that program. The call loses unless each change that it could see has been kept.
    pub fn confirm_trees(&mut self, may_wait: &dyn Fn() -> bool) -> io::Result<()> {
        self.check()?;
        self.trees.clear();
        while let Some((folder, path)) = self.unkept.first_key_value() {
            let (folder, path) = (folder.clone(), path.clone());
            if !may_wait() {
                return Err(self.lose(&path));
            }
            std::thread::sleep(POLL);
            // This rolls the other call back if its host has been killed.
            self.is_blocked(|other, _| other.folder == folder)?;
        }
        Ok(())
    }

    /// Keeps how the call found a file, or that it found none, unless that is its own work.
    pub fn note(&mut self, path: &Path, found: Option<Stat>) {
        if !(self.own_claims()).is_some_and(|own| own.changed.has_at_or_above(path)) {
            self.notes.add(path, found);
        }
    }

    /// Fails unless all that the call has seen so far still holds.
    pub fn check(&mut self) -> io::Result<()> {
        self.checked = None;
        self.glance()
    }

    /// Like `check`, but a call that `may_learn_late` reads the others' claims only now and then.
    pub fn glance(&mut self) -> io::Result<()> {
        if self.checked.is_none_or(|checked| checked.elapsed() >= POLL) {
            self.read_on()?;
            self.checked = self.may_learn_late.then(Instant::now);
        }
        (self.lost.clone()).map_or(Ok(()), |path| Err(self.lose(&path)))
    }

    /// Comes before a change to a file's content, or with `is_name`, to what stands at a path.
    pub(super) fn change(&mut self, path: &Path, is_name: bool) -> io::Result<()> {
        let parent = path.parent().unwrap_or(path);
        // The claim to a folder's name covers all that is under it.
        let is_claimed = |own: &Claimant| {
            own.changed.has(path) && (!is_name || own.parents.has(parent))
                || parent != path && own.changed.has_at_or_above(parent)
        };
        if self.own_claims().is_some_and(is_claimed) {
            return self.check();
        }
        let is_in_the_way = |other: &Claimant, is_older: bool| {
            other.changed.overlaps(path) || is_older && other.held.overlaps(path)
        };
        loop {
            self.wait(path, is_in_the_way)?;
            let _lock = self.file()?.lock()?;
            self.check()?;
            if self.find_other(is_in_the_way).is_none() {
                if !self.notes.take_and_check(path)? {
                    return Err(self.lose(path));
                }
                let claim = if is_name { Claim::Name } else { Claim::Content };
                return self.append(&claim(path.to_owned()));
            }
        }
    }

    /// Takes a place in the queue for `paths`, and waits for the older calls that want them.
    pub(super) fn hold(
        &mut self,
        paths: &[PathBuf],
        may_wait: &dyn Fn() -> bool,
    ) -> io::Result<()> {
        let lock = self.file()?.lock()?;
        self.read_on()?;
        for path in paths {
            self.append(&Claim::Hold(path.clone()))?;
        }
        drop(lock);
        for path in paths {
            while self.is_blocked(|other, is_older| {
                is_older && (other.held.overlaps(path) || other.changed.overlaps(path))
            })? {
                if !may_wait() {
                    return Err(self.lose(path));
                }
                std::thread::sleep(POLL);
            }
        }
        Ok(())
    }

    /// Comes after the commit or the rollback. If it fails, others find the journal gone instead.
    pub(super) fn release(&mut self, is_kept: bool) {
        if let Some(own) = self.own.take() {
            let _ = self.end(
                &own,
                if is_kept {
                    Claim::Kept
                } else {
                    Claim::RolledBack
                },
                true,
            );
        }
    }

    /// Rolls back the calls of every workspace whose hosts were killed.
    pub(super) fn recover_all(data: &Path, notices: &mut Vec<String>) -> io::Result<()> {
        if !ClaimsFile::exists_in(data) {
            return Ok(());
        }
        let mut claims = Self::new(data, || false);
        claims.file()?;
        claims.read_on()?;
        for folder in Vec::from_iter(claims.calls.iter().map(|call| call.folder.clone())) {
            if recover_call(&folder, None, notices).is_ok_and(|is_over| is_over) {
                claims.end(&folder, Claim::End, false)?;
            }
        }
        Ok(())
    }

    fn wait(
        &mut self,
        path: &Path,
        is_in_the_way: impl Fn(&Claimant, bool) -> bool + Copy,
    ) -> io::Result<()> {
        let mut started = None;
        while self.is_blocked(is_in_the_way)? {
            let waited = started.get_or_insert_with(Instant::now).elapsed();
            let has_changed = self.own_claims().is_some_and(|own| !own.changed.is_empty());
            if !(self.may_wait)() || has_changed && waited > WAIT_AFTER_A_CHANGE {
                return Err(self.lose(path));
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    /// A call whose host has been killed is rolled back here, and so is in nobody's way.
    fn is_blocked(
        &mut self,
        is_in_the_way: impl Fn(&Claimant, bool) -> bool + Copy,
    ) -> io::Result<bool> {
        self.glance()?;
        while let Some(folder) = self.find_other(is_in_the_way) {
            let mut notices = Vec::new();
            let is_over = recover_call(&folder, None, &mut notices);
            notices.iter().for_each(|notice| notify(notice));
            if !is_over? {
                return Ok(true);
            }
            let _ = self.end(&folder, Claim::End, false);
            self.check()?;
        }
        Ok(false)
    }

    /// The test is also told whether the other call is older than this one.
    fn find_other(&self, is_in_the_way: impl Fn(&Claimant, bool) -> bool) -> Option<PathBuf> {
        let own = self.own_claims().map_or(u64::MAX, |own| own.offset);
        let mut others = self.calls.iter().filter(|call| call.offset != own);
        let found = others.find(|other| is_in_the_way(other, other.offset < own));
        found.map(|other| other.folder.clone())
    }

    fn own_claims(&self) -> Option<&Claimant> {
        let own = self.own.as_ref()?;
        self.calls.iter().find(|call| call.folder == *own)
    }

    /// Reading must work where the data folder cannot be written, and no call can write there.
    fn open_if_possible(&mut self) {
        if self.file.is_none() {
            self.file = ClaimsFile::open(&self.data).ok();
        }
    }

    fn file(&mut self) -> io::Result<&ClaimsFile> {
        let file = self.file.take();
        let file = file.map_or_else(|| ClaimsFile::open(&self.data), Ok)?;
        Ok(self.file.insert(file))
    }

    fn append(&mut self, claim: &Claim) -> io::Result<()> {
        let own = self.own.clone().ok_or(io::ErrorKind::NotFound)?;
        let oldest = self.calls.first().map(|call| call.offset);
        self.file()?.append(&own, claim, oldest)?;
        self.read_on()
    }

    fn end(&mut self, folder: &Path, end: Claim, is_last_use: bool) -> io::Result<()> {
        let locked = self.file().and_then(ClaimsFile::lock);
        let read = self.read_on();
        self.calls.retain(|call| call.folder != folder);
        let (_lock, ()) = (locked?, read?);
        let oldest = self.calls.first().map(|call| call.offset);
        self.file()?.append(folder, &end, oldest)?;
        let idle = self.file.take_if(|_| is_last_use && oldest.is_none());
        idle.map_or(Ok(()), ClaimsFile::empty_if_large)
    }

    fn read_on(&mut self) -> io::Result<()> {
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        for (offset, folder, claim) in file.read_on()? {
            let is_own = self.own.as_ref() == Some(&folder);
            let known = self.calls.iter().position(|call| call.folder == folder);
            let index = known.unwrap_or(self.calls.len());
            if known.is_none() {
                self.calls.push(Claimant {
                    folder,
                    offset,
                    ..Claimant::default()
                });
            }
            let call = &mut self.calls[index];
            match &claim {
                Claim::End => drop(self.calls.remove(index)),
                Claim::Kept => drop(self.unkept.remove(&self.calls.remove(index).folder)),
                Claim::RolledBack => {
                    let seen = self.unkept.remove(&self.calls.remove(index).folder);
                    self.lost = self.lost.take().or(seen);
                }
                Claim::Hold(path) => drop(call.held.insert(path)),
                Claim::Content(path) | Claim::Name(path) => {
                    let parent = path.parent().filter(|_| matches!(claim, Claim::Name(_)));
                    call.changed.insert(path);
                    parent.map(|parent| call.parents.insert(parent));
                    let overlaps =
                        |tree: &PathBuf| path.starts_with(tree) || tree.starts_with(path);
                    if !is_own && self.trees.iter().any(overlaps) {
                        self.unkept.insert(call.folder.clone(), path.clone());
                    }
                    let was_seen = self.seen.has(path)
                        || self.seen.has_under(path)
                        || parent.is_some_and(|parent| self.listed.has(parent))
                        || self.remembered_bytes >= REMEMBERED_BYTES;
                    if was_seen && !is_own {
                        self.lost.get_or_insert_with(|| path.clone());
                    }
                }
            }
        }
        Ok(())
    }
}

//! Takes back a conversation's last turn, unless the user has changed its files since. An undo has
//! a journal like any call, so it is whole or nothing.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::claims::Claims;
use super::entry::{Entry, Fingerprint};
use super::keep::tidy_undo_folder;
use super::log::Log;
use super::path_set::PathSet;
use super::restore::{Restored, Restorer};
use super::{Journal, Journals, git_objects, lock_file, turn_and_time};
use crate::trusted::damage::notify;

const WAIT_FOR_CALLS: Duration = Duration::from_secs(10);

#[derive(Default, Serialize)]
pub struct Undone {
    /// `None` when there was nothing to take back.
    pub turn: Option<u32>,
    pub paths: BTreeSet<String>,
    #[serde(flatten)]
    pub restored: Restored,
}

impl Journals {
    pub fn undo(&self, conversation: &str) -> Result<Undone> {
        self.undo_turn(conversation, false)
    }

    /// Goes ahead over the user's own changes, and saves them.
    pub fn force_undo(&self, conversation: &str) -> Result<Undone> {
        self.undo_turn(conversation, true)
    }

    fn undo_turn(&self, conversation: &str, force: bool) -> Result<Undone> {
        let _one_at_a_time = lock_file(&self.undo_lock())?;
        // An undo that was killed may have this turn's originals.
        self.recover()?.iter().for_each(|notice| notify(notice));
        let calls = self.calls_of_last_turn(conversation)?;
        let Some((turn, _)) = calls.last().and_then(|call| turn_and_time(call)) else {
            return Ok(Undone::default());
        };
        let logs = calls.iter().rev().map(|call| self.checked(call));
        let logs = (logs.collect::<Result<Vec<Log>>>()).context("nothing was undone")?;
        let paths: BTreeSet<PathBuf> = logs.iter().flat_map(Log::paths).collect();
        let shown = paths.iter().map(|path| self.shown(path)).collect();
        let size: u64 = logs.iter().map(Log::size).sum();

        let started = Instant::now();
        let may_wait = move || started.elapsed() < WAIT_FOR_CALLS;
        let claims = Arc::new(Mutex::new(Claims::new(&self.data, may_wait)));
        self.free_reserve();
        let mut journal = (self.clone().begin("undo", claims)).context("nothing was undone")?;
        journal.syncs_before_removing = false;
        let undo = || {
            journal.hold(&Vec::from_iter(paths), &may_wait)?;
            let restored = self.take_back(&logs, &mut journal, force)?;
            journal.commit_undo(calls)?;
            anyhow::Ok(restored)
        };
        let restored = match undo() {
            Ok(restored) => restored,
            Err(error) => match journal.roll_back(false, None) {
                Ok(_) => return Err(error.context("nothing was undone")),
                Err(next) => bail!("{error:#}. The next start puts back what was undone: {next}"),
            },
        };
        journal.is_kept = true;
        // The undo is whole by now, and the next start finishes what fails here.
        let _ = self.discard_undone(&journal.log);
        self.add_used(-size.cast_signed());
        self.keep_reserve();
        Ok(Undone {
            turn: Some(turn),
            paths: shown,
            restored,
        })
    }

    /// Reads a finished call's log, and checks it and its originals. Damage is set aside.
    pub fn checked(&self, call: &Path) -> Result<Log> {
        let log = match Log::read(call) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => {
                Some(read.with_context(|| format!("cannot read the journal {}", call.display()))?)
            }
        };
        let Some(log) = log.filter(Log::is_sealed) else {
            bail!(
                "a call's log is damaged, so that call cannot be undone. The log and its originals \
                 are now in {}, and `hotcell undo` goes on with the calls that are left",
                self.set_aside(call)?.display()
            );
        };
        let mut damaged = Vec::new();
        for entry in log.entries() {
            if let (Some(kept), [path]) = (entry.kept(), entry.paths().as_slice())
                && entry.has_damaged_original(call)?
            {
                let (path, kept) = (self.shown(path), self.set_aside(&call.join(kept))?);
                let kept = kept.display();
                damaged.push(format!(
                    "the original of {path} is damaged, and is now in {kept}"
                ));
            }
        }
        let damaged = damaged.join("; ");
        ensure!(
            damaged.is_empty(),
            "{damaged}. `hotcell undo --force` takes back the rest"
        );
        Ok(log)
    }

    /// `logs` are newest first.
    fn take_back(&self, logs: &[Log], journal: &mut Journal, force: bool) -> Result<Restored> {
        let mut restorer = Restorer::journalled(self, journal, force);
        for (index, log) in logs.iter().enumerate() {
            // What lies between two calls shows only once the later one is taken back.
            if !force {
                self.refuse_if_changed(if index == 0 {
                    logs
                } else {
                    &logs[index..=index]
                })?;
            }
            restorer.spared = git_objects::maybe_in_use(log).into_iter().collect();
            restorer.rebuilt = changed_since(log, true).cloned().collect();
            for entry in log.entries().rev() {
                if log.lacks_original_of(entry) {
                    restorer.give_up(entry);
                }
                restorer.take_back(entry, &log.folder)?;
            }
        }
        Ok(restorer.finish())
    }

    /// `logs` are newest first. A path is checked against the last call that touched it.
    fn refuse_if_changed(&self, logs: &[Log]) -> Result<()> {
        let (mut later, mut changed) = (PathSet::default(), Vec::new());
        for log in logs {
            let Some(Entry::Sealed { left }) = log.last() else {
                continue;
            };
            let differ = changed_since(log, false).filter(|path| !later.overlaps(path));
            changed.extend(differ.map(|path| self.shown(path)));
            let is_the_turns = |path: &Path| left.contains_key(path) || later.overlaps(path);
            let others = in_the_way(log, is_the_turns);
            changed.extend(others.iter().map(|path| self.shown(path)));
            if let Some(gone) = log.entries().find(|entry| log.lacks_original_of(entry)) {
                bail!(
                    "the original of {} is gone from the journal; `hotcell undo --force` takes back the rest",
                    self.shown(gone.paths()[0])
                );
            }
            for path in log.paths() {
                later.insert(&path);
            }
        }
        ensure!(
            changed.is_empty(),
            "changed since that turn: {}. `hotcell undo --force` goes ahead, and saves what it replaces",
            changed.join(", ")
        );
        Ok(())
    }

    /// Deletes the journals of the calls that an undo took back, and then its own.
    pub(super) fn discard_undone(&self, undo: &Log) -> io::Result<()> {
        if let Some(Entry::Undid { calls }) = undo.last() {
            for call in calls.iter().filter(|call| call.exists()) {
                match Log::read(call) {
                    Ok(log) => log.discard()?,
                    Err(_) => fs::remove_dir_all(call)?,
                }
            }
        }
        undo.entries()
            .flat_map(Entry::paths)
            .for_each(tidy_undo_folder);
        undo.discard()?;
        Ok(())
    }
}

impl Journal {
    /// The turn's originals are deleted next, so their new names must be on the disk first.
    fn commit_undo(&mut self, calls: Vec<PathBuf>) -> io::Result<()> {
        let paths = self.log.paths();
        for folder in BTreeSet::from_iter(paths.iter().filter_map(|path| path.parent())) {
            File::open(folder).map_or(Ok(()), |folder| folder.sync_all())?;
        }
        self.apply(Entry::Undid { calls }, Self::sync)
    }
}

/// The call's paths that are no longer as it left them: those of a build, or all the others.
fn changed_since(log: &Log, is_built: bool) -> impl Iterator<Item = &PathBuf> {
    let left = log.last().into_iter().filter_map(|entry| match entry {
        Entry::Sealed { left } => Some(left),
        _ => None,
    });
    let has_changed = move |(path, left): &(&PathBuf, &Fingerprint)| {
        matches!(left, Fingerprint::Built(_)) == is_built && !left.holds_at(path)
    };
    left.flatten().filter(has_changed).map(|(path, _)| path)
}

/// What others have put in a folder that the call made where something else has to go back.
fn in_the_way(log: &Log, is_the_turns: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut vacated, mut found) = (BTreeSet::new(), Vec::new());
    for entry in log.entries() {
        match entry {
            Entry::Removed { path, .. }
            | Entry::RemovedLink { path, .. }
            | Entry::Renamed { path, .. } => {
                vacated.insert(path.as_path());
            }
            Entry::CreatedFolder { path }
                if path.ancestors().any(|above| vacated.contains(above)) =>
            {
                let inside = fs::read_dir(path).into_iter().flatten().flatten();
                found.extend(
                    inside
                        .map(|entry| entry.path())
                        .filter(|path| !is_the_turns(path)),
                );
            }
            _ => {}
        }
    }
    found
}

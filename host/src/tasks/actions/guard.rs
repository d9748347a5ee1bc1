//! Tells a tool's writes to STATE.md from a person's, in whichever command the tool runs.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ledger::WRITERS_LOCK;
use crate::tasks::files::STATE;
use crate::tasks::store::TaskStore;
use crate::trusted::Origin;
use crate::trusted::policy::{Flow, Marks};
use crate::trusted::sandbox::Watcher;

impl Watcher for TaskStore {
    fn before_change(&self, path: &Path, flow: &Flow) -> Result<Option<Box<dyn Send>>> {
        let store = self.keeper_of(path);
        store.map(|store| store.begin_write(flow)).transpose()
    }
}

impl TaskStore {
    /// If `path` is a STATE.md, finds the store behind it. A tool may reach another workspace's
    /// file too.
    fn keeper_of(&self, path: &Path) -> Option<Self> {
        let (name, folder) = (path.file_name()?, path.parent()?);
        if !name.eq_ignore_ascii_case(STATE.name) {
            None
        } else if folder == self.workspace {
            Some(self.clone())
        } else {
            Some(Self::new(&self.home, folder, &self.settings)).filter(Self::exists)
        }
    }

    fn begin_write(self, flow: &Flow) -> Result<Box<dyn Send>> {
        // Reading the ledger takes in a person's edits before the tool can replace them.
        let lock = self.with_actions(|ledger| {
            let lock = self.lock_file(WRITERS_LOCK)?;
            lock.lock_shared()?;
            ledger.file.rewritten = true;
            ledger.file.writers += 1;
            Ok(lock)
        })?;
        Ok(Box::new(StateWriter {
            store: self,
            flow: flow.clone(),
            lock,
        }))
    }

    /// Keeps the table of each STATE.md among `paths` while an undo replaces the file. Drop the
    /// result afterwards.
    pub fn keep_tables(&self, paths: &[PathBuf]) -> Result<Vec<Box<dyn Send>>> {
        // The restored text may come from any conversation, so it gets both marks.
        let flow = Flow::default();
        flow.take_in(Origin::Stored(Marks::BOTH));
        let stores = paths.iter().filter_map(|path| self.keeper_of(path));
        let stores = stores.filter(Self::exists);
        stores.map(|store| store.begin_write(&flow)).collect()
    }
}

/// Stands for a call that is writing STATE.md. While one exists, no process believes the table in
/// the file.
struct StateWriter {
    store: TaskStore,
    flow: Flow,
    lock: File,
}

impl StateWriter {
    fn finish(&self) -> Result<()> {
        self.store.with_actions(|ledger| {
            ledger.file.marks = ledger.file.marks | self.flow.marks();
            ledger.file.writers = ledger.file.writers.saturating_sub(1);
            Ok(self.lock.unlock()?)
        })?;
        self.store.with_actions(|_| Ok(()))
    }
}

impl Drop for StateWriter {
    fn drop(&mut self) {
        // The store still says that the file was rewritten, so the next reader tries again.
        if let Err(error) = self.finish() {
            tracing::warn!("the table in STATE.md was not put back: {error:#}");
        }
    }
}

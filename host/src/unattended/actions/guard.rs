//! Tells a tool's writes to STATE.md from a person's, in whichever command the tool runs.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ledger::WRITERS_LOCK;
use crate::trusted::policy::Flow;
use crate::trusted::sandbox::Watcher;
use crate::unattended::files::STATE;
use crate::unattended::store::Store;

impl Watcher for Store {
    fn before_change(&self, path: &Path, flow: &Flow) -> Result<Option<Box<dyn Send>>> {
        if !self.is_state(path) {
            return Ok(None);
        }
        // Reading the ledger takes in a person's edits before the tool can replace them.
        let lock = self.with_actions(|ledger| {
            let lock = self.lock_file(WRITERS_LOCK)?;
            lock.lock_shared()?;
            ledger.file.rewritten = true;
            ledger.file.writers += 1;
            Ok(lock)
        })?;
        Ok(Some(Box::new(Writer {
            store: self.clone(),
            flow: flow.clone(),
            lock,
        })))
    }
}

impl Store {
    fn is_state(&self, path: &Path) -> bool {
        let has_its_name = path
            .file_name()
            .is_some_and(|name| name.eq_ignore_ascii_case(STATE.name));
        has_its_name && path.parent() == Some(&self.workspace)
    }

    /// Whatever replaces these paths while the result lives, the table in STATE.md stays.
    pub fn keep_table(&self, paths: &[PathBuf]) -> Result<Option<Box<dyn Send>>> {
        match paths.iter().find(|path| self.is_state(path)) {
            Some(path) if self.exists() => self.before_change(path, &Flow::default()),
            _ => Ok(None),
        }
    }
}

/// While one lives, no process believes the table in the file.
struct Writer {
    store: Store,
    flow: Flow,
    lock: File,
}

impl Writer {
    fn finish(&self) -> Result<()> {
        self.store.with_actions(|ledger| {
            ledger.file.marks = ledger.file.marks | self.flow.marks();
            ledger.file.writers = ledger.file.writers.saturating_sub(1);
            Ok(self.lock.unlock()?)
        })?;
        self.store.with_actions(|_| Ok(()))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // The store still says that the file was rewritten, so the next reader tries again.
        if let Err(error) = self.finish() {
            tracing::warn!("the table in STATE.md was not put back: {error:#}");
        }
    }
}

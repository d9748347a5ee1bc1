//! Brings the cache of vectors into line with the entries. A kill loses one batch at most.

use std::fs::TryLockError;

use anyhow::Result;

use crate::config::Settings;
use crate::learning::search::vectors::{VectorFiles, VectorLabel};
use crate::learning::store::own_file;
use crate::learning::{Learning, LearningStore, mistake};
use crate::model::embedding::{Embedder, open_embedder};

const BATCH: usize = 16;
const ENTRY_TOKENS: usize = 256;
const LIVE: &str = "SELECT row, strategy, workspace, text FROM entries WHERE state = 'live'";

impl Learning {
    pub fn embedding_model(&self) -> Option<&str> {
        self.settings.learning.embedding_model.as_deref()
    }

    /// Returns how many vectors it made. Unless it `waits`, it leaves the work to any process that is
    /// at it already.
    pub fn embed_entries(&self, waits: bool) -> Result<usize> {
        let model = self.embedding_model();
        let model =
            model.ok_or_else(|| mistake("there is no model; run `hotcell setup recall`"))?;
        let (store, mut made) = (self.store()?, 0);
        loop {
            let lock = own_file(&self.home.data.join("vectors.lock"))?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) if waits => lock.lock()?,
                Err(TryLockError::WouldBlock) => return Ok(made),
                taken => taken?,
            }
            let (embedder, seen) = (open_embedder(model, &self.home)?, store.data_version()?);
            for rows in self.rows_to_embed(&store, &*embedder)?.chunks(BATCH) {
                // A large store takes a while, in which the user may choose another model, or none.
                if Settings::load(&self.home)?
                    .learning
                    .embedding_model
                    .as_deref()
                    != Some(model)
                {
                    return Ok(made);
                }
                made += self.embed_batch(&store, &*embedder, rows)?;
            }
            // The process for an entry that came meanwhile has found the lock held, and left.
            drop(lock);
            if store.data_version()? == seen {
                return Ok(made);
            }
        }
    }

    /// Gives the newest first, and erases each vector whose entry is gone.
    fn rows_to_embed(&self, store: &LearningStore, embedder: &dyn Embedder) -> Result<Vec<i64>> {
        let files = VectorFiles::of(&self.home);
        let (mut labels, mut missing) = (files.read().labels(), Vec::new());
        let live = store.rows(LIVE, [], |row| Ok((row.get(0)?, label(embedder, row)?)))?;
        for (row, wanted) in live {
            let held = labels.get_mut(row as usize).map(std::mem::take);
            missing.extend((held != Some(wanted)).then_some::<i64>(row));
        }
        for (left, row) in labels.into_iter().zip(0..) {
            if left != VectorLabel::default() {
                files.erase(row)?;
            }
        }
        missing.sort_unstable_by(|a, b| b.cmp(a));
        Ok(missing)
    }

    fn embed_batch(
        &self,
        store: &LearningStore,
        embedder: &dyn Embedder,
        rows: &[i64],
    ) -> Result<usize> {
        let if_live = |row: i64| {
            let read = |row: &rusqlite::Row| Ok((label(embedder, row)?, row.get::<_, String>(3)?));
            anyhow::Ok(
                store
                    .rows(&format!("{LIVE} AND row = ?"), [row], read)?
                    .pop(),
            )
        };
        let mut batch = Vec::new();
        for &row in rows {
            if let Some((label, text)) = if_live(row)? {
                batch.push((row, label, embedder.embed(&text, ENTRY_TOKENS)?));
            }
        }
        // An entry is forgotten under the same lock, so no vector comes after its entry has gone.
        store.transaction(|| {
            batch.retain(|(row, ..)| if_live(*row).is_ok_and(|found| found.is_some()));
            VectorFiles::of(&self.home).write(&batch)?;
            Ok(batch.len())
        })
    }
}

fn label(embedder: &dyn Embedder, row: &rusqlite::Row) -> rusqlite::Result<VectorLabel> {
    let text = |column| rusqlite::Result::<_>::Ok(row.get_ref(column)?.as_str()?);
    Ok(VectorLabel::new(
        embedder.id(),
        text(1)?,
        text(2)?,
        text(3)?,
    ))
}

impl LearningStore {
    /// Changes whenever another connection has written.
    fn data_version(&self) -> Result<i64> {
        Ok(self
            .db
            .query_row("PRAGMA data_version", [], |row| row.get(0))?)
    }
}

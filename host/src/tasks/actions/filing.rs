//! Adds a row: folds a duplicate, honours a no, and keeps the queue short.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::ledger::Ledger;
use super::row::{Decision, Row};
use crate::tasks::TaskStore;
use crate::tasks::markdown::words;

pub struct Filed {
    pub id: u32,
    pub number: u32,
    pub is_new: bool,
}

impl Ledger<'_> {
    pub fn file(&mut self, new: Row, store: &TaskStore) -> Result<Filed> {
        let is_same = |row: &Row| match (&row.request, &new.request) {
            (None, None) => gist(&row.action) == gist(&new.action),
            (own, other) => {
                own.as_ref().map(|own| &own.digest) == other.as_ref().map(|other| &other.digest)
            }
        };
        if let Some(row) = self.rows.iter_mut().find(|row| row.open && is_same(row)) {
            if new.impact < row.impact || (new.urgent && !row.urgent) {
                (row.impact, row.urgent) = (row.impact.min(new.impact), row.urgent || new.urgent);
                row.mark_changed();
            }
            return Ok(Filed {
                id: row.id,
                number: row.number,
                is_new: false,
            });
        }
        if let Some(row) = self
            .rows
            .iter()
            .find(|row| row.stands(Decision::Rejected, self.now) && is_same(row))
        {
            bail!(store.reply("rejected", json!({ "number": row.number }))?);
        }
        let open = self.rows.iter().filter(|row| row.open).count();
        ensure!(
            open < store.settings.max_open_actions,
            store.reply("queue_full", json!({ "open": open }))?
        );
        let number = self.next_number();
        let index = self.push(Row { number, ..new });
        // The row is saved at once, so that a question or a card can refer to it.
        self.save_row(&self.rows[index])?;
        Ok(Filed {
            id: self.rows[index].id,
            number,
            is_new: true,
        })
    }
}

/// Returns the words that matter, in no order. A looser match than this would fold "key A" into
/// "key B".
fn gist(action: &str) -> BTreeSet<String> {
    let is_filler = |word: &String| {
        ["the", "an", "please", "my", "our", "your", "for", "of"].contains(&word.as_str())
    };
    words(&action.replace(" a ", " "))
        .into_iter()
        .filter(|word| !is_filler(word))
        .collect()
}

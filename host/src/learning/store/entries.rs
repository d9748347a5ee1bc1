//! The searchable store. Its entries never wait for review: each keeps its marks instead.

use anyhow::{Context, Result};
use rusqlite::{Params, Row};
use serde::Serialize;

use super::change::Edit;
use super::{Actor, Change, ChangeState, LearningStore, Provenance, json_column};
use crate::learning::mistake;
use crate::learning::search::vectors::VectorFiles;

/// Every change to an entry has this as its `item`.
pub const STORE: &str = "store";
/// Past conversations are kept under this strategy. They are searched, but never recalled.
pub const CONVERSATIONS: &str = "conversations";
const ENTRY_CHARS: usize = 4000;

#[derive(Clone, Debug, Serialize)]
pub struct MemoryEntry {
    #[serde(skip)]
    pub(in crate::learning) row: i64,
    pub id: i64,
    pub strategy: String,
    /// This is `None` for an entry about the user, which holds in every workspace.
    pub workspace: Option<String>,
    pub text: String,
    #[serde(skip)]
    pub(in crate::learning) keywords: String,
    pub origin: Provenance,
}

#[derive(Clone, Default)]
pub struct NewEntry {
    pub strategy: String,
    pub everywhere: bool,
    pub text: String,
    /// Other words by which to find it.
    pub keywords: String,
}

impl LearningStore {
    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<MemoryEntry>> {
        let read = |found: &Row| {
            let row = found.get("row")?;
            Ok(MemoryEntry {
                row,
                id: found.get::<_, Option<i64>>("first")?.unwrap_or(row),
                strategy: found.get("strategy")?,
                workspace: Some(found.get::<_, String>("workspace")?)
                    .filter(|path| !path.is_empty()),
                text: found.get("text")?,
                keywords: found.get("keywords")?,
                origin: json_column(found, "origin")?,
            })
        };
        self.rows(
            &format!("SELECT * FROM entries WHERE {condition}"),
            values,
            read,
        )
    }

    pub fn entry(&self, id: i64) -> Result<MemoryEntry> {
        let mut found = self.select("(row = ?1 OR first = ?1) AND state = 'live'", [id])?;
        found.pop().ok_or_else(|| {
            mistake(format!(
                "there is no memory {id}; `hotcell memory list` shows them"
            ))
        })
    }

    /// The entry in `row`, if this workspace may see it.
    pub(in crate::learning) fn visible(&self, row: i64) -> Result<Option<MemoryEntry>> {
        let condition = "row = ? AND state = 'live' AND workspace IN ('', ?)";
        Ok(self.select(condition, (row, &self.workspace))?.pop())
    }

    /// Lists one strategy's entries, or all but past conversations, newest first.
    pub fn entries(
        &self,
        strategy: Option<&str>,
        all_workspaces: bool,
        limit: u32,
    ) -> Result<Vec<MemoryEntry>> {
        self.select(
            "state = 'live' AND ifnull(strategy = ?, strategy != ?) AND (? OR workspace IN ('', ?)) \
             ORDER BY row DESC LIMIT ?",
            (strategy, CONVERSATIONS, all_workspaces, &self.workspace, limit),
        )
    }

    /// This workspace's newest entry of a strategy, from one conversation or from any.
    pub(in crate::learning) fn latest(
        &self,
        strategy: &str,
        conversation: Option<&str>,
    ) -> Result<Option<MemoryEntry>> {
        let condition = "state = 'live' AND strategy = ?1 AND workspace = ?2 \
            AND (?3 IS NULL OR origin ->> 'conversation' = ?3) ORDER BY row DESC LIMIT 1";
        Ok(self
            .select(condition, (strategy, &self.workspace, conversation))?
            .pop())
    }

    /// Returns the entries that the user removed.
    pub(in crate::learning) fn forgotten(&self) -> Result<Vec<MemoryEntry>> {
        self.select(
            "state = 'forgotten' AND workspace IN ('', ?)",
            [&self.workspace],
        )
    }

    /// Adds some entries and retires others in one change. Also returns the new entries' numbers.
    pub fn remember(
        &self,
        new: &[NewEntry],
        retired: &[MemoryEntry],
        origin: &Provenance,
    ) -> Result<(Change, Vec<i64>)> {
        self.transaction(|| {
            let (mut edits, mut ids) = (Vec::new(), Vec::new());
            for old in retired {
                // An untrusted entry never retires a trusted one.
                let is_protected = origin.marks.untrusted && !old.origin.marks.untrusted;
                if !is_protected && self.live_text(&path(old.row))?.is_some() {
                    edits.push(removal(old));
                }
            }
            let action = match (new.is_empty(), edits.is_empty()) {
                (true, _) => "forget",
                (_, true) => "add",
                _ => "replace",
            };
            for entry in new {
                let row = self.insert(entry, origin)?;
                ids.push(row);
                edits.push(addition(row, &entry.text));
            }
            let change = Change::new(STORE, action, origin.clone(), edits);
            Ok((self.apply_to_entries(change, None)?, ids))
        })
    }

    /// Replaces an entry's text with the user's wording, and keeps its number.
    pub fn reword(&self, id: i64, text: &str) -> Result<Change> {
        self.transaction(|| {
            let old = self.entry(id)?;
            let new = NewEntry {
                strategy: old.strategy.clone(),
                text: text.to_owned(),
                keywords: old.keywords.clone(),
                ..NewEntry::default()
            };
            let row = self.insert(&new, &self.by_user())?;
            self.db.execute(
                "UPDATE entries SET first = ?, workspace = ifnull(?, '') WHERE row = ?",
                (old.id, &old.workspace, row),
            )?;
            let edits = vec![removal(&old), addition(row, text)];
            self.apply_to_entries(Change::new(STORE, "edit", self.by_user(), edits), None)
        })
    }

    /// Makes a piece of a conversation searchable. Nothing is learned, so no change is recorded.
    pub(in crate::learning) fn keep_said(&self, text: String, origin: &Provenance) -> Result<()> {
        let entry = NewEntry {
            strategy: CONVERSATIONS.to_owned(),
            text,
            ..NewEntry::default()
        };
        self.set_entry_state(self.insert(&entry, origin)?, "live")
    }

    fn insert(&self, entry: &NewEntry, origin: &Provenance) -> Result<i64> {
        let text = entry.text.trim();
        if text.is_empty() || text.chars().count() > ENTRY_CHARS {
            return Err(mistake(format!(
                "a memory holds 1 to {ENTRY_CHARS} characters"
            )));
        }
        let workspace = if entry.everywhere {
            ""
        } else {
            &self.workspace
        };
        let origin = serde_json::to_string(origin)?;
        let sql = "INSERT INTO entries VALUES (NULL, NULL, ?, ?, 'replaced', ?, ?, ?)";
        let values = (&entry.strategy, workspace, text, &entry.keywords, origin);
        Ok(self.db.prepare_cached(sql)?.insert(values)?)
    }

    pub(super) fn live_text(&self, path: &str) -> Result<Option<String>> {
        let found = self
            .select("row = ? AND state = 'live'", [row_of(path)?])?
            .pop();
        Ok(found.map(|entry| entry.text))
    }

    pub(super) fn apply_to_entries(
        &self,
        change: Change,
        settles: Option<(i64, ChangeState)>,
    ) -> Result<Change> {
        for edit in &change.edits {
            let state = match (&edit.after, change.origin.actor) {
                (Some(_), _) => "live",
                (None, Actor::User) => "forgotten",
                (None, _) => "replaced",
            };
            self.set_entry_state(row_of(&edit.path)?, state)?;
        }
        self.record(change, settles)
    }

    /// For rows that were copied in. One that cannot be read is left out.
    pub(super) fn index_all(&self) -> Result<()> {
        let sql = "SELECT row FROM entries WHERE state = 'live'";
        for row in self.rows(sql, [], |found| found.get(0))? {
            if self.set_entry_state(row, "live").is_err() {
                self.db
                    .execute("DELETE FROM entries WHERE row = ?", [row])?;
            }
        }
        Ok(())
    }

    fn set_entry_state(&self, row: i64, state: &str) -> Result<()> {
        let sql = "UPDATE entries SET state = ? WHERE row = ?";
        self.db.prepare_cached(sql)?.execute((state, row))?;
        // A new row's number may have been another's, in a learning.db that was deleted.
        let erased = VectorFiles::of(&self.home).erase(row);
        erased.context("cannot erase a memory's vector")?;
        match self.select("row = ? AND state = 'live'", [row])?.pop() {
            Some(entry) => self.index(&entry),
            None => self.unindex(row),
        }
    }
}

fn path(row: i64) -> String {
    format!("{STORE}/{row}")
}

fn row_of(path: &str) -> Result<i64> {
    let row = path.rsplit('/').next().and_then(|row| row.parse().ok());
    row.with_context(|| format!("{path} names no entry"))
}

fn addition(row: i64, text: &str) -> Edit {
    Edit {
        path: path(row),
        before: None,
        after: Some(text.trim().to_owned()),
    }
}

fn removal(entry: &MemoryEntry) -> Edit {
    addition(entry.row, &entry.text).reversed()
}

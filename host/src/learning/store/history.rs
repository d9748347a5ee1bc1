//! Reads the record of changes.

use anyhow::Result;
use rusqlite::{Params, Row};

use super::change::Edit;
use super::{Change, LearningStore, json_column};
use crate::learning::mistake;
use crate::trusted::policy::Marks;

impl LearningStore {
    fn changes(&self, condition: &str, values: impl Params) -> Result<Vec<Change>> {
        let read = |row: &Row| {
            Ok(Change {
                id: row.get("id")?,
                item: row.get("item")?,
                action: row.get("action")?,
                state: json_column(row, "quoted_state")?,
                follows: row.get("follows")?,
                origin: json_column(row, "origin")?,
                edits: json_column(row, "edits")?,
            })
        };
        let sql =
            format!("SELECT *, json_quote(state) AS quoted_state FROM changes WHERE {condition}");
        self.rows(&sql, values, read)
    }

    pub fn change(&self, id: i64) -> Result<Change> {
        self.changes("id = ?", [id])?.pop().ok_or_else(|| {
            mistake(format!(
                "there is no change {id}; `hotcell review history` lists them"
            ))
        })
    }

    /// Lists changes, newest first. `items` are names or globs, such as `skills/*`.
    pub fn history(&self, items: &[&str], limit: u32) -> Result<Vec<Change>> {
        self.changes(
            "EXISTS (SELECT 1 FROM json_each(?) WHERE item GLOB value) ORDER BY id DESC LIMIT ?",
            (serde_json::to_string(items)?, limit),
        )
    }

    pub(in crate::learning) fn changes_since(&self, id: i64) -> Result<Vec<Change>> {
        self.changes("id > ?", [id])
    }

    pub(in crate::learning) fn last_change_id(&self) -> Result<i64> {
        let sql = "SELECT ifnull(max(id), 0) FROM changes";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }

    pub(super) fn unwritten(&self) -> Result<Vec<Change>> {
        self.changes("id IN unwritten", [])
    }

    /// The change that `rollback` takes back when it is given none.
    pub fn latest_standing(&self, items: &[&str]) -> Result<i64> {
        let stands = |change: &Change| change.stands() && change.action != "rollback";
        let latest = self.history(items, 1000)?.into_iter().find(stands);
        let latest = latest.ok_or_else(|| mistake("there is no change to roll back"))?;
        Ok(latest.id)
    }

    /// Lists the drafts, oldest first, each as it would change today's files.
    pub fn drafts(&self) -> Result<Vec<Change>> {
        let mut drafts = self.changes("state = 'unreviewed'", [])?;
        drafts.sort_by_key(|draft| draft.id);
        for draft in &mut drafts {
            let trusted = self.files(&draft.item)?;
            draft.edits = Edit::between(&trusted, &draft.onto(trusted.clone()));
        }
        drafts.retain(|draft| !draft.edits.is_empty());
        Ok(drafts)
    }

    pub(in crate::learning) fn draft(&self, item: &str) -> Result<Option<Change>> {
        Ok(self
            .changes("item = ? AND state = 'unreviewed'", [item])?
            .pop())
    }

    /// Returns `change`, then each earlier change that it follows.
    pub fn lineage(&self, change: &Change) -> Result<Vec<Change>> {
        let mut lineage = vec![change.clone()];
        while let Some(id) = lineage.last().and_then(|last| last.follows) {
            lineage.push(self.change(id)?);
        }
        Ok(lineage)
    }

    /// Lists the changes that wrote text in an item's files, newest first. A rollback does not
    /// count, since it only restores text.
    pub(in crate::learning) fn authors(&self, item: &str) -> Result<Vec<Change>> {
        self.changes(&format!("{AUTHORS} ORDER BY id DESC"), [item])
    }

    /// Returns the marks that a conversation takes on by reading an item's trusted `text`.
    pub(in crate::learning) fn marks_of(&self, item: &str, text: &str) -> Result<Marks> {
        let private = self.changes(
            &format!("{AUTHORS} AND action != 'approve' AND origin ->> '$.marks.private'"),
            [item],
        )?;
        let brought = |line: &str| private.iter().any(|change| change.brought(line.trim()));
        Ok(Marks {
            untrusted: false,
            private: text.lines().any(brought),
        })
    }
}

const AUTHORS: &str = "item = ? AND action != 'rollback' AND NOT origin ->> '$.marks.untrusted'";

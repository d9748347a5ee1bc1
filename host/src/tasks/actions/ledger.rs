//! The rows, inside one transaction in which the store and STATE.md agree.
//!
//! The store is the record. Whatever changed in the table since the host last looked is a person's
//! edit, unless a tool opened the file for writing meanwhile (see `guard`): then the table is put back.

use std::cmp::Reverse;
use std::fs::TryLockError;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::row::{Decision, Row, RowAnswer, RowPlace};
use super::table::{Document, Snapshot};
use crate::config::UsageError;
use crate::tasks::clock::{self, DAY};
use crate::tasks::files::STATE;
use crate::tasks::store::{self, TaskStore};
use crate::trusted::Origin;
use crate::trusted::policy::Marks;

pub(super) const WRITERS_LOCK: &str = "state-writers.lock";
const KEY: &str = "state_file";

pub struct Ledger<'a> {
    pub db: &'a Connection,
    pub now: Timestamp,
    pub rows: Vec<Row>,
    /// Each warning names a cell of an open row that could not be read for sure.
    pub warnings: Vec<String>,
    /// This is STATE.md without its table. It is empty while a tool is writing the file.
    pub notes: String,
    pub(super) file: FileRecord,
    last_id: u32,
}

/// What the host remembers of STATE.md.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct FileRecord {
    table: Option<Snapshot>,
    pub last_number: u32,
    /// These are the marks of every context that has written the file.
    pub marks: Marks,
    /// This is the digest of the notes to which `marks` apply. Older records lack it.
    #[serde(default = "NotesDigest::unknown")]
    notes: NotesDigest,
    /// A tool has had the file open for writing since the host last looked.
    pub rewritten: bool,
    /// This many calls have begun to write the file and have not yet reported their marks.
    pub writers: u32,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum NotesDigest {
    #[default]
    Empty,
    Sha256(String),
    Unknown,
}

impl NotesDigest {
    fn unknown() -> Self {
        Self::Unknown
    }

    fn of(notes: &str) -> Self {
        match notes.trim() {
            "" => Self::Empty,
            notes => Self::Sha256(hex::encode(Sha256::digest(notes))),
        }
    }
}

/// For a store that has lost rows: what has been written into STATE.md is then unknown.
pub fn forget_writers(db: &Connection) -> Result<()> {
    let mut file: FileRecord = store::load(db, KEY).unwrap_or_default();
    file.marks = Marks::BOTH;
    store::save(db, KEY, &file)
}

impl TaskStore {
    /// A change is committed before the file shows it, so a crash between the two loses and doubles nothing.
    pub fn with_actions<T>(&self, work: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let (result, file_is_behind) = self.pass(|ledger| {
            let result = work(ledger)?;
            Ok((result, ledger.rows.iter().any(is_ahead_of_file)))
        })?;
        if file_is_behind {
            self.pass(|_| Ok(()))?;
        }
        Ok(result)
    }

    fn pass<T>(&self, work: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        self.transact(|db| {
            let stored: Vec<Row> = store::select(db, "SELECT row FROM actions ORDER BY id", [])?;
            let mut ledger = Ledger {
                db,
                now: clock::now()?,
                rows: stored.clone(),
                warnings: Vec::new(),
                notes: String::new(),
                file: store::load(db, KEY)?,
                last_id: stored.last().map_or(0, |row| row.id),
            };
            if !ledger.file.rewritten || !self.has_live_writer()? {
                ledger.read_file(self)?;
            }
            let result = work(&mut ledger)?;
            ledger.save(&stored)?;
            Ok(result)
        })
    }

    fn has_live_writer(&self) -> Result<bool> {
        match self.lock_file(WRITERS_LOCK)?.try_lock() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

fn is_ahead_of_file(row: &Row) -> bool {
    matches!(row.place, RowPlace::Unwritten | RowPlace::Changed)
}

impl Ledger<'_> {
    fn read_file(&mut self, store: &TaskStore) -> Result<()> {
        let rewritten = std::mem::take(&mut self.file.rewritten);
        if std::mem::take(&mut self.file.writers) > 0 {
            // The writer was killed, and what it had read is unknown.
            self.file.marks = Marks::BOTH;
        }
        let text = match STATE.read(&store.workspace) {
            Err(_) if rewritten => STATE.set_aside(&store.workspace).map(|()| None)?,
            other => other?,
        };
        let text = text.unwrap_or_default();
        let known = self.file.table.clone().unwrap_or_default();
        let needs_table = self
            .rows
            .iter()
            .any(|row| row.open || is_ahead_of_file(row));
        let parsed = Document::parse(&text, &known.heading);
        if let Ok(document) = &parsed {
            let found = NotesDigest::of(&document.text_outside_table());
            if found == NotesDigest::Empty {
                self.file.marks = Marks::NONE;
            } else if !rewritten && ![found, NotesDigest::Unknown].contains(&self.file.notes) {
                // No call that the host watched wrote this, so it may hold anything that the user has.
                self.file.marks = Marks::BOTH;
            }
        }
        let mut document = match parsed {
            Ok(document) if document.snapshot().is_some() && !rewritten => document,
            // A table that is missing altogether counts as lost, not as edited.
            Ok(document)
                if document.snapshot().is_none()
                    && !needs_table
                    && !(rewritten && self.file.table.is_some()) =>
            {
                document
            }
            Err(error) if !rewritten => return Err(error),
            _ => Document::with_table(&text, &known)?,
        };
        if let Some(line) = document.stray_table() {
            let fault = "this table is not read, since it is not directly under a `Pending Human Actions` heading";
            self.warnings
                .push(format!("STATE.md, line {}: {fault}", line + 1));
        }
        self.merge(&mut document)?;
        let merged = document.text();
        if merged != text {
            STATE.write(&store.workspace, &merged)?;
        }
        self.file.table = document.snapshot();
        self.notes = document.text_outside_table();
        self.file.notes = NotesDigest::of(&self.notes);
        Ok(())
    }

    fn save(&self, stored: &[Row]) -> Result<()> {
        for (index, row) in self.rows.iter().enumerate() {
            let is_spent = row
                .answer
                .as_ref()
                .is_none_or(|answer| self.now.duration_since(answer.at) > DAY * 30);
            if row.place == RowPlace::Removed && is_spent {
                self.db
                    .execute("DELETE FROM actions WHERE id = ?", [row.id])?;
            } else if stored.get(index) != Some(row) {
                self.save_row(row)?;
            }
        }
        store::save(self.db, KEY, &self.file)
    }

    pub(super) fn save_row(&self, row: &Row) -> Result<()> {
        let sql =
            "INSERT INTO actions (id, row) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET row = ?2";
        self.db
            .execute(sql, (row.id, serde_json::to_string(row)?))?;
        Ok(())
    }

    /// Adds an open row, dated now, and gives its index.
    pub(super) fn push(&mut self, row: Row) -> usize {
        self.last_id += 1;
        self.rows.push(Row {
            id: self.last_id,
            filed: self.now,
            status: "Open".to_owned(),
            open: true,
            ..row
        });
        self.rows.len() - 1
    }

    pub(super) fn next_number(&mut self) -> u32 {
        self.file.last_number += 1;
        self.file.last_number
    }

    /// Another call has STATE.md open for writing, so its notes were not read.
    pub fn is_being_written(&self) -> bool {
        self.file.rewritten
    }

    pub fn notes_origin(&self) -> Origin {
        Origin::Stored(self.file.marks)
    }

    /// Returns the rows in the table, the open ones first and then by how pressing they are.
    pub fn listed(&self) -> Vec<Row> {
        let mut rows: Vec<Row> = self
            .rows
            .iter()
            .filter(|row| row.place != RowPlace::Removed)
            .cloned()
            .collect();
        rows.sort_by_key(|row| {
            (
                Reverse(row.open),
                Reverse(row.urgent),
                row.impact,
                row.filed,
                row.number,
            )
        });
        rows
    }

    pub fn find(&mut self, number: u32) -> Result<&mut Row> {
        let row = self
            .rows
            .iter_mut()
            .find(|row| row.number == number && row.place != RowPlace::Removed);
        row.ok_or_else(|| {
            anyhow!(UsageError(format!(
                "Pending Human Actions has no row {number}"
            )))
        })
    }

    pub fn find_open(&mut self, number: u32) -> Result<&mut Row> {
        let row = self.find(number)?;
        anyhow::ensure!(
            row.open,
            UsageError(format!("row {number} is closed already"))
        );
        Ok(row)
    }

    /// Records the user's answer from the command line, which is the only source of a yes or a
    /// note.
    pub fn answer(&mut self, number: u32, verdict: Decision, note: Option<String>) -> Result<()> {
        let now = self.now;
        let row = self.find_open(number)?;
        let status = format!("{verdict:?} {}", clock::local(now).date());
        row.close(status);
        row.answer = Some(RowAnswer::new(verdict, note, now));
        if let Some(request) = &mut row.request {
            request.unspent_yes = verdict == Decision::Approved;
        }
        Ok(())
    }
}

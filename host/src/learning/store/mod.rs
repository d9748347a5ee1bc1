//! learning.db, and the files whose changes it records.

mod change;
mod entries;
mod files;
mod history;
mod ledger;

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, Row, Transaction, TransactionBehavior};
use serde::de::DeserializeOwned;

pub use change::{Actor, Change, ChangeState, Provenance};
pub use entries::{CONVERSATIONS, MemoryEntry, NewEntry, STORE};
pub use files::{ItemFiles, archive_of, list_files, read_text};

use super::mistake;
use crate::config::Home;
use crate::trusted::damage::notify;
use crate::upkeep::database;

const VERSION: u32 = 1;
const FILE_NAME: &str = "learning.db";

pub struct LearningStore {
    pub(super) db: Connection,
    home: Home,
    pub(super) workspace: String,
}

impl LearningStore {
    pub(super) fn open(home: &Home, workspace: &Path) -> Result<Self> {
        Self::connect(home, workspace).or_else(|error| {
            Self::repair(home)?.inspect(|notice| notify(notice));
            // Another process may just have repaired it.
            Self::connect(home, workspace).map_err(|_| error)
        })
    }

    /// Reads all of it. If it is damaged, replaces it and gives what to tell the user.
    pub fn repair(home: &Home) -> Result<Option<String>> {
        database::repair(&home.data.join(FILE_NAME), |damaged| {
            let new = Self::connect(home, Path::new(""))?;
            new.transaction(|| {
                database::copy_rows(damaged, &new.db)?;
                new.index_all()
            })
        })
    }

    fn connect(home: &Home, workspace: &Path) -> Result<Self> {
        let path = home.data.join(FILE_NAME);
        let open = || {
            fs::create_dir_all(&home.data)?;
            // Closing another handle on an open database would drop SQLite's locks on it.
            if !path.exists() {
                let _lock = lock(&lock_path(home))?;
                if !path.exists() {
                    own_file(&path)?;
                }
            }
            let store = Self {
                db: Connection::open(&path)?,
                home: home.clone(),
                workspace: workspace.to_string_lossy().into_owned(),
            };
            store.prepare()?;
            anyhow::Ok(store)
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    fn prepare(&self) -> Result<()> {
        self.db.busy_timeout(Duration::from_secs(60))?;
        let version = || {
            self.db
                .query_row("PRAGMA user_version", [], |row| row.get::<_, u32>(0))
        };
        if version()? == 0 {
            // The switch to WAL does not wait for other processes.
            let _lock = lock(&lock_path(&self.home))?;
            if version()? == 0 {
                self.db.pragma_update(None, "journal_mode", "WAL")?;
                self.transaction(|| {
                    self.db.execute_batch(include_str!("schema.sql"))?;
                    Ok(self.db.pragma_update(None, "user_version", VERSION)?)
                })?;
            }
        }
        let found = version()?;
        if found > VERSION {
            return Err(mistake(format!(
                "it has format {found}, and this hotcell reads format {VERSION}; upgrade hotcell"
            )));
        }
        if !self.unwritten()?.is_empty() {
            self.lock()?;
        }
        Ok(())
    }

    /// Hold this lock while reading, changing and writing, so that no process loses another's
    /// change.
    fn lock(&self) -> Result<File> {
        let held = lock(&lock_path(&self.home))?;
        self.write_recorded()?;
        Ok(held)
    }

    pub(super) fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let value = work()?;
        transaction.commit()?;
        Ok(value)
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.db.prepare_cached(sql)?;
        let rows = statement.query_map(values, read)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    pub(super) fn counter(&self, name: &str) -> Result<Option<i64>> {
        let sql = "SELECT value FROM counters WHERE name = ?";
        Ok(self
            .db
            .query_row(sql, [name], |row| row.get(0))
            .optional()?)
    }

    pub(super) fn set_counter(&self, name: &str, value: i64) -> Result<()> {
        self.db
            .execute("REPLACE INTO counters VALUES (?, ?)", (name, value))?;
        Ok(())
    }
}

fn lock_path(home: &Home) -> PathBuf {
    home.data.join("learning.lock")
}

fn lock(path: &Path) -> Result<File> {
    let file = own_file(path)?;
    file.lock()?;
    Ok(file)
}

/// Opens or creates a file that other users cannot read.
pub(super) fn own_file(path: &Path) -> std::io::Result<File> {
    File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}

fn json_column<T: DeserializeOwned>(row: &Row, name: &str) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(name)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into()))
}

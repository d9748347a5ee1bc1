//! Each workspace has one SQLite file, shared by every process that works there. No tool can reach
//! it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::config::unattended::HeartbeatSettings;
use crate::config::{Home, Prompts, UsageError};
use crate::trusted::damage::notify;
use crate::trusted::sync::lock;
use crate::upkeep::database;

const VERSION: u32 = 1;
const FILE: &str = "unattended.sqlite";

/// Opens nothing until it is used.
#[derive(Clone)]
pub struct TaskStore {
    pub home: Home,
    pub workspace: PathBuf,
    pub settings: HeartbeatSettings,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl TaskStore {
    pub fn new(home: &Home, workspace: &Path, settings: &HeartbeatSettings) -> Self {
        Self {
            home: home.clone(),
            workspace: workspace.to_owned(),
            settings: settings.clone(),
            connection: Arc::default(),
        }
    }

    /// Renders the reply called `what` in prompts/unattended/replies.md.
    pub(super) fn reply(&self, what: &str, mut values: Value) -> Result<String> {
        values["what"] = what.into();
        let text = Prompts::new(&self.home).render("unattended/replies.md", values)?;
        Ok(text.trim().to_owned())
    }

    pub fn exists(&self) -> bool {
        self.home
            .workspace_data(&self.workspace)
            .join(FILE)
            .exists()
    }

    /// If it is damaged, replaces it and gives what to tell the user.
    pub fn repair(&self) -> Result<Option<String>> {
        let path = self.home.workspace_data(&self.workspace).join(FILE);
        database::repair(&path, |damaged| {
            let mut new = open(&path)?;
            let transaction = new.transaction()?;
            database::copy_rows(damaged, &transaction)?;
            super::actions::forget_writers(&transaction)?;
            Ok(transaction.commit()?)
        })
    }

    /// Runs `work` while no other process can, and keeps all of its changes or none.
    pub fn transact<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut slot = lock(&self.connection);
        let connection = match &mut *slot {
            Some(connection) => connection,
            empty => {
                // It is small, so each process can afford to check all of it.
                self.repair()?.inspect(|notice| notify(notice));
                let path = self.file(FILE)?;
                empty
                    .insert(open(&path).with_context(|| format!("cannot open {}", path.display()))?)
            }
        };
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    /// Opens a file for an OS lock, which is released however its process ends.
    pub fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.file(name)?;
        File::create(&path).with_context(|| format!("cannot open {}", path.display()))
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        let folder = self.home.workspace_data(&self.workspace);
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        Ok(folder.join(name))
    }
}

fn open(path: &Path) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.pragma_update(None, "foreign_keys", true)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let version: u32 = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        version <= VERSION,
        UsageError(format!(
            "its format is version {version}, and this hotcell reads version {VERSION}; upgrade hotcell"
        ))
    );
    if version == 0 {
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    transaction.commit()?;
    Ok(connection)
}

/// The value under `key` in the `state` table, or its default.
pub fn load<T: DeserializeOwned + Default>(db: &Connection, key: &str) -> Result<T> {
    let sql = "SELECT value FROM state WHERE key = ?";
    let text: Option<String> = db.query_row(sql, [key], |row| row.get(0)).optional()?;
    Ok(text
        .map(|text| serde_json::from_str(&text))
        .transpose()?
        .unwrap_or_default())
}

pub fn save(db: &Connection, key: &str, value: &impl Serialize) -> Result<()> {
    let sql =
        "INSERT INTO state VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2";
    db.execute(sql, (key, serde_json::to_string(value)?))?;
    Ok(())
}

/// The results of a query whose one column is JSON.
pub fn select<T: DeserializeOwned>(
    db: &Connection,
    sql: &str,
    params: impl Params,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?
        .query_map(params, |row| row.get::<_, String>(0))?
        .map(|text| Ok(serde_json::from_str(&text?)?))
        .collect()
}

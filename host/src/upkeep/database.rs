//! Replaces a damaged SQLite file by a new one that holds every row which can still be read.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::types::Value;
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};

use crate::trusted::damage::set_aside;

/// Whether SQLite has said that a file is damaged.
pub fn is_damage(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref());
    causes.any(is_corrupt)
}

fn is_corrupt(error: &rusqlite::Error) -> bool {
    let code = error.sqlite_error_code();
    matches!(
        code,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}

/// Reads the whole file. If it is damaged, `rebuild` makes the new one and calls `copy_rows`, and
/// the result is what to tell the user.
pub fn repair(path: &Path, rebuild: impl FnOnce(&Path) -> Result<()>) -> Result<Option<String>> {
    let repair = || {
        if !path.exists() || is_sound(path)? {
            return Ok(None);
        }
        let one_at_a_time = File::create(path.with_extension("repair"))?;
        one_at_a_time.lock()?;
        if is_sound(path)? {
            return Ok(None);
        }
        let kept = set_aside(path, path.parent().context("it has no folder")?)?;
        for suffix in ["-wal", "-shm", "-journal"] {
            let _ = fs::rename(with_suffix(path, suffix), with_suffix(&kept, suffix));
        }
        rebuild(&kept)?;
        anyhow::Ok(Some(format!(
            "{} was damaged, and is kept as {}. A new one holds the rows that could be read.",
            path.display(),
            kept.display()
        )))
    };
    repair().with_context(|| format!("cannot check {}", path.display()))
}

fn is_sound(path: &Path) -> Result<bool> {
    let db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(60))?;
    match db.query_row("PRAGMA integrity_check(1)", [], |row| {
        row.get::<_, String>(0)
    }) {
        Ok(verdict) => Ok(verdict == "ok"),
        Err(error) if is_corrupt(&error) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Fills the plain tables of `new`, in the order of its schema.
pub fn copy_rows(damaged: &Path, new: &Connection) -> Result<()> {
    let old = Connection::open_with_flags(damaged, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // With this, SQLite reads on in a file that is shorter than its header says.
    let _ = old.pragma_update(None, "writable_schema", true);
    let mut tables = new.prepare(
        "SELECT name, (SELECT group_concat('\"' || name || '\"') FROM pragma_table_info(it.name))
         FROM sqlite_schema AS it WHERE name NOT LIKE 'sqlite%' AND name IN
         (SELECT name FROM pragma_table_list WHERE type = 'table') ORDER BY rowid",
    )?;
    let tables = tables.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (table, columns) in tables.collect::<Result<Vec<(String, String)>, _>>()? {
        // From both ends, since a scan stops at the first damaged page.
        for order in ["ASC", "DESC"] {
            let _ = copy_table(&old, new, &table, &columns, order);
        }
    }
    Ok(())
}

fn copy_table(
    old: &Connection,
    new: &Connection,
    table: &str,
    columns: &str,
    order: &str,
) -> Result<()> {
    let mut select = old.prepare(&format!(
        "SELECT rowid, {columns} FROM {table} ORDER BY rowid {order}"
    ))?;
    let count = select.column_count();
    let places = vec!["?"; count].join(",");
    let mut insert = new.prepare(&format!(
        "INSERT INTO {table} (rowid, {columns}) VALUES ({places})"
    ))?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let values: Result<Vec<Value>, _> = (0..count).map(|index| row.get(index)).collect();
        // A row that is there already, or that names one which is lost, stays out.
        let _ = values.and_then(|values| insert.execute(params_from_iter(values)));
    }
    Ok(())
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

//! Settles the journals that killed hosts left open.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};

use super::claims::Claims;
use super::entry::Entry;
use super::log::Log;
use super::restore::Restorer;
use super::{Journals, folders_in};

impl Journals {
    /// Rolls back the calls that a killed host left open. Returns what to tell the user.
    pub fn recover(&self) -> Result<Vec<String>> {
        let mut notices = Vec::new();
        let mut recover = || -> io::Result<()> {
            let _lock = self.lock()?;
            for folder in folders_in(&self.root.join("open"))? {
                // What cannot be settled now has its notice, and stops no other work.
                let is_over = recover_call(&folder, Some(&self.workspace), &mut notices);
                if is_over.is_ok_and(|is_over| is_over) && has_lost_its_log(&folder) {
                    let kept = self.set_aside(&folder)?;
                    notices.push(format!(
                        "The log of an unfinished call is gone. Its originals are kept in {}",
                        kept.display()
                    ));
                }
            }
            self.prune_if_due();
            Ok(())
        };
        if self.root.exists() {
            let root = self.root.display();
            recover().with_context(|| format!("cannot read the undo journal in {root}"))?;
        }
        // A claim that stays is dealt with by the call that meets it.
        let _ = Claims::recover_all(&self.data, &mut notices);
        notices.dedup();
        Ok(notices)
    }

    fn settle(&self, log: &mut Log) -> io::Result<Option<String>> {
        let paths = log.paths();
        let mut named = paths.iter().filter(|path| !path.starts_with(&self.root));
        let what = match (named.next().map(|first| self.shown(first)), named.count()) {
            (None, _) => "call".to_owned(),
            (Some(first), 0) => format!("{} call: {first}", log.tool()),
            (Some(first), more) => format!("{} call: {first} and {more} more", log.tool()),
        };
        if log.has_bad_line {
            let kept = self.set_aside(&log.folder)?;
            return Ok(Some(format!(
                "A damaged log leaves no way to roll back an unfinished {what}. Its files are left \
                 as they are, and their originals are kept in {}",
                kept.display()
            )));
        }
        if matches!(log.last(), Some(Entry::Undid { .. })) {
            self.discard_undone(log)?;
            return Ok(Some("Finished an undo that was cut off.".to_owned()));
        }
        let restored = Restorer::new(self, &log.folder, true).roll_back(log)?;
        let is_news = !paths.is_empty() || !restored.set_aside.is_empty();
        Ok(is_news.then(|| format!("Rolled back an unfinished {what}.{restored}")))
    }
}

/// A kill can leave a folder with nothing in it, which is removed.
fn has_lost_its_log(call: &Path) -> bool {
    let is = |error: io::Error, kind| error.kind() == kind;
    Log::read(call).is_err_and(|error| is(error, ErrorKind::NotFound))
        && fs::remove_dir(call).is_err_and(|error| is(error, ErrorKind::DirectoryNotEmpty))
}

/// Whether the call's claims have stopped counting. They count while its host lives, as that holds
/// the log's lock. `workspace` is known when it is the caller's own.
pub fn recover_call(
    folder: &Path,
    workspace: Option<&Path>,
    notices: &mut Vec<String>,
) -> io::Result<bool> {
    let mut recover = || {
        let mut log = match Log::take_over(folder) {
            Ok(Some(log)) => log,
            Ok(None) => return Ok(false),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
            Err(error) => return Err(error),
        };
        let journals = Journals::holding(folder, workspace.unwrap_or(log.workspace()));
        // A workspace that has gone is not made again. It is rolled back if it returns.
        if journals.workspace.exists() {
            notices.extend(journals.settle(&mut log)?);
        }
        Ok(true)
    };
    recover().or_else(|error| {
        let folder = folder.display();
        notices.push(format!(
            "Cannot roll back the unfinished call in {folder}: {error}"
        ));
        // This hotcell will never be able to, so nobody should wait for it.
        (error.kind() == ErrorKind::Unsupported)
            .then_some(true)
            .ok_or(error)
    })
}

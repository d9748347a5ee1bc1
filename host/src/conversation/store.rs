//! Finds conversations. Each workspace has a folder of them, with one file each.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::Serialize;

use super::record::{CallRecord, Header, Kind, Record};
use super::{Conversation, file};
use crate::config::{Home, UsageError};

const FOLDER: &str = "conversations";

/// A conversation as `history` lists it.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub id: String,
    pub kind: Kind,
    pub title: String,
    pub created: Timestamp,
    pub updated: Timestamp,
}

/// Everything that was stored of a conversation, with what compaction has since replaced.
#[derive(Clone, Debug)]
pub struct Transcript {
    pub header: Header,
    pub records: Vec<Record>,
}

impl Transcript {
    pub fn calls(&self) -> impl Iterator<Item = &CallRecord> {
        self.records.iter().filter_map(|record| match record {
            Record::Call(call) => Some(call),
            _ => None,
        })
    }
}

impl Conversation {
    /// Newest first. A file that cannot be read is left out, with a warning.
    pub fn list(home: &Home, workspace: &Path) -> Result<Vec<Summary>> {
        let readable = |summary: Result<Summary>| {
            summary
                .inspect_err(|error| tracing::warn!("{error:#}"))
                .ok()
        };
        Ok(summaries(home, workspace)?.filter_map(readable).collect())
    }

    /// The ID of the one last written to, among those of a wanted kind. A newer file that cannot be
    /// read is an error, or `undo` would silently take an older conversation for the latest.
    pub fn latest(
        home: &Home,
        workspace: &Path,
        wanted: impl Fn(Kind) -> bool,
    ) -> Result<Option<String>> {
        for summary in summaries(home, workspace)? {
            let summary = summary?;
            if wanted(summary.kind) {
                return Ok(Some(summary.id));
            }
        }
        Ok(None)
    }

    /// Reads without a lock. `id` may be the start of an ID.
    pub fn load(home: &Home, workspace: &Path, id: &str) -> Result<Transcript> {
        file::read(&find(home, workspace, id)?)
    }

    /// Those of every workspace, read one at a time.
    pub fn everywhere(home: &Home) -> impl Iterator<Item = Result<Transcript>> + use<> {
        let workspaces = fs::read_dir(home.data.join("workspaces"))
            .into_iter()
            .flatten();
        workspaces
            .flatten()
            .flat_map(|workspace| files(&workspace.path().join(FOLDER)).unwrap_or_default())
            .map(|path| file::read(&path))
    }

    /// Deletes all but the newest `keep` of one kind.
    pub fn prune(home: &Home, workspace: &Path, kind: Kind, keep: usize) -> Result<()> {
        let of_kind = summaries(home, workspace)?
            .flatten()
            .filter(|summary| summary.kind == kind);
        for old in of_kind.skip(keep) {
            let path = path(home, workspace, &old.id);
            fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
        }
        Ok(())
    }
}

pub fn path(home: &Home, workspace: &Path, id: &str) -> PathBuf {
    folder(home, workspace).join(format!("{id}.jsonl"))
}

pub fn id_of(path: &Path) -> &str {
    let stem = path.file_stem().and_then(|stem| stem.to_str());
    stem.unwrap_or_default()
}

pub fn find(home: &Home, workspace: &Path, id: &str) -> Result<PathBuf> {
    let start = id.trim().to_ascii_lowercase();
    let mut found = files(&folder(home, workspace))?;
    found.retain(|path| !start.is_empty() && id_of(path).starts_with(&start));
    match found.as_slice() {
        [path] => Ok(path.clone()),
        [] => bail!(UsageError(format!(
            "there is no conversation `{id}` in {}; `hotcell history` lists this workspace's, and \
             -C DIR chooses another",
            workspace.display()
        ))),
        several => bail!(UsageError(format!(
            "{} conversations start with `{id}`; give more of the ID",
            several.len()
        ))),
    }
}

fn folder(home: &Home, workspace: &Path) -> PathBuf {
    home.workspace_data(workspace).join(FOLDER)
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot list {}", folder.display()))?,
    };
    let paths = entries.flatten().map(|entry| entry.path());
    Ok(paths
        .filter(|path| path.extension().is_some_and(|found| found == "jsonl"))
        .collect())
}

/// Newest first. Opens a file only when the iterator reaches it.
fn summaries(
    home: &Home,
    workspace: &Path,
) -> Result<impl Iterator<Item = Result<Summary>> + use<>> {
    let date = |path: &Path| {
        // An empty file is one that another process has only just made.
        let metadata = path.metadata().ok().filter(|file| file.len() > 0)?;
        Timestamp::try_from(metadata.modified().ok()?).ok()
    };
    let files = files(&folder(home, workspace))?.into_iter();
    let mut dated: Vec<_> = files
        .filter_map(|path| Some((date(&path)?, path)))
        .collect();
    dated.sort();
    Ok(dated.into_iter().rev().map(|(updated, path)| {
        let header = file::read_header(&path)?;
        Ok(Summary {
            id: id_of(&path).to_owned(),
            kind: header.kind,
            title: header.title,
            created: header.created,
            updated,
        })
    }))
}

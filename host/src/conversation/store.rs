//! Finds conversations. Each workspace has a folder of them, with one file each. One that was killed
//! before its first record has no file, and is known by its changes in the journal.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::Serialize;

use super::latest::LatestNote;
use super::record::{CallRecord, Header, Kind, Record};
use super::{Conversation, file};
use crate::config::{Home, Limits, UsageError};
use crate::trusted::damage::notify;
use crate::trusted::sandbox::journal::{Journals, Log, turn_and_time};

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

/// Everything that was stored of a conversation, including what compaction has since replaced.
#[derive(Clone, Debug)]
pub struct Transcript {
    pub header: Header,
    pub records: Vec<Record>,
}

#[derive(Default)]
pub struct Salvaged {
    pub header: Option<Header>,
    pub calls: Vec<CallRecord>,
    pub damage: Vec<String>,
}

impl Conversation {
    /// Lists the conversations, newest first. A file that cannot be read is left out, with a
    /// warning.
    pub fn list(home: &Home, workspace: &Path) -> Result<Vec<Summary>> {
        let readable = |summary: Result<Summary>| {
            summary
                .inspect_err(|error| notify(&format!("Left out: {error:#}")))
                .ok()
        };
        Ok(summaries(home, workspace)?.filter_map(readable).collect())
    }

    /// The ID of the chat or run that was last written to. A newer file that cannot be read is an
    /// error, or an older conversation would silently be taken for the latest.
    pub fn latest(home: &Home, workspace: &Path) -> Result<Option<String>> {
        let noted = LatestNote::read(&folder(home, workspace));
        if let Some(id) = noted.filter(|id| is_stored(home, workspace, id)) {
            return Ok(Some(id));
        }
        for summary in summaries(home, workspace)? {
            let summary = summary?;
            if summary.kind.is_attended() {
                return Ok(Some(summary.id));
            }
        }
        Ok(None)
    }

    /// The ID that starts with `start`, or else the latest. It reads no file, so damage cannot stop it.
    pub fn choose(home: &Home, workspace: &Path, start: Option<&str>) -> Result<String> {
        let mut ids = dated(home, workspace)?.into_iter().map(|(_, id)| id);
        match start {
            Some(start) => only_match(ids, start, workspace),
            None => ids.next().ok_or_else(|| {
                let workspace = workspace.display();
                UsageError(format!("there is no conversation in {workspace} yet")).into()
            }),
        }
    }

    /// What can be read of one, and what is wrong with the rest. `None` when it has no file.
    pub fn salvage(home: &Home, workspace: &Path, id: &str) -> Option<Salvaged> {
        Some(path(home, workspace, id))
            .filter(|path| path.exists())
            .map(|path| file::salvage(&path))
    }

    /// Where the conversation that is stored in `file` took place.
    pub fn workspace_of(file: &Path) -> Option<PathBuf> {
        Some(file::read_header(file).ok()?.workspace)
    }

    /// Reads without a lock. `id` may be the start of an ID.
    pub fn load(home: &Home, workspace: &Path, id: &str) -> Result<Transcript> {
        file::read(&find(home, workspace, id)?)
    }

    /// Reads the conversations of every workspace, one at a time.
    pub fn everywhere(home: &Home) -> impl Iterator<Item = Result<Transcript>> + use<> {
        let workspaces = fs::read_dir(home.data.join("workspaces"))
            .into_iter()
            .flatten();
        workspaces
            .flatten()
            .flat_map(|workspace| files(&workspace.path().join(FOLDER)).unwrap_or_default())
            .map(|path| file::read(&path))
    }

    /// Deletes all but the newest `keep` of one kind, and those whose changes can still be undone.
    pub fn prune(home: &Home, workspace: &Path, kind: Kind, keep: usize) -> Result<()> {
        let of_kind = summaries(home, workspace)?
            .flatten()
            .filter(|summary| summary.kind == kind);
        let journals = journals(home, workspace);
        for old in of_kind.skip(keep) {
            if !journals.calls_of(&old.id)?.is_empty() {
                continue;
            }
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
    if is_stored(home, workspace, id) {
        return Ok(path(home, workspace, id));
    }
    let files = files(&folder(home, workspace))?;
    let ids = files.iter().map(|path| id_of(path).to_owned());
    Ok(path(home, workspace, &only_match(ids, id, workspace)?))
}

/// Whether this is the whole ID of a conversation that has a record.
fn is_stored(home: &Home, workspace: &Path, id: &str) -> bool {
    id.bytes()
        .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        && (path(home, workspace, id).metadata()).is_ok_and(|file| file.len() > 0)
}

fn only_match(ids: impl Iterator<Item = String>, id: &str, workspace: &Path) -> Result<String> {
    let start = id.trim().to_ascii_lowercase();
    let found = Vec::from_iter(ids.filter(|id| !start.is_empty() && id.starts_with(&start)));
    match found.as_slice() {
        [id] => Ok(id.clone()),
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

fn journals(home: &Home, workspace: &Path) -> Journals {
    Journals::new(home, workspace, &Limits::default())
}

/// Each ID with the time of its last record or change, newest first.
fn dated(home: &Home, workspace: &Path) -> Result<Vec<(Timestamp, String)>> {
    let recorded = |path: PathBuf| {
        // An empty file is one that another process has only just made.
        let metadata = path.metadata().ok().filter(|file| file.len() > 0)?;
        let time = Timestamp::try_from(metadata.modified().ok()?).ok()?;
        Some((id_of(&path).to_owned(), time))
    };
    let changed = |call: PathBuf| {
        let time = Timestamp::from_nanosecond(turn_and_time(&call)?.1).ok()?;
        Some((id_of(call.parent()?).to_owned(), time))
    };
    let files = files(&folder(home, workspace))?.into_iter();
    let mut times = BTreeMap::from_iter(files.filter_map(recorded));
    let calls = journals(home, workspace).finished_calls()?;
    for (id, time) in calls.into_iter().filter_map(changed) {
        let latest = times.entry(id).or_insert(time);
        *latest = time.max(*latest);
    }
    let mut dated = Vec::from_iter(times.into_iter().map(|(id, time)| (time, id)));
    dated.sort_by(|one, other| other.cmp(one));
    Ok(dated)
}

/// Yields the newest first, and opens a file only when the iterator reaches it.
fn summaries(home: &Home, workspace: &Path) -> Result<impl Iterator<Item = Result<Summary>>> {
    let summary = |(updated, id): (Timestamp, String)| {
        let path = path(home, workspace, &id);
        let (kind, title, created) = if path.metadata().is_ok_and(|file| file.len() > 0) {
            let header = file::read_header(&path)?;
            (header.kind, header.title, header.created)
        } else {
            let calls = journals(home, workspace).calls_of(&id)?;
            let first = calls.first().and_then(|call| Log::read(call).ok());
            let tool = first.as_ref().map_or("", Log::tool);
            (Kind::Call, tool.to_owned(), updated)
        };
        Ok(Summary {
            id,
            kind,
            title,
            created,
            updated,
        })
    };
    Ok(dated(home, workspace)?.into_iter().map(summary))
}

//! The undo journal. Each call that changes a file gets a folder with a write-ahead log and
//! the originals: under `open/` while it runs, and under `done/CONVERSATION/` once it has returned.

pub mod built;
mod claims;
mod claims_file;
mod content;
mod entry;
mod git_index;
mod git_objects;
mod keep;
mod log;
mod notes;
mod path_set;
mod recover;
mod restore;
mod space;
mod steps;
mod undo;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub(super) use claims::Claims;
pub use content::{Content, unified_diff};
pub use entry::{Entry, Fingerprint, Time, changed_at, tail_hash};
pub use git_index::{GitIndex, Staged};
pub use log::Log;
pub use restore::Restored;
pub use undo::Undone;
pub(super) use writer::Journal;

use crate::trusted::limits::mib;
use crate::trusted::{Home, Limits, damage};

/// The journals of one workspace.
#[derive(Clone)]
pub struct Journals {
    /// The data folder.
    data: PathBuf,
    root: PathBuf,
    workspace: PathBuf,
    days: u32,
    space: u64,
}

impl Journals {
    pub fn new(home: &Home, workspace: &Path, limits: &Limits) -> Self {
        Self::stored_in(home, &home.workspace_data(workspace), workspace, limits)
    }

    /// `store` is the workspace's folder in the data folder.
    pub fn stored_in(home: &Home, store: &Path, workspace: &Path, limits: &Limits) -> Self {
        let root = store.join("journal");
        Self {
            data: home.data.clone(),
            root: match super::no_links::is_surely_plain(&root) {
                true => root,
                false => super::resolve_path(&root, Path::new("")).unwrap_or(root),
            },
            workspace: workspace.to_owned(),
            days: limits.journal_days,
            space: mib(limits.journal_mib),
        }
    }

    /// Enough of the journals that hold an open call's folder to roll that call back.
    fn holding(call: &Path, workspace: &Path) -> Self {
        Self {
            data: PathBuf::new(),
            root: call.ancestors().nth(2).unwrap_or(call).to_owned(),
            workspace: workspace.to_owned(),
            days: u32::MAX,
            space: 0,
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folders of a conversation's finished calls, oldest first.
    pub fn calls_of(&self, conversation: &str) -> io::Result<Vec<PathBuf>> {
        folders_in(&self.folder_of(conversation))
    }

    /// The calls that `undo` would take back, oldest first.
    pub fn calls_of_last_turn(&self, conversation: &str) -> io::Result<Vec<PathBuf>> {
        let mut calls = self.calls_of(conversation)?;
        let turn_of = |call: &PathBuf| turn_and_time(call).map(|(turn, _)| turn);
        let last = calls.iter().filter_map(turn_of).max();
        calls.retain(|call| last.is_some() && turn_of(call) == last);
        Ok(calls)
    }

    /// The folders of every conversation's finished calls.
    pub fn finished_calls(&self) -> io::Result<Vec<PathBuf>> {
        let conversations = folders_in(&self.root.join("done"))?;
        let calls = conversations.iter().map(|folder| folders_in(folder));
        Ok(calls.collect::<io::Result<Vec<_>>>()?.concat())
    }

    /// Every path that any tool call in this workspace has changed, and that has not been undone.
    /// It reads the logs alone, and of a damaged one, the sound part.
    pub fn changed_by_anyone(&self) -> Result<Vec<PathBuf>> {
        // In this order, a call that commits meanwhile is found in one place or the other.
        let mut paths = paths_of(&folders_in(&self.root.join("open"))?);
        paths.extend(paths_of(&self.finished_calls()?));
        Ok(paths.into_iter().collect())
    }

    /// Every path that the conversation changed and that has not been undone.
    pub fn changed(&self, conversation: &str) -> Result<Vec<PathBuf>> {
        Ok(Vec::from_iter(paths_of(&self.calls_of(conversation)?)))
    }

    /// The paths that `undo` would put back.
    pub fn changed_by_last_turn(&self, conversation: &str) -> Result<Vec<PathBuf>> {
        let calls = self.calls_of_last_turn(conversation)?;
        Ok(Vec::from_iter(paths_of(&calls)))
    }

    /// From the workspace, if it lies in it.
    pub fn shown(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.workspace);
        inside.unwrap_or(path).display().to_string()
    }

    /// Held for moments only, while journals are made, moved or pruned.
    fn lock(&self) -> io::Result<File> {
        lock_file(&self.root.join("lock"))
    }

    fn undo_lock(&self) -> PathBuf {
        self.root.join("undo.lock")
    }

    fn folder_of(&self, conversation: &str) -> PathBuf {
        let name = conversation.replace(['/', '.'], "_");
        self.root.join("done").join(name)
    }

    fn set_aside(&self, path: &Path) -> io::Result<PathBuf> {
        damage::set_aside(path, self.root.parent().unwrap_or(&self.root))
    }
}

/// From the name of a finished call's folder. The time is in nanoseconds.
pub fn turn_and_time(call: &Path) -> Option<(u32, i128)> {
    let (turn, time) = call.file_name()?.to_str()?.split_once('-')?;
    Some((turn.parse().ok()?, time.parse().ok()?))
}

fn paths_of(calls: &[PathBuf]) -> BTreeSet<PathBuf> {
    let logs = calls.iter().filter_map(|call| Log::read(call).ok());
    logs.flat_map(|log| log.paths()).collect()
}

/// Waits for the lock, which ends with the file or its process.
fn lock_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    let file = options.open(path).or_else(|_| {
        create_private_folder(path.parent().unwrap_or(path))?;
        options.open(path)
    })?;
    file.lock()?;
    Ok(file)
}

fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}

fn folders_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        entries => entries?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<_>>()?,
    };
    folders.retain(|folder: &PathBuf| folder.is_dir());
    folders.sort();
    Ok(folders)
}

/// Takes out `folder` and all that is under it, each with the rest of its path.
pub fn take_under<T>(map: &mut BTreeMap<PathBuf, T>, folder: &Path) -> Vec<(PathBuf, T)> {
    let under = map
        .range(folder.to_owned()..)
        .map_while(|(path, _)| Some((path.clone(), path.strip_prefix(folder).ok()?.to_owned())));
    let under: Vec<(PathBuf, PathBuf)> = under.collect();
    under
        .into_iter()
        .filter_map(|(path, rest)| Some((rest, map.remove(&path)?)))
        .collect()
}

//! The undo journal. Each call that changes a file gets a folder with a write-ahead log and
//! the originals: under `open/` while it runs, and under `done/CONVERSATION/` once it has returned.

mod claims;
mod diff;
mod log;
mod restore;
mod space;
mod undo;
mod writer;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use diff::{Content, unified_diff};
pub use restore::Restored;
pub use undo::Undone;
pub use writer::Journal;

use crate::trusted::limits::mib;
use crate::trusted::{Home, Limits};
use log::Log;

/// The journals of one workspace.
#[derive(Clone)]
pub struct Journals {
    root: PathBuf,
    workspace: PathBuf,
    days: u32,
    space: u64,
}

impl Journals {
    pub fn new(home: &Home, workspace: &Path, limits: &Limits) -> Self {
        let root = home.workspace_data(workspace).join("journal");
        Self {
            root: super::resolve_path(&root, Path::new("")).unwrap_or(root),
            workspace: workspace.to_owned(),
            days: limits.journal_days,
            space: mib(limits.journal_mib),
        }
    }

    /// Rolls back the calls that a killed host left open. Returns what to tell the user.
    pub fn recover(&self) -> Result<Vec<String>> {
        if !self.root.exists() {
            return Ok(Vec::new());
        }
        let recover = || -> io::Result<Vec<String>> {
            let _lock = self.lock()?;
            self.prune_if_due()?;
            let folders = folders_in(&self.root.join("open"))?;
            Ok(folders
                .iter()
                .filter_map(|folder| self.recover_one(folder))
                .collect())
        };
        recover()
            .with_context(|| format!("cannot read the undo journal in {}", self.root.display()))
    }

    /// Leaves alone a journal whose host is alive, as that holds its lock.
    fn recover_one(&self, folder: &Path) -> Option<String> {
        let rolled_back = Log::take_over(folder).transpose()?.and_then(|log| {
            let (tool, paths) = (log.tool.clone(), log.paths());
            Ok((tool, paths, self.roll_back(log, true)?))
        });
        Some(match rolled_back {
            Ok((_, paths, _)) if paths.is_empty() => return None,
            Ok((tool, paths, restored)) => {
                let first = self.shown(paths.first()?);
                let more = if paths.len() > 1 {
                    format!(" and {} more", paths.len() - 1)
                } else {
                    String::new()
                };
                format!("Rolled back an unfinished {tool} call: {first}{more}.{restored}")
            }
            Err(error) => format!(
                "Cannot roll back the unfinished call in {}: {error}",
                folder.display()
            ),
        })
    }

    /// Held for moments only, while journals are opened, added to or moved.
    fn lock(&self) -> io::Result<File> {
        let path = self.root.join("lock");
        let file = File::create(&path).or_else(|_| {
            create_private_folder(&self.root.join("open"))?;
            File::create(&path)
        })?;
        file.lock()?;
        Ok(file)
    }

    /// A conversation's calls, oldest first.
    fn calls_of(&self, conversation: &str) -> io::Result<Vec<PathBuf>> {
        folders_in(&self.root.join("done").join(folder_name(conversation)))
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace)
            .unwrap_or(path)
            .display()
            .to_string()
    }
}

fn folder_name(conversation: &str) -> String {
    conversation.replace(['/', '.'], "_")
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

//! Looks after what is stored: finds damage, prunes what nobody can use, and notices a workspace
//! that has been renamed.

pub mod database;
mod examine;
mod moved;
mod tidy;

use std::fs;
use std::path::{Path, PathBuf};

pub use examine::{examine, set_aside_earlier};

use crate::config::{Home, Limits};

/// Lives as long as a command.
pub struct Upkeep {
    /// What to tell the user of the workspace's earlier name.
    pub renamed: Option<String>,
    home: Home,
    workspace: PathBuf,
}

impl Upkeep {
    /// `looks_back` is for a command that shows or uses what was stored earlier.
    pub fn start(home: &Home, workspace: &Path, limits: &Limits, looks_back: bool) -> Self {
        tidy::tidy_if_due(home, limits);
        let renamed = moved::earlier_names(home, workspace, looks_back);
        moved::remember_workspace(home, workspace);
        Self {
            renamed,
            home: home.clone(),
            workspace: workspace.to_owned(),
        }
    }
}

impl Drop for Upkeep {
    /// The command may have been the first to store anything of this workspace.
    fn drop(&mut self) {
        moved::remember_workspace(&self.home, &self.workspace);
    }
}

/// Each workspace's folder in the data folder.
fn stores(home: &Home) -> Vec<PathBuf> {
    paths_in(&home.data.join("workspaces"))
}

/// Empty when the folder cannot be listed.
fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
    paths.sort();
    paths
}

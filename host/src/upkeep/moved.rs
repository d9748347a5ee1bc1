//! What is stored of a workspace is found by its path, so a renamed one is told its earlier name.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{paths_in, stores};
use crate::config::Home;
use crate::conversation::Conversation;

const FILE_NAME: &str = "workspace.json";
const VERSION: u32 = 1;
const GUESSES_SHOWN: usize = 3;

#[derive(Serialize, Deserialize)]
struct Whereabouts {
    version: u32,
    path: PathBuf,
    /// The folder's inode and time of birth, which a rename keeps.
    identity: Option<(u64, SystemTime)>,
}

/// Does nothing for a workspace of which nothing is stored.
pub fn remember_workspace(home: &Home, workspace: &Path) {
    let file = home.workspace_data(workspace).join(FILE_NAME);
    let whereabouts = Whereabouts {
        version: VERSION,
        path: workspace.to_owned(),
        identity: identity(workspace),
    };
    if let Ok(json) = serde_json::to_vec(&whereabouts)
        && fs::read(&file).ok().as_ref() != Some(&json)
    {
        let _ = fs::write(file, json);
    }
}

/// What to tell the user in a workspace that has no conversation yet, or when they look back. A folder
/// that was moved to another disk cannot be told from a new one, so it gets a guess, and only at both.
pub fn earlier_names(home: &Home, workspace: &Path, looks_back: bool) -> Option<String> {
    let is_new = !(home.workspace_data(workspace).join("conversations")).exists();
    if !is_new && !looks_back {
        return None;
    }
    let mut stores = stores(home);
    stores.sort_by_cached_key(|store| store.metadata().and_then(|it| it.modified()).ok());
    let known = stores.iter().rev().filter_map(|store| whereabouts(store));
    let gone = Vec::from_iter(known.filter(|it| !it.path.exists()));
    let own = identity(workspace);
    if let Some(same) = gone.iter().find(|it| own.is_some() && it.identity == own) {
        return Some(format!(
            "This folder was {}, and its history, board and undo are kept under that name. To \
             reach them, rename it back.",
            same.path.display()
        ));
    }
    let names = gone.iter().take(GUESSES_SHOWN);
    let names = Vec::from_iter(names.map(|it| it.path.display().to_string()));
    (is_new && looks_back && !names.is_empty()).then(|| {
        format!(
            "If this folder was once {}, move it back there to reach its history, board and undo.",
            names.join(" or ")
        )
    })
}

fn whereabouts(store: &Path) -> Option<Whereabouts> {
    let stored = fs::read(store.join(FILE_NAME)).ok();
    stored
        .and_then(|json| serde_json::from_slice(&json).ok())
        .or_else(|| {
            let files = paths_in(&store.join("conversations"));
            Some(Whereabouts {
                version: VERSION,
                path: files
                    .iter()
                    .find_map(|file| Conversation::workspace_of(file))?,
                identity: None,
            })
        })
}

fn identity(folder: &Path) -> Option<(u64, SystemTime)> {
    let found = folder.metadata().ok()?;
    Some((found.ino(), found.created().ok()?))
}

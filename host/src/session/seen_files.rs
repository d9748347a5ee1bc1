//! Keeps `write_file` from replacing changes that the model has not seen, such as the user's own.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use serde_json::Value;

use crate::message::Status;
use crate::tools::CallOutcome;
use crate::trusted::policy::Action;
use crate::trusted::sandbox::{Scope, resolve_path};
use crate::trusted::sync::lock;

/// An MCP session can read files for weeks.
const FILES_KEPT: usize = 10_000;

/// A file's length and time.
type SeenStamp = (u64, SystemTime);

/// By conversation, each file as it was when `read_file` last showed it.
#[derive(Default)]
pub struct SeenFiles(Mutex<HashMap<(String, PathBuf), SeenStamp>>);

impl SeenFiles {
    /// Whether the file that a built-in is about to change differs from what the model saw.
    pub fn is_stale(&self, tool: &str, arguments: &Value, scope: &Scope) -> bool {
        let has_changed = || {
            let path =
                resolve_path(&scope.workspace, Path::new(arguments["path"].as_str()?)).ok()?;
            let seen = *lock(&self.0).get(&(scope.turn.conversation.clone(), path.clone()))?;
            Some(seen != stamp(&path)?)
        };
        matches!(tool, "write_file" | "edit_file") && has_changed() == Some(true)
    }

    /// The model knows of its own changes, so they keep a file that it has seen up to date.
    pub fn note(&self, conversation: String, tool: &str, outcome: &CallOutcome) {
        let mut seen = lock(&self.0);
        if seen.len() >= FILES_KEPT {
            seen.clear();
        }
        for effect in outcome.effects.iter().filter(|effect| effect.is_allowed()) {
            let key = |path: &PathBuf| (conversation.clone(), path.clone());
            let path = match &effect.action {
                Action::Read { path } if tool == "read_file" && outcome.status == Status::Ok => {
                    path
                }
                Action::Write { path } | Action::Rename { target: path, .. }
                    if seen.contains_key(&key(path)) =>
                {
                    path
                }
                _ => continue,
            };
            seen.extend(stamp(path).map(|stamp| (key(path), stamp)));
        }
    }
}

fn stamp(path: &Path) -> Option<SeenStamp> {
    let found = path.metadata().ok()?;
    Some((found.len(), found.modified().ok()?))
}

//! Tracks writes that failed and were not repeated with success, so that the user need not take the
//! model's word.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::conversation::CallRecord;
use crate::message::Status;
use crate::trusted::policy::Action;
use crate::trusted::sandbox::resolve_path;

/// These tools can fail before they touch their file, so only the named parameter says which file
/// it was.
const FILE_CHANGERS: [(&str, &str); 5] = [
    ("download", "path"),
    ("write_file", "path"),
    ("edit_file", "path"),
    ("delete_file", "path"),
    ("move_file", "target"),
];
const NAMED_AT_MOST: usize = 10;

#[derive(Default)]
pub struct FailedWrites {
    paths: BTreeSet<PathBuf>,
    /// These tools failed with arguments that named no file.
    tools: BTreeSet<String>,
}

impl FailedWrites {
    pub fn note(&mut self, call: &CallRecord, workspace: &Path) {
        let rolled_back = matches!(call.status, Status::Timeout | Status::Limit | Status::Trap);
        for effect in &call.effects {
            let (Action::Write { path }
            | Action::Delete { path }
            | Action::Rename { target: path, .. }) = &effect.action
            else {
                continue;
            };
            if effect.is_allowed() && !rolled_back {
                self.paths.remove(path);
            } else {
                self.paths.insert(path.clone());
            }
        }
        let Some((_, parameter)) = FILE_CHANGERS.iter().find(|(tool, _)| *tool == call.tool) else {
            return;
        };
        match (
            call.status,
            named_path(&call.arguments, parameter, workspace),
        ) {
            (Status::Ok, path) => {
                self.tools.remove(&call.tool);
                self.paths.retain(|failed| Some(failed) != path.as_ref());
            }
            (_, Some(path)) => self.paths.extend([path]),
            (_, None) => self.tools.extend([call.tool.clone()]),
        }
    }

    pub fn notice(&self, workspace: &Path) -> Option<String> {
        let shown = |path: &PathBuf| {
            let path = path.strip_prefix(workspace).unwrap_or(path);
            path.to_string_lossy().replace(char::is_control, "?")
        };
        let calls = self.tools.iter().map(|tool| format!("a call of {tool}"));
        let mut names: Vec<String> = self.paths.iter().map(shown).chain(calls).collect();
        if names.len() > NAMED_AT_MOST {
            let more = names.split_off(NAMED_AT_MOST).len();
            names.push(format!("and {more} more"));
        }
        (!names.is_empty()).then(|| {
            format!(
                "A write failed in this turn and was not made good: {}",
                names.join(", ")
            )
        })
    }
}

fn named_path(arguments: &str, parameter: &str, workspace: &Path) -> Option<PathBuf> {
    let arguments: Value = serde_json::from_str(arguments).ok()?;
    let path = arguments[parameter]
        .as_str()
        .filter(|path| !path.is_empty())?;
    resolve_path(workspace, Path::new(path)).ok()
}

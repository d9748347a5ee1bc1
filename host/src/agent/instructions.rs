//! AGENTS.md, or CLAUDE.md where a folder has none. A cloned repository chose what these files are,
//! so they are read with care.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cap_std::fs::Dir;
use serde::Serialize;
use serde_json::json;

use super::Agent;
use super::turn::Turn;
use crate::conversation::CallRecord;
use crate::message::{Message, Origin};
use crate::trusted::policy::{Action, List, list_of};

const NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const LARGEST_KIB: u64 = 128;
/// These look through many folders, and work in none.
const SEARCHING_TOOLS: [&str; 2] = ["search", "list_files"];
/// Their instructions are for whoever develops the package.
const PACKAGE_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "vendor"];

#[derive(Serialize)]
pub struct Instructions {
    /// From the workspace, as in `../AGENTS.md`.
    pub path: String,
    pub text: String,
}

impl Agent {
    /// Those from the repository's root down to the workspace. Outside a repository, the workspace's.
    pub(super) fn instructions(&self, workspace: &Path) -> Vec<Instructions> {
        let is_root = |folder: &Path| folder.join(".git").exists();
        let levels = workspace.ancestors().position(is_root).unwrap_or(0);
        let folders = (0..=levels).rev().map(|level| "../".repeat(level));
        folders
            .filter_map(|folder| self.instructions_in(workspace, Path::new(&folder)))
            .collect()
    }

    fn instructions_in(&self, workspace: &Path, folder: &Path) -> Option<Instructions> {
        let absolute = workspace.join(folder);
        let name = NAMES
            .into_iter()
            .find(|name| absolute.join(name).symlink_metadata().is_ok())?;
        let path = folder.join(name).display().to_string();
        match read(&absolute, name, folder.as_os_str().is_empty()) {
            Ok(text) => Some(Instructions { path, text: text? }),
            Err(error) => {
                self.notice(format!("{path} is left out: {error:#}."));
                None
            }
        }
    }
}

impl Turn<'_> {
    /// Notes the subfolders that a call has worked in.
    pub fn note_folders(&mut self, call: &CallRecord) {
        if SEARCHING_TOOLS.contains(&call.tool.as_str()) {
            return;
        }
        for effect in call.effects.iter().filter(|effect| effect.is_allowed()) {
            let (Action::Read { path } | Action::Write { path }) = &effect.action else {
                continue;
            };
            let inside = path.strip_prefix(self.conversation.workspace()).ok();
            let names = inside.and_then(Path::parent).into_iter().flatten();
            let mut folder = PathBuf::new();
            for name in
                names.take_while(|name| PACKAGE_FOLDERS.iter().all(|package| name != package))
            {
                folder.push(name);
                self.folders.entry(folder.clone()).or_insert(false);
            }
        }
    }

    /// Gives the model the instructions of those folders, unless its context holds them already.
    pub fn tell_of_folders(&mut self) -> Result<()> {
        if self.agent.model.is_small() {
            return Ok(());
        }
        for (folder, is_told) in &mut self.folders {
            if std::mem::replace(is_told, true) {
                continue;
            }
            let Some(found) = self
                .agent
                .instructions_in(self.conversation.workspace(), folder)
            else {
                continue;
            };
            let text = self.agent.say("folder-instructions", json!(found))?;
            let holds_it = |message: &Message| matches!(message, Message::User { parts } if parts.contains(text.part()));
            if !self.conversation.messages().iter().any(holds_it) {
                self.conversation
                    .add_note(vec![text.quoting([Origin::WorkspaceFile])])?;
            }
        }
        Ok(())
    }
}

/// `None` when the file is blank, or is a link that leads nowhere.
fn read(folder: &Path, name: &str, is_workspace: bool) -> Result<Option<String>> {
    let folder = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    let target = match folder.canonicalize(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        target => target.context("it does not lead to a file in the workspace")?,
    };
    // A link to CLAUDE.md is common; a link to .env would send it to the model.
    let is_markdown = target
        .extension()
        .is_some_and(|found| found.eq_ignore_ascii_case("md"));
    ensure!(is_markdown, "it is a link to a file that is not Markdown");
    ensure!(
        list_of(&target) != Some(List::Hidden),
        "it is a link to a hidden file"
    );
    // Only in the workspace's own folder is a link's target kept from tools, whatever its name.
    ensure!(
        is_workspace || list_of(&target) == Some(List::Protected),
        "it is a link to a file that tools can change unasked"
    );
    let metadata = folder.metadata(&target)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(
        metadata.len() <= LARGEST_KIB * 1024,
        "it is larger than {LARGEST_KIB} KiB"
    );
    let text = String::from_utf8(folder.read(&target)?)
        .ok()
        .context("it is not UTF-8 text")?;
    let text = text.trim_start_matches('\u{feff}').trim();
    Ok((!text.is_empty()).then(|| text.replace("\r\n", "\n")))
}

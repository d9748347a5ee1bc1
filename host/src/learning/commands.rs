//! The workspace's own slash commands: each Markdown file in `.claude/commands` is a message to send.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use regex::{Captures, Regex};

use super::store::read_text;
use super::{Learning, SkillPlace, front_matter};
use crate::message::{Origin, Text};

const FOLDER: &str = ".claude/commands";
const DEPTH: usize = 4;

pub struct WorkspaceCommand {
    /// With its slash.
    pub name: String,
    pub description: String,
    /// An error says why the file cannot be read, which costs no other command.
    body: Result<String, String>,
}

impl Learning {
    /// Sorted by name. Those in subfolders count too, and no link is followed.
    pub fn workspace_commands(&self) -> Result<Vec<WorkspaceCommand>> {
        let (mut folders, mut found) = (vec![FOLDER.to_owned()], Vec::new());
        while let Some(folder) = folders.pop() {
            match self.read_commands(&folder, &mut folders, &mut found) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                read => read.with_context(|| format!("cannot read the commands in {folder}"))?,
            }
        }
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    fn read_commands(
        &self,
        folder: &str,
        more: &mut Vec<String>,
        found: &mut Vec<WorkspaceCommand>,
    ) -> io::Result<()> {
        for entry in self.open_folder(SkillPlace::Workspace, folder)?.entries()? {
            let entry = entry?;
            let (name, kind) = (
                entry.file_name().to_string_lossy().into_owned(),
                entry.file_type()?,
            );
            if kind.is_dir() && folder.matches('/').count() < DEPTH {
                more.push(format!("{folder}/{name}"));
            } else if let Some(stem) = name
                .to_lowercase()
                .strip_suffix(".md")
                .filter(|_| kind.is_file())
            {
                let text = entry.open().and_then(read_text);
                let parts = text.map(|text| front_matter::split(&text));
                let parts = parts.map_err(|error| format!("cannot read {folder}/{name}: {error}"));
                let describe = |(yaml, body): &(String, String)| {
                    let first_line = || body.lines().next().unwrap_or_default().to_owned();
                    front_matter::field(yaml, "description").unwrap_or_else(first_line)
                };
                found.push(WorkspaceCommand {
                    name: format!("/{stem}"),
                    description: parts.as_ref().map_or_else(String::clone, describe),
                    body: parts.map(|(_, body)| body),
                });
            }
        }
        Ok(())
    }
}

impl WorkspaceCommand {
    /// The file's text, with `$ARGUMENTS` and `$1` to `$9` filled in. Nothing in it is run.
    pub fn text(&self, arguments: &str) -> Result<Text> {
        let body = self.body.clone().map_err(anyhow::Error::msg)?;
        let words = shlex::split(arguments)
            .unwrap_or_else(|| arguments.split_whitespace().map(str::to_owned).collect());
        let places = Regex::new(r"\$(ARGUMENTS|[1-9])\b").expect("a valid pattern");
        let filled =
            places.replace_all(&body, |place: &Captures| match place[1].parse::<usize>() {
                Ok(number) => words.get(number - 1).cloned().unwrap_or_default(),
                Err(_) => arguments.to_owned(),
            });
        Ok(Text::new(Origin::WorkspaceFile, &filled))
    }
}

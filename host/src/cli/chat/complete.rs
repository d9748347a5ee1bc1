//! What Tab completes: a command at the start of the line, and a path after `@`.

use std::path::{Path, PathBuf};

use rustyline::Helper;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;

use crate::cli::terminal;
use crate::config::expand_tilde;

pub struct Completions {
    pub workspace: PathBuf,
    pub commands: Vec<String>,
}

impl Completions {
    fn paths(&self, typed: &str) -> Vec<String> {
        let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
        let listed = self
            .workspace
            .join(expand_tilde(Path::new(folder)))
            .read_dir();
        let mut paths = Vec::new();
        for entry in listed.into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(start) && (!name.starts_with('.') || !start.is_empty()) {
                let end = if entry.path().is_dir() { "/" } else { "" };
                paths.push(format!("{folder}{name}{end}").replace(' ', "\\ "));
            }
        }
        paths
    }
}

impl Completer for Completions {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let before = line.get(..position).unwrap_or_default();
        let word = before.rsplit([' ', '\n']).next().unwrap_or_default();
        let (start, mut found) = match word.strip_prefix('@') {
            Some(path) => (position - path.len(), self.paths(path)),
            None => {
                let is_meant = |name: &&String| !before.is_empty() && name.starts_with(before);
                (0, self.commands.iter().filter(is_meant).cloned().collect())
            }
        };
        // A repository chose these names, and what is completed counts as typed.
        found.retain(|name| terminal::one_line(name) == *name && !name.contains("://"));
        found.sort();
        Ok((start, found))
    }
}

impl Hinter for Completions {
    type Hint = String;
}

impl Highlighter for Completions {}
impl Validator for Completions {}
impl Helper for Completions {}

//! Tells what a build leaves behind from the user's own files.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::{Pattern, wildmatch};
use rustix::fs::{FileType, OFlags};

use super::{Afterwards, LayerChange};
use crate::trusted::sandbox::no_links;

/// Builds run in these both in the jail and outside, so a file there that replaces the user's is
/// still a build's.
const BUILD_FOLDERS: [&str; 13] = [
    "target",
    "build",
    "dist",
    "out",
    "obj",
    "node_modules",
    "__pycache__",
    ".venv",
    ".next",
    ".gradle",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
];
/// Most people ignore it in their global config, which is not read here.
const ALWAYS_IGNORED: &str = "__pycache__";
/// For all the files of rules together, since the program may have written them.
const RULE_BYTES: u64 = 256 << 10;

/// The outermost one under `root` that holds `path`, or is it.
pub fn build_folder<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    let inside = path.ancestors().take_while(|folder| *folder != root);
    inside.filter(|folder| is_build_folder(folder)).last()
}

fn is_build_folder(path: &Path) -> bool {
    BUILD_FOLDERS.iter().any(|name| path.ends_with(name))
}

/// git's rules, as they will stand after the changes.
pub struct IgnoreRules<'a> {
    afterwards: &'a Afterwards<'a>,
    folders: HashMap<PathBuf, bool>,
    rules: HashMap<PathBuf, Vec<Pattern>>,
    bytes_left: u64,
}

impl<'a> IgnoreRules<'a> {
    pub fn new(afterwards: &'a Afterwards<'a>) -> Self {
        Self {
            afterwards,
            folders: HashMap::new(),
            rules: HashMap::new(),
            bytes_left: RULE_BYTES,
        }
    }

    /// New rules can hide other changes from the diff, so they are never hidden themselves.
    pub fn ignore_change(&mut self, root: &Path, change: &LayerChange) -> bool {
        let stat = change.new.as_ref().map(|made| made.stat).or(change.old);
        let is_folder = stat.is_some_and(|stat| no_links::kind(&stat) == FileType::Directory);
        let is_rules =
            change.path.ends_with(".gitignore") && build_folder(root, &change.path).is_none();
        !is_rules && self.ignore(root, &change.path, is_folder)
    }

    fn ignore(&mut self, root: &Path, path: &Path, is_folder: bool) -> bool {
        let Some(parent) = path.parent().filter(|parent| parent.starts_with(root)) else {
            return false;
        };
        if !self.folders.contains_key(parent) {
            let is_ignored = self.ignore(root, parent, true);
            self.folders.insert(parent.to_owned(), is_ignored);
        }
        if self.folders[parent] || path.ends_with(ALWAYS_IGNORED) {
            return true;
        }
        // A repository of dotfiles ignores all that is under it, so the rules above `root` count
        // only for a build's folder.
        let checkout = || root.ancestors().find(|folder| folder.join(".git").exists());
        let top = is_build_folder(path)
            .then(checkout)
            .flatten()
            .unwrap_or(root);
        for folder in parent
            .ancestors()
            .take_while(|folder| folder.starts_with(top))
        {
            if !self.rules.contains_key(folder) {
                let rules = self.read(folder);
                self.rules.insert(folder.to_owned(), rules);
            }
            let name = path
                .strip_prefix(folder)
                .unwrap_or(path)
                .as_os_str()
                .as_encoded_bytes();
            let last_part = memchr::memrchr(b'/', name).map(|slash| slash + 1);
            let mode = wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
            let matches = |rule: &&Pattern| {
                rule.matches_repo_relative_path(
                    name.into(),
                    last_part,
                    Some(is_folder),
                    Case::Sensitive,
                    mode,
                )
            };
            if let Some(rule) = self.rules[folder].iter().rfind(matches) {
                return !rule.is_negative();
            }
        }
        false
    }

    fn read(&mut self, folder: &Path) -> Vec<Pattern> {
        let mut rules = Vec::new();
        for path in [".git/info/exclude", ".gitignore"].map(|name| folder.join(name)) {
            let source = match self.afterwards.get(path.as_path()) {
                Some(made) => made.map(|made| made.source.as_path()),
                None => Some(path.as_path()),
            };
            let mut bytes = Vec::new();
            if let Some(Ok(file)) = source.map(|source| no_links::open(source, OFlags::RDONLY)) {
                let _ = file.take(self.bytes_left).read_to_end(&mut bytes);
                self.bytes_left -= bytes.len() as u64;
            }
            if self.bytes_left == 0 {
                break;
            }
            rules.extend(gix_ignore::parse(&bytes, false).map(|(rule, _, _)| rule));
        }
        rules
    }
}

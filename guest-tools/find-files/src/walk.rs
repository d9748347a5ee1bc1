//! Walks a tree by name, shallowest first, so that a result that is cut short still shows the top.
//!
//! `ignore::Walk` would look for ignore files in every folder up to `/`, where each look is a
//! refusal on the record. This reads only those inside the workspace or the walked folder,
//! and gets the repository's others from the host.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::rc::Rc;

use guest_common::files::{cannot, cannot_open, resolve, workspace};
use guest_common::text::add_note;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::disk::{Disk, Kind};
use crate::glob::Glob;
use crate::left_out::{LeftOut, Reason};

/// The name that gives each away in a folder, and its path there. A later one overrides an earlier.
const IGNORE_FILES: [(&str, &str); 3] = [
    (".git", ".git/info/exclude"),
    (".gitignore", ".gitignore"),
    (".ignore", ".ignore"),
];

pub struct Entry {
    /// Absolute.
    pub path: String,
    pub kind: Kind,
}

/// The ignore files in force in a folder, outermost first.
type Rules = Vec<Rc<Gitignore>>;

pub struct Walk {
    disk: Disk,
    /// Both end in a slash.
    root: String,
    workspace: String,
    glob: Option<Glob>,
    folders: VecDeque<(String, Rules)>,
    ready: VecDeque<Entry>,
    /// Whether the walk is of one file.
    pub is_single: bool,
    pub left_out: LeftOut,
}

impl Walk {
    pub fn new(path: &str, glob: Option<Glob>) -> Result<Self, String> {
        let (root, workspace) = (resolve(path)?, workspace());
        let is_folder = fs::metadata(&root)
            .map_err(cannot_open("read", path))?
            .is_dir();
        let mut walk = Self {
            disk: Disk::new()?,
            root: with_slash(&root),
            workspace: with_slash(&workspace),
            glob,
            folders: VecDeque::new(),
            ready: VecDeque::new(),
            is_single: !is_folder,
            left_out: LeftOut::default(),
        };
        if !is_folder {
            let path = root.to_string_lossy().into_owned();
            walk.ready.push_back(Entry {
                path,
                kind: Kind::File,
            });
            return Ok(walk);
        }
        let above = root
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&workspace));
        let mut rules = if root.starts_with(&workspace) {
            rules_above(&workspace)
        } else {
            Rules::new()
        };
        for folder in above.collect::<Vec<_>>().into_iter().rev() {
            add_rules(&mut rules, folder, |name| folder.join(name).exists());
        }
        walk.enter(&with_slash(&root), rules)
            .map_err(cannot("read", path))?;
        Ok(walk)
    }

    /// The path as other tools take it: relative, where it is in the workspace.
    pub fn shown<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.workspace).unwrap_or(path)
    }

    /// The paths of the files that are left. A link is noted and passed over.
    pub fn files(&mut self) -> impl Iterator<Item = String> {
        std::iter::from_fn(|| {
            loop {
                let entry = self.next()?;
                match entry.kind {
                    Kind::File => return Some(entry.path),
                    Kind::Link => self.leave_out(Reason::Link, &entry.path),
                    Kind::Folder | Kind::Other => {}
                }
            }
        })
    }

    fn leave_out(&mut self, reason: Reason, path: &str) {
        let shown = self.shown(path);
        self.left_out.add(reason, shown);
    }

    fn note_failure(&mut self, path: &str, error: io::Error) {
        let failure = cannot("read", self.shown(path))(error);
        self.left_out.add(Reason::Unreadable, &failure);
    }

    pub fn finish(&self, mut result: String, if_empty: &str) -> String {
        let found_nothing = result.is_empty();
        if found_nothing {
            add_note(&mut result, if_empty);
        }
        self.left_out.add_notes(&mut result, found_nothing);
        result
    }

    fn enter(&mut self, folder: &str, mut rules: Rules) -> io::Result<()> {
        let mut children = self.disk.children(folder)?;
        children.sort_unstable();
        add_rules(&mut rules, Path::new(folder), |wanted| {
            children.iter().any(|(name, _)| name == wanted)
        });
        for (name, kind) in children.into_iter().filter(|(name, _)| name != ".git") {
            let path = [folder, &name].concat();
            if is_ignored(&rules, &path, kind) {
                self.leave_out(Reason::Ignored, &path);
                continue;
            }
            if kind == Kind::Folder {
                self.folders.push_back((format!("{path}/"), rules.clone()));
            }
            let spellings = [&path[self.root.len()..], self.shown(&path), &path];
            if self
                .glob
                .as_ref()
                .is_none_or(|glob| glob.keeps(&name, &spellings))
            {
                self.ready.push_back(Entry { path, kind });
            } else if kind == Kind::Link && !name.contains('.') {
                // It may lead to a folder. To look would be a refusal where it leads outside the grants.
                self.leave_out(Reason::Link, &path);
            }
        }
        Ok(())
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        while self.ready.is_empty() {
            let (folder, rules) = self.folders.pop_front()?;
            if let Err(error) = self.enter(&folder, rules) {
                self.note_failure(&folder, error);
            }
        }
        self.ready.pop_front()
    }
}

/// The host sends those of a repository that begins above the workspace, as pairs of a folder and a content.
fn rules_above(workspace: &Path) -> Rules {
    let mut sent = Vec::new();
    let _ = io::stdin().read_to_end(&mut sent);
    let sent = String::from_utf8_lossy(&sent);
    let parse = |[folder, content]: &[&str; 2]| {
        let mut builder = GitignoreBuilder::new(folder);
        for line in content.trim_start_matches('\u{feff}').lines() {
            let _ = builder.add_line(None, line);
        }
        builder.build().ok().map(Rc::new)
    };
    let mut rules: Rules = sent
        .split('\0')
        .collect::<Vec<_>>()
        .as_chunks()
        .0
        .iter()
        .filter_map(parse)
        .collect();
    // Rules that leave out the workspace itself, as a home folder's `*` does, are not meant for it.
    rules.retain(|file| {
        workspace.starts_with(file.path())
            && !file
                .matched_path_or_any_parents(workspace, true)
                .is_ignore()
    });
    rules
}

fn add_rules(rules: &mut Rules, folder: &Path, has: impl Fn(&str) -> bool) {
    if has(".git") {
        // A repository inside another has only its own rules.
        rules.clear();
    }
    let mut builder = GitignoreBuilder::new(folder);
    for (_, file) in IGNORE_FILES.iter().filter(|(sign, _)| has(sign)) {
        // Like git, this passes over a missing file or a malformed line.
        builder.add(folder.join(file));
    }
    rules.extend(
        builder
            .build()
            .ok()
            .filter(|found| !found.is_empty())
            .map(Rc::new),
    );
}

fn is_ignored(rules: &Rules, path: &str, kind: Kind) -> bool {
    let mut verdicts = rules
        .iter()
        .rev()
        .map(|file| file.matched(path, kind == Kind::Folder));
    verdicts
        .find(|verdict| !verdict.is_none())
        .is_some_and(|verdict| verdict.is_ignore())
}

pub fn with_slash(folder: &Path) -> String {
    folder.join("").to_string_lossy().into_owned()
}

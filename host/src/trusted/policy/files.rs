//! Decides on one path.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use super::lists::{
    List, PACKAGE_FOLDERS, fold, hides_after, is_hidden, protects_after, starts_a_pair,
};
use super::{Access, Basis, Grants, path_flag};

/// Where a deleted file waits when the journal is on another file system.
pub const UNDO_FOLDER: &str = ".hotcell-undo";

/// Their regular files lead to the host's memory and environment.
const SYSTEM_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev/fd"];

pub struct FilePolicy {
    roots: Vec<Root>,
    skills: Vec<Root>,
    own: Vec<String>,
    aliases: Vec<(String, List)>,
}

struct Root {
    path: PathBuf,
    depth: usize,
    access: Access,
    /// The user named it, which the workspace's own grant does not.
    named: bool,
    is_skill: bool,
}

#[derive(Clone, Copy)]
pub struct PathGrant<'a> {
    root: &'a Root,
    /// The write needs a yes.
    pub protected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Own,
    System,
    Hidden,
    ReadOnly,
    Outside,
    MovesAGrant,
}

impl FilePolicy {
    /// `own` are hotcell's own paths. `aliases` are where the listed symlinks in the workspace lead.
    pub fn new(
        grants: &Grants,
        workspace: &Path,
        own: &[PathBuf],
        aliases: &[(PathBuf, List)],
    ) -> Self {
        let root = |path: &Path, access, named| Root {
            path: path.to_owned(),
            depth: depth(path),
            access,
            named,
            is_skill: false,
        };
        let mut roots: Vec<Root> = (grants
            .workspace
            .iter()
            .map(|&access| root(workspace, access, false)))
        .chain(
            grants
                .read
                .iter()
                .map(|path| root(path, Access::Read, true)),
        )
        .chain(
            grants
                .write
                .iter()
                .map(|path| root(path, Access::Write, true)),
        )
        .collect();
        // The first that holds a path is the one that lifts the most off the lists.
        roots.sort_by_key(|root| std::cmp::Reverse((root.named, root.depth)));
        Self {
            roots,
            skills: Vec::new(),
            own: own.iter().map(|path| fold(path)).collect(),
            aliases: aliases
                .iter()
                .map(|(path, list)| (fold(path), *list))
                .collect(),
        }
    }

    /// Lets these folders be read, though they are among hotcell's own files.
    pub fn with_skills(mut self, folders: Vec<PathBuf>) -> Self {
        self.skills.extend(folders.into_iter().map(|path| Root {
            depth: depth(&path),
            path,
            access: Access::Read,
            named: false,
            is_skill: true,
        }));
        self
    }

    /// A skill gives no name that starts with a dot, no hidden file, and no other file of hotcell's.
    fn skill_holding(&self, real: &Path, folded: &str) -> Option<&Root> {
        let root = (self.skills.iter()).find(|root| real.starts_with(&root.path))?;
        let has_dot = (folded.split('/').skip(root.depth + 1)).any(|name| name.starts_with('.'));
        let is_kept = |own: &String| is_within(folded, own) && depth(own.as_ref()) > root.depth;
        let is_hidden = root.listed(folded, root.depth, Access::Read) == Some(List::Hidden);
        (!has_dot && !is_hidden && !self.own.iter().any(is_kept)).then_some(root)
    }

    /// `spelled` is the path as the tool wrote it and `real` is where its symlinks lead.
    pub fn decide(
        &self,
        spelled: &Path,
        real: &Path,
        access: Access,
    ) -> Result<PathGrant<'_>, Refusal> {
        let folded = fold(real);
        if let (Access::Read, Some(root)) = (access, self.skill_holding(real, &folded)) {
            let protected = false;
            return Ok(PathGrant { root, protected });
        }
        if self.own.iter().any(|own| is_within(&folded, own))
            || folded.split('/').any(|name| name == UNDO_FOLDER)
        {
            return Err(Refusal::Own);
        }
        if SYSTEM_FOLDERS
            .iter()
            .any(|system| is_within(&folded, system))
        {
            return Err(Refusal::System);
        }
        let mut holding = self
            .roots
            .iter()
            .filter(|root| real.starts_with(&root.path))
            .peekable();
        holding.peek().ok_or(Refusal::Outside)?;
        let root = holding
            .find(|root| root.access >= access)
            .ok_or(Refusal::ReadOnly)?;

        let mut list = root
            .listed(&folded, root.depth, access)
            .max(self.alias_list(root, &folded));
        if spelled.as_os_str() != real.as_os_str() && real != root.path {
            let skip = match spelled.starts_with(&root.path) {
                true => root.depth,
                false => depth(spelled).saturating_sub(depth(real) - root.depth),
            };
            list = list.max(root.listed(&fold(spelled), skip, access));
        }
        match list {
            Some(List::Hidden) => Err(Refusal::Hidden),
            list => Ok(PathGrant {
                root,
                protected: list.is_some() && access == Access::Write,
            }),
        }
    }

    fn alias_list(&self, root: &Root, folded: &str) -> Option<List> {
        self.aliases
            .iter()
            .filter(|(alias, _)| is_within(folded, alias))
            .filter(|(alias, _)| !(root.named && is_within(&fold(&root.path), alias)))
            .map(|(_, list)| *list)
            .max()
    }

    /// A tool must be able to walk down to what it was granted.
    pub fn leads_to_a_grant(&self, real: &Path) -> bool {
        self.roots()
            .any(|root| root != real && root.starts_with(real))
    }

    pub fn leads_to_a_skill(&self, real: &Path) -> bool {
        self.skills.iter().any(|root| root.path.starts_with(real))
    }

    /// Even before they exist, so that no tool can put a folder of its own in their place.
    pub fn holds_own_files(&self, real: &Path) -> bool {
        let folded = fold(real);
        self.own.iter().any(|own| is_within(own, &folded))
    }

    /// Whether a link here could give a listed path a second, unlisted name.
    pub fn has_listed_under(&self, real: &Path) -> bool {
        let folded = fold(real);
        folded.rsplit('/').next().is_some_and(starts_a_pair)
            || (self.aliases.iter()).any(|(alias, _)| is_within(alias, &folded))
    }

    /// Whether a path under it may be refused for another reason than its name.
    pub fn has_special_paths_under(&self, real: &Path) -> bool {
        let folded = fold(real);
        let aliases = self.aliases.iter().map(|(alias, _)| alias);
        (self.own.iter().chain(aliases)).any(|path| is_within(path, &folded))
    }

    /// Whether it is in a folder of installed packages that is itself on no list.
    pub fn is_packaged(&self, real: &Path) -> bool {
        let is_granted = |path: &Path| self.roots().any(|root| root.starts_with(path));
        let inside = real.ancestors().take_while(|path| !is_granted(path));
        let outermost = inside
            .filter(|path| PACKAGE_FOLDERS.iter().any(|name| path.ends_with(name)))
            .last();
        outermost.is_some_and(|folder| {
            let is_listed = self
                .decide(folder, folder, Access::Write)
                .is_ok_and(|permit| permit.protected);
            let folded = fold(real);
            !is_listed
                && !folded.split('/').any(|name| name == ".git")
                && !self
                    .aliases
                    .iter()
                    .any(|(alias, _)| is_within(&folded, alias))
        })
    }

    /// The one spelling by which paths are compared.
    pub fn folded(path: &Path) -> PathBuf {
        fold(path).into()
    }

    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        (self.roots.iter().chain(&self.skills)).map(|root| root.path.as_path())
    }

    pub fn accesses(&self) -> impl Iterator<Item = (&Path, Access)> {
        (self.roots.iter()).map(|root| (root.path.as_path(), root.access))
    }
}

/// A quick test for a walk over a whole tree. `FilePolicy::decide` has the last word.
pub fn may_be_out_of_reach(name: &OsStr) -> bool {
    let folded = fold(name.as_ref());
    is_hidden(&folded) || folded == UNDO_FOLDER
}

impl Root {
    fn listed(&self, folded: &str, skip: usize, access: Access) -> Option<List> {
        // Working in ~/.aws reveals nothing, but a checkout under .claude/ is an ordinary one.
        let (hidden_from, protected_from) = match self.named {
            true => (skip, skip),
            false => (0, skip.saturating_sub(1)),
        };
        if hides_after(folded, hidden_from) {
            return Some(List::Hidden);
        }
        (access == Access::Write && protects_after(folded, protected_from))
            .then_some(List::Protected)
    }
}

impl PathGrant<'_> {
    pub fn root(&self) -> &Path {
        &self.root.path
    }

    /// Whether the user's grant names this listed path or one inside it, which lifts the listing.
    pub fn names(&self, listed: &Path) -> bool {
        self.root.named && self.root.path.starts_with(listed)
    }

    pub fn basis(&self) -> Basis {
        Basis::Grant(match self.root.named {
            true => grant_flag(self.root.access, &self.root.path),
            false if self.root.is_skill => "a skill of the user's".to_owned(),
            false => "workspace".to_owned(),
        })
    }
}

impl Refusal {
    pub fn flag(self, real: &Path, access: Access) -> Option<String> {
        (!matches!(self, Self::Own | Self::System | Self::MovesAGrant))
            .then(|| grant_flag(access, real))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Own => "hotcell's own files are out of every tool's reach",
            Self::System => "the system's own folders are out of every tool's reach",
            Self::Hidden => "it is on the hidden list, as it may hold a secret",
            Self::ReadOnly => "it was granted for reading only",
            Self::Outside => "it is outside every grant",
            Self::MovesAGrant => "a link here decides where a granted path leads",
        })
    }
}

fn grant_flag(access: Access, path: &Path) -> String {
    match access {
        Access::Read => path_flag("allow-read", path),
        Access::Write => path_flag("allow-write", path),
    }
}

fn depth(path: &Path) -> usize {
    path.components().count().saturating_sub(1)
}

fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

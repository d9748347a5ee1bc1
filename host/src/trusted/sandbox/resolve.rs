//! Finds where a path really leads.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use super::no_links;
use crate::trusted::policy::FilePolicy;
use crate::trusted::sync::lock;
use crate::trusted::{UsageError, expand_tilde};

const MOST_LINKS: usize = 40;

/// Each path that this process has granted and each link on the way there. It is one set
/// for all tools, because one tool must not move another's grant.
static GRANTED: Mutex<FoldedPaths> = Mutex::new(FoldedPaths(BTreeSet::new()));

/// Resolved paths, in any letter case.
#[derive(Default)]
pub struct FoldedPaths(BTreeSet<PathBuf>);

impl FoldedPaths {
    pub fn add(&mut self, trail: &Trail) {
        let paths = trail.links.iter().chain([&trail.real]);
        self.0.extend(paths.map(|path| FilePolicy::folded(path)));
    }

    pub fn contains(&self, real: &Path) -> bool {
        self.0.contains(&FilePolicy::folded(real))
    }

    pub fn has_any_at_or_under(&self, real: &Path) -> bool {
        let folder = FilePolicy::folded(real);
        let next = self.0.range(folder.clone()..).next();
        next.is_some_and(|path| path.starts_with(folder))
    }
}

/// Makes `path` absolute from `base`, with no `..` and no symlink in it. It need not exist.
pub fn resolve_path(base: &Path, path: &Path) -> io::Result<PathBuf> {
    Ok(trail(&base.join(path))?.real)
}

/// Paths as a grant holds them: absolute, with `~` and symlinks resolved.
pub fn resolve_granted(base: &Path, paths: &[PathBuf]) -> Result<Vec<PathBuf>, UsageError> {
    let resolve = |path: &PathBuf| {
        let trail = trail(&base.join(expand_tilde(path)))
            .map_err(|error| UsageError(format!("cannot grant {}: {error}", path.display())))?;
        lock(&GRANTED).add(&trail);
        Ok(trail.real)
    };
    paths.iter().map(resolve).collect()
}

/// Whether `resolve_granted` has passed through this path, or ended at it.
pub fn is_on_the_way_to_a_grant(real: &Path) -> bool {
    lock(&GRANTED).has_any_at_or_under(real)
}

pub struct Trail {
    pub real: PathBuf,
    /// Each symlink on the way. Whoever can replace one can change where the path leads.
    pub links: Vec<PathBuf>,
}

pub fn trail(absolute: &Path) -> io::Result<Trail> {
    // The shortcut stops at a missing name, after which `..` could still come back to a link.
    if !absolute.iter().any(|name| name == "..") && no_links::is_surely_plain(absolute) {
        return Ok(Trail {
            real: join_lexically(Path::new("/"), absolute),
            links: Vec::new(),
        });
    }
    trail_by(absolute, |path| path.read_link().ok())
}

/// `target_of` says where a link leads, and gives `None` for anything else.
pub fn trail_by(
    absolute: &Path,
    target_of: impl Fn(&Path) -> Option<PathBuf>,
) -> io::Result<Trail> {
    let names = |path: &Path| -> Vec<OsString> {
        path.components()
            .rev()
            .map(|part| part.as_os_str().to_owned())
            .collect()
    };
    let mut ahead = names(absolute);
    let mut trail = Trail {
        real: PathBuf::from("/"),
        links: Vec::new(),
    };
    while let Some(name) = ahead.pop() {
        trail.real = join_lexically(&trail.real, Path::new(&name));
        if let Some(target) = target_of(&trail.real) {
            if trail.links.len() == MOST_LINKS {
                return Err(rustix::io::Errno::LOOP.into());
            }
            trail.links.push(trail.real.clone());
            trail.real.pop();
            ahead.extend(names(&target));
        }
    }
    Ok(trail)
}

/// Takes `..` as the name before it, so that it tells a tool nothing about the disk.
pub fn join_lexically(base: &Path, path: &Path) -> PathBuf {
    let mut joined = base.to_owned();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(joined.pop()),
            name => joined.push(name),
        }
    }
    joined
}

//! Finds where a path really leads.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::trusted::{UsageError, expand_tilde};

const MOST_LINKS: usize = 40;

/// Makes `path` absolute from `base`, with no `..` and no symlink in it. It need not exist.
pub fn resolve_path(base: &Path, path: &Path) -> io::Result<PathBuf> {
    Ok(trail(&base.join(path))?.real)
}

/// Paths as a grant holds them: absolute, with `~` and symlinks resolved.
pub fn resolve_granted(base: &Path, paths: &[PathBuf]) -> Result<Vec<PathBuf>, UsageError> {
    let resolve = |path: &PathBuf| {
        resolve_path(base, &expand_tilde(path))
            .map_err(|error| UsageError(format!("cannot grant {}: {error}", path.display())))
    };
    paths.iter().map(resolve).collect()
}

pub struct Trail {
    pub real: PathBuf,
    /// Each symlink on the way. Whoever can replace one can change where the path leads.
    pub links: Vec<PathBuf>,
}

pub fn trail(absolute: &Path) -> io::Result<Trail> {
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
        if let Ok(target) = std::fs::read_link(&trail.real) {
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

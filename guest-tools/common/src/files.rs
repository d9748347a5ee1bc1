//! Paths and file errors.

use std::fs;
use std::io::{self, Error, ErrorKind};
use std::path::{Component, Path, PathBuf};

use crate::look_alike;

// WASI's numbers for two errors that `std` gives no kind.
const ENOTEMPTY: i32 = 55;
const EXDEV: i32 = 75;

/// The folder at which relative paths start.
pub fn workspace() -> PathBuf {
    wasip2::cli::environment::initial_cwd().map_or_else(|| "/".into(), PathBuf::from)
}

/// The absolute form of a path. Like the host, this takes `..` by its spelling.
pub fn resolve(path: &str) -> Result<PathBuf, String> {
    if path.is_empty() {
        return Err("the path is empty".into());
    }
    if path == "~" || path.starts_with("~/") {
        return Err(format!("{path}: `~` is not expanded; write the whole path"));
    }
    let mut resolved = workspace();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(resolved.pop()),
            Component::CurDir => {}
            other => resolved.push(other),
        }
    }
    Ok(resolved)
}

/// The absolute form of a path at which a file is to be written.
pub fn resolve_file(path: &str) -> Result<PathBuf, String> {
    if path.ends_with('/') {
        return Err(format!("cannot write {path}: name a file, not a folder"));
    }
    resolve(path)
}

/// Tries first and makes folders after, so that a refused change leaves none behind.
pub fn making_folders<T>(file: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match (create(), file.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder)?;
            create()
        }
        (outcome, _) => outcome,
    }
}

/// As `cannot`, for a path that should exist. It names one that only looks the same.
pub fn cannot_open(verb: &str, path: &str) -> impl Fn(Error) -> String {
    move |error| {
        let is_missing = error.kind() == ErrorKind::NotFound;
        let message = cannot(verb, path)(error);
        match resolve(path)
            .ok()
            .filter(|_| is_missing)
            .and_then(|file| look_alike::find(&file))
        {
            Some(real) => format!(
                "{message}, but {} looks the same",
                look_alike::spelled_out(&real)
            ),
            None => message,
        }
    }
}

/// For `map_err`: `cannot read notes.txt: there is no such file or folder`.
pub fn cannot(verb: &str, path: &str) -> impl Fn(Error) -> String {
    move |error| {
        let cause = match error.kind() {
            ErrorKind::NotFound => "there is no such file or folder".into(),
            ErrorKind::PermissionDenied => "permission denied".into(),
            ErrorKind::IsADirectory => "it is a folder".into(),
            ErrorKind::NotADirectory => "part of the path is a file, not a folder".into(),
            _ if error.raw_os_error() == Some(ENOTEMPTY) => "the folder is not empty".into(),
            _ if error.raw_os_error() == Some(EXDEV) => {
                "the two are on different file systems".into()
            }
            _ => error.to_string(),
        };
        format!("cannot {verb} {path}: {cause}")
    }
}

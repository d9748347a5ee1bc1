//! Paths and file errors.

use std::io::{Error, ErrorKind};
use std::path::{Component, Path, PathBuf};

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

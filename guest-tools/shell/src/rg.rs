//! `rg` looks for ignore files in every folder up to `/`. Above what it was given, each look would be
//! a refusal, and the model would take the search for incomplete.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::wasi::cli::environment::initial_cwd;

const LOOKED_FOR: [&str; 4] = [".git", ".gitignore", ".ignore", ".rgignore"];

/// The workspace and the whole paths that `rg` was given. It is empty during any other command.
fn tops() -> MutexGuard<'static, Vec<PathBuf>> {
    static TOPS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    TOPS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn note_command(name: &str, arguments: &[String]) {
    let mut tops = tops();
    tops.clear();
    if name == "rg" {
        let whole = arguments.iter().filter(|word| word.starts_with('/'));
        tops.extend(initial_cwd().iter().chain(whole).map(PathBuf::from));
    }
}

pub fn check_look(path: &Path) -> io::Result<()> {
    let (tops, folder) = (tops(), path.parent().unwrap_or(path));
    let is_too_high = LOOKED_FOR.iter().any(|name| path.ends_with(name))
        && tops.iter().any(|top| top.starts_with(folder))
        && !tops.iter().any(|top| folder.starts_with(top));
    match is_too_high {
        true => Err(io::ErrorKind::NotFound.into()),
        false => Ok(()),
    }
}

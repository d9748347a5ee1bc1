//! Gives a trailing slash its meaning: the path is a folder, or a link to one, which is followed.
//!
//! bashkit drops the slash before the file system sees a path, and tells a hook nothing of the
//! current folder. So the first path that a command touches which ends in the word is taken for it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use bashkit::normalize_path;

/// Every operand of these is a path.
const TAKE_PATHS: &str = "base64 bzip2 cat chmod cmp comm cp cut diff du file find gunzip gzip \
    head join ls md5sum mv nl od paste rmdir sha1sum sha256sum sort split stat tac tail tee \
    touch tree truncate uniq wc xxd";
/// These take a pattern first, which may end in a slash too.
const TAKE_A_PATTERN: &str = "awk grep jq rg sed";

enum Folder {
    Spelled(PathBuf),
    Found(PathBuf),
    /// The command walks this one, so a path under it is no operand.
    Listed(PathBuf),
}

fn folders() -> MutexGuard<'static, Vec<Folder>> {
    static FOLDERS: Mutex<Vec<Folder>> = Mutex::new(Vec::new());
    FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn has_slash(word: &str) -> bool {
    word.ends_with('/') || word.ends_with("/.")
}

pub fn note_command(name: &str, arguments: &[String]) {
    let is_among = |names: &str| names.split(' ').any(|known| known == name);
    let operands = Vec::from_iter(arguments.iter().filter(|word| !word.starts_with('-')));
    let paths = match &operands[..] {
        all if is_among(TAKE_PATHS) => all,
        [_, .., last] if is_among(TAKE_A_PATTERN) => std::slice::from_ref(last),
        _ => &[],
    };
    let ending = |word: &str| normalize_path(Path::new(word)).iter().skip(1).collect();
    let (slashed, plain): (Vec<&String>, Vec<_>) = paths.iter().partition(|word| has_slash(word));
    let is_clear = |end: &PathBuf| {
        end.file_name().is_some() && !plain.iter().any(|word| Path::new(word).ends_with(end))
    };
    let endings = slashed.iter().map(|word| ending(word)).filter(is_clear);
    *folders() = endings.map(Folder::Spelled).collect();
}

/// `test` needs no such guess: with a slash, a path exists only as a folder.
pub fn respell_tests(arguments: &mut [String]) {
    for at in 1..arguments.len() {
        match arguments[at - 1].as_str() {
            _ if !has_slash(&arguments[at]) => {}
            "-e" | "-r" | "-s" | "-w" | "-x" => arguments[at - 1] = "-d".into(),
            "-f" | "-h" | "-L" => arguments[at - 1] = "-z".into(),
            _ => {}
        }
    }
}

pub fn note_listing(path: &Path) {
    let mut folders = folders();
    if !folders.is_empty() && !is_walked(&folders, path) {
        folders.push(Folder::Listed(path.to_owned()));
    }
}

fn is_walked(folders: &[Folder], path: &Path) -> bool {
    let holds = |folder: &Folder| matches!(folder, Folder::Listed(top) if path.starts_with(top));
    folders.iter().any(holds)
}

/// Whether the command wrote `path` with a slash. If it did and a file is there, that is an error.
pub fn names_a_folder(path: &Path) -> io::Result<bool> {
    let mut folders = folders();
    let may_be_operand = !is_walked(&folders, path);
    let found = folders.iter_mut().find(|folder| match folder {
        Folder::Spelled(ending) => may_be_operand && path.ends_with(ending),
        Folder::Found(known) => known == path,
        Folder::Listed(_) => false,
    });
    let Some(folder) = found else {
        return Ok(false);
    };
    *folder = Folder::Found(path.to_owned());
    match fs::metadata(path) {
        Ok(found) if !found.is_dir() => Err(not_a_folder()),
        _ => Ok(true),
    }
}

pub fn not_a_folder() -> io::Error {
    io::Error::new(io::ErrorKind::NotADirectory, "Not a directory")
}

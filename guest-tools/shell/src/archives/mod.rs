//! `tar`, `zip` and `unzip`. bashkit's own cut long names, and write a zip format of their own.

pub mod tar;
pub mod unzip;
pub mod zip;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use bashkit::Result;

use crate::utilities::{about, failure};

/// The names under `name`, and `name` itself, parents first. A link to a folder is not entered.
fn walk(
    folder: &Path,
    name: &str,
    is_left_out: &dyn Fn(&str) -> bool,
    found: &mut Vec<String>,
) -> Result<()> {
    if is_left_out(name) {
        return Ok(());
    }
    let path = folder.join(name);
    let is_folder = fs::symlink_metadata(&path).map_err(about(name))?.is_dir();
    found.push(name.into());
    if is_folder {
        let entries = fs::read_dir(&path)
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut inside: Vec<_> = entries.map_err(about(name))?;
        inside.sort();
        for inner in inside {
            walk(
                folder,
                &format!("{}/{}", name.trim_end_matches('/'), inner.display()),
                is_left_out,
                found,
            )?;
        }
    }
    Ok(())
}

/// A name as an archive stores it, with nothing at its start that would lead out of a folder.
fn stored(name: &str) -> &str {
    name.rsplit_once("../")
        .map_or(name, |(_, inside)| inside)
        .trim_start_matches('/')
}

/// Where an entry goes. The archive's author chose its name, so it must stay under `folder`.
fn destination(folder: &Path, name: &str) -> Result<PathBuf> {
    let inside = Path::new(name.trim_start_matches('/'));
    if inside.components().any(|part| part == Component::ParentDir) {
        return Err(failure(format!(
            "{name}: the name leads out of the folder, so it is not unpacked"
        )));
    }
    Ok(bashkit::normalize_path(&folder.join(inside)))
}

fn unpack(content: &mut dyn Read, file: &Path) -> io::Result<u64> {
    file.parent()
        .filter(|folder| !folder.is_dir())
        .map_or(Ok(()), fs::create_dir_all)?;
    io::copy(
        &mut io::BufReader::with_capacity(256 << 10, content),
        &mut File::create(file)?,
    )
}

/// As in these programs, `*` also matches a slash.
fn matches(pattern: &str, name: &str) -> bool {
    pattern == name
        || glob::Pattern::new(&pattern.replace("**", "*"))
            .is_ok_and(|pattern| pattern.matches(name))
}

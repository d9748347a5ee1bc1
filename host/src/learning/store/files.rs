//! The trusted version of an item: plain files in the config folder, which the user may edit.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::LearningStore;
use super::change::Edit;
use crate::config::write_atomically;
use crate::learning::mistake;

const FILE_BYTES: u64 = 1 << 20;
const FILES_A_FOLDER: usize = 2000;

/// Each file's text, by its path from the config folder.
pub type ItemFiles = BTreeMap<String, String>;

/// Where an archived skill's folder goes.
pub fn archive_of(path: &str) -> String {
    format!("archive/{path}")
}

impl LearningStore {
    /// A skill's files that are not text are left out, so no change ever touches them.
    pub(in crate::learning) fn files(&self, item: &str) -> Result<ItemFiles> {
        let mut files = ItemFiles::new();
        if !item.contains('/') {
            files.extend(self.read(item)?.map(|text| (item.to_owned(), text)));
            return Ok(files);
        }
        for folder in [item.to_owned(), archive_of(item)] {
            let dir = match Dir::open_ambient_dir(self.path(&folder), ambient_authority()) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                dir => dir.with_context(|| format!("cannot open {folder}"))?,
            };
            for name in list_files(&dir).with_context(|| format!("cannot list {folder}"))? {
                let text = dir.open(&name).and_then(read_text).ok();
                files.extend(text.map(|text| (format!("{folder}/{name}"), text)));
            }
        }
        Ok(files)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.home.config.join(path)
    }

    pub(in crate::learning) fn read(&self, path: &str) -> Result<Option<String>> {
        let path = self.path(path);
        match fs::File::open(&path).and_then(read_text) {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(mistake(format!("cannot read {}: {error}", path.display()))),
        }
    }

    /// Refuses, before anything is recorded, a write that would lose a file or leave its folder.
    pub(super) fn check_writable(&self, item: &str, edits: &[Edit]) -> Result<()> {
        for edit in edits {
            let path = Path::new(&edit.path);
            let mut inside = path
                .ancestors()
                .take_while(|folder| !folder.ends_with(item));
            let is_in_the_way = |other: &Edit| {
                other.after.is_some() && other.path != edit.path && path.starts_with(&other.path)
            };
            if inside.any(|part| self.home.config.join(part).is_symlink())
                || edits.iter().any(is_in_the_way)
                || self.read(&edit.path)? != edit.before
            {
                let path = &edit.path;
                return Err(mistake(format!(
                    "a link or another file is in the way of {path}"
                )));
            }
        }
        Ok(())
    }

    /// Leaves alone a file that is written already, or that the user has edited since.
    pub(super) fn write(&self, edit: &Edit) -> Result<()> {
        if self.read(&edit.path).ok().as_ref() != Some(&edit.before) {
            return Ok(());
        }
        let path = self.path(&edit.path);
        let Some(text) = &edit.after else {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
            let folders = path.ancestors().skip(1);
            for folder in folders.take_while(|folder| *folder != self.home.config) {
                // This fails, as it should, on a folder that still holds something.
                let _ = fs::remove_dir(folder);
            }
            return Ok(());
        };
        // The user's file may be a link into their dotfiles, or an executable script. Both must
        // survive the write.
        let path = path.canonicalize().unwrap_or(path);
        let moved_from = match edit.path.strip_prefix(&archive_of("")) {
            Some(restored) => self.path(restored),
            None => self.path(&archive_of(&edit.path)),
        };
        let found = path.metadata().or_else(|_| moved_from.metadata());
        let mode = found.map(|found| found.permissions());
        write_atomically(&path, text.as_bytes())?;
        if let Ok(mode) = mode {
            fs::set_permissions(&path, mode)?;
        }
        Ok(())
    }
}

pub fn read_text(file: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.take(FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > FILE_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text"))
}

/// The regular files under `dir`, less links, node_modules and names that start with a dot.
pub fn list_files(dir: &Dir) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for entry in dir.read_dir(format!("./{folder}"))? {
            let entry = entry?;
            match entry.file_name().into_string() {
                Ok(name) if name.starts_with('.') || name == "node_modules" => {}
                Ok(name) if entry.file_type()?.is_dir() => folders.push(format!("{folder}{name}/")),
                Ok(name) if entry.file_type()?.is_file() => files.push(format!("{folder}{name}")),
                _ => {}
            }
            if files.len() > FILES_A_FOLDER {
                return Err(io::Error::other(format!(
                    "it has over {FILES_A_FOLDER} files"
                )));
            }
        }
    }
    files.sort();
    Ok(files)
}

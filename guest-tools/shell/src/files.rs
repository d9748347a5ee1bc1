//! bashkit's file system, served by WASI. The host decides what each call may do.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use bashkit::{
    DirEntry, FileSystem, FileSystemExt, FileType, Metadata, Result, async_trait, normalize_path,
};

use crate::wasi::filesystem::preopens;
use crate::wasi::filesystem::types::{Datetime, NewTimestamp, PathFlags};
use crate::{bytes, rg, slashes};

const NULL_DEVICE: &str = "/dev/null";
const LARGE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct HostFiles {
    /// WASI has no file modes. Those that a script sets are kept here, so that it can run its own scripts.
    modes: Mutex<BTreeMap<PathBuf, u32>>,
}

impl HostFiles {
    fn modes(&self) -> MutexGuard<'_, BTreeMap<PathBuf, u32>> {
        self.modes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn describe(&self, path: &Path, found: &fs::Metadata) -> Metadata {
        let file_type = match found.file_type() {
            kind if kind.is_dir() => FileType::Directory,
            kind if kind.is_symlink() => FileType::Symlink,
            _ => FileType::File,
        };
        let modified = found.modified().unwrap_or(UNIX_EPOCH);
        Metadata {
            file_type,
            size: found.len(),
            mode: self
                .modes()
                .get(path)
                .copied()
                .unwrap_or(usual_mode(path, found)),
            modified,
            created: modified,
        }
    }
}

impl FileSystemExt for HostFiles {}

#[async_trait]
impl FileSystem for HostFiles {
    async fn read_file(&self, path: &Path) -> Result<Vec<u8>> {
        if path == NULL_DEVICE {
            return Ok(Vec::new());
        }
        let path = normalize_path(path);
        rg::check_look(&path)?;
        plain(slashes::names_a_folder(&path))?;
        let content = plain(read_whole(&path))?;
        bytes::note_read(&path, &content);
        Ok(content)
    }

    async fn write_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        if path == NULL_DEVICE {
            return Ok(());
        }
        // `sed -i` would rename this over the original, whose mode would be lost. Refused, it writes in place.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(".bashkit-") && name.ends_with(".tmp") {
            return plain(Err(ErrorKind::PermissionDenied.into()));
        }
        let path = normalize_path(path);
        refuse_if_slashed(&path)?;
        if content.is_empty() {
            bytes::before_emptying(&path);
        }
        plain(bytes::check_write(&path, content).and_then(|()| fs::write(&path, content)))
    }

    async fn append_file(&self, path: &Path, content: &[u8]) -> Result<()> {
        if path == NULL_DEVICE {
            return Ok(());
        }
        refuse_if_slashed(&normalize_path(path))?;
        plain(bytes::check_write(&normalize_path(path), content))?;
        let file = OpenOptions::new()
            .append(true)
            .create(true)
            .open(normalize_path(path));
        plain(file.and_then(|mut file| file.write_all(content)))
    }

    async fn mkdir(&self, path: &Path, recursive: bool) -> Result<()> {
        let path = normalize_path(path);
        if recursive && path.is_dir() {
            return Ok(());
        }
        plain(fs::DirBuilder::new().recursive(recursive).create(path))
    }

    async fn remove(&self, path: &Path, recursive: bool) -> Result<()> {
        let path = normalize_path(path);
        let is_dir = plain(fs::symlink_metadata(&path))?.is_dir();
        if !is_dir {
            refuse_if_slashed(&path)?;
        }
        plain(match (is_dir, recursive) {
            (true, true) => fs::remove_dir_all(path),
            (true, false) => fs::remove_dir(path),
            (false, _) => fs::remove_file(path),
        })
    }

    /// bashkit takes this for `lstat`, and follows a link by itself.
    async fn stat(&self, path: &Path) -> Result<Metadata> {
        if path == NULL_DEVICE {
            return Ok(Metadata::default());
        }
        let path = normalize_path(path);
        rg::check_look(&path)?;
        let found = match plain(slashes::names_a_folder(&path))? {
            true => fs::metadata(&path),
            false => fs::symlink_metadata(&path),
        };
        Ok(self.describe(&path, &plain(found)?))
    }

    async fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        slashes::note_listing(&normalize_path(path));
        let mut entries = Vec::new();
        for entry in plain(fs::read_dir(normalize_path(path)))? {
            let entry = plain(entry)?;
            entries.push(DirEntry {
                name: entry.file_name().to_string_lossy().into_owned(),
                metadata: self.describe(&entry.path(), &plain(entry.metadata())?),
            });
        }
        entries.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(entries)
    }

    async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.stat(path).await.is_ok())
    }

    async fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let (from, to) = (normalize_path(from), normalize_path(to));
        if !plain(fs::symlink_metadata(&from))?.is_dir() {
            refuse_if_slashed(&from)?;
        }
        match fs::rename(&from, &to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                plain(copy_tree(&from, &to))?;
                self.remove(&from, true).await
            }
            renamed => plain(renamed),
        }
    }

    async fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let content = self.read_file(from).await?;
        self.write_file(to, &content).await
    }

    async fn symlink(&self, _target: &Path, _link: &Path) -> Result<()> {
        Err(io::Error::other("links cannot be made in this sandbox").into())
    }

    async fn read_link(&self, path: &Path) -> Result<PathBuf> {
        plain(fs::read_link(normalize_path(path)))
    }

    async fn chmod(&self, path: &Path, mode: u32) -> Result<()> {
        self.stat(path).await?;
        self.modes().insert(normalize_path(path), mode);
        Ok(())
    }

    async fn set_modified_time(&self, path: &Path, time: SystemTime) -> Result<()> {
        Ok(set_modified(path, time)?)
    }
}

/// For a path at which a file or a link is about to be made or removed.
fn refuse_if_slashed(path: &Path) -> Result<()> {
    match plain(slashes::names_a_folder(path))? {
        true => Err(slashes::not_a_folder().into()),
        false => Ok(()),
    }
}

/// The memory limit ends a call with no chance to explain, so the advice comes first.
fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.len() > LARGE_BYTES {
        eprintln!(
            "bash: {} is held whole in memory. If that meets a limit, use wc, head, tail, cut, split or a loop in python.",
            path.display()
        );
    }
    fs::read(path)
}

/// WASI has no modes, so a file gets the one that its kind usually has.
pub fn usual_mode(path: &Path, found: &fs::Metadata) -> u32 {
    let is_script = path.extension().is_some_and(|extension| extension == "sh");
    match found.file_type() {
        kind if kind.is_symlink() => 0o777,
        kind if kind.is_dir() || is_script => 0o755,
        _ => 0o644,
    }
}

pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    // The standard library sets times only through a file that is open for writing, which a folder cannot be.
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let time = NewTimestamp::Timestamp(Datetime {
        seconds: since_epoch.as_secs(),
        nanoseconds: since_epoch.subsec_nanos(),
    });
    let path = normalize_path(path);
    let relative = format!(".{}", path.display());
    for (root, _) in preopens::get_directories() {
        root.set_times_at(PathFlags::SYMLINK_FOLLOW, &relative, time, time)
            .map_err(|code| io::Error::other(format!("cannot set the time ({})", code.name())))?;
    }
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(from)?.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy_tree(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

/// Words an error as a shell does, without Rust's "(os error 44)".
fn plain<T>(result: io::Result<T>) -> Result<T> {
    result.map_err(|error| io::Error::new(error.kind(), words(&error)).into())
}

pub fn words(error: &io::Error) -> String {
    error
        .to_string()
        .split(" (os error")
        .next()
        .unwrap_or_default()
        .into()
}

/// An error's words, without bashkit's "io error:".
pub fn reason(error: &bashkit::Error) -> String {
    match error {
        bashkit::Error::Io(inner) => words(inner),
        other => other.to_string(),
    }
}

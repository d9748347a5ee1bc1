//! File primitives. A failure throws a string, "CODE: reason", which node/internal/fs-calls.js turns into Node's error.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::env;
use std::fs::{self, File, FileType, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use boa_engine::{Context, JsError, JsResult, JsString, js_error};

use crate::bytes::Bytes;
use crate::{Primitives, primitives};

/// The standard library gives this WASI error no kind.
const ENOTEMPTY: i32 = 55;

thread_local! {
    static OPEN: RefCell<BTreeMap<u32, File>> = RefCell::default();
}

/// Kind, size, and when it was modified, in milliseconds.
type Stat = (&'static str, f64, f64);

pub fn primitives(context: &mut Context) -> Primitives {
    primitives!(context, {
        open: open,
        close: |descriptor: u32| OPEN.with_borrow_mut(|open| drop(open.remove(&descriptor))),
        read: read,
        write: write,
        truncate: |descriptor: u32, size: f64| with_file(descriptor, |file| file.set_len(size as u64)),
        setModified: set_modified,
        fstat: |descriptor: u32| with_file(descriptor, |file| file.metadata().map(describe)),
        stat: |path: String| coded(fs::metadata(path).map(describe)),
        lstat: |path: String| coded(fs::symlink_metadata(path).map(describe)),
        list: |path: String| coded(list(&path)),
        mkdir: |path: String| coded(fs::create_dir(path)),
        rmdir: |path: String| coded(fs::remove_dir(path)),
        unlink: |path: String| coded(fs::remove_file(path)),
        rename: |from: String, to: String| coded(fs::rename(from, to)),
        readlink: |path: String| coded(fs::read_link(path).map(text)),
        realpath: |path: String| coded(fs::canonicalize(path).map(text)),
        cwd: || coded(env::current_dir().map(text)),
        chdir: |path: String| coded(env::set_current_dir(path)),
    })
}

/// `flags` are Node's: "r", "w+", "ax" and so on.
fn open(path: String, flags: String) -> JsResult<u32> {
    let has = |flag| flags.contains(flag);
    let file = coded(
        OpenOptions::new()
            .read(has('r') || has('+'))
            .write(has('w') || has('+'))
            .append(has('a'))
            .truncate(has('w'))
            .create(!has('r'))
            .create_new(has('x'))
            .open(path),
    )?;
    if coded(file.metadata())?.is_dir() {
        return coded(Err(ErrorKind::IsADirectory.into()));
    }
    Ok(OPEN.with_borrow_mut(|open| {
        let descriptor = open.last_key_value().map_or(3, |(last, _)| last + 1);
        open.insert(descriptor, file);
        descriptor
    }))
}

fn read(descriptor: u32, length: f64, position: Option<f64>) -> JsResult<Bytes> {
    at(descriptor, position, |file| {
        let mut bytes = Vec::new();
        file.take(length as u64).read_to_end(&mut bytes)?;
        Ok(Bytes(bytes))
    })
}

fn write(descriptor: u32, Bytes(bytes): Bytes, position: Option<f64>) -> JsResult<usize> {
    at(descriptor, position, |file| file.write_all(&bytes))?;
    Ok(bytes.len())
}

/// Works at a position and leaves the file's own as it was, or with none, at the file's own.
fn at<T>(
    descriptor: u32,
    position: Option<f64>,
    work: impl FnOnce(&mut File) -> io::Result<T>,
) -> JsResult<T> {
    with_file(descriptor, |file| {
        let Some(position) = position else {
            return work(file);
        };
        let before = file.stream_position()?;
        file.seek(SeekFrom::Start(position as u64))?;
        let result = work(file);
        file.seek(SeekFrom::Start(before))?;
        result
    })
}

fn set_modified(descriptor: u32, milliseconds: f64) -> JsResult<()> {
    let time = UNIX_EPOCH + Duration::from_millis(milliseconds as u64);
    with_file(descriptor, |file| file.set_modified(time))
}

fn with_file<T>(descriptor: u32, work: impl FnOnce(&mut File) -> io::Result<T>) -> JsResult<T> {
    OPEN.with_borrow_mut(|open| match open.get_mut(&descriptor) {
        Some(file) => coded(work(file)),
        None => Err(js_error!("EBADF: bad file descriptor")),
    })
}

fn list(path: &str) -> io::Result<Vec<(String, &'static str)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        entries.push((text(entry.file_name().into()), kind(entry.file_type()?)));
    }
    entries.sort();
    Ok(entries)
}

fn describe(found: Metadata) -> Stat {
    let modified = found.modified().unwrap_or(UNIX_EPOCH);
    let since_epoch = modified.duration_since(UNIX_EPOCH).unwrap_or_default();
    (
        kind(found.file_type()),
        found.len() as f64,
        since_epoch.as_secs_f64() * 1e3,
    )
}

fn kind(file_type: FileType) -> &'static str {
    match file_type {
        _ if file_type.is_dir() => "directory",
        _ if file_type.is_symlink() => "link",
        _ => "file",
    }
}

fn text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}

fn coded<T>(result: io::Result<T>) -> JsResult<T> {
    result.map_err(|error| {
        let message = match error.kind() {
            ErrorKind::NotFound => "ENOENT: no such file or directory",
            ErrorKind::PermissionDenied => "EACCES: permission denied",
            ErrorKind::AlreadyExists => "EEXIST: file already exists",
            ErrorKind::IsADirectory => "EISDIR: illegal operation on a directory",
            ErrorKind::NotADirectory => "ENOTDIR: not a directory",
            _ if error.raw_os_error() == Some(ENOTEMPTY) => "ENOTEMPTY: directory not empty",
            ErrorKind::CrossesDevices => "EXDEV: cross-device link not permitted",
            ErrorKind::InvalidInput => "EINVAL: invalid argument",
            _ => &format!("EIO: {error}"),
        };
        JsError::from_opaque(JsString::from(message).into())
    })
}

//! Reads the disk with WASI's own calls. Those of `std` go through libc, which makes more calls and
//! imports more functions, and each import costs time in every instance. Paths must be absolute.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags,
};

pub struct File {
    descriptor: Descriptor,
    offset: u64,
    is_at_end: bool,
}

impl File {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            descriptor: open(path)?,
            offset: 0,
            is_at_end: false,
        })
    }

    /// `None` for a folder.
    pub fn size(&self) -> io::Result<Option<u64>> {
        let found = self.descriptor.stat().map_err(io_error)?;
        Ok((found.type_ != DescriptorType::Directory).then_some(found.size))
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_at_end {
            return Ok(0);
        }
        let read = self.descriptor.read(buffer.len() as u64, self.offset);
        let (bytes, is_at_end) = read.map_err(io_error)?;
        self.offset += bytes.len() as u64;
        self.is_at_end = is_at_end;
        bytes.as_slice().read(buffer)
    }
}

/// A link counts, wherever it leads.
pub fn exists(path: &Path) -> bool {
    at(path, |root, path| root.stat_at(PathFlags::empty(), path)).is_ok()
}

pub fn names_in(folder: &Path) -> io::Result<impl Iterator<Item = String> + use<>> {
    let entries = open(folder)?.read_directory().map_err(io_error)?;
    let next = move || Some(entries.read_directory_entry().ok()??.name);
    Ok(std::iter::from_fn(next))
}

fn open(path: &Path) -> io::Result<Descriptor> {
    let (follow, read) = (PathFlags::SYMLINK_FOLLOW, DescriptorFlags::READ);
    at(path, |root, path| {
        root.open_at(follow, path, OpenFlags::empty(), read)
    })
}

/// The host gives a guest one folder, `/`.
fn at<T>(path: &Path, call: impl Fn(&Descriptor, &str) -> Result<T, ErrorCode>) -> io::Result<T> {
    let (root, _) = get_directories().pop().ok_or(ErrorKind::NotFound)?;
    call(&root, path.to_string_lossy().trim_start_matches('/')).map_err(io_error)
}

fn io_error(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::NoEntry => ErrorKind::NotFound.into(),
        ErrorCode::Access | ErrorCode::NotPermitted => ErrorKind::PermissionDenied.into(),
        ErrorCode::IsDirectory => ErrorKind::IsADirectory.into(),
        ErrorCode::NotDirectory => ErrorKind::NotADirectory.into(),
        ErrorCode::Loop => io::Error::other("its symbolic links form a loop"),
        ErrorCode::NameTooLong => io::Error::other("the name is too long"),
        ErrorCode::Invalid => io::Error::other("it is not a valid path"),
        other => io::Error::other(other.message()),
    }
}

//! Listing and reading straight from `wasi:filesystem`. Through `std`, libc also stats every name
//! that it lists and opens a stream for every file, which doubles the system calls of a search.

use std::io::{self, BufRead, Cursor, ErrorKind, Read};

use crate::wasi::filesystem::preopens::get_directories;
use crate::wasi::filesystem::types::{
    Descriptor, DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags,
};

const READ_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    File,
    Folder,
    Link,
    Other,
}

/// The one preopen, `/`. Paths given to it are absolute.
pub struct Disk(Descriptor);

impl Disk {
    pub fn new() -> Result<Self, String> {
        let root = get_directories().into_iter().find(|(_, path)| path == "/");
        Ok(Self(root.ok_or("no files are granted")?.0))
    }

    pub fn children(&self, folder: &str) -> io::Result<Vec<(String, Kind)>> {
        let folder = self.open(folder, OpenFlags::DIRECTORY)?;
        let entries = folder.read_directory().map_err(as_io)?;
        let mut children = Vec::new();
        while let Some(entry) = entries.read_directory_entry().map_err(as_io)? {
            let kind = match entry.type_ {
                DescriptorType::RegularFile => Kind::File,
                DescriptorType::Directory => Kind::Folder,
                DescriptorType::SymbolicLink => Kind::Link,
                _ => Kind::Other,
            };
            children.push((entry.name, kind));
        }
        Ok(children)
    }

    pub fn read(&self, file: &str) -> io::Result<Reader> {
        Ok(Reader {
            file: self.open(file, OpenFlags::empty())?,
            offset: 0,
            chunk: Cursor::default(),
            is_at_end: false,
        })
    }

    fn open(&self, path: &str, flags: OpenFlags) -> io::Result<Descriptor> {
        let relative = Some(path.trim_matches('/')).filter(|path| !path.is_empty());
        self.0
            .open_at(
                PathFlags::SYMLINK_FOLLOW,
                relative.unwrap_or("."),
                flags,
                DescriptorFlags::READ,
            )
            .map_err(as_io)
    }
}

pub struct Reader {
    file: Descriptor,
    /// Where `chunk` ends in the file.
    offset: u64,
    chunk: Cursor<Vec<u8>>,
    is_at_end: bool,
}

impl Reader {
    /// All of the file, if the first read gave that.
    pub fn whole(&self) -> Option<&[u8]> {
        let chunk = self.chunk.get_ref();
        (self.is_at_end && self.offset == chunk.len() as u64).then_some(chunk)
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.chunk.read(buffer)
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if !self.is_at_end && self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let (bytes, is_at_end) = self.file.read(READ_BYTES, self.offset).map_err(as_io)?;
            self.is_at_end = is_at_end;
            self.offset += bytes.len() as u64;
            self.chunk = Cursor::new(bytes);
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, bytes: usize) {
        self.chunk.consume(bytes);
    }
}

fn as_io(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::Access | ErrorCode::NotPermitted => ErrorKind::PermissionDenied.into(),
        ErrorCode::NoEntry => ErrorKind::NotFound.into(),
        other => io::Error::other(other.name()),
    }
}

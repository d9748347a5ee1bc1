//! One call's log: JSON Lines, each written before the change that it describes.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::built::is_built_original;
use super::entry::Entry;
use crate::trusted::damage::Checksum;
use crate::trusted::sandbox::no_links;

const VERSION: u32 = 2;
const FILE_NAME: &str = "log.jsonl";

#[derive(Default, Serialize, Deserialize)]
struct LogHeader {
    version: u32,
    tool: String,
    /// Version 1 has none.
    #[serde(default)]
    workspace: PathBuf,
}

pub struct Log {
    pub folder: PathBuf,
    header: LogHeader,
    /// Every entry's checksum covers the header too.
    header_crc: u32,
    /// Each with the offset at which it starts.
    entries: Vec<(u64, Entry)>,
    /// A line failed its checksum. The entries are those before it.
    pub has_bad_line: bool,
    pub(super) file: File,
    length: u64,
}

impl Log {
    /// The log stays locked until it is dropped, or its process dies.
    pub(super) fn create(folder: PathBuf, tool: &str, workspace: &Path) -> io::Result<Self> {
        super::create_private_folder(&folder)?;
        let mut log = Self::empty(&folder, File::create_new(folder.join(FILE_NAME))?);
        log.file.lock()?;
        log.header = LogHeader {
            version: VERSION,
            tool: tool.to_owned(),
            workspace: workspace.to_string_lossy().into_owned().into(),
        };
        let line = serde_json::to_string(&log.header)? + "\n";
        log.header_crc = crc32fast::hash(line.as_bytes());
        log.write(&line)?;
        Ok(log)
    }

    /// `None` while somebody else holds it. `NotFound` when its call has ended.
    pub(super) fn take_over(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        let file = File::options().read(true).write(true).open(&path)?;
        match file.try_lock() {
            // Its call may have committed, and so moved it, just before it let go.
            Ok(()) => fs::metadata(path).and_then(|_| Self::load(folder, file).map(Some)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn read(folder: &Path) -> io::Result<Self> {
        Self::load(folder, File::open(folder.join(FILE_NAME))?)
    }

    fn empty(folder: &Path, file: File) -> Self {
        Self {
            folder: folder.to_owned(),
            header: LogHeader::default(),
            header_crc: 0,
            entries: Vec::new(),
            has_bad_line: false,
            file,
            length: 0,
        }
    }

    fn load(folder: &Path, mut file: File) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut log = Self::empty(folder, file);
        log.has_bad_line = !whole_lines(&bytes).all(|line| log.take_in(line).is_some());
        match log.header.version {
            version if version > VERSION => Err(io::Error::new(
                ErrorKind::Unsupported,
                format!("its format is version {version}, from a newer hotcell"),
            )),
            _ => Ok(log),
        }
    }

    fn take_in(&mut self, line: &[u8]) -> Option<()> {
        if self.length == 0 {
            self.header = serde_json::from_slice(line).ok()?;
            self.header_crc = crc32fast::hash(line);
        } else if self.header.version == 1 {
            let entry = self.with_known_length(serde_json::from_slice(line).ok()?);
            self.entries.push((self.length, entry));
        } else {
            let (crc, json) = str::from_utf8(line).ok()?.split_once(',')?;
            let json = json.strip_suffix("]\n")?;
            (crc == format!("[{}", self.crc_of(json))).then_some(())?;
            (self.entries).push((self.length, serde_json::from_str(json).ok()?));
        }
        self.length += line.len() as u64;
        Some(())
    }

    /// Version 1 has no checksums, but the entry before a copy tells how long the copy is.
    fn with_known_length(&self, mut entry: Entry) -> Entry {
        if let Entry::Overwritten { path, checksum, .. } = &mut entry
            && let Some(before @ &Entry::Opened { length, .. }) = self.last()
            && before.paths() == [path.as_path()]
        {
            let crc32 = None;
            *checksum = Some(Checksum { length, crc32 });
        }
        entry
    }

    /// Of the next entry. Its offset counts, so that a missing line shows.
    fn crc_of(&self, json: &str) -> u32 {
        crc32fast::hash(json.as_bytes()) ^ self.header_crc ^ self.length as u32
    }

    pub fn tool(&self) -> &str {
        &self.header.tool
    }

    pub fn workspace(&self) -> &Path {
        &self.header.workspace
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.entries.iter().map(|(_, entry)| entry)
    }

    pub fn last(&self) -> Option<&Entry> {
        self.entries().next_back()
    }

    /// A finished call's log that is not has been damaged.
    pub fn is_sealed(&self) -> bool {
        matches!(self.last(), Some(Entry::Sealed { .. }))
    }

    pub fn paths(&self) -> BTreeSet<PathBuf> {
        let paths = self.entries().flat_map(Entry::paths);
        paths.map(Path::to_owned).collect()
    }

    /// A built file's may rightly be gone.
    pub fn lacks_original_of(&self, entry: &Entry) -> bool {
        (entry.kept())
            .is_some_and(|kept| !is_built_original(kept) && !self.folder.join(kept).exists())
    }

    fn originals(&self) -> impl Iterator<Item = PathBuf> {
        let kept = self.entries().filter_map(Entry::kept);
        kept.map(|kept| self.folder.join(kept))
    }

    /// The bytes of its originals, less those of built files.
    pub(super) fn size(&self) -> u64 {
        let users = self.originals().filter(|kept| !is_built_original(kept));
        let found = users.filter_map(|kept| kept.metadata().ok());
        found.map(|found| found.len()).sum()
    }

    pub(super) fn push(&mut self, entry: Entry) -> io::Result<()> {
        let (start, json) = (self.length, serde_json::to_string(&entry)?);
        self.write(&format!("[{},{json}]\n", self.crc_of(&json)))?;
        self.entries.push((start, entry));
        Ok(())
    }

    /// Forgets the last entry, which did not happen or has been taken back.
    pub(super) fn pop(&mut self) -> io::Result<()> {
        if let Some((start, _)) = self.entries.pop() {
            self.length = start;
        }
        self.file.set_len(self.length)
    }

    /// Deletes its originals, and then itself, so that no kill leaves an original without a log.
    pub(super) fn discard(&self) -> io::Result<()> {
        for kept in self.originals() {
            let _ = no_links::remove_file(&kept);
            super::keep::tidy_undo_folder(&kept);
        }
        fs::remove_dir_all(&self.folder)
    }

    fn write(&mut self, line: &str) -> io::Result<()> {
        self.file.write_all_at(line.as_bytes(), self.length)?;
        self.length += line.len() as u64;
        Ok(())
    }
}

/// A line with no end was cut short, so its change never happened.
pub fn whole_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
}

//! One call's log: JSON Lines, each written before the change that it describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::undo::Fingerprint;

const VERSION: u32 = 1;
pub const FILE_NAME: &str = "log.jsonl";

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    tool: String,
}

/// Seconds and nanoseconds.
pub type Time = (i64, i64);

/// `kept` is relative to the call's folder, unless it had to stay on the file's own file system.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Created {
        path: PathBuf,
    },
    CreatedFolder {
        path: PathBuf,
    },
    Removed {
        path: PathBuf,
        kept: PathBuf,
    },
    RemovedLink {
        path: PathBuf,
        target: String,
    },
    RemovedFolder {
        path: PathBuf,
        mode: u32,
    },
    Renamed {
        path: PathBuf,
        target: PathBuf,
        folder: bool,
    },
    /// It was this long, and is about to be written to.
    Opened {
        path: PathBuf,
        length: u64,
        /// See `tail_hash`.
        tail: String,
        modified: Time,
    },
    Overwritten {
        path: PathBuf,
        kept: PathBuf,
    },
    /// The last entry of a call that returned: how it left each path.
    Sealed {
        left: BTreeMap<PathBuf, Fingerprint>,
    },
}

impl Entry {
    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Self::Renamed { path, target, .. } => vec![path, target],
            Self::Created { path }
            | Self::CreatedFolder { path }
            | Self::Removed { path, .. }
            | Self::RemovedLink { path, .. }
            | Self::RemovedFolder { path, .. }
            | Self::Opened { path, .. }
            | Self::Overwritten { path, .. } => vec![path],
            Self::Sealed { .. } => Vec::new(),
        }
    }

    pub fn kept(&self) -> Option<&Path> {
        match self {
            Self::Removed { kept, .. } | Self::Overwritten { kept, .. } => Some(kept),
            _ => None,
        }
    }
}

pub struct Log {
    pub folder: PathBuf,
    pub tool: String,
    /// Each with the offset at which it starts.
    entries: Vec<(u64, Entry)>,
    file: File,
    length: u64,
}

impl Log {
    /// The log stays locked until it is dropped, or its process dies.
    pub fn create(folder: PathBuf, tool: &str) -> io::Result<Self> {
        super::create_private_folder(&folder)?;
        let file = File::create_new(folder.join(FILE_NAME))?;
        file.lock()?;
        let mut log = Self {
            folder,
            tool: tool.to_owned(),
            entries: Vec::new(),
            file,
            length: 0,
        };
        log.write_line(&Header {
            version: VERSION,
            tool: tool.to_owned(),
        })?;
        Ok(log)
    }

    /// `None` while somebody else holds it.
    pub fn take_over(folder: &Path) -> io::Result<Option<Self>> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(FILE_NAME))?;
        match file.try_lock() {
            Ok(()) => Self::load(folder, file).map(Some),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn read(folder: &Path) -> io::Result<Self> {
        Self::load(folder, File::open(folder.join(FILE_NAME))?)
    }

    fn load(folder: &Path, mut file: File) -> io::Result<Self> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut log = Self {
            folder: folder.to_owned(),
            tool: String::new(),
            entries: Vec::new(),
            file,
            length: 0,
        };
        for line in whole_lines(&bytes) {
            if log.length == 0 {
                let header: Header = serde_json::from_slice(line)?;
                if header.version > VERSION {
                    return Err(io::Error::other(format!(
                        "its format is version {}, from a newer hotcell",
                        header.version
                    )));
                }
                log.tool = header.tool;
            } else {
                log.entries
                    .push((log.length, serde_json::from_slice(line)?));
            }
            log.length += line.len() as u64;
        }
        Ok(log)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> + ExactSizeIterator {
        self.entries.iter().map(|(_, entry)| entry)
    }

    pub fn paths(&self) -> BTreeSet<PathBuf> {
        self.entries()
            .flat_map(Entry::paths)
            .map(Path::to_owned)
            .collect()
    }

    /// The bytes of its originals.
    pub fn size(&self) -> u64 {
        let kept = self.entries().filter_map(Entry::kept);
        kept.filter_map(|kept| self.folder.join(kept).metadata().ok())
            .map(|found| found.len())
            .sum()
    }

    pub fn push(&mut self, entry: Entry) -> io::Result<()> {
        let start = self.length;
        self.write_line(&entry)?;
        self.entries.push((start, entry));
        Ok(())
    }

    /// Forgets the last entry, which did not happen or has been taken back.
    pub fn pop(&mut self) -> io::Result<()> {
        if let Some((start, _)) = self.entries.pop() {
            self.length = start;
        }
        self.file.set_len(self.length)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Deletes the log and its originals.
    pub fn discard(self) -> io::Result<()> {
        for kept in self
            .entries()
            .filter_map(Entry::kept)
            .filter(|kept| kept.is_absolute())
        {
            let _ = crate::trusted::sandbox::no_links::remove_file(kept);
            super::writer::tidy_undo_folder(kept);
        }
        fs::remove_dir_all(&self.folder)
    }

    fn write_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.file.write_all_at(&line, self.length)?;
        self.length += line.len() as u64;
        Ok(())
    }
}

/// Of the last bytes before `length`. It shows whether an append still starts where it did.
pub fn tail_hash(file: &File, length: u64) -> io::Result<String> {
    let mut tail = vec![0; length.min(4096) as usize];
    let start = length - tail.len() as u64;
    file.read_exact_at(&mut tail, start)?;
    Ok(hex::encode(&Sha256::digest(tail)[..16]))
}

/// A line with no end was cut short, so its change never happened.
pub fn whole_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
}

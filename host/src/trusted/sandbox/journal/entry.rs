//! What a log says of each change.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags, Stat};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::GitIndex;
use crate::trusted::damage::Checksum;
use crate::trusted::sandbox::no_links;

/// A larger file is known by its length and time, so that an append need not read it.
const HASHED_AT_MOST: u64 = 4 << 20;

/// Seconds and nanoseconds.
pub type Time = (i64, i64);

#[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
pub fn changed_at(found: &Stat) -> Time {
    (found.st_ctime as i64, found.st_ctime_nsec as i64)
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Created {
        path: PathBuf,
    },
    CreatedFolder {
        path: PathBuf,
    },
    /// `kept` is relative to the call's folder, unless it had to stay on the file's own file system.
    Removed {
        path: PathBuf,
        kept: PathBuf,
        checksum: Option<Checksum>,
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
    /// `kept` holds the file's bytes from the offset `from`.
    Overwritten {
        path: PathBuf,
        kept: PathBuf,
        #[serde(default)]
        from: u64,
        checksum: Option<Checksum>,
    },
    /// The last entry of a call that returned: how it left each path.
    Sealed {
        left: BTreeMap<PathBuf, Fingerprint>,
    },
    /// The last entry of an undo that is whole: the folders of the calls that it took back.
    Undid {
        calls: Vec<PathBuf>,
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
            Self::Sealed { .. } | Self::Undid { .. } => Vec::new(),
        }
    }

    pub fn kept(&self) -> Option<&Path> {
        match self {
            Self::Removed { kept, .. } | Self::Overwritten { kept, .. } => Some(kept),
            _ => None,
        }
    }

    /// Whether its original, in the folder `call`, is there and is not what was kept.
    pub fn has_damaged_original(&self, call: &Path) -> io::Result<bool> {
        let (Self::Removed { kept, checksum, .. } | Self::Overwritten { kept, checksum, .. }) =
            self
        else {
            return Ok(false);
        };
        let kept = call.join(kept);
        let (Some(checksum), Some(found)) = (checksum, no_links::stat(&kept)?) else {
            return Ok(false);
        };
        let length = found.st_size.unsigned_abs();
        // A program that had a deleted file open may have gone on appending to it.
        let has_grown = length > checksum.length && matches!(self, Self::Removed { .. });
        let read = || Checksum::of(no_links::open(&kept, OFlags::RDONLY)?.take(checksum.length));
        Ok(length != checksum.length && !has_grown
            || checksum.crc32.is_some() && read()? != *checksum)
    }
}

/// Of the last bytes before `length`. It shows whether an append still starts where it did.
pub fn tail_hash(file: &File, length: u64) -> io::Result<String> {
    let mut tail = vec![0; length.min(4096) as usize];
    let start = length - tail.len() as u64;
    file.read_exact_at(&mut tail, start)?;
    Ok(hex::encode(&Sha256::digest(tail)[..16]))
}

/// What stands at a path, well enough to tell later whether it has changed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fingerprint {
    Missing,
    /// A file stands in the place of a folder above it.
    Blocked,
    Folder,
    Link(String),
    Sha256(String),
    Large(u64, Time),
    /// What it stages.
    GitIndex(String),
    /// Part of a build, which the user may run again. No file of one is read for this.
    Built(Box<Self>),
    Other,
}

impl Fingerprint {
    pub fn of(path: &Path) -> Self {
        match path.ends_with("index").then(|| GitIndex::read(path)) {
            Some(Some(index)) => Self::GitIndex(index.digest()),
            _ => Self::read(path, HASHED_AT_MOST).unwrap_or(Self::Other),
        }
    }

    pub fn of_built(path: &Path) -> Self {
        Self::Built(Self::read(path, 0).unwrap_or(Self::Other).into())
    }

    /// Whether this is still what stands at the path.
    pub fn holds_at(&self, path: &Path) -> bool {
        *self
            == match self {
                Self::Built(_) => Self::of_built(path),
                Self::GitIndex(_) => Self::of(path),
                _ => Self::read(path, HASHED_AT_MOST).unwrap_or(Self::Other),
            }
    }

    fn read(path: &Path, hashed_at_most: u64) -> io::Result<Self> {
        Ok(match no_links::stat(path)?.as_ref().map(no_links::kind) {
            None if is_blocked(path)? => Self::Blocked,
            None => Self::Missing,
            Some(FileType::Directory) => Self::Folder,
            Some(FileType::Symlink) => Self::Link(no_links::read_link(path)?),
            Some(FileType::RegularFile) => {
                let mut file = no_links::open(path, OFlags::RDONLY)?;
                let found = file.metadata()?;
                if found.len() > hashed_at_most {
                    return Ok(Self::Large(
                        found.len(),
                        (found.mtime(), found.mtime_nsec()),
                    ));
                }
                let mut hasher = Sha256::new();
                io::copy(&mut file, &mut hasher)?;
                Self::Sha256(hex::encode(hasher.finalize()))
            }
            Some(_) => Self::Other,
        })
    }
}

fn is_blocked(path: &Path) -> io::Result<bool> {
    let nearest = path
        .ancestors()
        .skip(1)
        .find_map(|above| no_links::stat(above).transpose());
    Ok(nearest
        .transpose()?
        .is_some_and(|found| no_links::kind(&found) != FileType::Directory))
}

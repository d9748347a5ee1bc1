//! Stored bytes are checked before they are trusted. What fails is named and set aside, never deleted.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

/// The name of the folders that hold what was set aside. Nothing prunes them.
pub const DAMAGED: &str = "damaged";
/// How the names of files of compiled code end. It holds their format's version.
pub const COMPILED_SUFFIX: &str = ".v2.cwasm";

static NOTIFIER: OnceLock<fn(&str)> = OnceLock::new();

/// It finds accidents, which is enough: no tool can reach what it covers.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Checksum {
    pub length: u64,
    /// Absent where only the length is known.
    pub crc32: Option<u32>,
}

impl Checksum {
    pub fn of(source: impl Read) -> io::Result<Self> {
        Self::copying(source, io::sink())
    }

    pub fn copying(source: impl Read, mut copy: impl Write) -> io::Result<Self> {
        let mut source = BufReader::with_capacity(64 << 10, source);
        let (mut hasher, mut length) = (crc32fast::Hasher::new(), 0);
        while let bytes @ [_, ..] = source.fill_buf()? {
            hasher.update(bytes);
            copy.write_all(bytes)?;
            let count = bytes.len();
            source.consume(count);
            length += count as u64;
        }
        let crc32 = Some(hasher.finalize());
        Ok(Self { length, crc32 })
    }
}

/// A file of compiled code ends with the CRC-32 of the rest, which its loader passes over.
pub fn has_sound_checksum(path: &Path) -> io::Result<bool> {
    let (file, mut crc32) = (File::open(path)?, [0; 4]);
    let Some(length) = file.metadata()?.len().checked_sub(4).filter(|it| *it > 0) else {
        return Ok(false);
    };
    file.read_exact_at(&mut crc32, length)?;
    Ok(Checksum::of(file.take(length))?.crc32 == Some(u32::from_le_bytes(crc32)))
}

/// Moves a file or folder into the `damaged` folder of `store`, and gives its new path.
pub fn set_aside(path: &Path, store: &Path) -> io::Result<PathBuf> {
    let name = path.file_name().unwrap_or_default().display();
    let name = format!("{:08x}-{name}", rand::random::<u32>());
    let (folder, beside) = (store.join(DAMAGED), format!("{DAMAGED}-{name}"));
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)?;
    let move_to = |target: PathBuf| fs::rename(path, &target).map(|()| target);
    match move_to(folder.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            move_to(path.with_file_name(beside))
        }
        moved => moved,
    }
}

/// Tells the user of a repair that was made in the middle of other work.
pub fn notify(text: &str) {
    match NOTIFIER.get() {
        Some(notifier) => notifier(text),
        None => tracing::warn!("{text}"),
    }
}

/// The first notifier stays.
pub fn set_notifier(notifier: fn(&str)) {
    let _ = NOTIFIER.set(notifier);
}

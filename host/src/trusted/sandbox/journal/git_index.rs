//! Reads git's index. git rewrites that file whenever it has looked at the checkout, so two copies
//! are compared by what they stage, and not by their bytes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::trusted::sandbox::no_links;

/// Of the file, and again of the names in it, which share their starts.
const LARGEST_BYTES: usize = 256 << 20;
/// SHA-1 and SHA-256. The file does not say which it has.
const HASH_BYTES: [usize; 2] = [20, 32];
const NAME_LENGTH: u32 = 0x0fff;
const MERGE_STAGE: u32 = 0x3000;
const HAS_MORE_FLAGS: u32 = 0x4000;
const LINK_MODE: u32 = 0o120_000;

#[derive(PartialEq)]
pub struct GitIndex(pub Vec<Staged>);

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Staged {
    pub name: PathBuf,
    pub mode: u32,
    pub hash: Vec<u8>,
    flags: u32,
}

impl GitIndex {
    /// `None` for anything but a sound index that is all in one file, and not sparse.
    pub fn read(path: &Path) -> Option<Self> {
        Self::from_file(&no_links::open(path, OFlags::RDONLY).ok()?)
    }

    pub fn from_file(file: &File) -> Option<Self> {
        Self::part_of(file, |_| true)
    }

    /// The entries whose names are wanted.
    pub fn part_of(mut file: &File, is_wanted: impl Fn(&[u8]) -> bool) -> Option<Self> {
        let (mut signature, mut bytes) = ([0; 4], Vec::new());
        file.read_exact(&mut signature)
            .ok()
            .filter(|()| signature == *b"DIRC")?;
        file.take(LARGEST_BYTES as u64)
            .read_to_end(&mut bytes)
            .ok()?;
        HASH_BYTES
            .into_iter()
            .find_map(|hash_bytes| Self::parse(&bytes, hash_bytes, &is_wanted))
    }

    pub fn digest(&self) -> String {
        let mut digest = Context::new(&SHA256);
        for Staged {
            name,
            mode,
            hash,
            flags,
        } in &self.0
        {
            let parts = [
                &flags.to_be_bytes(),
                &mode.to_be_bytes(),
                &hash[..],
                name.as_os_str().as_bytes(),
            ];
            parts.into_iter().for_each(|part| digest.update(part));
        }
        hex::encode(digest.finish())
    }

    fn parse(
        mut bytes: &[u8],
        hash_bytes: usize,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Option<Self> {
        let version = number(&mut bytes, 4).filter(|version| (2..=4).contains(version))?;
        let (mut entries, mut name, mut name_bytes) = (Vec::new(), Vec::new(), 0);
        for _ in 0..number(&mut bytes, 4)? {
            let left = bytes.len();
            // Of the ten figures from `stat`, only the mode is staged.
            let mode = number(&mut &bytes.split_off(..40)?[24..], 4)?;
            let hash = bytes.split_off(..hash_bytes)?;
            let mut flags = number(&mut bytes, 2)?;
            if flags & HAS_MORE_FLAGS != 0 {
                flags |= number(&mut bytes, 2)? << 16;
            }
            let dropped = if version == 4 {
                varint(&mut bytes)?
            } else {
                name.len()
            };
            name.truncate(name.len().checked_sub(dropped)?);
            name.extend(bytes.split_off(..memchr::memchr(0, bytes)?)?);
            let padding = if version == 4 {
                1
            } else {
                8 - (left - bytes.len()) % 8
            };
            bytes.split_off(..padding)?;
            name_bytes += name.len();
            // git goes by the stated length, so both must give the same name.
            if name.len().min(NAME_LENGTH as usize) != (flags & NAME_LENGTH) as usize
                || name_bytes > LARGEST_BYTES
            {
                return None;
            }
            entries.extend(is_wanted(&name).then(|| Staged {
                name: OsStr::from_bytes(&name).into(),
                mode,
                hash: hash.to_vec(),
                flags,
            }));
        }
        while bytes.len() != hash_bytes {
            // An extension whose name starts with a capital is only a cache.
            bytes
                .split_off(..4)
                .filter(|name| name[0].is_ascii_uppercase())?;
            let length = number(&mut bytes, 4)?;
            bytes.split_off(..length as usize)?;
        }
        Some(Self(entries))
    }
}

impl Staged {
    pub fn is_link(&self) -> bool {
        self.mode == LINK_MODE
    }

    /// One side of a conflict, which git never writes out by itself.
    pub fn is_unmerged(&self) -> bool {
        self.flags & MERGE_STAGE != 0
    }

    /// Whether the file or link at `path` has exactly this content.
    pub fn is_content_of(&self, path: &Path) -> bool {
        let algorithm = if self.hash.len() == 20 {
            &SHA1_FOR_LEGACY_USE_ONLY
        } else {
            &SHA256
        };
        let hash = || {
            let (mut content, length): (Box<dyn Read>, u64) = if self.is_link() {
                let target = no_links::read_link(path)?;
                (
                    Box::new(io::Cursor::new(target.clone())),
                    target.len() as u64,
                )
            } else {
                let file = no_links::open(path, OFlags::RDONLY)?;
                let length = file.metadata()?.len();
                (Box::new(file), length)
            };
            let (mut hash, mut buffer) = (Context::new(algorithm), vec![0; 64 << 10]);
            hash.update(format!("blob {length}\0").as_bytes());
            while let count @ 1.. = content.read(&mut buffer)? {
                hash.update(&buffer[..count]);
            }
            io::Result::Ok(hash.finish())
        };
        hash().is_ok_and(|hash| hash.as_ref() == self.hash)
    }
}

fn number(bytes: &mut &[u8], length: usize) -> Option<u32> {
    let digits = bytes.split_off(..length)?.iter();
    Some(digits.fold(0, |value, byte| value << 8 | u32::from(*byte)))
}

/// git's own kind, in which each further byte first adds one.
fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_mul(128)? | usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}

#[cfg(test)]
mod tests {
    use super::GitIndex;

    #[test]
    fn an_index_is_read_whole_or_not_at_all() {
        let index = |stated_length: u8, extension: &[u8]| {
            let entry = [&[0; 60][..], &[0, stated_length], b"a.txt\0\0\0\0\0"].concat();
            [&[0, 0, 0, 2, 0, 0, 0, 1][..], &entry, extension, &[0; 20]].concat()
        };
        let name = |bytes: &[u8]| {
            GitIndex::parse(bytes, 20, |_| true).map(|index| index.0[0].name.clone())
        };
        let sound = index(5, b"TREE\0\0\0\x01x");
        assert_eq!(name(&sound), Some("a.txt".into()));
        assert_eq!(name(&index(1, b"")), None);
        assert_eq!(name(&index(5, b"link\0\0\0\0")), None);
        assert!((0..sound.len() - 9).all(|length| name(&sound[..length]).is_none()));
    }
}

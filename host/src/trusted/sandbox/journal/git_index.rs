//! Reads git's index. git rewrites that file whenever it has looked at the checkout, so two copies
//! are compared by what they stage, and not by their bytes.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use sha2::{Digest, Sha256};

use crate::trusted::sandbox::no_links;

/// Of the file, and again of the names in it, which share their starts.
const LARGEST_BYTES: usize = 256 << 20;
/// SHA-1 and SHA-256. The file does not say which it has.
const HASH_BYTES: [usize; 2] = [20, 32];
const NAME_LENGTH: u16 = 0x0fff;
const HAS_MORE_FLAGS: u16 = 0x4000;

pub struct GitIndex {
    pub names: Vec<PathBuf>,
    pub digest: String,
}

impl GitIndex {
    /// `None` for anything that is not a sound index.
    pub fn read(path: &Path) -> Option<Self> {
        let mut file = no_links::open(path, OFlags::RDONLY).ok()?;
        let mut bytes = vec![0; 4];
        file.read_exact(&mut bytes)
            .ok()
            .filter(|()| bytes == b"DIRC")?;
        file.take(LARGEST_BYTES as u64)
            .read_to_end(&mut bytes)
            .ok()?;
        HASH_BYTES
            .into_iter()
            .find_map(|hash_bytes| Self::parse(&bytes[4..], hash_bytes))
    }

    fn parse(mut bytes: &[u8], hash_bytes: usize) -> Option<Self> {
        let version = number(&mut bytes).filter(|version| (2..=4).contains(version))?;
        let (mut names, mut digest) = (Vec::new(), Sha256::new());
        let (mut name, mut name_bytes) = (Vec::new(), 0);
        for _ in 0..number(&mut bytes)? {
            let left = bytes.len();
            // Of the ten figures from `stat`, only the mode is staged.
            digest.update(&bytes.split_off(..40)?[24..28]);
            digest.update(bytes.split_off(..hash_bytes)?);
            let flags = u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?);
            digest.update(flags.to_be_bytes());
            digest.update(bytes.split_off(..if flags & HAS_MORE_FLAGS == 0 { 0 } else { 2 })?);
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
            if name.len().min(NAME_LENGTH.into()) != usize::from(flags & NAME_LENGTH)
                || name_bytes > LARGEST_BYTES
            {
                return None;
            }
            digest.update(&name);
            names.push(OsStr::from_bytes(&name).into());
        }
        while bytes.len() != hash_bytes {
            let is_a_cache = bytes.split_off(..4)?[0].is_ascii_uppercase();
            let length = number(&mut bytes)?;
            let extension = bytes.split_off(..length)?;
            digest.update(if is_a_cache { &[] } else { extension });
        }
        let digest = hex::encode(digest.finalize());
        Some(Self { names, digest })
    }
}

fn number(bytes: &mut &[u8]) -> Option<usize> {
    u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?)
        .try_into()
        .ok()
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

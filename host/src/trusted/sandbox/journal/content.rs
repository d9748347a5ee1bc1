//! What stands at a path, and how two such things differ, for a question or for `diff`.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{FileType, OFlags};

use crate::trusted::sandbox::no_links;

const COMPARED_AT_MOST: u64 = 4 << 20;

#[derive(PartialEq)]
pub enum Content {
    Missing,
    Folder,
    Bytes(Vec<u8>),
    Large(u64),
    Unreadable,
}

impl Content {
    /// The file at `path`, or its first `length` bytes.
    pub fn of(path: &Path, length: Option<u64>) -> io::Result<Self> {
        let Some(stat) = no_links::stat(path)? else {
            return Ok(Self::Missing);
        };
        let length = stat.st_size.unsigned_abs().min(length.unwrap_or(u64::MAX));
        Ok(match no_links::kind(&stat) {
            FileType::Directory => Self::Folder,
            FileType::Symlink => Self::link(&no_links::read_link(path)?),
            FileType::RegularFile if length <= COMPARED_AT_MOST => {
                let mut bytes = Vec::new();
                no_links::open(path, OFlags::RDONLY)?
                    .take(length)
                    .read_to_end(&mut bytes)?;
                Self::Bytes(bytes)
            }
            _ => Self::Large(length),
        })
    }

    /// For a question, which must show even a binary: one NUL does not stop a shell from running it.
    pub fn spelled_out(self) -> Self {
        match self {
            Self::Bytes(bytes) => Self::Bytes(
                bytes
                    .split(|byte| *byte == 0)
                    .collect::<Vec<_>>()
                    .join(&b"\\x00"[..]),
            ),
            other => other,
        }
    }

    pub fn link(target: &str) -> Self {
        Self::Bytes(format!("a link to {target}\n").into_bytes())
    }

    fn text(&self) -> Option<String> {
        match self {
            Self::Missing => Some(String::new()),
            Self::Bytes(bytes) if !bytes.contains(&0) => {
                let spell = |chunk: std::str::Utf8Chunk| {
                    format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())
                };
                Some(bytes.utf8_chunks().map(spell).collect())
            }
            _ => None,
        }
    }

    fn summary(&self) -> String {
        match self {
            Self::Missing => "nothing".to_owned(),
            Self::Folder => "a folder".to_owned(),
            Self::Unreadable => "unreadable".to_owned(),
            Self::Bytes(bytes) => format!("{} bytes", bytes.len()),
            Self::Large(length) => format!("{length} bytes"),
        }
    }
}

pub fn unified_diff(old_name: &str, old: &Content, new_name: &str, new: &Content) -> String {
    let name = |name: &str, content: &Content| match content {
        Content::Missing => "/dev/null".to_owned(),
        _ => name.replace(char::is_control, "\u{fffd}"),
    };
    let header = format!("--- {}\n+++ {}\n", name(old_name, old), name(new_name, new));
    match (old.text(), new.text()) {
        _ if old == new && old_name == new_name && !matches!(old, Content::Large(_)) => {
            String::new()
        }
        _ if old == new && !matches!(old, Content::Large(_)) => header,
        (Some(old), Some(new)) => {
            let diff = similar::TextDiff::configure()
                .timeout(Duration::from_secs(1))
                .diff_lines(&old, &new);
            header + &diff.unified_diff().to_string()
        }
        _ => format!(
            "{header}Not shown as text: was {}, is {}\n",
            old.summary(),
            new.summary()
        ),
    }
}

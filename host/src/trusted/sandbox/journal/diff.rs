//! A conversation's changes: each file as it first found it, against the file as it is now.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::fs::{FileType, OFlags};

use super::log::{Entry, Log, tail_hash};
use super::space::turn_and_time;
use super::{Journals, take_under};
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

    /// One file that is out of reach must not hide the rest of a diff.
    fn or_unreadable(path: &Path, length: Option<u64>) -> Self {
        Self::of(path, length).unwrap_or(Self::Unreadable)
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

    fn link(target: &str) -> Self {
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

/// Something that the conversation found in place.
struct Found {
    /// Where it is today.
    now: Option<PathBuf>,
    was: Was,
}

enum Was {
    File {
        path: PathBuf,
        length: Option<u64>,
    },
    Link(String),
    Folder,
    /// It was only appended to, and has been rewritten since.
    Lost(u64),
}

/// Walks the entries backwards, so that its keys end up as the first names.
#[derive(Default)]
struct Rewind {
    found: BTreeMap<PathBuf, Found>,
    created: BTreeSet<PathBuf>,
    /// The folder renames passed so far, latest first.
    moves: Vec<(PathBuf, PathBuf)>,
}

impl Rewind {
    fn take(&mut self, path: &Path) -> Found {
        self.found.remove(path).unwrap_or_else(|| {
            let now = self
                .moves
                .iter()
                .rev()
                .fold(path.to_owned(), |path, (from, to)| {
                    match path.strip_prefix(from) {
                        Ok(rest) => to.iter().chain(rest).collect(),
                        Err(_) => path,
                    }
                });
            Found {
                was: Was::File {
                    path: now.clone(),
                    length: None,
                },
                now: Some(now),
            }
        })
    }

    fn step_back(&mut self, entry: &Entry, call: &Path) {
        let kept_file = |kept: &Path| Was::File {
            path: call.join(kept),
            length: None,
        };
        let (path, found) = match entry {
            Entry::Sealed { .. } => return,
            Entry::Created { path } | Entry::CreatedFolder { path } => {
                let now = self.take(path).now;
                return self.created.extend(now);
            }
            Entry::Removed { path, kept } => (
                path,
                Found {
                    now: None,
                    was: kept_file(kept),
                },
            ),
            Entry::RemovedLink { path, target } => (
                path,
                Found {
                    now: None,
                    was: Was::Link(target.clone()),
                },
            ),
            Entry::RemovedFolder { path, .. } => (
                path,
                Found {
                    now: None,
                    was: Was::Folder,
                },
            ),
            Entry::Overwritten { path, kept } => (
                path,
                Found {
                    was: kept_file(kept),
                    ..self.take(path)
                },
            ),
            Entry::Opened {
                path,
                length: before,
                tail,
                ..
            } => {
                let mut found = self.take(path);
                if let Was::File {
                    path: source,
                    length,
                } = &mut found.was
                {
                    *length = Some(*before);
                    let now = no_links::open(source, OFlags::RDONLY)
                        .and_then(|file| tail_hash(&file, *before));
                    if now.ok().as_ref() != Some(tail) {
                        found.was = Was::Lost(*before);
                    }
                }
                (path, found)
            }
            Entry::Renamed {
                path,
                target,
                folder,
            } => {
                let found = self.take(target);
                if *folder {
                    for (rest, inside) in take_under(&mut self.found, target) {
                        self.found.insert(path.join(rest), inside);
                    }
                    self.moves.push((path.clone(), target.clone()));
                }
                (path, found)
            }
        };
        self.found.insert(path.clone(), found);
    }
}

impl Journals {
    /// Every path that the conversation changed and that has not been undone.
    pub fn changed(&self, conversation: &str) -> Result<Vec<PathBuf>> {
        self.changed_since(conversation, None)
    }

    /// The paths that `undo` would put back. No earlier turn's journal is read.
    pub fn changed_by_last_turn(&self, conversation: &str) -> Result<Vec<PathBuf>> {
        let calls = self.calls_of(conversation)?;
        let last = calls.last().and_then(|call| turn_and_time(call));
        self.changed_since(conversation, last.map(|(turn, _)| turn))
    }

    fn changed_since(&self, conversation: &str, turn: Option<u32>) -> Result<Vec<PathBuf>> {
        let logs = self.logs(conversation, turn)?;
        let paths: BTreeSet<PathBuf> = logs.iter().flat_map(Log::paths).collect();
        Ok(paths.into_iter().collect())
    }

    /// A unified diff, from the start of `since_turn` or of the conversation.
    pub fn diff(&self, conversation: &str, since_turn: Option<u32>) -> Result<String> {
        let mut rewind = Rewind::default();
        for log in self.logs(conversation, since_turn)?.iter().rev() {
            log.entries()
                .rev()
                .for_each(|entry| rewind.step_back(entry, &log.folder));
        }
        let Rewind {
            found, mut created, ..
        } = rewind;
        let mut parts = BTreeMap::new();
        for (first, Found { now, was }) in found {
            // Deleted and made again is one change.
            let now = now.or_else(|| created.get(&first).cloned());
            created.remove(now.as_ref().unwrap_or(&PathBuf::new()));
            let old = match was {
                Was::File { path, length } => Content::or_unreadable(&path, length),
                Was::Link(target) => Content::link(&target),
                Was::Folder => Content::Folder,
                Was::Lost(length) => Content::Large(length),
            };
            let new = now
                .as_ref()
                .map_or(Content::Missing, |now| Content::or_unreadable(now, None));
            let part = unified_diff(
                &self.shown(&first),
                &old,
                &self.shown(now.as_ref().unwrap_or(&first)),
                &new,
            );
            parts.insert((first, false), part);
        }
        for path in created {
            let (name, new) = (self.shown(&path), Content::or_unreadable(&path, None));
            // A new folder shows in the names of its files.
            if new != Content::Folder || path.read_dir()?.next().is_none() {
                parts.insert(
                    (path, true),
                    unified_diff(&name, &Content::Missing, &name, &new),
                );
            }
        }
        Ok(parts.into_values().collect())
    }

    fn logs(&self, conversation: &str, since_turn: Option<u32>) -> Result<Vec<Log>> {
        (self.calls_of(conversation)?.iter())
            .filter(|call| turn_and_time(call).map(|(turn, _)| turn) >= since_turn)
            .map(|call| {
                Log::read(call)
                    .with_context(|| format!("cannot read the journal {}", call.display()))
            })
            .collect()
    }
}

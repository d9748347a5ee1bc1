//! A conversation's changes: each file as it first found it, against the file as it is now.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{Mode, OFlags};

use crate::trusted::damage::notify;
use crate::trusted::sandbox::journal::{
    Content, Entry, Journals, Log, tail_hash, take_under, turn_and_time, unified_diff,
};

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
    Damaged,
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
        let kept_file = |kept: &Path| match (call.join(kept), entry.has_damaged_original(call)) {
            (path, Ok(false)) if path.exists() => Was::File { path, length: None },
            _ => Was::Damaged,
        };
        let (path, found) = match entry {
            Entry::Sealed { .. } | Entry::Undid { .. } => return,
            Entry::Created { path } | Entry::CreatedFolder { path } => {
                let now = self.take(path).now;
                return self.created.extend(now);
            }
            Entry::Removed { path, kept, .. } => (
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
            Entry::Overwritten { path, kept, .. } => (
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
                    let now = open_to_read(source).and_then(|file| tail_hash(&file, *before));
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
                Was::File { path, length } => content(&path, length),
                Was::Link(target) => Content::link(&target),
                Was::Folder => Content::Folder,
                Was::Lost(length) => Content::Large(length),
                Was::Damaged => Content::Unreadable,
            };
            let new = now
                .as_ref()
                .map_or(Content::Missing, |now| content(now, None));
            let part = unified_diff(
                &self.shown(&first),
                &old,
                &self.shown(now.as_ref().unwrap_or(&first)),
                &new,
            );
            parts.insert((first, false), part);
        }
        for path in created {
            let (name, new) = (self.shown(&path), content(&path, None));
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

    /// A damaged log is named, and costs only its own part of the diff.
    fn logs(&self, conversation: &str, since_turn: Option<u32>) -> Result<Vec<Log>> {
        let mut logs = Vec::new();
        for call in self.calls_of(conversation)? {
            if turn_and_time(&call).map(|(turn, _)| turn) < since_turn {
                continue;
            }
            match Log::read(&call) {
                Ok(log) if log.is_sealed() => logs.push(log),
                _ => notify(&format!(
                    "One call is left out: cannot read the journal {}. `hotcell doctor` says more.",
                    call.display()
                )),
            }
        }
        Ok(logs)
    }
}

/// One file that is out of reach must not hide the rest of a diff.
fn content(path: &Path, length: Option<u64>) -> Content {
    Content::of(path, length).unwrap_or(Content::Unreadable)
}

/// It does not wait on a FIFO that has taken a file's place.
fn open_to_read(path: &Path) -> io::Result<File> {
    let flags = OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

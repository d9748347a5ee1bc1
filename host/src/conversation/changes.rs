//! A conversation's changes: each file as it first found it, against the file as it is now.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::{Mode, OFlags};

use crate::trusted::damage::notify;
use crate::trusted::sandbox::journal::{
    Content, Entry, Fingerprint, Journals, Log, tail_hash, take_under, turn_and_time, unified_diff,
};
use crate::trusted::sandbox::looks_like_git_data;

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
    Missing,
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

/// One file's change. Its content is read only when it is asked for.
pub struct FileChange {
    /// Its first name.
    first: PathBuf,
    now: Option<PathBuf>,
    was: Was,
    /// Set for the files that are only counted. It completes "3 files".
    bulk: Option<&'static str>,
}

impl FileChange {
    pub fn path(&self) -> &Path {
        self.now.as_ref().unwrap_or(&self.first)
    }

    /// The text before, if there was a file, and the text now. `None` unless both are text and differ.
    pub fn texts(&self) -> Option<(Option<String>, String)> {
        let text = |content| match content {
            Content::Missing => Some(None),
            Content::Bytes(bytes) if !bytes.contains(&0) => String::from_utf8(bytes).ok().map(Some),
            _ => None,
        };
        let (old, new) = self.contents();
        let (old, new) = (text(old)?, text(new)?);
        (old != new).then(|| (old, new.unwrap_or_default()))
    }

    fn contents(&self) -> (Content, Content) {
        let old = match &self.was {
            Was::File { path, length } => content(path, *length),
            Was::Link(target) => Content::link(target),
            Was::Folder => Content::Folder,
            Was::Lost(length) => Content::Large(*length),
            Was::Damaged => Content::Unreadable,
            Was::Missing => Content::Missing,
        };
        let new = (self.now.as_ref()).map_or(Content::Missing, |now| content(now, None));
        (old, new)
    }
}

impl Journals {
    /// A unified diff, from the start of `since_turn` or of the conversation.
    pub fn diff(&self, conversation: &str, since_turn: Option<u32>) -> Result<String> {
        let mut calls = self.calls_of(conversation)?;
        calls.retain(|call| turn_and_time(call).map(|(turn, _)| turn) >= since_turn);
        let (mut diff, mut counted) = (String::new(), BTreeMap::<_, usize>::new());
        for change in self.all_changes(&calls)? {
            if let Some(bulk) = change.bulk {
                *counted.entry(bulk).or_default() += 1;
                continue;
            }
            let (old, new) = change.contents();
            diff += &unified_diff(
                &self.shown(&change.first),
                &old,
                &self.shown(change.path()),
                &new,
            );
        }
        for (bulk, count) in counted {
            let files = if count == 1 { "file" } else { "files" };
            diff += &format!("Also changed: {count} {files} {bulk}\n");
        }
        Ok(diff)
    }

    /// What these calls changed, less builds and git's data, sorted by path. They are the latest, oldest first.
    pub fn changes(&self, calls: &[PathBuf]) -> Result<Vec<FileChange>> {
        let mut changes = self.all_changes(calls)?;
        changes.retain(|change| change.bulk.is_none());
        Ok(changes)
    }

    fn all_changes(&self, calls: &[PathBuf]) -> Result<Vec<FileChange>> {
        let (mut rewind, logs) = (Rewind::default(), logs(calls));
        let built = only_built(&logs);
        let change = |first: PathBuf, now, was| FileChange {
            bulk: match built.contains(first.as_path()) {
                true => Some("that git ignores"),
                false => looks_like_git_data(&first).then_some("of git's data"),
            },
            first,
            now,
            was,
        };
        for log in logs.iter().rev() {
            log.entries()
                .rev()
                .for_each(|entry| rewind.step_back(entry, &log.folder));
        }
        let (mut created, mut changes) = (rewind.created, Vec::new());
        for (first, Found { now, was }) in rewind.found {
            // Deleted and made again is one change.
            let now = now.or_else(|| created.get(&first).cloned());
            created.remove(now.as_ref().unwrap_or(&PathBuf::new()));
            changes.push(change(first, now, was));
        }
        for first in created {
            // A new folder shows in the names of its files.
            let is_folder = first.symlink_metadata().is_ok_and(|found| found.is_dir());
            if !is_folder || first.read_dir()?.next().is_none() {
                let (now, was) = (Some(first.clone()), Was::Missing);
                changes.push(change(first, now, was));
            }
        }
        changes.sort_by(|one, other| one.first.cmp(&other.first));
        Ok(changes)
    }
}

/// The paths that were part of a build each time that they changed.
fn only_built(logs: &[Log]) -> BTreeSet<&Path> {
    let (mut built, mut others) = (BTreeSet::new(), BTreeSet::new());
    for log in logs {
        if let Some(Entry::Sealed { left }) = log.last() {
            for (path, print) in left {
                match print {
                    Fingerprint::Built(_) => built.insert(path.as_path()),
                    _ => others.insert(path.as_path()),
                };
            }
        }
    }
    &built - &others
}

/// A damaged log is named, and costs only its own part of the diff.
fn logs(calls: &[PathBuf]) -> Vec<Log> {
    let read = |call: &PathBuf| {
        let log = Log::read(call).ok().filter(Log::is_sealed);
        if log.is_none() {
            notify(&format!(
                "One call is left out: cannot read the journal {}. `hotcell doctor` says more.",
                call.display()
            ));
        }
        log
    };
    calls.iter().filter_map(read).collect()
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

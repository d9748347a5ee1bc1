//! Takes back a conversation's last turn, unless the user has changed its files since.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use anyhow::{Context, Result, bail};
use rustix::fs::{FileType, OFlags};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Journals;
use super::claims::overlaps;
use super::log::{Entry, Log, Time};
use super::space::turn_and_time;
use crate::trusted::sandbox::no_links;

/// A larger file is known by its length and time, so that an append need not read it.
const HASHED_AT_MOST: u64 = 4 << 20;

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
    Other,
}

impl Fingerprint {
    pub fn of(path: &Path) -> Self {
        Self::read(path).unwrap_or(Self::Other)
    }

    fn read(path: &Path) -> io::Result<Self> {
        Ok(match no_links::stat(path)?.as_ref().map(no_links::kind) {
            None if is_blocked(path)? => Self::Blocked,
            None => Self::Missing,
            Some(FileType::Directory) => Self::Folder,
            Some(FileType::Symlink) => Self::Link(no_links::read_link(path)?),
            Some(FileType::RegularFile) => {
                let mut file = no_links::open(path, OFlags::RDONLY)?;
                let found = file.metadata()?;
                if found.len() > HASHED_AT_MOST {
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

/// What others have put in a folder that the call made where something else has to go back.
fn in_the_way(log: &Log, is_the_turns: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut vacated, mut found) = (BTreeSet::new(), Vec::new());
    for entry in log.entries() {
        match entry {
            Entry::Removed { path, .. }
            | Entry::RemovedLink { path, .. }
            | Entry::Renamed { path, .. } => {
                vacated.insert(path.as_path());
            }
            Entry::CreatedFolder { path }
                if path.ancestors().any(|above| vacated.contains(above)) =>
            {
                let inside = fs::read_dir(path).into_iter().flatten().flatten();
                found.extend(
                    inside
                        .map(|entry| entry.path())
                        .filter(|path| !is_the_turns(path)),
                );
            }
            _ => {}
        }
    }
    found
}

#[derive(Default, Serialize)]
pub struct Undone {
    /// `None` when there was nothing to take back.
    pub turn: Option<u32>,
    pub paths: BTreeSet<String>,
    /// Folders that hold what was replaced.
    pub saved: Vec<PathBuf>,
    /// Appended files that were rewritten since.
    pub left_alone: Vec<String>,
}

impl Journals {
    pub fn undo(&self, conversation: &str) -> Result<Undone> {
        self.undo_turn(conversation, false)
    }

    /// Goes ahead over the user's own changes, and saves them.
    pub fn force_undo(&self, conversation: &str) -> Result<Undone> {
        self.undo_turn(conversation, true)
    }

    /// The last turn that changed a file.
    fn undo_turn(&self, conversation: &str, force: bool) -> Result<Undone> {
        let _lock = self.lock()?;
        let calls = self.calls_of(conversation)?;
        let turn_of = |call: &PathBuf| turn_and_time(call).map(|(turn, _)| turn);
        let mut undone = Undone {
            turn: calls.last().and_then(turn_of),
            ..Undone::default()
        };
        let mut logs = Vec::new();
        for call in calls
            .iter()
            .rev()
            .take_while(|call| turn_of(call) == undone.turn)
        {
            logs.push(
                Log::read(call)
                    .with_context(|| format!("cannot read the journal {}", call.display()))?,
            );
        }
        if force {
            self.refuse_if_behind_a_link(&logs)?;
        } else {
            self.refuse_if_changed(&logs, "Nothing was undone")?;
        }
        for log in logs {
            if !force {
                self.refuse_if_changed(
                    std::slice::from_ref(&log),
                    "The turn's later calls were undone",
                )?;
            }
            undone
                .paths
                .extend(log.paths().iter().map(|path| self.shown(path)));
            // Under open/, the next start finishes it if this process is killed.
            let open = self
                .root
                .join("open")
                .join(log.folder.file_name().unwrap_or_default());
            self.add_used(-log.size().cast_signed())?;
            fs::rename(&log.folder, &open)?;
            let log = Log::take_over(&open)?
                .context("the call's own process has not yet let go of it")?;
            let restored = self.roll_back(log, force)?;
            undone.saved.extend(restored.saved);
            undone.left_alone.extend(restored.left_alone);
        }
        Ok(undone)
    }

    /// An undo that stopped there would hold its paths, and finish at some later start.
    fn refuse_if_behind_a_link(&self, logs: &[Log]) -> Result<()> {
        let mut later = BTreeSet::new();
        for log in logs {
            if let Some(Entry::Sealed { left }) = log.entries().next_back() {
                let reachable = left
                    .iter()
                    .filter(|(path, left)| **left != Fingerprint::Other && !overlaps(&later, path));
                for (path, _) in reachable {
                    no_links::stat(path).with_context(|| {
                        format!("nothing was undone, since {} cannot be reached; is a folder above it now a link?", self.shown(path))
                    })?;
                }
            }
            later.extend(log.paths());
        }
        Ok(())
    }

    /// `logs` are newest first. A path is checked against the last call that touched it.
    fn refuse_if_changed(&self, logs: &[Log], state: &str) -> Result<()> {
        let (mut later, mut changed) = (BTreeSet::new(), Vec::new());
        for log in logs {
            let Some(Entry::Sealed { left }) = log.entries().next_back() else {
                bail!(
                    "the journal {} is incomplete; `undo --force` takes back what it has",
                    log.folder.display()
                );
            };
            let differ = left
                .iter()
                .filter(|(path, left)| !overlaps(&later, path) && Fingerprint::of(path) != **left);
            changed.extend(differ.map(|(path, _)| self.shown(path)));
            let is_the_turns = |path: &Path| left.contains_key(path) || overlaps(&later, path);
            changed.extend(
                in_the_way(log, is_the_turns)
                    .iter()
                    .map(|path| self.shown(path)),
            );
            for entry in log.entries() {
                if let Entry::Removed { path, kept } | Entry::Overwritten { path, kept } = entry
                    && !log.folder.join(kept).exists()
                {
                    bail!(
                        "the original of {} is gone from the journal; `undo --force` takes back the rest",
                        self.shown(path)
                    );
                }
            }
            later.extend(log.paths());
        }
        if !changed.is_empty() {
            bail!(
                "changed since that turn: {}. {state}. `hotcell undo --force` goes ahead, and saves what it replaces",
                changed.join(", ")
            );
        }
        Ok(())
    }
}

impl fmt::Display for Undone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(turn) = self.turn else {
            return f.write_str("Nothing to undo.");
        };
        write!(f, "Undid turn {turn}:")?;
        self.paths
            .iter()
            .try_for_each(|path| write!(f, "\n  {}", path.escape_debug()))?;
        self.left_alone.iter().try_for_each(|path| {
            write!(
                f,
                "\n{} was rewritten since, and is left as it is",
                path.escape_debug()
            )
        })?;
        self.saved
            .iter()
            .try_for_each(|saved| write!(f, "\nWhat it replaced is saved in {}", saved.display()))
    }
}

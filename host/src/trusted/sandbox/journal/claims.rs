//! Keeps calls that run at once off each other's paths, so that each can be rolled back alone.
//! A path is claimed by standing in an open log.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::log::{Entry, FILE_NAME, whole_lines};
use super::{Journals, folders_in};

/// What the other open logs hold, read on from where it was left.
#[derive(Default)]
pub struct Claims(HashMap<PathBuf, Claimed>);

#[derive(Default)]
struct Claimed {
    /// The last line is read again each time, as a change that fails takes its line back.
    settled: u64,
    paths: BTreeSet<PathBuf>,
}

impl Claims {
    /// Call it with the workspace's lock held.
    pub fn conflict_with(
        &mut self,
        journals: &Journals,
        own: &Path,
        entry: &Entry,
    ) -> io::Result<bool> {
        let mut others = folders_in(&journals.root.join("open"))?;
        others.retain(|folder| folder != own);
        self.0.retain(|folder, _| others.contains(folder));
        for folder in others {
            let claimed = self.0.entry(folder.clone()).or_default();
            match claimed.read_on(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                read => read?,
            }
            if entry
                .paths()
                .into_iter()
                .any(|path| overlaps(&claimed.paths, path))
            {
                // Its host may have been killed since this one started.
                if let Some(notice) = journals.recover_one(&folder) {
                    tracing::warn!("{notice}");
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Claimed {
    fn read_on(&mut self, folder: &Path) -> io::Result<()> {
        let mut file = File::open(folder.join(FILE_NAME))?;
        file.seek(SeekFrom::Start(self.settled))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut previous = 0;
        for line in whole_lines(&bytes) {
            self.settled += std::mem::replace(&mut previous, line.len() as u64);
            match serde_json::from_slice(line) {
                // Others may put files in a new folder: a rollback then leaves it.
                Ok(Entry::CreatedFolder { .. }) | Err(_) => {}
                Ok(entry) => self
                    .paths
                    .extend(entry.paths().into_iter().map(Path::to_owned)),
            }
        }
        Ok(())
    }
}

/// Whether `path` is one of `paths`, or above or under one.
pub fn overlaps(paths: &BTreeSet<PathBuf>, path: &Path) -> bool {
    path.ancestors().any(|above| paths.contains(above))
        || paths
            .range(path.to_owned()..)
            .next()
            .is_some_and(|next| next.starts_with(path))
}

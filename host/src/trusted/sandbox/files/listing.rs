//! A folder's names, one at a time, less those that the tool may not read.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{Dir, FileType, OFlags};

use super::Files;
use super::locate::Zone;
use crate::trusted::policy::{Access, Refusal};
use crate::trusted::sandbox::{Remark, no_links};

/// The folders whose listings lacked names. The tool cannot know, so the host says it.
#[derive(Default)]
pub struct LeftOut {
    hidden: BTreeSet<PathBuf>,
    not_utf_8: BTreeSet<PathBuf>,
}

impl LeftOut {
    /// Hidden files are always absent, which is news only when the call may have made a copy.
    pub fn remarks(&self, has_changed_files: bool) -> Vec<Remark> {
        let named = |folders: &BTreeSet<PathBuf>| {
            let names = folders.iter().map(|folder| folder.display().to_string());
            (!folders.is_empty()).then(|| names.collect())
        };
        let hidden = named(&self.hidden).filter(|_| has_changed_files);
        let hidden = hidden.map(|folders| Remark::Hidden { folders });
        let not_utf_8 = named(&self.not_utf_8).map(|folders| Remark::NotUtf8 { folders });
        hidden.into_iter().chain(not_utf_8).collect()
    }
}

pub struct Listing {
    files: Files,
    real: PathBuf,
    is_scratch: bool,
    entries: Dir,
    staged: Vec<String>,
    _counted: Arc<()>,
}

impl Files {
    pub(super) fn list(&self, spelled: PathBuf) -> io::Result<Listing> {
        let place = self.locate(spelled, true, Access::Read)?;
        match place.zone {
            Zone::Granted(permit) => {
                self.see_names(&place.real)?;
                self.gate().record_read(&place.real, permit);
            }
            Zone::Above => return Err(self.refuse(&place.real, Access::Read, Refusal::Outside)),
            Zone::Scratch => {}
        }
        Ok(Listing {
            _counted: self.count_open_file()?,
            files: self.clone(),
            staged: self.staged_in(&place.real),
            entries: Dir::new(no_links::open(&place.real, OFlags::DIRECTORY)?)?,
            is_scratch: matches!(place.zone, Zone::Scratch),
            real: place.real,
        })
    }
}

impl Listing {
    pub fn next(&mut self) -> io::Result<Option<(String, FileType)>> {
        while let Some(entry) = self.entries.read() {
            let entry = entry?;
            // WASI cannot spell a name that is not UTF-8.
            let Ok(name) = entry.file_name().to_str() else {
                (self.files.changes().left_out.not_utf_8).insert(self.real.clone());
                continue;
            };
            if name == "." || name == ".." {
                continue;
            }
            let path = self.real.join(name);
            if !self.is_scratch
                && self
                    .files
                    .policy()
                    .decide(&path, &path, Access::Read)
                    .is_err()
            {
                (self.files.changes().left_out.hidden).insert(self.real.clone());
                continue;
            }
            let kind = match entry.file_type() {
                FileType::Unknown => {
                    no_links::stat(&path)?.map_or(FileType::Unknown, |stat| no_links::kind(&stat))
                }
                kind => kind,
            };
            return Ok(Some((name.to_owned(), kind)));
        }
        Ok(self.staged.pop().map(|name| (name, FileType::RegularFile)))
    }
}

//! A folder's names, one at a time, less those that the tool may not read.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::fs::{Dir, FileType, OFlags};

use super::Files;
use super::locate::Zone;
use crate::trusted::policy::{Access, Refusal};
use crate::trusted::sandbox::no_links;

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

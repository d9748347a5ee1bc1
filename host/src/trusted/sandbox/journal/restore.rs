//! Takes a log's changes back, last first. Each step can be repeated, and leaves the log when
//! it is done, so a rollback that is itself killed goes on at the next start.

use std::fmt;
use std::fs::{File, Permissions};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;

use super::log::{Entry, Log, Time, tail_hash};
use super::writer::tidy_undo_folder;
use super::{Journals, create_private_folder};
use crate::trusted::sandbox::no_links;

/// What a rollback could not simply take back.
#[derive(Default)]
pub struct Restored {
    /// The folder of what it replaced.
    pub saved: Option<PathBuf>,
    /// Appended files that have since been rewritten, so that the append cannot be told apart.
    pub left_alone: Vec<String>,
}

impl fmt::Display for Restored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(saved) = &self.saved {
            write!(f, " What stood there is saved in {}.", saved.display())?;
        }
        self.left_alone
            .iter()
            .try_for_each(|path| write!(f, " {path} was rewritten since, and is left as it is."))
    }
}

struct Restorer<'a> {
    journals: &'a Journals,
    call: PathBuf,
    rescue: PathBuf,
    /// The user may have edited the call's files since, so even those are saved.
    saves_all: bool,
    left_alone: Vec<String>,
}

impl Journals {
    pub(super) fn roll_back(&self, mut log: Log, saves_all: bool) -> io::Result<Restored> {
        let mut restorer = Restorer {
            journals: self,
            call: log.folder.clone(),
            rescue: self
                .root
                .join("saved")
                .join(log.folder.file_name().unwrap_or_default()),
            saves_all,
            left_alone: Vec::new(),
        };
        loop {
            let Some(entry) = log.entries().next_back() else {
                break;
            };
            restorer.take_back(entry).map_err(|error| {
                let path = entry.paths().first().map(|path| self.shown(path));
                io::Error::new(
                    error.kind(),
                    format!("{}: {error}", path.unwrap_or_default()),
                )
            })?;
            log.pop()?;
        }
        log.discard()?;
        Ok(Restored {
            saved: Some(restorer.rescue).filter(|rescue| rescue.exists()),
            left_alone: restorer.left_alone,
        })
    }
}

impl Restorer<'_> {
    fn take_back(&mut self, entry: &Entry) -> io::Result<()> {
        match entry {
            Entry::Created { path } => match kind_at(path)? {
                Some(FileType::RegularFile) if !self.saves_all => no_links::remove_file(path),
                Some(FileType::RegularFile) => self.clear(path),
                _ => Ok(()),
            },
            Entry::CreatedFolder { path } => match no_links::remove_folder(path) {
                // What others have put in it stays.
                Err(error)
                    if matches!(
                        Errno::from_io_error(&error),
                        Some(Errno::NOENT | Errno::NOTEMPTY | Errno::NOTDIR)
                    ) =>
                {
                    Ok(())
                }
                removed => removed,
            },
            Entry::RemovedFolder { path, mode } if kind_at(path)? != Some(FileType::Directory) => {
                self.clear(path)?;
                no_links::create_folder(path)?;
                no_links::open(path, OFlags::DIRECTORY)?
                    .set_permissions(Permissions::from_mode(*mode))
            }
            Entry::RemovedLink { path, target } => {
                self.clear(path)?;
                no_links::at(path, |folder, name| {
                    rustix::fs::symlinkat(target, folder, name)
                })
            }
            Entry::Removed { path, kept } => {
                let kept = self.call.join(kept);
                self.move_back(&kept, path)?;
                tidy_undo_folder(&kept);
                Ok(())
            }
            Entry::Renamed { path, target, .. } => self.move_back(target, path),
            Entry::Opened {
                path,
                length,
                tail,
                modified,
            } => self.cut_back(path, *length, tail, *modified),
            Entry::Overwritten { path, kept } => self.copy_back(&self.call.join(kept), path),
            Entry::RemovedFolder { .. } | Entry::Sealed { .. } => Ok(()),
        }
    }

    fn move_back(&self, from: &Path, to: &Path) -> io::Result<()> {
        let Some(moved) = no_links::stat(from)? else {
            return Ok(());
        };
        if no_links::stat(to)?.is_none_or(|found| !no_links::is_same_file(&found, &moved)) {
            self.clear(to)?;
        }
        move_file(from, to)
    }

    fn cut_back(
        &mut self,
        path: &Path,
        length: u64,
        tail: &str,
        (tv_sec, tv_nsec): Time,
    ) -> io::Result<()> {
        if kind_at(path)? != Some(FileType::RegularFile) {
            return Ok(());
        }
        let file = no_links::open(path, OFlags::RDWR)?;
        if tail_hash(&file, length).ok().as_deref() != Some(tail) {
            self.left_alone.push(self.journals.shown(path));
            return Ok(());
        }
        if file.metadata()?.len() > length {
            self.save_from(&file, length, &path.with_added_extension("appended"))?;
            file.set_len(length)?;
        }
        let times = Timestamps {
            last_access: Timespec {
                tv_sec: 0,
                tv_nsec: UTIME_OMIT,
            },
            last_modification: Timespec { tv_sec, tv_nsec },
        };
        // Only the file's owner may set its time.
        let _ = rustix::fs::futimens(&file, &times);
        Ok(())
    }

    /// In place, which keeps the file's owner and attributes.
    fn copy_back(&self, kept: &Path, path: &Path) -> io::Result<()> {
        if kind_at(kept)?.is_none() || kind_at(path)? != Some(FileType::RegularFile) {
            return self.move_back(kept, path);
        }
        let mut file = no_links::open(path, OFlags::RDWR)?;
        self.save_from(&file, 0, path)?;
        file.set_len(0)?;
        file.rewind()?;
        io::copy(&mut File::open(kept)?, &mut file)
            .and_then(|_| file.sync_data())
            // A rename needs no room on a full disk.
            .or_else(|error| no_links::rename(kept, path).map_err(|_| error))
    }

    /// Makes way at `path`, saving whatever stands there or in the place of a folder above it.
    fn clear(&self, path: &Path) -> io::Result<()> {
        if kind_at(path)?.is_some() {
            let beside = path.with_added_extension(format!("saved-{:08x}", rand::random::<u32>()));
            // A folder or a link cannot go to another file system.
            return move_file(path, &self.rescue_name(path)?)
                .or_else(|_| no_links::rename(path, &beside));
        }
        match path.parent() {
            Some(folder) if kind_at(folder)? != Some(FileType::Directory) => {
                self.clear(folder)?;
                no_links::create_folder(folder)
            }
            _ => Ok(()),
        }
    }

    fn save_from(&self, mut file: &File, offset: u64, name: &Path) -> io::Result<()> {
        if self.saves_all {
            let mut saved = File::create_new(self.rescue_name(name)?)?;
            file.seek(SeekFrom::Start(offset))?;
            io::copy(&mut file, &mut saved)?;
            saved.sync_data()?;
        }
        Ok(())
    }

    /// Its own path under the rescue folder, or under a numbered one in it when that is taken.
    fn rescue_name(&self, path: &Path) -> io::Result<PathBuf> {
        let shown = self.journals.shown(path);
        let mut name = self.rescue.join(shown.trim_start_matches('/'));
        if name.symlink_metadata().is_ok()
            || create_private_folder(name.parent().unwrap_or(&name)).is_err()
        {
            name = self
                .rescue
                .join(format!("{:08x}", rand::random::<u32>()))
                .join(shown.trim_start_matches('/'));
            create_private_folder(name.parent().unwrap_or(&name))?;
        }
        Ok(name)
    }
}

fn kind_at(path: &Path) -> io::Result<Option<FileType>> {
    Ok(no_links::stat(path)?.as_ref().map(no_links::kind))
}

/// Across file systems too.
fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    match no_links::rename(from, to) {
        Err(error)
            if error.kind() == io::ErrorKind::CrossesDevices
                && kind_at(from)? == Some(FileType::RegularFile) =>
        {
            let (mut source, mut copy) =
                (no_links::open(from, OFlags::RDONLY)?, no_links::create(to)?);
            let found = source.metadata()?;
            copy.set_permissions(found.permissions())?;
            io::copy(&mut source, &mut copy)?;
            copy.set_modified(found.modified()?)?;
            copy.sync_all()?;
            no_links::remove_file(from)
        }
        moved => moved,
    }
}

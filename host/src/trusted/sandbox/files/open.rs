//! Opens files, and saves each original before the first write that would harm it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::fs::{FileType, OFlags, Timestamps, fstat};
use rustix::io::Errno;

use super::descriptor::Descriptor;
use super::locate::{Place, Zone};
use super::original::{Original, Saved};
use super::{Files, NAME_BYTES};
use crate::trusted::policy::{Access, Action, Basis, PathGrant, Refusal, Subject};
use crate::trusted::sandbox::no_links;
use crate::trusted::sync::lock;

const READ_AT_ONCE: u64 = 256 << 10;

#[derive(Clone, Copy, Default)]
pub struct How {
    pub follow: bool,
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub folder: bool,
}

pub struct OpenFile {
    files: Files,
    pub file: File,
    pub readable: bool,
    opened_length: Option<u64>,
    /// `None` when it is open for reading only.
    original: Option<Arc<Mutex<Original>>>,
    _counted: Arc<()>,
}

impl Files {
    pub(super) fn open(&self, spelled: PathBuf, how: How) -> io::Result<Descriptor> {
        if how.folder && (how.create || how.truncate) {
            return Err(Errno::INVAL.into());
        }
        let writes = !how.folder && (how.write || how.create || how.truncate);
        let (place, plain) = match (!writes).then(|| self.open_plain(&spelled)).flatten() {
            Some((place, file)) => (place, Some(file)),
            None if writes => (self.locate(spelled, how.follow, Access::Write)?, None),
            None => (self.locate(spelled, how.follow, Access::Read)?, None),
        };
        let counted = self.count_open_file()?;
        let mut opened_length = None;
        let (file, original) = match place.zone {
            Zone::Above => return Ok(Descriptor::Folder(place.spelled)),
            _ if writes => self
                .open_to_write(&place, how)
                .map(|(file, original)| (file, Some(original)))?,
            _ => {
                let open = || no_links::open(&self.staged_or_real(&place.real), OFlags::RDONLY);
                let file = plain.map_or_else(open, Ok).inspect_err(|error| {
                    if error.kind() == io::ErrorKind::NotFound {
                        self.note(&place.real, None);
                    }
                })?;
                let found = fstat(&file)?;
                match no_links::kind(&found) {
                    FileType::Directory => return Ok(Descriptor::Folder(place.spelled)),
                    FileType::RegularFile if how.folder => return Err(Errno::NOTDIR.into()),
                    FileType::RegularFile => {
                        self.note(&place.real, Some(found));
                        opened_length = Some(found.st_size.unsigned_abs());
                        (file, None)
                    }
                    _ => return Err(self.refuse_special(Action::Read { path: place.real })),
                }
            }
        };
        let readable = how.read || !writes;
        match place.zone {
            // A grant to write a hidden file is a grant to read it, so `permit` covers both.
            Zone::Granted(permit) if readable => {
                self.gate().record_read(&place.real, permit);
                // That cuts off a call that may only write.
                self.gate().check()?;
            }
            _ => {}
        }
        Ok(Descriptor::File(Arc::new(OpenFile {
            files: self.clone(),
            file,
            readable,
            opened_length,
            original,
            _counted: counted,
        })))
    }

    /// Most paths hold no symlink, and opening one proves it, which saves resolving it first.
    /// Only for a call that cannot write, and so has no private /tmp and nothing staged.
    fn open_plain(&self, spelled: &Path) -> Option<(Place<'_>, File)> {
        if self.gate().grants().can_write() || self.gate().check().is_err() {
            return None;
        }
        let zone = Zone::Granted(self.policy().decide(spelled, spelled, Access::Read).ok()?);
        self.see(spelled).ok()?;
        let file = no_links::open(spelled, OFlags::RDONLY).ok()?;
        Some((
            Place {
                spelled: spelled.to_owned(),
                real: spelled.to_owned(),
                zone,
            },
            file,
        ))
    }

    pub(super) fn refuse_special(&self, action: Action) -> io::Error {
        self.gate().refuse(
            action,
            "it is a FIFO, a socket or a device, not a file",
            None,
        )
    }

    fn open_to_write(
        &self,
        place: &Place<'_>,
        how: How,
    ) -> io::Result<(File, Arc<Mutex<Original>>)> {
        let found = no_links::stat(&self.staged_or_real(&place.real))?;
        match found.as_ref().map(no_links::kind) {
            None if !how.create => return Err(Errno::NOENT.into()),
            None => self.charge(NAME_BYTES)?,
            Some(_) if how.create && how.exclusive => return Err(Errno::EXIST.into()),
            Some(FileType::RegularFile) if how.read => self.note(&place.real, found),
            Some(FileType::RegularFile) => {}
            Some(FileType::Directory) => return Err(Errno::ISDIR.into()),
            Some(FileType::Symlink) => return Err(Errno::LOOP.into()),
            Some(_) => {
                return Err(self.refuse_special(Action::Write {
                    path: place.real.clone(),
                }));
            }
        }
        let unjournalled = match place.zone {
            Zone::Granted(permit) if permit.protected => self.stage(&place.real, how.truncate)?,
            Zone::Granted(permit) => {
                return self.open_journalled(
                    &place.real,
                    permit,
                    Some(permit.basis()),
                    how.truncate,
                );
            }
            Zone::Scratch => place.real.clone(),
            Zone::Above => return Err(self.refuse(&place.real, Access::Write, Refusal::Outside)),
        };
        let truncate = if how.truncate {
            OFlags::TRUNC
        } else {
            OFlags::empty()
        };
        let file = no_links::open(&unjournalled, OFlags::RDWR | OFlags::CREATE | truncate)?;
        Ok((
            file,
            Arc::new(Mutex::new(Original::new(
                unjournalled,
                Saved::NotNeeded,
                None,
            ))),
        ))
    }

    /// Opens or makes a file in a grant. `by` is `None` when a yes has recorded the write already.
    pub(super) fn open_journalled(
        &self,
        path: &Path,
        permit: PathGrant<'_>,
        by: Option<Basis>,
        truncate: bool,
    ) -> io::Result<(File, Arc<Mutex<Original>>)> {
        let (file, saved) = match no_links::open(path, OFlags::RDWR) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (self.create(path)?, Saved::NotNeeded)
            }
            Err(error) => return Err(error),
            Ok(file) if !file.metadata()?.is_file() => return Err(Errno::INVAL.into()),
            // A write through a hard link would reach the file's other names, so this name gets a file of its own.
            Ok(file) if fstat(&file)?.st_nlink > 1 => {
                let action = Action::Write { path: path.into() };
                let own = self.replace_with_copy((path, path), permit, action, file, truncate)?;
                (own, Saved::NotNeeded)
            }
            Ok(file) => (file, Saved::Nothing),
        };
        let mut original = Original::new(path.to_owned(), saved, by);
        if saved == Saved::NotNeeded {
            self.record_write(&mut original);
            original.change(&file, || Ok(()))?;
            self.changes().originals.remove(path);
        }
        let shared = self
            .changes()
            .originals
            .entry(path.to_owned())
            .or_insert(Arc::new(Mutex::new(original)))
            .clone();
        if truncate {
            self.save_before_change_at(Some(0), &file, &shared)?;
            lock(&shared).change(&file, || file.set_len(0))?;
        }
        Ok((file, shared))
    }

    fn create(&self, path: &Path) -> io::Result<File> {
        self.refuse_if_above_own(path)?;
        self.with_journal(|journal| journal.create(path))
    }

    /// Journals `from` as deleted and `to` as made, with the mode of `file` and, unless `truncate`, its bytes.
    pub(super) fn replace_with_copy(
        &self,
        (from, to): (&Path, &Path),
        permit: PathGrant<'_>,
        action: Action,
        mut file: File,
        truncate: bool,
    ) -> io::Result<File> {
        let metadata = file.metadata()?;
        self.charge(if truncate { 0 } else { metadata.len() })?;
        self.keep_and_remove(from, permit, action)?;
        let copied = self.create(to).and_then(|mut own| {
            own.set_permissions(metadata.permissions())?;
            if !truncate {
                io::copy(&mut file, &mut own)?;
            }
            Ok(own)
        });
        copied.map_err(|error| self.abandon(&error))
    }

    fn record_write(&self, original: &mut Original) {
        if let Some(by) = original.by.take() {
            self.gate().allow(
                Action::Write {
                    path: original.path.clone(),
                },
                by,
            );
        }
    }

    /// With no offset, the change harms no byte that is there.
    fn save_before_change_at(
        &self,
        offset: Option<u64>,
        file: &File,
        original: &Mutex<Original>,
    ) -> io::Result<()> {
        let mut original = lock(original);
        let path = original.path.clone();
        let action = || Action::Write { path: path.clone() };
        if original.saved == Saved::Nothing {
            original.look_for_disturbance(file)?;
            original.saved = Saved::Length(self.with_journal(|journal| {
                if offset.is_some() {
                    journal.start_anchoring();
                }
                journal.save_length(&path, file)
            })?);
        }
        match original.saved {
            Saved::Closed => return Err(Errno::STALE.into()),
            Saved::Length(length) if offset.is_some_and(|offset| offset < length) => {
                self.charge(length)?;
                self.make_room(length, action())?;
                self.with_journal(|journal| journal.save_content(&path, file, 0, length))?;
                original.saved = Saved::Content;
            }
            _ => {}
        }
        if offset.is_some() && original.look_for_disturbance(file)? {
            drop(original);
            return Err(self.spare_users_save(&path));
        }
        self.record_write(&mut original);
        Ok(())
    }

    /// Originals are never pushed out, so with the journal's space full the user must agree to more.
    pub(super) fn make_room(&self, bytes: u64, action: Action) -> io::Result<()> {
        if self.with_journal(|journal| Ok(journal.has_room_for(bytes)))?
            || self.gate().ask_blocking(Subject::JournalFull { action })
        {
            return Ok(());
        }
        Err(Errno::ACCESS.into())
    }
}

impl OpenFile {
    pub fn is_writable(&self) -> bool {
        self.original.is_some()
    }

    pub fn writes_an_original(&self) -> bool {
        self.original
            .as_ref()
            .is_some_and(|original| lock(original).saved != Saved::NotNeeded)
    }

    /// Whether a read that gave fewer bytes than `asked` stopped at the end of the file.
    pub fn ends_at(&self, offset: u64, got: u64, asked: u64) -> bool {
        got < asked && (got == 0 || self.opened_length == Some(offset + got))
    }

    /// Empty at the end of the file.
    pub fn read_at(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        if !self.readable {
            return Err(Errno::BADF.into());
        }
        let mut bytes = Vec::with_capacity(length.min(READ_AT_ONCE) as usize);
        rustix::io::pread(
            &self.file,
            rustix::buffer::spare_capacity(&mut bytes),
            offset,
        )?;
        // Another call may have begun to change the file since it was opened.
        lock(&self.files.0.claims).glance().map(|()| bytes)
    }

    /// With no offset, at the end.
    pub fn write_at(&self, offset: Option<u64>, bytes: &[u8]) -> io::Result<()> {
        let gap = offset.map_or(Ok(0), |offset| self.past_the_end(offset))?;
        self.change(offset, gap.saturating_add(bytes.len() as u64), || {
            let offset = offset.map_or_else(|| self.length(), Ok)?;
            self.file.write_all_at(bytes, offset)
        })
    }

    pub fn set_length(&self, length: u64) -> io::Result<()> {
        self.change(Some(length), self.past_the_end(length)?, || {
            self.file.set_len(length)
        })
    }

    pub fn set_times(&self, times: &Timestamps) -> io::Result<()> {
        self.change(None, 0, || Ok(rustix::fs::futimens(&self.file, times)?))
    }

    /// Whether the call ends here, or the tool gets to hear of the error.
    pub fn ends_the_call(&self, error: &io::Error) -> bool {
        self.files.ends_the_call(error)
    }

    fn past_the_end(&self, offset: u64) -> io::Result<u64> {
        Ok(offset.saturating_sub(self.length()?))
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn change(
        &self,
        offset: Option<u64>,
        cost: u64,
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let original = self.original.as_ref().ok_or(Errno::BADF)?;
        self.files.charge(cost)?;
        self.files
            .save_before_change_at(offset, &self.file, original)?;
        lock(original).change(&self.file, change)
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        if let Some(original) = &self.original {
            lock(original).send_ahead(&self.file);
        }
    }
}

//! Changes to names: folders, deletes and renames.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags, Stat};
use rustix::io::Errno;

use super::locate::{Place, Zone};
use super::original::Saved;
use super::{Files, NAME_BYTES};
use crate::trusted::Status;
use crate::trusted::policy::{Access, Action, PathGrant, Refusal};
use crate::trusted::sandbox::journal::take_under;
use crate::trusted::sandbox::no_links;
use crate::trusted::sync::lock;

impl Files {
    pub(super) fn stat(&self, spelled: PathBuf, follow: bool) -> io::Result<Stat> {
        let place = self.locate(spelled, follow, Access::Read)?;
        self.stat_at(&place).inspect_err(|error| {
            if error.kind() == io::ErrorKind::NotFound {
                self.note(&place.real, None);
            }
        })
    }

    /// For a file's identity alone, which a change to its content leaves as it is. WASI's libc
    /// asks for that of every name in a listing, and before every `stat`.
    pub(super) fn identify(&self, spelled: PathBuf, follow: bool) -> io::Result<Stat> {
        let place = self.place_of(spelled, follow, Access::Read)?;
        // If nothing is there, an open call may have taken it away.
        (self.stat_at(&place)).or_else(|_| self.stat(place.spelled, follow))
    }

    fn stat_at(&self, place: &Place<'_>) -> io::Result<Stat> {
        let stat = existing(&self.staged_or_real(&place.real))?;
        // A file's size and time are the user's too.
        if matches!(place.zone, Zone::Granted(_)) && no_links::kind(&stat) != FileType::Directory {
            self.gate().mark_private();
        }
        Ok(stat)
    }

    pub(super) fn read_link(&self, spelled: PathBuf) -> io::Result<String> {
        let place = self.locate(spelled, false, Access::Read)?;
        let target = no_links::read_link(&place.real)?;
        if let Zone::Granted(permit) = place.zone {
            self.gate().record_read(&place.real, permit);
        }
        Ok(target)
    }

    pub(super) fn create_folder(&self, spelled: PathBuf) -> io::Result<()> {
        // `mkdir -p` tries each folder on the way down, and must hear that it exists.
        let is_visible = self.is_above(&spelled)
            || self
                .policy()
                .decide(&spelled, &spelled, Access::Read)
                .is_ok();
        if is_visible {
            self.see(&spelled)?;
        }
        if is_visible && no_links::stat(&spelled).is_ok_and(|found| found.is_some()) {
            return Err(Errno::EXIST.into());
        }
        let Place { real, zone, .. } = self.locate_name(spelled)?;
        if no_links::stat(&self.staged_or_real(&real))?.is_some() {
            return Err(Errno::EXIST.into());
        }
        self.charge(NAME_BYTES)?;
        let Zone::Granted(permit) = zone else {
            return no_links::create_folder(&real);
        };
        self.refuse_if_watched(&real)?;
        let action = Action::Write { path: real.clone() };
        self.with_journal(|journal| journal.create_folder(&real))?;
        if permit.protected {
            self.changes().pending.folders.push(real);
        } else {
            self.gate().allow(action, permit.basis());
        }
        Ok(())
    }

    pub(super) fn remove_folder(&self, spelled: PathBuf) -> io::Result<()> {
        let Place { real, zone, .. } = self.locate_name(spelled)?;
        let Zone::Granted(permit) = zone else {
            return no_links::remove_folder(&real);
        };
        let action = Action::Delete { path: real.clone() };
        self.refuse_if_workspace(&real, &action)?;
        if no_links::kind(&existing(&real)?) != FileType::Directory {
            return Err(Errno::NOTDIR.into());
        }
        self.refuse_unless_empty(&real)?;
        let protected = permit.protected.then(|| (real.clone(), None));
        self.change(action.clone(), permit, protected.as_slice(), || {
            self.with_journal(|journal| journal.remove_folder(&real))
        })
    }

    /// A listing leaves out what is hidden, so a folder can look empty and not be.
    fn refuse_unless_empty(&self, folder: &Path) -> io::Result<()> {
        self.see_names(folder)?;
        let Some(entry) = std::fs::read_dir(folder)?.next().transpose()? else {
            return if self.staged_in(folder).is_empty() {
                Ok(())
            } else {
                Err(Errno::NOTEMPTY.into())
            };
        };
        let path = entry.path();
        if let Err(refusal) = self.policy().decide(&path, &path, Access::Write) {
            self.refuse(&path, Access::Write, refusal);
        }
        Err(Errno::NOTEMPTY.into())
    }

    pub(super) fn remove_file(&self, spelled: PathBuf) -> io::Result<()> {
        let Place { real, zone, .. } = self.locate_name(spelled)?;
        let Zone::Granted(permit) = zone else {
            return no_links::remove_file(&real);
        };
        let was_staged = self.changes().pending.files.remove(&real).is_some();
        match no_links::stat(&real)?.as_ref().map(no_links::kind) {
            None if was_staged => return Ok(()),
            None => return Err(Errno::NOENT.into()),
            Some(FileType::Directory) => return Err(Errno::ISDIR.into()),
            Some(_) => {}
        }
        let action = Action::Delete { path: real.clone() };
        let protected = permit.protected.then(|| (real.clone(), None));
        self.change(action.clone(), permit, protected.as_slice(), || {
            self.keep_and_remove(&real, permit, action)
        })
    }

    pub(super) fn rename(&self, from: PathBuf, to: PathBuf) -> io::Result<()> {
        let (from, to) = (self.locate_name(from)?, self.locate_name(to)?);
        let (source, target) = match (from.zone, to.zone) {
            (Zone::Granted(source), Zone::Granted(target)) => (source, target),
            (Zone::Scratch, Zone::Scratch) => return no_links::rename(&from.real, &to.real),
            _ => return Err(Errno::XDEV.into()),
        };
        let (from, to) = (from.real.as_path(), to.real.as_path());
        let action = Action::Rename {
            path: from.to_owned(),
            target: to.to_owned(),
        };
        self.refuse_if_workspace(from, &action)?;
        self.refuse_if_above_own(from)?;
        self.refuse_if_above_own(to)?;
        self.settle_protected_under(from)?;
        self.settle_protected_under(to)?;
        let moved = existing(from)?;
        if from == to {
            return Ok(());
        }
        self.charge(NAME_BYTES)?;
        if no_links::kind(&moved) != FileType::RegularFile {
            self.refuse_if_watched(to)?;
        }
        let is_watched = self.tell_watcher(to)?;
        let is_folder = no_links::kind(&moved) == FileType::Directory;
        // Where letter case does not count, a file can be renamed onto itself.
        let is_respelled = |found: &Stat| {
            no_links::is_same_file(found, &moved) && (is_folder || moved.st_nlink == 1)
        };
        let replaced = no_links::stat(to)?.filter(|found| !is_respelled(found));
        match (
            is_folder,
            replaced
                .as_ref()
                .map(|found| no_links::kind(found) == FileType::Directory),
        ) {
            (true, _) if to.starts_with(from) => return Err(Errno::INVAL.into()),
            (true, Some(false)) => return Err(Errno::NOTDIR.into()),
            (false, Some(true)) => return Err(Errno::ISDIR.into()),
            _ => {}
        }
        let mut protected = Vec::new();
        protected.extend(
            target
                .protected
                .then(|| (to.to_owned(), Some(from.to_owned()))),
        );
        protected.extend(source.protected.then(|| (from.to_owned(), None)));
        for part in self.judge_move(from, to, no_links::kind(&moved))? {
            if protected.first() != Some(&part) {
                protected.push(part);
            }
        }
        self.change(action.clone(), target, &protected, || {
            match replaced {
                Some(_) if is_folder => {
                    self.see_names(to)?;
                    self.with_journal(|journal| journal.remove_folder(to))?
                }
                Some(_) => self.keep_and_remove(to, target, action.clone())?,
                None => {}
            }
            let renamed = match is_watched && !self.is_own(from) {
                // The host rewrites a watched file outside the journal, so an undo could not rename it back.
                true => no_links::open(from, OFlags::RDONLY).and_then(|file| {
                    self.replace_with_copy((from, to), source, action.clone(), file, false)
                        .map(drop)
                }),
                false => self.with_journal(|journal| journal.rename(from, to, is_folder)),
            };
            renamed.map_err(|error| {
                if replaced.is_some() {
                    self.abandon(&error)
                } else {
                    error
                }
            })
        })?;
        // The host reads a watched file into later prompts, so moving one there is as good as reading it.
        if !self.changes().watches.is_empty() {
            self.gate().mark_private();
        }
        self.follow_rename(from, to, !protected.is_empty());
        Ok(())
    }

    /// A yes covered the content that was shown, so handles to it stop working.
    fn follow_rename(&self, from: &Path, to: &Path, close: bool) {
        let mut changes = self.changes();
        for (rest, shared) in take_under(&mut changes.originals, from) {
            let mut original = lock(&shared);
            original.path = to.iter().chain(&rest).collect();
            if close {
                original.saved = Saved::Closed;
            } else {
                changes
                    .originals
                    .insert(original.path.clone(), shared.clone());
            }
        }
    }

    /// Whether this call made the file, which then has no original.
    fn is_own(&self, path: &Path) -> bool {
        let original = self.changes().originals.get(path).cloned();
        original.is_some_and(|original| lock(&original).saved == Saved::NotNeeded)
    }

    pub(super) fn keep_and_remove(
        &self,
        path: &Path,
        permit: PathGrant<'_>,
        action: Action,
    ) -> io::Result<()> {
        let original = self.changes().originals.get(path).cloned();
        if original.as_ref().is_some_and(|it| lock(it).is_disturbed()) {
            return Err(self.spare_users_save(path));
        }
        let stat = existing(path)?;
        match no_links::kind(&stat) {
            _ if self.is_own(path) => {
                self.with_journal(|journal| journal.remove_own(path))?;
            }
            FileType::RegularFile | FileType::Symlink => {
                self.make_room(stat.st_size.unsigned_abs(), action.clone())?;
                self.with_journal(|journal| journal.remove(path, &stat, permit.root()))?;
                // The file now is the journal's copy.
                original.inspect(|original| lock(original).saved = Saved::Closed);
            }
            _ => return Err(self.refuse_special(action)),
        }
        self.changes().originals.remove(path);
        Ok(())
    }

    /// An operation failed half way, and only a rollback puts that right.
    pub(super) fn abandon(&self, error: &io::Error) -> io::Error {
        if self.ends_the_call(error) {
            return Errno::CANCELED.into();
        }
        self.gate().cut_off(
            Status::Trap,
            format!("a file could not be replaced: {error}"),
        )
    }

    pub(super) fn refuse_if_above_own(&self, path: &Path) -> io::Result<()> {
        if self.policy().holds_own_files(path) {
            return Err(self.refuse(path, Access::Write, Refusal::Own));
        }
        Ok(())
    }

    pub(super) fn refuse_if_workspace(&self, path: &Path, action: &Action) -> io::Result<()> {
        if self.gate().scope().workspace.starts_with(path) {
            return Err(self.gate().refuse(
                action.clone(),
                "the workspace itself stays where it is",
                None,
            ));
        }
        Ok(())
    }
}

fn existing(path: &Path) -> io::Result<Stat> {
    Ok(no_links::stat(path)?.ok_or(Errno::NOENT)?)
}

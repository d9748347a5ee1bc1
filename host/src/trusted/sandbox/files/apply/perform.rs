//! Makes the changes that have been judged, through the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use rustix::fs::{FileType, OFlags};

use super::{Judged, Made};
use crate::trusted::Status;
use crate::trusted::policy::Action;
use crate::trusted::sandbox::files::Files;
use crate::trusted::sandbox::files::original::{Original, Saved};
use crate::trusted::sandbox::journal::{Journal, built};
use crate::trusted::sandbox::no_links::{self, kind};

/// The record names this many changes. The rest, git's data and what was built are counted.
const NAMED_CHANGES: usize = 200;

impl Files {
    pub(super) fn perform(&self, judged: &[Judged]) -> Result<()> {
        for one in judged {
            let path = &one.change.path;
            let done = self.gate().check().and_then(|()| self.perform_one(one));
            // Only a rollback takes back the ones before it.
            let cut_off = |error: &io::Error| {
                if !self.ends_the_call(error) {
                    let reason = format!("cannot change {}: {error}", path.display());
                    self.gate().cut_off(Status::Trap, reason);
                }
            };
            done.inspect_err(cut_off)
                .context("they could not all be made")?;
        }
        let lasting = judged.iter().filter(|one| !one.is_built);
        let roots = BTreeSet::from_iter(lasting.map(|one| one.permit.root()));
        roots.into_iter().for_each(sync_in_background);
        let (mut named, mut counted) = (0, BTreeMap::new());
        // A question has recorded each of the others.
        for one in judged.iter().filter(|one| !one.permit.protected) {
            if one.is_built || one.is_git_data || named == NAMED_CHANGES {
                counted
                    .entry(one.permit.root())
                    .or_insert((one.permit, 0))
                    .1 += 1;
            } else {
                named += 1;
                self.gate().allow(one.change.action(), one.permit.basis());
            }
        }
        for (root, (permit, count)) in counted {
            let path = root.to_owned();
            self.gate()
                .allow(Action::ChangeMore { path, count }, permit.basis());
        }
        Ok(())
    }

    fn perform_one(&self, one: &Judged) -> io::Result<()> {
        let (change, path) = (one.change, one.change.path.as_path());
        let file = self.with_journal(|journal| {
            match change.old {
                Some(old) if kind(&old) == FileType::Directory => journal.remove_folder(path)?,
                Some(old) if one.was_built => {
                    journal.remove_built(path, &old, one.permit.root())?
                }
                Some(old) => journal.remove(path, &old, one.permit.root())?,
                None => {}
            }
            if one.is_built {
                journal.built_paths.insert(path.to_owned());
            }
            (change.new.as_ref()).map_or(Ok(None), |made| make(journal, path, made, one.is_built))
        })?;
        if let Some(file) = file {
            // The commit then notices a save of the user's from now on.
            let mut original = Original::new(path.to_owned(), Saved::NotNeeded, None);
            original.change(&file, || Ok(()))?;
            self.changes()
                .originals
                .insert(path.to_owned(), Arc::new(Mutex::new(original)));
        }
        Ok(())
    }
}

/// In the jail, the program's own syncs did nothing.
fn sync_in_background(_root: &Path) {
    #[cfg(target_os = "linux")]
    if let Ok(root) = no_links::open(_root, OFlags::RDONLY) {
        let _ = std::thread::Builder::new().spawn(|| rustix::fs::syncfs(root));
    }
}

/// Gives a regular file's handle. No set-id or sticky bit is kept, and the owner can always read.
fn make(
    journal: &mut Journal,
    path: &Path,
    made: &Made,
    is_built: bool,
) -> io::Result<Option<File>> {
    let mode = |owners: u32| Permissions::from_mode(no_links::mode(&made.stat) & 0o777 | owners);
    match kind(&made.stat) {
        FileType::Symlink => journal
            .create_link(path, &made.source.read_link()?)
            .map(|()| None),
        FileType::Directory => {
            journal.create_folder(path)?;
            no_links::open(path, OFlags::DIRECTORY)?.set_permissions(mode(0o700))?;
            Ok(None)
        }
        _ => {
            let mut file = no_links::open(&made.source, OFlags::RDONLY)?;
            // Both were the program's to set, and neither is true of the file in its new place.
            built::unmark(&file)?;
            let _ = rustix::fs::fremovexattr(&file, "user.overlay.origin");
            file.set_permissions(mode(0o600))?;
            // Only builds keep their hard links, since one could tie a protected file to another.
            let may_move = made.stat.st_nlink == 1 || is_built;
            if !may_move || !journal.move_in(&made.source, path)? {
                let mut copy = journal.create(path)?;
                copy.set_permissions(mode(0o600))?;
                io::copy(&mut file, &mut copy)?;
                copy.set_modified(file.metadata()?.modified()?)?;
                file = copy;
            }
            if is_built {
                built::mark(&file, &made.stat);
            }
            if no_links::mode(&made.stat) & 0o200 == 0 {
                file.set_permissions(mode(0o400))?;
            }
            Ok(Some(file))
        }
    }
}

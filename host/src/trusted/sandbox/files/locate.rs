//! From the path that a guest wrote to a place that it may touch.

use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

use super::Files;
use crate::trusted::policy::{Access, Action, PathGrant, Refusal};
use crate::trusted::sandbox::no_links;
use crate::trusted::sandbox::resolve::{join_lexically, resolve_path};

const SCRATCH: &str = "/tmp";
const PATH_BYTES: usize = 4096;

pub struct Place<'a> {
    pub spelled: PathBuf,
    pub real: PathBuf,
    pub zone: Zone<'a>,
}

#[derive(Clone, Copy)]
pub enum Zone<'a> {
    Granted(PathGrant<'a>),
    /// The call's private /tmp: not journalled, not recorded.
    Scratch,
    /// A folder above a grant. It shows nothing but the way down.
    Above,
}

impl Files {
    /// WASI's libc hands over `notes.txt` and `/notes.txt` alike, so for a guest that has
    /// not asked where it starts, the host decides which was meant.
    pub(super) fn base_of_ambiguous(&self, path: &Path) -> &Path {
        let (root, workspace) = (Path::new("/"), self.gate().scope().workspace.as_path());
        let Some(Component::Normal(first)) =
            path.components().find(|part| *part != Component::CurDir)
        else {
            return workspace;
        };
        let absolute = join_lexically(root, path);
        let is_known = |known: &Path| {
            known != root && (absolute.starts_with(known) || known.starts_with(&absolute))
        };
        let exists_in = |folder: &Path| folder.join(first).symlink_metadata().is_ok();
        if is_known(workspace)
            || self.policy().roots().any(is_known)
            || (exists_in(root) && !exists_in(workspace))
        {
            root
        } else {
            workspace
        }
    }

    /// For reading, or for writing a file's content. Records the refusal when it is out of reach.
    pub(super) fn locate(
        &self,
        spelled: PathBuf,
        follow: bool,
        access: Access,
    ) -> io::Result<Place<'_>> {
        let mut place = self.seen(self.place_of(spelled, follow, access)?)?;
        if let (Zone::Granted(permit), Access::Write) = (&mut place.zone, access) {
            // It is staged, and its content then decides whether it needs a yes.
            permit.protected |= self.guards_head(&place.real);
        }
        Ok(place)
    }

    /// For making a folder, and for a delete or a rename.
    pub(super) fn locate_name(&self, spelled: PathBuf) -> io::Result<Place<'_>> {
        self.seen(self.place_of(spelled, false, Access::Write)?)
    }

    fn seen<'a>(&self, place: Place<'a>) -> io::Result<Place<'a>> {
        if let Zone::Granted(_) = place.zone {
            self.see(&place.real)?;
        }
        Ok(place)
    }

    /// Like `locate`, but it does not wait for a call that is changing the place.
    pub(super) fn place_of(
        &self,
        spelled: PathBuf,
        follow: bool,
        access: Access,
    ) -> io::Result<Place<'_>> {
        self.gate().check()?;
        if spelled.as_os_str().len() > PATH_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        let real = match (follow, spelled.parent(), spelled.file_name()) {
            (false, Some(parent), Some(name)) => resolved(parent)?.join(name),
            _ => resolved(&spelled)?,
        };
        if let Some(real) = self.in_scratch(&spelled, &real)? {
            return Ok(Place {
                spelled,
                real,
                zone: Zone::Scratch,
            });
        }
        // The record and the journal hold paths as text.
        real.to_str().ok_or(Errno::ILSEQ)?;
        let decided = match access {
            Access::Read => self.policy().decide(&spelled, &real, access),
            Access::Write => self.decide_change(&spelled, &real),
        };
        let zone = match decided {
            Ok(permit) => Zone::Granted(permit),
            Err(Refusal::Outside) if access == Access::Read && self.is_above(&real) => Zone::Above,
            Err(Refusal::Own)
                if access == Access::Read && self.policy().leads_to_a_skill(&real) =>
            {
                Zone::Above
            }
            Err(refusal) => return Err(self.refuse(&real, access, refusal)),
        };
        if access == Access::Write {
            self.tell_watcher(&real)?;
        }
        Ok(Place {
            spelled,
            real,
            zone,
        })
    }

    /// Comes before each change, and says whether the path is watched. An error has been recorded as
    /// a refusal.
    pub(super) fn tell_watcher(&self, real: &Path) -> io::Result<bool> {
        let gate = self.gate();
        let Some(watcher) = gate.shared.watcher.get() else {
            return Ok(false);
        };
        let refuse = |error| gate.refuse(Action::Write { path: real.into() }, error, None);
        let watch = (watcher.before_change(real, &gate.scope().flow)).map_err(refuse)?;
        let is_watched = watch.is_some();
        self.changes().watches.extend(watch);
        Ok(is_watched)
    }

    /// Comes before a folder or a link is put at a path. The host would set it aside, out of undo's reach.
    pub(super) fn refuse_if_watched(&self, real: &Path) -> io::Result<()> {
        if self.tell_watcher(real)? {
            let reason = "hotcell keeps records in a file of this name, so it must be a plain file";
            return Err((self.gate()).refuse(Action::Write { path: real.into() }, reason, None));
        }
        Ok(())
    }

    pub(super) fn refuse(&self, real: &Path, access: Access, refusal: Refusal) -> io::Error {
        let path = real.to_owned();
        let action = match access {
            Access::Read => Action::Read { path },
            Access::Write => Action::Write { path },
        };
        self.gate()
            .refuse(action, refusal, refusal.flag(real, access))
    }

    /// The workspace counts even when it is not granted, since guests start there.
    pub(super) fn is_above(&self, real: &Path) -> bool {
        self.policy().leads_to_a_grant(real) || self.gate().scope().workspace.starts_with(real)
    }

    /// A grant under the host's /tmp stays visible at its own path.
    fn in_scratch(&self, spelled: &Path, real: &Path) -> io::Result<Option<PathBuf>> {
        let Some(rest) = spelled
            .strip_prefix(SCRATCH)
            .ok()
            .filter(|_| self.gate().grants().scratch)
        else {
            return Ok(None);
        };
        let host_tmp = resolved(Path::new(SCRATCH))?;
        let mounts: Vec<&Path> = self
            .policy()
            .roots()
            .filter_map(|root| root.strip_prefix(&host_tmp).ok())
            .collect();
        if mounts
            .iter()
            .any(|mount| rest.starts_with(mount) || real.starts_with(host_tmp.join(mount)))
        {
            return Ok(None);
        }
        let scratch = self.spare()?.join("tmp");
        if !scratch.exists() {
            for way_down in mounts
                .iter()
                .filter_map(|mount| mount.parent())
                .chain([Path::new("")])
            {
                std::fs::create_dir_all(scratch.join(way_down))?;
            }
        }
        Ok(Some(join_lexically(&scratch, rest)))
    }
}

fn resolved(path: &Path) -> io::Result<PathBuf> {
    if no_links::is_surely_plain(path) {
        Ok(path.to_owned())
    } else {
        resolve_path(Path::new("/"), path)
    }
}

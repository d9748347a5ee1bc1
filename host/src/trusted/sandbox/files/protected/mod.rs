//! Changes to the protected list. A write is staged until the call ends, so that the
//! question can show the whole of it.

mod git;
mod git_config;
mod git_data;
mod moves;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{FileType, OFlags};
use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::Files;
use crate::trusted::policy::{Access, Action, PathGrant, Refusal, Subject, path_flag};
use crate::trusted::sandbox::journal::{Content, take_under, unified_diff};
use crate::trusted::sandbox::no_links;
use crate::trusted::sandbox::resolve::is_on_the_way_to_a_grant;
use crate::trusted::sync::lock;
use git::{GitFiles, is_named_head};
pub use git::{index_of, is_obeyed_beside, is_valid_head};
pub use git_data::looks_like_git_data;

const SHOWN_AT_MOST: usize = 4 << 20;

#[derive(Default)]
pub struct Pending {
    /// Each protected file that was written, and where its new content waits.
    pub files: BTreeMap<PathBuf, PathBuf>,
    /// Protected folders that were made. They are empty, and go again unless there is a yes.
    pub folders: Vec<PathBuf>,
    /// Found at the call's first change, so that a call that only reads pays nothing for it.
    git: Option<GitFiles>,
    /// Taken once the call moves a hidden file.
    no_jails: Option<File>,
}

/// A protected path, and where its new content is. `None` deletes it, and the path itself shows it as it is.
pub type Replacement = (PathBuf, Option<PathBuf>);

impl Files {
    /// The policy's verdict on a change, with the rules that depend on what is on the disk.
    pub(super) fn decide_change(
        &self,
        spelled: &Path,
        real: &Path,
    ) -> Result<PathGrant<'_>, Refusal> {
        let mut permit = self.policy().decide(spelled, real, Access::Write)?;
        if is_on_the_way_to_a_grant(real) && real.is_symlink() {
            return Err(Refusal::MovesAGrant);
        }
        permit.protected |= self.is_gits(real, permit);
        Ok(permit)
    }

    pub(super) fn is_gits(&self, real: &Path, permit: PathGrant<'_>) -> bool {
        self.with_git(|git| git.protects(real, permit, false))
    }

    /// If the path is among git's data: its name in the repository, and that repository's checkout.
    pub(super) fn git_data_at<'a>(&self, real: &'a Path) -> Option<(&'a Path, PathBuf)> {
        let found = self.with_git(|git| git.name_in_repository(real));
        found.filter(|(name, _)| git_data::is_data(name))
    }

    /// Whether a link here could give something protected a name that is not.
    pub(super) fn gives_a_second_name(&self, real: &Path) -> bool {
        self.policy().has_listed_under(real) || self.with_git(|git| git.has_any_under(real))
    }

    fn with_git<T>(&self, work: impl FnOnce(&mut GitFiles) -> T) -> T {
        let find = || {
            let workspace = self.gate().scope().workspace.as_path();
            let nested = self.gate().shared.layout.nested_checkouts(workspace);
            GitFiles::find(nested.iter().map(PathBuf::as_path).chain([workspace]))
        };
        work(self.changes().pending.git.get_or_insert_with(find))
    }

    /// Whether a file here could make its folder a repository, with no grant that names it.
    pub(super) fn guards_head(&self, real: &Path) -> bool {
        is_named_head(real)
            && (self.policy().decide(real, real, Access::Write))
                .is_ok_and(|permit| self.with_git(|git| git.protects(real, permit, true)))
    }

    /// A yes to a new `HEAD` is a yes to the config and hooks beside it, so they are shown too.
    pub(super) fn obeyed_beside(&self, head: &Path) -> Vec<Replacement> {
        let hooks = git::entries(&head.with_file_name("hooks"), |_| true);
        let beside = git::OBEYED.map(|name| head.with_file_name(name));
        (beside.into_iter().chain(hooks))
            .filter(|path| no_links::stat(path).is_ok_and(|found| found.is_some()))
            .filter(|path| self.policy().decide(path, path, Access::Read).is_ok())
            .map(|path| (path.clone(), Some(path)))
            .collect()
    }

    /// The call itself sees what it staged.
    pub(super) fn staged_or_real(&self, real: &Path) -> PathBuf {
        self.changes()
            .pending
            .files
            .get(real)
            .map_or(real, PathBuf::as_path)
            .to_owned()
    }

    /// The names in a folder that exist only as staged files.
    pub(super) fn staged_in(&self, folder: &Path) -> Vec<String> {
        let changes = self.changes();
        let staged = changes
            .pending
            .files
            .keys()
            .filter(|path| path.parent() == Some(folder) && !path.exists());
        staged
            .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()))
            .collect()
    }

    pub(super) fn stage(&self, real: &Path, truncate: bool) -> io::Result<PathBuf> {
        if let Some(staged) = self.changes().pending.files.get(real) {
            return Ok(staged.clone());
        }
        no_links::open(real.parent().unwrap_or(real), OFlags::DIRECTORY)?;
        let (mut copy, staged) = tempfile::NamedTempFile::new_in(self.spare()?)?.keep()?;
        if let Some(stat) = no_links::stat(real)?.filter(|_| !truncate) {
            self.charge(stat.st_size.unsigned_abs())?;
            io::copy(&mut no_links::open(real, OFlags::RDONLY)?, &mut copy)?;
        }
        self.changes()
            .pending
            .files
            .insert(real.to_owned(), staged.clone());
        Ok(staged)
    }

    /// Makes a change to names and records it, after a yes if any of `protected` is part of it.
    pub(super) fn change(
        &self,
        action: Action,
        permit: PathGrant<'_>,
        protected: &[Replacement],
        perform: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        if protected.is_empty() {
            perform()?;
            self.gate().allow(action, permit.basis());
        } else if self.approve(&action, protected)? {
            perform()?;
        } else {
            return Err(Errno::ACCESS.into());
        }
        Ok(())
    }

    fn approve(&self, action: &Action, replacements: &[Replacement]) -> io::Result<bool> {
        self.approve_under("", action, replacements)
    }

    /// `heading` comes before the diff.
    pub(super) fn approve_under(
        &self,
        heading: &str,
        action: &Action,
        replacements: &[Replacement],
    ) -> io::Result<bool> {
        let Some(shown) = subject(heading, action, replacements)? else {
            let flag = replacements
                .first()
                .map(|(path, _)| path_flag("allow-write", path));
            self.gate().refuse(
                action.clone(),
                "it is protected, and too large to show in a question",
                flag,
            );
            return Ok(false);
        };
        if !self.gate().ask_blocking(shown.clone()) {
            return Ok(false);
        }
        if subject(heading, action, replacements)? != Some(shown) {
            self.gate().refuse(
                action.clone(),
                "it changed while the user was being asked",
                None,
            );
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn settle_protected(&self) -> io::Result<()> {
        self.settle_protected_under(Path::new("/"))?;
        // An interrupt during a question rolls the whole call back.
        match self.changes().journal {
            Some(_) if self.gate().stop_token().is_cancelled() => self.gate().check(),
            _ => Ok(()),
        }
    }

    pub(super) fn settle_protected_under(&self, folder: &Path) -> io::Result<()> {
        let mut changes = self.changes();
        let files = take_under(&mut changes.pending.files, folder);
        let folders: Vec<PathBuf> = changes
            .pending
            .folders
            .extract_if(.., |made| made.starts_with(folder))
            .collect();
        drop(changes);
        let mut asked: Vec<PathBuf> = Vec::new();
        for (rest, staged) in files {
            let real: PathBuf = folder.iter().chain(&rest).collect();
            self.settle_file(&real, staged)?;
            asked.push(real);
        }
        for made in folders.into_iter().rev() {
            // A folder shares the answer for what was put in it, or was to be.
            let is_filled = std::fs::read_dir(&made).is_ok_and(|mut names| names.next().is_some());
            let is_answered = asked.iter().any(|path| path.starts_with(&made));
            let action = Action::Write { path: made.clone() };
            if !is_filled
                && (is_answered || !self.approve(&action, &[(made.clone(), Some(made.clone()))])?)
            {
                let _ = no_links::remove_folder(&made);
            }
            asked.push(made);
        }
        Ok(())
    }

    fn settle_file(&self, real: &Path, staged: PathBuf) -> io::Result<()> {
        let action = Action::Write {
            path: real.to_owned(),
        };
        let permit = self.decide_change(real, real).map_err(|_| Errno::ACCESS)?;
        let mut shown = vec![(real.to_owned(), Some(staged.clone()))];
        let mut by = None;
        if is_named_head(real) && !permit.protected {
            match is_valid_head(&staged) {
                true => shown.extend(self.obeyed_beside(real)),
                false => by = Some(permit.basis()),
            }
        }
        if digest(real)? == digest(&staged)? || (by.is_none() && !self.approve(&action, &shown)?) {
            return Ok(());
        }
        let (file, original) = self.open_journalled(real, permit, by, true)?;
        let copy = || {
            io::Seek::rewind(&mut &file)?;
            io::copy(&mut File::open(staged)?, &mut &file).map(drop)
        };
        lock(&original)
            .change(&file, copy)
            .map_err(|error| self.abandon(&error))
    }
}

/// `None` when it cannot all be shown.
fn subject(
    heading: &str,
    action: &Action,
    replacements: &[Replacement],
) -> io::Result<Option<Subject>> {
    let (mut diff, mut pinned) = (heading.to_owned(), Sha256::new());
    for (path, source) in replacements {
        let new = source
            .as_deref()
            .map_or(Ok(Content::Missing), |source| Content::of(source, None))?;
        let name = path.to_string_lossy();
        if matches!(new, Content::Large(_)) || diff.len() > SHOWN_AT_MOST {
            return Ok(None);
        }
        let old = match Content::of(path, None)? {
            _ if source.as_ref() == Some(path) => Content::Missing,
            // With nothing to compare it with, all of the new content is shown.
            Content::Large(_) | Content::Folder if matches!(new, Content::Bytes(_)) => {
                Content::Missing
            }
            old => old,
        };
        diff += &unified_diff(&name, &old.spelled_out(), &name, &new.spelled_out());
        pinned.update(path.as_os_str().as_encoded_bytes());
        pinned.update(
            source
                .as_deref()
                .map(digest)
                .transpose()?
                .flatten()
                .unwrap_or_default(),
        );
    }
    Ok(Some(Subject::ProtectedChange {
        action: action.clone(),
        path: replacements
            .first()
            .map(|(path, _)| path.clone())
            .unwrap_or_default(),
        diff,
        content_sha256: hex::encode(pinned.finalize()),
        moves_a_link: (replacements.iter()).any(|(path, source)| {
            source
                .as_ref()
                .is_some_and(|source| source != path && source.is_symlink())
        }),
    }))
}

/// `None` when it is not a regular file.
pub fn digest(path: &Path) -> io::Result<Option<Vec<u8>>> {
    if no_links::stat(path)?.is_none_or(|stat| no_links::kind(&stat) != FileType::RegularFile) {
        return Ok(None);
    }
    let mut hasher = Sha256::new();
    io::copy(&mut no_links::open(path, OFlags::RDONLY)?, &mut hasher)?;
    Ok(Some(hasher.finalize().to_vec()))
}

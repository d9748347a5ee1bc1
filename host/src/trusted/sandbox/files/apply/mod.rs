//! Makes what a jailed program changed the call's own changes. All of them are judged before the
//! first is made, so a refusal costs nothing.

mod builds;
mod conflicts;
mod links;
mod perform;
mod questions;
mod staging;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rustix::fs::{FileType, Stat};

use super::Files;
use crate::trusted::policy::{Access, Action, PathGrant, Refusal};
use crate::trusted::sandbox::journal::{Time, built};
use crate::trusted::sandbox::no_links::kind;
use builds::{IgnoreRules, build_folder};
use conflicts::{changes_nothing, drop_what_others_changed};

/// What stands at `path`, if anything, makes way for `new`, if anything.
pub struct LayerChange {
    pub path: PathBuf,
    pub old: Option<Stat>,
    pub new: Option<Made>,
    /// `old` may have been written since the start, but it says what it said then.
    pub is_old_the_same: bool,
    /// There is no `old`, but there was at the start.
    pub has_vanished: bool,
}

/// A file, link or empty folder to make. `source` is in the jail's layer.
pub struct Made {
    pub source: PathBuf,
    pub stat: Stat,
}

/// Each changed path, with what is to stand there.
type Afterwards<'a> = HashMap<&'a Path, Option<&'a Made>>;

struct Judged<'a> {
    change: &'a LayerChange,
    permit: PathGrant<'a>,
    is_git_data: bool,
    /// A command made the old file, and nobody has touched it since.
    was_built: bool,
    /// The new one will count so.
    is_built: bool,
}

impl LayerChange {
    pub fn new(path: PathBuf, old: Option<Stat>, new: Option<Made>) -> Self {
        Self {
            path,
            old,
            new,
            is_old_the_same: false,
            has_vanished: false,
        }
    }

    fn removes(&self, wanted: FileType) -> bool {
        self.old.is_some_and(|old| kind(&old) == wanted)
    }

    fn makes(&self, wanted: FileType) -> Option<&Made> {
        self.new.as_ref().filter(|made| kind(&made.stat) == wanted)
    }

    fn action(&self) -> Action {
        let path = self.path.clone();
        match self.new {
            Some(_) => Action::Write { path },
            None => Action::Delete { path },
        }
    }
}

impl Files {
    /// With an error, no change is made, or the call is cut off and so rolled back. `started` is when
    /// the program got its view, and `is_shown` says what it could read outside the grants. Gives a
    /// sentence for each kind of change that was left out.
    pub fn apply(
        &self,
        changes: Vec<LayerChange>,
        started: Time,
        is_shown: &dyn Fn(&Path) -> bool,
    ) -> Result<Vec<String>> {
        let afterwards = changes
            .iter()
            .map(|change| (change.path.as_path(), change.new.as_ref()));
        let afterwards = Afterwards::from_iter(afterwards);
        let mut rules = IgnoreRules::new(&afterwards);
        let (mut judged, mut remarks, mut is_refused) = (Vec::new(), Vec::new(), false);
        for change in &changes {
            self.gate().check()?;
            let path = &change.path;
            ensure!(path.to_str().is_some(), "the name {path:?} is not UTF-8");
            if self.is_a_builds_key(change) {
                let remark = || format!("Hidden files are not kept, such as {}", path.display());
                remarks.extend(remarks.is_empty().then(remark));
                continue;
            }
            match self.judge(change, &afterwards, &mut rules) {
                Ok(one) if changes_nothing(&one)? => {}
                Ok(one) => judged.push(one),
                Err(_) => is_refused = true,
            }
        }
        ensure!(!is_refused, "the host refused one of them");
        remarks.extend(drop_what_others_changed(&mut judged, started)?);
        let mut links = links::LinkJudge::new(self, &afterwards, is_shown);
        for Judged { change, permit, .. } in &mut judged {
            if change.makes(FileType::Symlink).is_some() {
                permit.protected |= !links.is_harmless(&change.path)?;
            }
            // From here on, a change by another call or by the user makes this call lose.
            self.see(&change.path)?;
            if !change.removes(FileType::Directory) {
                self.note(&change.path, change.old);
            }
        }
        self.ask_about(&judged, &afterwards)?;
        self.perform(&judged)?;
        Ok(remarks)
    }

    /// Tests make keys and certificates among a build's files. Those need not cost the other changes.
    fn is_a_builds_key(&self, LayerChange { path, old, .. }: &LayerChange) -> bool {
        let workspace = &self.gate().scope().workspace;
        let is_hidden =
            |path| self.policy().decide(path, path, Access::Write).err() == Some(Refusal::Hidden);
        old.is_none()
            && path.starts_with(workspace)
            && build_folder(workspace, path).is_some()
            && is_hidden(path)
    }

    /// An error has been recorded as a refusal.
    fn judge<'a>(
        &'a self,
        change: &'a LayerChange,
        afterwards: &Afterwards,
        rules: &mut IgnoreRules,
    ) -> io::Result<Judged<'a>> {
        let path = change.path.as_path();
        let refuse = |refusal| self.refuse(path, Access::Write, refusal);
        let mut permit = self.decide_change(path, path).map_err(refuse)?;
        self.refuse_if_above_own(path)?;
        self.refuse_if_workspace(path, &change.action())?;
        let ordinary = [
            FileType::RegularFile,
            FileType::Symlink,
            FileType::Directory,
        ];
        if change
            .old
            .is_some_and(|old| !ordinary.contains(&kind(&old)))
        {
            return Err(self.refuse_special(change.action()));
        }
        match change.new.is_some() && change.makes(FileType::RegularFile).is_none() {
            true => self.refuse_if_watched(path)?,
            false => drop(self.tell_watcher(path)?),
        }
        let is_git_data = permit.protected && self.is_to_git_data(change, afterwards)?;
        permit.protected = !is_git_data && self.needs_a_yes(change, permit);

        let is_ignored =
            !is_git_data && !permit.protected && rules.ignore_change(permit.root(), change);
        let old_file = change.old.filter(|_| change.removes(FileType::RegularFile));
        let was_built = is_ignored && old_file.is_some_and(|old| built::is_marked(path, &old));
        let replaces_users =
            old_file.is_some() && !was_built && build_folder(permit.root(), path).is_none();
        Ok(Judged {
            change,
            permit,
            is_git_data,
            was_built,
            is_built: is_ignored && !replaces_users,
        })
    }

    fn needs_a_yes(&self, change: &LayerChange, permit: PathGrant<'_>) -> bool {
        // Packages ship with editors' settings and workflows, which nothing there obeys.
        let is_harmless =
            || self.policy().is_packaged(&change.path) && !self.is_gits(&change.path, permit);
        self.makes_a_head(change) || permit.protected && !is_harmless()
    }
}

//! Makes what a jailed program changed the call's own changes. All of them are judged before the
//! first is made, so a refusal costs nothing.

mod builds;
mod links;
mod perform;
mod questions;

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rustix::fs::{FileType, Stat};

use super::Files;
use super::protected::digest;
use crate::trusted::policy::{Access, Action, PathGrant, Refusal};
use crate::trusted::sandbox::journal::{GitIndex, Time, built, changed_at};
use crate::trusted::sandbox::no_links::kind;
use builds::{IgnoreRules, build_folder};

/// What stands at `path`, if anything, makes way for `new`, if anything.
pub struct LayerChange {
    pub path: PathBuf,
    pub old: Option<Stat>,
    pub new: Option<Made>,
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
    /// the program got its view, and `is_shown` says what it could read outside the grants.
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
        let (mut judged, mut is_refused) = (Vec::new(), false);
        for change in &changes {
            self.gate().check()?;
            let path = &change.path;
            ensure!(path.to_str().is_some(), "the name {path:?} is not UTF-8");
            match self.judge(change, &mut rules) {
                Ok(one) if changes_nothing(&one)? => {}
                Ok(one) => judged.push(one),
                Err(_) => is_refused = true,
            }
        }
        ensure!(!is_refused, "the host refused one of them");
        let remarks = drop_what_others_changed(&mut judged, started)?;
        let mut links = links::LinkJudge::new(self, &afterwards, is_shown);
        for one in &mut judged {
            let change = one.change;
            if change.makes(FileType::Symlink).is_some() {
                one.permit.protected |= !links.is_harmless(&change.path)?;
            }
            // From here on, a change by another call or by the user makes this call lose.
            self.see(&change.path)?;
            if change
                .old
                .is_none_or(|old| kind(&old) != FileType::Directory)
            {
                self.note(&change.path, change.old);
            }
        }
        self.ask_about(&judged, &afterwards)?;
        self.perform(&judged)?;
        Ok(remarks)
    }

    /// An error has been recorded as a refusal.
    fn judge<'a>(
        &'a self,
        change: &'a LayerChange,
        rules: &mut IgnoreRules,
    ) -> io::Result<Judged<'a>> {
        let (path, old) = (change.path.as_path(), change.old);
        let refuse = |refusal: Refusal| self.refuse(path, Access::Write, refusal);
        let mut permit = self.decide_change(path, path).map_err(refuse)?;
        self.refuse_if_above_own(path)?;
        self.refuse_if_workspace(path, &change.action())?;
        let kinds =
            [old, change.new.as_ref().map(|made| made.stat)].map(|it| it.as_ref().map(kind));
        let is_file = |kind: &Option<FileType>| *kind == Some(FileType::RegularFile);
        let is_link = kinds.contains(&Some(FileType::Symlink));
        if !matches!(
            kinds[0],
            None | Some(FileType::RegularFile | FileType::Symlink | FileType::Directory)
        ) {
            return Err(self.refuse_special(change.action()));
        }
        let source = change
            .makes(FileType::RegularFile)
            .map(|made| made.source.as_path());
        // The program chose the mode, and the host must be able to read the file and mark it.
        if let Some(made) = change
            .new
            .as_ref()
            .filter(|made| is_file(&kinds[1]) && made.stat.st_mode & 0o600 != 0o600)
        {
            std::fs::set_permissions(&made.source, PermissionsExt::from_mode(0o600))?;
        }
        let is_git_data = permit.protected && !is_link && self.is_git_data(path, source);
        if is_git_data {
            permit.protected = false;
        } else if self.makes_a_head(change) {
            permit.protected = true;
        } else if permit.protected && self.policy().is_packaged(path) {
            // Packages ship with editors' settings and workflows, which nothing there obeys.
            permit.protected = self.is_gits(path, permit);
        }
        self.tell_watcher(path)?;
        let is_folder = kinds[1].or(kinds[0]) == Some(FileType::Directory);
        let is_ignored =
            !is_git_data && !permit.protected && rules.ignore(permit.root(), path, is_folder);
        let was_built =
            is_ignored && old.is_some_and(|old| is_file(&kinds[0]) && built::is_marked(path, &old));
        let replaces_users =
            is_file(&kinds[0]) && !was_built && build_folder(permit.root(), path).is_none();
        Ok(Judged {
            change,
            permit,
            is_git_data,
            was_built,
            is_built: is_ignored && !replaces_users,
        })
    }
}

/// overlayfs copies a file into the layer as soon as it is opened for writing, or linked to.
fn changes_nothing(one: &Judged) -> io::Result<bool> {
    let LayerChange { path, old, new } = one.change;
    let (Some(old), Some(Made { source, stat })) = (old, new) else {
        return Ok(false);
    };
    if old.st_mode != stat.st_mode {
        return Ok(false);
    }
    if kind(old) == FileType::Symlink {
        return Ok(path.read_link()? == source.read_link()?);
    }
    if one.is_git_data
        && let (Some(old), Some(new)) = (GitIndex::read(path), GitIndex::read(source))
    {
        return Ok(old.digest == new.digest);
    }
    // Builds go by times, but a new time alone is not worth a question or a copy of git's data.
    let time_counts = !one.is_git_data && !one.permit.protected;
    let time = |it: &Stat| (it.st_mtime, it.st_mtime_nsec);
    Ok(old.st_size == stat.st_size
        && (time(old) == time(stat) || !time_counts)
        && digest(path)? == digest(source)?)
}

/// An editor often builds in the background. That costs a command only its changes in that build's
/// folder. Any other path that has changed under it costs it all.
fn drop_what_others_changed(judged: &mut Vec<Judged>, started: Time) -> Result<Vec<String>> {
    let mut lost = Vec::<&Path>::new();
    for one in judged.iter() {
        let LayerChange { path, old, .. } = one.change;
        // Some file systems keep whole seconds.
        let is_newer = |time: Time| time > started || time == (started.0, 0);
        if old.is_some_and(|old| is_newer(changed_at(&old))) {
            match build_folder(one.permit.root(), path).filter(|_| one.is_built) {
                Some(folder) => lost.extend((!lost.contains(&folder)).then_some(folder)),
                None => bail!(
                    "another call or program changed {} while it ran",
                    path.display()
                ),
            }
        }
    }
    judged.retain(|one| {
        !(one.is_built
            && lost
                .iter()
                .any(|folder| one.change.path.starts_with(folder)))
    });
    let remark = |folder: &&Path| {
        format!(
            "Another program wrote in {} meanwhile, so the changes there are not kept",
            folder.display()
        )
    };
    Ok(lost.iter().map(remark).collect())
}

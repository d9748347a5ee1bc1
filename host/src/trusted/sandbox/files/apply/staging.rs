//! git's data needs no yes, unless it could make the user's own git do what policy refuses. That git
//! commits whatever file the index names, and a `stash` or a `reset` writes out what it stages.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Component, Path};

use rustix::fs::FileType;

use super::{Afterwards, LayerChange};
use crate::trusted::policy::{Access, Action, path_flag};
use crate::trusted::sandbox::files::Files;
use crate::trusted::sandbox::files::protected::is_valid_head;
use crate::trusted::sandbox::journal::{GitIndex, Staged};
use crate::trusted::sandbox::no_links;

impl Files {
    /// Whether it is a change to git's data. An error has been recorded as a refusal.
    pub(super) fn is_to_git_data(
        &self,
        change: &LayerChange,
        afterwards: &Afterwards,
    ) -> io::Result<bool> {
        let is_link =
            change.removes(FileType::Symlink) || change.makes(FileType::Symlink).is_some();
        let Some((name, checkout)) = self.git_data_at(&change.path).filter(|_| !is_link) else {
            return Ok(false);
        };
        let content = change
            .makes(FileType::RegularFile)
            .map(|made| made.source.as_path());
        if name == Path::new("HEAD") {
            // Without one the folder stops being a repository, and its config stops being protected.
            return Ok(content.is_some_and(is_valid_head));
        }
        let Some(content) = content.filter(|_| name == Path::new("index")) else {
            return Ok(true);
        };
        let Some(GitIndex(new)) = GitIndex::read(content) else {
            return Ok(false);
        };
        let old = GitIndex::read(&change.path).map_or(Vec::new(), |index| index.0);
        let old_modes =
            HashMap::<_, _>::from_iter(old.iter().map(|staged| (&staged.name, staged.mode)));
        let old = HashSet::<&Staged>::from_iter(&old);
        for staged in new.iter().filter(|staged| !old.contains(staged)) {
            if !(staged.name.components()).all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"))) {
                return Ok(false);
            }
            let keeps_mode = old_modes.get(&staged.name) == Some(&staged.mode);
            self.judge_staged(staged, &checkout.join(&staged.name), keeps_mode, afterwards)?;
        }
        Ok(true)
    }

    fn judge_staged(
        &self,
        staged: &Staged,
        path: &Path,
        keeps_mode: bool,
        afterwards: &Afterwards,
    ) -> io::Result<()> {
        self.gate().check()?;
        let permit = self.decide_change(path, path);
        let permit = permit.map_err(|refusal| self.refuse(path, Access::Write, refusal))?;
        if staged.is_unmerged() || !(permit.protected || staged.is_link() || self.guards_head(path))
        {
            return Ok(());
        }
        // What stands in the checkout is the user's own, or is being judged itself.
        let (source, found) = match afterwards.get(path) {
            Some(Some(made)) => (made.source.as_path(), Some(made.stat)),
            Some(None) => (path, None),
            None => (path, no_links::stat(path).unwrap_or_default()),
        };
        let has_mode = |found| {
            keeps_mode || (no_links::mode(&found) ^ staged.mode) & 0o100 == 0 || staged.is_link()
        };
        if found.is_some_and(has_mode) && staged.is_content_of(source) {
            return Ok(());
        }
        let reason = "git's index would hold another version than the checkout, of a link or a protected file";
        let flag = permit.protected.then(|| path_flag("allow-write", path));
        Err((self.gate()).refuse(Action::Write { path: path.into() }, reason, flag))
    }
}

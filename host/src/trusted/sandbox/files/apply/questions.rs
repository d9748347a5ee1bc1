//! Asks about those of a jailed program's changes that need a yes.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::fs::FileType;

use super::{Afterwards, Judged, LayerChange};
use crate::trusted::sandbox::files::Files;
use crate::trusted::sandbox::files::protected::{Replacement, is_obeyed_beside, is_valid_head};
use crate::trusted::sandbox::no_links::kind;

impl Files {
    /// Each file has a question of its own, since a yes that stands is remembered by its path.
    pub(super) fn ask_about(&self, judged: &[Judged], afterwards: &Afterwards) -> Result<()> {
        let protected = judged.iter().filter(|one| one.permit.protected);
        let protected = Vec::from_iter(protected.map(|one| one.change));
        let is_folder = |change: &LayerChange| change.makes(FileType::Directory).is_some();
        let paths = |is_wanted: &dyn Fn(&LayerChange) -> bool| {
            let wanted = protected.iter().filter(|change| is_wanted(change));
            BTreeSet::from_iter(wanted.map(|change| change.path.as_path()))
        };
        let gone = paths(&|change| change.new.is_none());
        let folders = paths(&|change| is_folder(change) && change.old.is_none());
        let files = paths(&|change| change.new.is_some() && !is_folder(change));
        let mut is_approved = true;
        for change in &protected {
            let path = change.path.as_path();
            let is_inside = |others: &BTreeSet<&Path>| {
                path.ancestors().skip(1).any(|above| others.contains(above))
            };
            let holds_a_file = files
                .range(path..)
                .next()
                .is_some_and(|file| file.starts_with(path));
            // A folder's deletion covers what was in it, and a new folder shares the answer for its files.
            if is_inside(&gone) || folders.contains(path) && (holds_a_file || is_inside(&folders)) {
                continue;
            }
            let (heading, shown) = self.to_show(change, afterwards);
            is_approved &= self.approve_under(&heading, &change.action(), &shown)?;
        }
        ensure!(is_approved, "one of them needs a yes, and got none");

        let removes = |one: &&Judged| {
            !one.was_built
                && one
                    .change
                    .old
                    .is_some_and(|old| kind(&old) != FileType::Directory)
        };
        let bytes = judged
            .iter()
            .filter(removes)
            .filter_map(|one| one.change.old);
        let bytes = bytes
            .map(|old| old.st_size.unsigned_abs())
            .fold(0, u64::saturating_add);
        if let Some(first) = judged.iter().find(removes) {
            let has_room = self.make_room(bytes, first.change.action()).is_ok();
            ensure!(has_room, "the space for undo (limits.journal_mib) is full");
        }
        Ok(())
    }

    /// Whether it makes a file that could turn its folder into a repository.
    pub(super) fn makes_a_head(&self, change: &LayerChange) -> bool {
        self.guards_head(&change.path)
            && (change.new.as_ref()).is_some_and(|made| is_valid_head(&made.source))
    }

    fn to_show(&self, change: &LayerChange, afterwards: &Afterwards) -> (String, Vec<Replacement>) {
        let LayerChange { path, old, new } = change;
        let mut shown = vec![(path.clone(), new.as_ref().map(|made| made.source.clone()))];
        if self.makes_a_head(change) {
            let unchanged = self.obeyed_beside(path).into_iter();
            shown.extend(unchanged.filter(|(path, _)| !afterwards.contains_key(path.as_path())));
            let made = afterwards
                .iter()
                .filter(|(other, _)| is_obeyed_beside(path, other));
            shown.extend(made.filter_map(|(other, made)| {
                Some((other.to_path_buf(), Some(made.as_ref()?.source.clone())))
            }));
            shown[1..].sort();
        }
        // A mode alone can arm a hook.
        let heading = match (old, new) {
            (Some(old), Some(new)) if old.st_mode != new.stat.st_mode => {
                shown.extend(
                    (kind(old) == FileType::RegularFile)
                        .then(|| (path.clone(), Some(path.clone()))),
                );
                format!(
                    "old mode {:o}\nnew mode {:o}\n",
                    old.st_mode, new.stat.st_mode
                )
            }
            _ => String::new(),
        };
        (heading, shown)
    }
}

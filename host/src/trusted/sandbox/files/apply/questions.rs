//! Asks about those of a jailed program's changes that need a yes.

use anyhow::{Result, ensure};
use rustix::fs::FileType;

use super::{Afterwards, Judged, LayerChange};
use crate::trusted::sandbox::files::Files;
use crate::trusted::sandbox::files::protected::{Replacement, is_obeyed_beside, is_valid_head};
use crate::trusted::sandbox::no_links::kind;

impl Files {
    /// A yes that stands is remembered by its path. So each path has a question of its own, except
    /// what is inside a protected folder that is made or deleted whole.
    pub(super) fn ask_about(&self, judged: &[Judged], afterwards: &Afterwards) -> Result<()> {
        let protected = judged.iter().filter(|one| one.permit.protected);
        let mut protected = Vec::from_iter(protected.map(|one| one.change));
        protected.sort_by_key(|change| &change.path);
        let (mut is_approved, mut rest) = (true, &protected[..]);
        while let [first, ..] = rest {
            let inside = rest.partition_point(|change| change.path.starts_with(&first.path));
            let (mut heading, mut shown) = self.to_show(first, afterwards);
            for change in rest[1..inside].iter().filter(|change| change.new.is_some()) {
                let (more_heading, more) = self.to_show(change, afterwards);
                heading += &more_heading;
                shown.extend(more);
            }
            is_approved &= self.approve_under(&heading, &first.action(), &shown)?;
            rest = &rest[inside..];
        }
        ensure!(is_approved, "one of them needs a yes, and got none");

        let removes = |one: &&Judged| {
            one.change.old.is_some() && !one.was_built && !one.change.removes(FileType::Directory)
        };
        let originals = judged
            .iter()
            .filter(removes)
            .filter_map(|one| one.change.old);
        let bytes = originals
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
        let LayerChange { path, old, new, .. } = change;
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

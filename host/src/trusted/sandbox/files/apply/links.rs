//! Judges the links that a jailed program made. A later run may grant a link's path, and the user's
//! own programs will follow it, so it must lead to nothing that the jail could not have had.

use std::collections::HashSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::Afterwards;
use crate::trusted::policy::{Access, Refusal};
use crate::trusted::sandbox::files::Files;
use crate::trusted::sandbox::no_links;
use crate::trusted::sandbox::resolve::{is_on_the_way_to_a_grant, trail_by};

pub struct LinkJudge<'a> {
    files: &'a Files,
    afterwards: &'a Afterwards<'a>,
    is_shown: &'a dyn Fn(&Path) -> bool,
    /// Folders in which every link has been found harmless.
    cleared: HashSet<PathBuf>,
}

impl<'a> LinkJudge<'a> {
    pub fn new(
        files: &'a Files,
        afterwards: &'a Afterwards<'a>,
        is_shown: &'a dyn Fn(&Path) -> bool,
    ) -> Self {
        Self {
            files,
            afterwards,
            is_shown,
            cleared: HashSet::new(),
        }
    }

    /// An error has been recorded as a refusal.
    pub fn is_harmless(&mut self, link: &Path) -> io::Result<bool> {
        let (files, policy) = (self.files, self.files.policy());
        if is_on_the_way_to_a_grant(link) || policy.roots().any(|root| root.starts_with(link)) {
            return Err(files.refuse(link, Access::Write, Refusal::MovesAGrant));
        }
        if files.gives_a_second_name(link) {
            return Ok(false);
        }
        // A link to a folder also leads wherever the links in that folder do.
        let (mut ahead, mut entered) = (vec![link.to_owned()], HashSet::new());
        while let Some(link) = ahead.pop() {
            files.gate().check()?;
            let Some(end) = self.allowed_end(&link) else {
                return Ok(false);
            };
            if !self.cleared.contains(&end) && entered.insert(end.clone()) {
                let inside = walkdir::WalkDir::new(&end)
                    .follow_root_links(false)
                    .min_depth(1);
                let links = inside
                    .into_iter()
                    .flatten()
                    .filter(|entry| entry.path_is_symlink());
                // The new ones are judged in their own turn.
                let links = links.map(|entry| entry.into_path());
                ahead.extend(links.filter(|link| !self.afterwards.contains_key(link.as_path())));
            }
        }
        self.cleared.extend(entered);
        Ok(true)
    }

    /// Where the link will lead, if that and each link on the way is allowed.
    fn allowed_end(&self, link: &Path) -> Option<PathBuf> {
        let (policy, target) = (self.files.policy(), self.target_of(link)?);
        // After a name, `..` depends on whether that name is a link, which can change.
        let mut names = target
            .components()
            .skip_while(|part| !matches!(part, Component::Normal(_)));
        if names.any(|part| part == Component::ParentDir) {
            return None;
        }
        let trail = trail_by(link, |path| self.target_of(path)).ok()?;
        let is_allowed = |path: &PathBuf| match self.files.decide_change(path, path) {
            Ok(permit) if policy.is_packaged(path) => !self.files.is_gits(path, permit),
            Ok(permit) => !permit.protected,
            Err(Refusal::ReadOnly) => policy.decide(path, path, Access::Read).is_ok(),
            Err(Refusal::Outside) => (self.is_shown)(path),
            Err(_) => false,
        };
        // A package may hold protected names unasked, so no path elsewhere may stand for one.
        let leads_into_a_package = policy.is_packaged(&trail.real) && !policy.is_packaged(link);
        let is_way_allowed = trail
            .links
            .iter()
            .skip(1)
            .chain([&trail.real])
            .all(is_allowed);
        // A toolchain's folder holds what the jail was not shown, and links that lead anywhere.
        let is_granted = policy
            .decide(&trail.real, &trail.real, Access::Read)
            .is_ok();
        (is_way_allowed && !leads_into_a_package && (is_granted || trail.real.is_file()))
            .then_some(trail.real)
    }

    fn target_of(&self, path: &Path) -> Option<PathBuf> {
        match self.afterwards.get(path) {
            Some(made) => made.as_ref()?.source.read_link().ok(),
            None => no_links::link_target(path).ok(),
        }
    }
}

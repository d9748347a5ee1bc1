//! Judges all that a rename moves, by both its names.

use std::io;
use std::path::{Component, Path};

use rustix::fs::FileType;

use super::Replacement;
use crate::trusted::policy::{Access, Action, List, Refusal};
use crate::trusted::sandbox::files::Files;
use crate::trusted::sandbox::jail::keep_jails_out;
use crate::trusted::sandbox::no_links;
use crate::trusted::sandbox::resolve::{is_on_the_way_to_a_grant, join_lexically};

impl Files {
    /// What needs a yes, beyond the two paths themselves being protected.
    pub fn judge_move(
        &self,
        from: &Path,
        to: &Path,
        kind: FileType,
    ) -> io::Result<Vec<Replacement>> {
        let mut asked = Vec::new();
        let mut folders = Vec::new();
        if kind == FileType::Directory {
            folders.push((from.to_owned(), to.to_owned()));
        } else if kind == FileType::Symlink && !self.is_harmless_link(from, to, None)? {
            asked.push((to.to_owned(), Some(from.to_owned())));
        } else if self.guards_head(to) {
            asked.push((to.to_owned(), Some(from.to_owned())));
            asked.extend(self.obeyed_beside(to));
        }
        while let Some((old_folder, new_folder)) = folders.pop() {
            self.gate().check()?;
            let is_asked_about = self.list_of(&old_folder)? == Some(List::Protected);
            for entry in std::fs::read_dir(&old_folder)? {
                let entry = entry?;
                let (old, new) = (entry.path(), new_folder.join(entry.file_name()));
                let kind = entry.file_type()?;
                let is_risky = kind.is_symlink() && !self.is_harmless_link(&old, &new, Some(to))?;
                let lists = (self.list_of(&old)?, self.list_of(&new)?);
                if lists.0 == Some(List::Hidden) {
                    self.keep_jails_out(&old)?;
                }
                let shown = match lists {
                    (Some(List::Hidden), _) if !self.stays_hidden(&new) => {
                        return Err(self.refuse(&old, Access::Write, Refusal::Hidden));
                    }
                    _ if is_risky => Some((new.clone(), Some(old.clone()))),
                    (Some(List::Hidden), _) | (None, None) => None,
                    (Some(_), Some(List::Protected)) if is_asked_about => None,
                    (_, Some(_)) => Some((new.clone(), Some(old.clone()))),
                    (Some(_), None) => Some((old.clone(), None)),
                };
                asked.extend(shown);
                if kind.is_dir() {
                    folders.push((old, new));
                }
            }
        }
        Ok(asked)
    }

    fn keep_jails_out(&self, hidden: &Path) -> io::Result<()> {
        if self.changes().pending.no_jails.is_none() {
            let reason = "a hidden file cannot move while a command runs in the jail";
            let refuse = |_| {
                (self.gate()).refuse(
                    Action::Write {
                        path: hidden.into(),
                    },
                    reason,
                    None,
                )
            };
            self.changes().pending.no_jails = Some(keep_jails_out(self.gate()).map_err(refuse)?);
        }
        Ok(())
    }

    fn list_of(&self, real: &Path) -> io::Result<Option<List>> {
        match self.decide_change(real, real) {
            Ok(permit) => Ok(permit.protected.then_some(List::Protected)),
            Err(Refusal::Hidden) => Ok(Some(List::Hidden)),
            Err(refusal) => Err(self.refuse(real, Access::Write, refusal)),
        }
    }

    /// A grant that names a hidden path was given for the file that was there, not for this one.
    fn stays_hidden(&self, new: &Path) -> bool {
        self.policy().decide(new, new, Access::Read).err() == Some(Refusal::Hidden)
            && !is_on_the_way_to_a_grant(new)
    }

    /// A later run may grant any path, and its grant then leads wherever this link does. That gives
    /// nothing away when the link leads to a file that the tool could have copied, or stays inside
    /// the moved `folder`, whose every link is judged here too.
    fn is_harmless_link(&self, old: &Path, new: &Path, folder: Option<&Path>) -> io::Result<bool> {
        for path in [old, new] {
            if is_on_the_way_to_a_grant(path)
                || self.policy().roots().any(|root| root.starts_with(path))
            {
                return Err(self.refuse(path, Access::Write, Refusal::MovesAGrant));
            }
        }
        let target = no_links::read_link(old)?;
        let target = Path::new(&target);
        // After a name, `..` depends on whether that name is a link.
        let mut names = target
            .components()
            .skip_while(|part| !matches!(part, Component::Normal(_)));
        if names.any(|part| part == Component::ParentDir) {
            return Ok(false);
        }
        let end = join_lexically(new.parent().unwrap_or(new), target);
        let is_file = |stat| no_links::kind(&stat) == FileType::RegularFile;
        Ok((folder.is_some_and(|folder| end.starts_with(folder))
            || no_links::stat(&end).is_ok_and(|found| found.is_some_and(is_file)))
            && self
                .decide_change(&end, &end)
                .is_ok_and(|permit| !permit.protected)
            && !self.gives_a_second_name(new))
    }
}

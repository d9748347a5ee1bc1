//! Finds the skills on disk.

use std::io::{self, ErrorKind};

use cap_fs_ext::DirExt;
use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::{MAIN_FILE, Skill, SkillCatalog, SkillPlace};
use crate::learning::Learning;
use crate::learning::store::read_text;

/// Collections sort their skills into folders, so the search goes this many levels deep.
const DEPTH: usize = 4;
const SKILLS: usize = 300;

impl SkillCatalog {
    fn add(&mut self, skill: Skill) {
        match self.trusted.iter().find(|known| known.name == skill.name) {
            None => self.trusted.push(skill),
            Some(known) if known.place == skill.place => self.problems.push(format!(
                "{} is left out: {} has the same name",
                skill.folder, known.folder
            )),
            // A workspace's skill is meant to hide the user's.
            Some(_) => {}
        }
    }
}

impl Learning {
    pub(super) fn find_skills(&self, place: SkillPlace, root: &str, catalog: &mut SkillCatalog) {
        let mut folders = vec![root.to_owned()];
        while let Some(folder) = folders.pop() {
            if catalog.trusted.len() == SKILLS {
                return catalog
                    .problems
                    .push(format!("only {SKILLS} skills are loaded"));
            }
            match self.read_folder(place, &folder, &mut folders) {
                Ok(Some(skill)) => catalog.add(skill),
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    catalog
                        .problems
                        .push(format!("{folder} is left out: {error}"));
                }
                _ => {}
            }
        }
    }

    /// Reads the folder as a skill. If it is not one, its subfolders are added to `more`.
    fn read_folder(
        &self,
        place: SkillPlace,
        folder: &str,
        more: &mut Vec<String>,
    ) -> io::Result<Option<Skill>> {
        let dir = self.open_folder(place, folder)?;
        let mut inner = Vec::new();
        for entry in dir.entries()? {
            let entry = entry?;
            let (name, kind) = (
                entry.file_name().to_string_lossy().into_owned(),
                entry.file_type()?,
            );
            if name.eq_ignore_ascii_case(MAIN_FILE)
                && !folder.ends_with("/skills")
                && folder != "skills"
            {
                if !kind.is_file() {
                    return Err(io::Error::other(format!(
                        "its {name} is not a regular file"
                    )));
                }
                let text = read_text(entry.open()?)?;
                if text.trim().is_empty() {
                    return Err(io::Error::other(format!("its {name} is empty")));
                }
                return Ok(Some(Skill::parse(place, folder, text)));
            }
            if !name.starts_with('.') && (kind.is_dir() || kind.is_symlink()) {
                inner.push(format!("{folder}/{name}"));
            }
        }
        if folder.matches('/').count() < DEPTH {
            inner.sort();
            more.extend(inner.into_iter().rev());
        }
        Ok(None)
    }

    /// A link in the workspace could lead to a secret, or to a folder that tools write unasked.
    pub(in crate::learning) fn open_folder(
        &self,
        place: SkillPlace,
        folder: &str,
    ) -> io::Result<Dir> {
        if place != SkillPlace::Workspace {
            return Dir::open_ambient_dir(self.home.config.join(folder), ambient_authority());
        }
        let workspace = Dir::open_ambient_dir(&self.workspace, ambient_authority())?;
        folder.split('/').try_fold(workspace, |dir, name| {
            if dir.symlink_metadata(name)?.is_symlink() {
                return Err(io::Error::other(
                    "links are not followed to a workspace's skills",
                ));
            }
            dir.open_dir_nofollow(name)
        })
    }
}

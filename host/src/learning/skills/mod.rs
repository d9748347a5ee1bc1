//! Skills in the agentskills.io format: a folder with a SKILL.md, and any reference files.

mod find;
mod listing;
mod manage;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

pub use listing::ListedSkill;
pub use manage::{Operation, check_name};

use super::store::{ItemFiles, list_files, read_text};
use super::{Actor, Change, Learning, LearningStore, clip, front_matter, mistake};
use crate::trusted::Origin;
use crate::trusted::policy::{List, Marks, list_of};

const MAIN_FILE: &str = "SKILL.md";
const DESCRIPTION_BYTES: usize = 1536;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SkillPlace {
    /// The skill is in the user's config folder.
    User,
    Workspace,
    /// The skill is a draft that waits for review.
    Unreviewed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub place: SkillPlace,
    /// The path starts at the workspace or the config folder. In the config folder it is also the
    /// `item` of the skill's changes.
    pub folder: String,
    /// The whole SKILL.md.
    #[serde(skip)]
    pub text: String,
}

#[derive(Default)]
pub struct SkillCatalog {
    /// These are in force: the workspace's skills, and the user's skills that have other names.
    pub trusted: Vec<Skill>,
    /// These new skills and new versions wait for review.
    pub unreviewed: Vec<Skill>,
    /// Each of these says why a skill was left out.
    pub problems: Vec<String>,
}

impl Skill {
    fn parse(place: SkillPlace, folder: &str, text: String) -> Self {
        let (yaml, body) = front_matter::split(&text);
        let first_line = || {
            body.lines()
                .next()
                .unwrap_or_default()
                .trim_matches(['#', ' '])
                .to_owned()
        };
        let name =
            front_matter::field(&yaml, "name").unwrap_or_else(|| last_part(folder).to_owned());
        let description = front_matter::field(&yaml, "description").unwrap_or_else(first_line);
        Self {
            name: clip(&name, 200),
            description: clip(&description, DESCRIPTION_BYTES),
            place,
            folder: folder.to_owned(),
            text,
        }
    }

    pub fn body(&self) -> String {
        front_matter::split(&self.text).1
    }

    fn is_named(&self, name: &str) -> bool {
        [&*self.name, last_part(&self.folder)]
            .iter()
            .any(|own| own.eq_ignore_ascii_case(name.trim()))
    }
}

impl SkillCatalog {
    /// Returns the version in force and the unreviewed one. At least one of them exists.
    pub fn named(&self, name: &str) -> Result<(Option<&Skill>, Option<&Skill>)> {
        // A folder's name is matched only when no skill has that name.
        let has_name = |skill: &&Skill| skill.name.eq_ignore_ascii_case(name.trim());
        let is_exact = self
            .trusted
            .iter()
            .chain(&self.unreviewed)
            .any(|skill| has_name(&skill));
        let is_meant = |skill: &&Skill| {
            if is_exact {
                has_name(skill)
            } else {
                skill.is_named(name)
            }
        };
        let trusted = self.trusted.iter().find(is_meant);
        let unreviewed = self.unreviewed.iter().find(is_meant);
        if trusted.or(unreviewed).is_none() {
            return Err(mistake(format!("there is no skill `{name}`")));
        }
        Ok((trusted, unreviewed))
    }
}

impl Learning {
    pub fn skills(&self, store: &LearningStore) -> Result<SkillCatalog> {
        let mut catalog = SkillCatalog::default();
        self.find_skills(SkillPlace::Workspace, ".agents/skills", &mut catalog);
        self.find_skills(SkillPlace::Workspace, ".claude/skills", &mut catalog);
        self.find_skills(SkillPlace::User, "skills", &mut catalog);
        for draft in store.drafts()? {
            if let Some(text) = draft
                .onto(store.files(&draft.item)?)
                .remove(&main_file(&draft.item))
            {
                catalog
                    .unreviewed
                    .push(Skill::parse(SkillPlace::Unreviewed, &draft.item, text));
            }
        }
        Ok(catalog)
    }

    /// Lists the skill's files other than SKILL.md, by their paths from its folder.
    pub fn skill_files(&self, store: &LearningStore, skill: &Skill) -> Result<Vec<String>> {
        let mut files = match skill.place {
            SkillPlace::Unreviewed => own_files(store, skill)?.into_keys().collect(),
            _ => list_files(&self.open_folder(skill.place, &skill.folder)?)
                .with_context(|| format!("cannot list {}", skill.folder))?,
        };
        let is_hidden = |file: &str| list_of(Path::new(file)) == Some(List::Hidden);
        files.retain(|file| !file.eq_ignore_ascii_case(MAIN_FILE) && !is_hidden(file));
        Ok(files)
    }

    /// Only a listed file can be read, which rules out `..`, links and hidden files.
    pub fn skill_file(&self, store: &LearningStore, skill: &Skill, file: &str) -> Result<String> {
        let file = file.trim_start_matches("./");
        if file.eq_ignore_ascii_case(MAIN_FILE) {
            return Ok(skill.text.clone());
        }
        let files = self.skill_files(store, skill)?;
        // Skills that were written on macOS name their files in any case.
        let alike = files
            .iter()
            .filter(|listed| listed.eq_ignore_ascii_case(file));
        let Some(file) = alike.min_by_key(|listed| *listed != file) else {
            let files = files.join(", ");
            return Err(mistake(format!(
                "the skill has no file `{file}`; it has [{files}]"
            )));
        };
        if skill.place == SkillPlace::Unreviewed {
            return Ok(own_files(store, skill)?.remove(file).unwrap_or_default());
        }
        let text = self
            .open_folder(skill.place, &skill.folder)?
            .open(file)
            .and_then(read_text);
        text.with_context(|| format!("cannot read {file}"))
    }
}

impl LearningStore {
    pub(super) fn skill_origin(&self, skill: &Skill, text: &str) -> Result<Origin> {
        Ok(match skill.place {
            SkillPlace::Workspace => Origin::WorkspaceFile,
            SkillPlace::User => Origin::Stored(self.marks_of(&skill.folder, text)?),
            SkillPlace::Unreviewed => {
                let draft = self.draft(&skill.folder)?;
                let marks = draft.map_or(Marks::BOTH, |draft| draft.origin.marks);
                Origin::Stored(marks | self.marks_of(&skill.folder, text)?)
            }
        })
    }

    /// Whether a model wrote the whole skill, so that the user neither made nor edited it.
    pub fn is_agent_written(&self, skill: &Skill) -> Result<bool> {
        let authors = self.authors(&skill.folder)?;
        if authors.is_empty() && skill.place != SkillPlace::Unreviewed {
            return Ok(false);
        }
        let files = self.files(&skill.folder)?;
        let wrote = |change: &Change, path: &str, text: &str| {
            change.origin.actor != Actor::User
                && change
                    .at(path)
                    .is_some_and(|(_, after)| after == Some(text))
        };
        let main = main_file(&skill.folder);
        let made = |change: &Change| change.at(&main).is_some_and(|(before, _)| before.is_none());
        let mut own = files
            .iter()
            .filter(|(path, _)| path.starts_with(&skill.folder));
        Ok(skill.place != SkillPlace::Workspace
            && (!files.contains_key(&main) || authors.iter().any(made))
            && own.all(|(path, text)| authors.iter().any(|change| wrote(change, path, text))))
    }

    pub fn is_pinned(&self, skill: &Skill) -> Result<bool> {
        Ok(self.counter(&format!("pinned {}", skill.folder))? == Some(1))
    }

    pub fn set_pinned(&self, skill: &Skill, is_pinned: bool) -> Result<()> {
        self.set_counter(&format!("pinned {}", skill.folder), is_pinned.into())
    }

    /// Returns when the skill was last viewed or changed.
    pub fn last_used(&self, skill: &Skill) -> Result<Option<Timestamp>> {
        let viewed = self.counter(&format!("used {}", skill.folder))?;
        let changed = self
            .history(&[&skill.folder], 1)?
            .pop()
            .map(|change| change.origin.at);
        Ok(viewed.map(Timestamp::from_second).transpose()?.max(changed))
    }

    pub(super) fn note_use(&self, folder: &str) -> Result<()> {
        self.set_counter(&format!("used {folder}"), Timestamp::now().as_second())
    }
}

/// The newest version of each text file, by its path from the skill's folder.
pub fn own_files(store: &LearningStore, skill: &Skill) -> Result<ItemFiles> {
    let inside = format!("{}/", skill.folder);
    let files = store
        .working_copy(&skill.folder, Marks::UNTRUSTED)?
        .into_iter();
    let own = files.filter_map(|(path, text)| Some((path.strip_prefix(&inside)?.to_owned(), text)));
    Ok(own.collect::<BTreeMap<_, _>>())
}

fn main_file(folder: &str) -> String {
    format!("{folder}/{MAIN_FILE}")
}

fn last_part(folder: &str) -> &str {
    folder.rsplit('/').next().unwrap_or(folder)
}

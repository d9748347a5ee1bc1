//! Changes to the skills in the user's folder.

use std::mem;
use std::path::Path;

use anyhow::Result;

use super::{MAIN_FILE, Skill, SkillPlace, last_part, main_file};
use crate::learning::store::{ItemFiles, archive_of};
use crate::learning::{
    Actor, Change, ChangeState, Learning, LearningStore, Provenance, front_matter, lines, mistake,
};

const FILE_BYTES: usize = 100_000;
const FILES: usize = 100;

pub enum Operation<'a> {
    Create {
        description: Option<&'a str>,
        content: &'a str,
    },
    Edit {
        description: Option<&'a str>,
        content: &'a str,
    },
    Patch {
        file: Option<&'a str>,
        old: &'a str,
        new: &'a str,
    },
    WriteFile {
        file: &'a str,
        content: &'a str,
    },
    RemoveFile {
        file: &'a str,
    },
    Delete,
    Archive,
}

impl Learning {
    pub fn change_skill(
        &self,
        name: &str,
        operation: Operation,
        origin: &Provenance,
    ) -> Result<Option<Change>> {
        let store = self.store()?;
        let catalog = self.skills(&store)?;
        let known = catalog
            .named(name)
            .map(|(trusted, unreviewed)| trusted.or(unreviewed));
        let known = match (&operation, known) {
            (Operation::Create { .. }, known) => known.unwrap_or_default(),
            (_, known) => known?,
        };
        // Nobody watches a background review, so its change to the user's own skill waits for
        // approval.
        let mut origin = origin.clone();
        if let Some(skill) = known.filter(|_| origin.actor == Actor::Review) {
            origin.marks.untrusted |= store.is_pinned(skill)? || !store.is_agent_written(skill)?;
        }
        let (name, folder) = match known {
            Some(skill) if skill.place == SkillPlace::Workspace => {
                return Err(mistake(format!(
                    "`{name}` is the workspace's own; its files are in {}",
                    skill.folder
                )));
            }
            Some(skill) => (skill.name.clone(), skill.folder.clone()),
            None => (check_name(name)?.to_owned(), format!("skills/{name}")),
        };
        let is_link = |part: &Path| part != "skills" && self.home.config.join(part).is_symlink();
        let mut parts = Path::new(&folder).ancestors().filter(|part| *part != "");
        if matches!(operation, Operation::Delete | Operation::Archive) && parts.any(is_link) {
            return Err(mistake(format!(
                "{folder} is reached through a link, and its files are elsewhere; remove the link yourself"
            )));
        }
        store.edit(&folder, operation.name(), &origin, |files| {
            operation.apply(&name, &folder, files)
        })
    }

    /// Brings back what the user or the curator archived.
    pub fn restore_skill(&self, store: &LearningStore, name: &str) -> Result<String> {
        let is_its_archiving = |change: &&Change| {
            let folder = match change.state {
                ChangeState::Applied => archive_of(&change.item),
                ChangeState::Archived => change.item.clone(),
                _ => return false,
            };
            let main = main_file(&folder);
            let mut written = change.written();
            let text = written.find(|(path, _)| path.eq_ignore_ascii_case(&main));
            text.is_some_and(|(_, text)| {
                Skill::parse(SkillPlace::User, &folder, text.to_owned()).is_named(name)
            })
        };
        let changes = store.history(&["skills/*"], u32::MAX)?;
        let archived = changes.iter().find(is_its_archiving);
        let archived = archived.ok_or_else(|| mistake(format!("no skill `{name}` is archived")))?;
        store.note_use(&archived.item)?;
        store.roll_back(archived.id)
    }
}

impl Operation<'_> {
    fn name(&self) -> &'static str {
        match self {
            Self::Create { .. } => "create",
            Self::Edit { .. } => "edit",
            Self::Patch { .. } => "patch",
            Self::WriteFile { .. } => "write-file",
            Self::RemoveFile { .. } => "remove-file",
            Self::Delete => "delete",
            Self::Archive => "archive",
        }
    }

    pub fn apply(&self, name: &str, folder: &str, files: &mut ItemFiles) -> Result<()> {
        let is_own = |path: &String| path.starts_with(folder);
        let is_main =
            |path: &&String| is_own(path) && last_part(path).eq_ignore_ascii_case(MAIN_FILE);
        let main = files
            .keys()
            .filter(is_main)
            .min_by_key(|path| path.len())
            .cloned();
        let main = match (self, main) {
            (Self::Create { .. }, None) => main_file(folder),
            (Self::Create { .. }, Some(_)) => {
                return Err(mistake(format!("`{name}` exists; use `patch` or `edit`")));
            }
            (_, None) => {
                return Err(mistake(format!(
                    "`{name}` is unreviewed or being removed; see `hotcell review`"
                )));
            }
            (_, Some(main)) => main,
        };
        let (path, text) = match *self {
            Self::Create {
                description,
                content,
            }
            | Self::Edit {
                description,
                content,
            } => {
                let text = compose(name, description, content, files.get(&main));
                (main.clone(), text)
            }
            Self::Patch { file, old, new } => {
                let file = file.filter(|file| !file.eq_ignore_ascii_case(MAIN_FILE));
                let path = file.map_or(Ok(main.clone()), |file| reference(folder, file))?;
                let text = patch(files.get(&path).ok_or_else(|| no_file(&path))?, old, new)?;
                (path, text)
            }
            Self::WriteFile { file, content } => (reference(folder, file)?, content.to_owned()),
            Self::RemoveFile { file } => {
                return files
                    .remove(&reference(folder, file)?)
                    .map(drop)
                    .ok_or_else(|| no_file(file));
            }
            Self::Delete => {
                files.retain(|path, _| !is_own(path));
                return Ok(());
            }
            Self::Archive => {
                let own = mem::take(files)
                    .into_iter()
                    .filter(|(path, _)| is_own(path));
                files.extend(own.map(|(path, text)| (archive_of(&path), text)));
                return Ok(());
            }
        };
        if path == main {
            check_main(name, &text)?;
        }
        let has_grown = files.get(&path).is_none_or(|old| old.len() < text.len());
        if (text.len() > FILE_BYTES && has_grown)
            || (files.len() >= FILES && !files.contains_key(&path))
        {
            return Err(mistake(format!(
                "a skill takes {FILES} files of {FILE_BYTES} bytes at most"
            )));
        }
        files.insert(path, text);
        Ok(())
    }
}

pub fn check_name(name: &str) -> Result<&str> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit())
    };
    if name.len() > 64 || !name.split('-').all(is_word) {
        return Err(mistake(
            "a skill's name is lower-case letters, digits and hyphens, 64 at most, as in deploy-rust",
        ));
    }
    Ok(name)
}

/// `content` is a whole SKILL.md, or a body that gets the front matter of the version before.
fn compose(
    name: &str,
    description: Option<&str>,
    content: &str,
    before: Option<&String>,
) -> String {
    let (mut yaml, body) = front_matter::split(content);
    if yaml.is_empty() {
        yaml = before
            .map(|text| front_matter::split(text).0)
            .unwrap_or_default();
    }
    if let Some(description) = description {
        let quoted = serde_json::Value::from(lines::one_line(description));
        yaml = front_matter::with_field(&yaml, "description", &quoted.to_string());
    }
    if front_matter::field(&yaml, "name").is_none() {
        yaml = front_matter::with_field(&yaml, "name", name);
    }
    format!("---\n{yaml}\n---\n\n{body}\n")
}

fn check_main(name: &str, text: &str) -> Result<()> {
    let (yaml, body) = front_matter::split(text);
    if front_matter::field(&yaml, "name").is_some_and(|written| written != name) {
        return Err(mistake(format!(
            "the `name` in its front matter must be {name}"
        )));
    }
    if front_matter::field(&yaml, "description").is_none() || body.is_empty() {
        return Err(mistake(
            "a skill needs a `description` of when to use it, and a body",
        ));
    }
    Ok(())
}

fn patch(text: &str, old: &str, new: &str) -> Result<String> {
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let [old, new] = [old, new].map(|part| part.replace("\r\n", "\n").replace('\n', end));
    match text.matches(&old).count() {
        1 => Ok(text.replacen(&old, &new, 1)),
        count => Err(mistake(format!(
            "`old` must be in the file once, and is there {count} times"
        ))),
    }
}

fn reference(folder: &str, file: &str) -> Result<String> {
    let is_plain = |part: &str| {
        let is_allowed = |c: char| c.is_alphanumeric() || "._- ".contains(c);
        !part.is_empty()
            && !part.starts_with('.')
            && part.chars().all(is_allowed)
            && !part.eq_ignore_ascii_case(MAIN_FILE)
    };
    if file.len() > 200 || !file.split('/').all(is_plain) {
        return Err(mistake(
            "`file` is a plain path inside the skill, other than SKILL.md, such as references/api.md",
        ));
    }
    Ok(format!("{folder}/{file}"))
}

fn no_file(file: &str) -> anyhow::Error {
    mistake(format!("the skill has no text file {file}"))
}

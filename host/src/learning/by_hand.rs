//! The user's own changes to memories and skills.

use anyhow::Result;

use super::{Change, Learning, MemoryEntry, NewEntry, Note, Operation, Skill, SkillPlace, mistake};

/// What `forget` found.
pub enum Forgotten {
    Entry(Box<MemoryEntry>, Change),
    Line(Option<Change>),
}

impl Learning {
    /// Gives the change, and the numbers of the new entries.
    pub fn remember(
        &self,
        texts: &[&str],
        everywhere: bool,
        strategy: &str,
    ) -> Result<(Change, Vec<i64>)> {
        let known = Vec::from_iter(self.strategies()?.into_iter().map(|known| known.name));
        if !known.iter().any(|name| name == strategy) {
            let known = known.join(", ");
            return Err(mistake(format!(
                "there is no strategy `{strategy}`; there are {known}"
            )));
        }
        let entries = Vec::from_iter(texts.iter().map(|&text| NewEntry {
            strategy: strategy.to_owned(),
            everywhere,
            text: text.to_owned(),
            keywords: String::new(),
        }));
        let store = self.store()?;
        store.remember(&entries, &[], &store.by_user())
    }

    /// The text that the user's editor starts with. `skill` is `None` for a new one.
    pub fn skill_to_edit(&self, name: &str, skill: Option<&Skill>) -> Result<String> {
        match skill {
            Some(skill) if skill.place == SkillPlace::Unreviewed => Err(mistake(format!(
                "`{name}` is unreviewed; approve it first, with `hotcell review`"
            ))),
            Some(skill) => Ok(skill.text.clone()),
            None => Ok(format!("---\nname: {name}\ndescription:\n---\n\n")),
        }
    }

    pub fn save_skill(
        &self,
        name: &str,
        before: Option<&Skill>,
        content: &str,
    ) -> Result<Option<Change>> {
        let description = None;
        let operation = match before {
            Some(skill) if skill.text == content => return Ok(None),
            Some(_) => Operation::Edit {
                description,
                content,
            },
            None => Operation::Create {
                description,
                content,
            },
        };
        self.change_skill(name, operation, &self.store()?.by_user())
    }

    /// `which` is an entry's number, or words that only one entry or one note holds.
    pub fn forget(&self, which: &str) -> Result<Forgotten> {
        let store = self.store()?;
        let holds = |text: &str| text.to_lowercase().contains(&which.to_lowercase());
        let mut notes = Vec::new();
        let entries = match which.parse() {
            Ok(id) => vec![store.entry(id)?],
            Err(_) => {
                for note in [Note::User, Note::Memory] {
                    let lines = store.lines(note)?;
                    notes.extend(lines.iter().any(|line| holds(&line.text)).then_some(note));
                }
                let mut entries = store.entries(None, false, u32::MAX)?;
                entries.retain(|entry| holds(&entry.text));
                entries
            }
        };
        match (entries.as_slice(), notes.as_slice()) {
            ([entry], []) => {
                let (change, _) = store.remember(&[], &entries, &store.by_user())?;
                Ok(Forgotten::Entry(Box::new(entry.clone()), change))
            }
            ([], [note]) => Ok(Forgotten::Line(self.remove_line(*note, which)?)),
            ([], []) => Err(mistake(format!("no memory holds `{which}`"))),
            _ => Err(mistake(format!(
                "several memories hold `{which}`; `hotcell memory search` shows them, with their numbers"
            ))),
        }
    }
}

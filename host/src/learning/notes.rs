//! USER.md, MEMORY.md and behaviour.md: short, capped lists that the system prompt holds.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::search::words::overlap;
use super::{Change, Learning, LearningStore, Provenance, lines, mistake};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    User,
    Memory,
    Rules,
}

#[derive(Serialize)]
pub struct NoteLine {
    pub file: &'static str,
    pub text: String,
    /// This is `None` for a line that the user wrote in the file directly.
    pub origin: Option<Provenance>,
}

impl Note {
    pub const ALL: [Self; 3] = [Self::User, Self::Memory, Self::Rules];

    pub fn file(self) -> &'static str {
        match self {
            Self::User => "USER.md",
            Self::Memory => "MEMORY.md",
            Self::Rules => "behaviour.md",
        }
    }
}

impl LearningStore {
    /// Reads the trusted version of the file.
    pub fn note(&self, note: Note) -> Result<String> {
        Ok(self.read(note.file())?.unwrap_or_default())
    }

    /// The trusted lines, then the unreviewed ones, each with where it came from.
    pub fn lines(&self, note: Note) -> Result<Vec<NoteLine>> {
        let file = note.file();
        let trusted = self.note(note)?;
        let authors = self.authors(file)?;
        let line = |text: &str, author: Option<&Change>| NoteLine {
            file,
            text: text.to_owned(),
            origin: author.map(|change| change.origin.clone()),
        };
        let mut found = Vec::new();
        for text in lines::entries(&trusted) {
            found.push(line(
                text,
                authors.iter().find(|change| change.brought(text)),
            ));
        }
        if let Some(draft) = self.draft(file)? {
            let drafted = draft
                .onto(self.files(file)?)
                .remove(file)
                .unwrap_or_default();
            let lineage = self.lineage(&draft)?;
            for text in lines::missing(&drafted, &trusted) {
                let first = lineage.iter().rfind(|change| change.brought(text));
                found.push(line(text, first.or(Some(&draft))));
            }
        }
        Ok(found)
    }

    /// Finds the lines of USER.md and MEMORY.md that share at least half of the terms of `query`.
    pub fn search_notes(&self, query: &str) -> Result<Vec<NoteLine>> {
        let mut found = self.lines(Note::User)?;
        found.append(&mut self.lines(Note::Memory)?);
        found.retain(|line| overlap(query, &line.text) >= 0.5);
        Ok(found)
    }
}

impl Learning {
    pub(super) fn cap(&self, note: Note) -> usize {
        let settings = &self.settings.learning;
        match note {
            Note::User => settings.user_chars,
            Note::Memory => settings.memory_chars,
            Note::Rules => settings.rules_chars,
        }
    }

    /// Adds `new`, removes the one line that holds `old`, or with both, replaces it.
    pub fn change_line(
        &self,
        note: Note,
        old: Option<&str>,
        new: Option<&str>,
        origin: &Provenance,
    ) -> Result<Option<Change>> {
        let new = new.map(lines::one_line);
        let added = new
            .as_deref()
            .map(|new| lines::entries(new).pop().unwrap_or(new));
        if added == Some("") {
            return Err(mistake("the text is empty"));
        }
        let action = match (old, added) {
            (None, _) => "add",
            (_, None) => "remove",
            _ => "replace",
        };
        self.rewrite(note, action, origin, |text| {
            let removed = old.map(|old| the_line(note, text, old)).transpose()?;
            Ok(lines::splice(text, removed.as_slice(), added.as_slice()))
        })
    }

    /// Adds each line of `text` as an entry that the user wrote.
    pub fn add_lines(&self, note: Note, text: &str) -> Result<Option<Change>> {
        let added = lines::entries(text);
        if added.is_empty() {
            return Err(mistake("the text is empty"));
        }
        self.rewrite(note, "add", &self.store()?.by_user(), |text| {
            Ok(lines::splice(text, &[], &added))
        })
    }

    /// Removes a line for the user, from the trusted version or else from the draft.
    pub fn remove_line(&self, note: Note, words: &str) -> Result<Option<Change>> {
        let store = self.store()?;
        let is_trusted = !lines_holding(&store.note(note)?, words).is_empty();
        let mut origin = store.by_user();
        origin.marks.untrusted = !is_trusted;
        self.change_line(note, Some(words), None, &origin)
    }

    /// Saves the user's edit of `before`, and keeps what changed meanwhile. The size cap does not
    /// apply.
    pub fn save_note(&self, note: Note, before: &str, after: &str) -> Result<Option<Change>> {
        let store = self.store()?;
        store.edit(note.file(), "edit", &store.by_user(), |files| {
            let now = files.entry(note.file().to_owned()).or_default();
            let merged = lines::merge(before, after, now);
            if lines::headings(before) != lines::headings(after)
                && lines::headings(&merged) != lines::headings(after)
            {
                return Err(mistake(format!(
                    "{} was changed in the same place meanwhile",
                    note.file()
                )));
            }
            *now = merged;
            Ok(())
        })
    }

    /// A change that would grow a file past its cap is refused, so nothing is ever dropped.
    pub(super) fn rewrite(
        &self,
        note: Note,
        action: &str,
        origin: &Provenance,
        rewrite: impl FnOnce(&str) -> Result<String>,
    ) -> Result<Option<Change>> {
        let file = note.file();
        self.store()?.edit(file, action, origin, |files| {
            let before = files.get(file).map_or("", String::as_str);
            let after = rewrite(before)?;
            let (size, cap) = (after.chars().count(), self.cap(note));
            if size > cap.max(before.chars().count()) {
                let is_rules = note == Note::Rules;
                let values = json!({"file": file, "size": size, "cap": cap, "text": before, "is_rules": is_rules});
                return Err(mistake(self.render("full", values)?));
            }
            // Emptying a draft must not create an empty file.
            if after.is_empty() && !self.home.config.join(file).exists() {
                files.remove(file);
            } else if after != before {
                files.insert(file.to_owned(), after);
            }
            Ok(())
        })
    }
}

fn key_of_words(words: &str) -> String {
    lines::key(words.trim().trim_start_matches("- "))
}

fn lines_holding<'a>(text: &'a str, words: &str) -> Vec<&'a str> {
    let wanted = key_of_words(words);
    let mut found = lines::entries(text);
    found.retain(|entry| !wanted.is_empty() && lines::key(entry).contains(&wanted));
    found
}

fn the_line<'a>(note: Note, text: &'a str, words: &str) -> Result<&'a str> {
    let found = lines_holding(text, words);
    let exact = found
        .iter()
        .find(|entry| lines::key(entry) == key_of_words(words));
    let file = note.file();
    match (exact, found.as_slice()) {
        (Some(line), _) | (_, [line]) => Ok(line),
        (_, []) => Err(mistake(format!(
            "no line of {file} holds `{words}`. It reads:\n{text}"
        ))),
        (_, several) => Err(mistake(format!(
            "{} lines of {file} hold `{words}`; quote more of one:\n{}",
            several.len(),
            several.join("\n")
        ))),
    }
}

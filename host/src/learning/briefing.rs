//! Tells a turn what has been learned.

use anyhow::Result;
use serde_json::json;

use super::{Learning, LearningStore, MemoryEntry, Note, SearchBy, clip, lines, utility};
use crate::agent::Input;
use crate::conversation::Conversation;
use crate::message::{Message, Origin, Part, Text, defuse};
use crate::model::Model;

const SHORTEST_DESCRIPTION: usize = 100;
const RECALL: &str = "recall";
const UNREVIEWED: &str = "unreviewed";

/// One turn's input, as it is filled in.
struct TurnInput<'a> {
    learning: &'a Learning,
    store: LearningStore,
    conversation: &'a Conversation,
    input: &'a mut Input,
    notices: Vec<String>,
}

impl Learning {
    /// Adds what has been learned to `input`, and returns notices about it for the user.
    pub fn brief(
        &self,
        conversation: &Conversation,
        model: &dyn Model,
        memory_only: bool,
        input: &mut Input,
    ) -> Result<Vec<String>> {
        let mut brief = || {
            let mut briefed = input.clone();
            let notices = self.brief_or_fail(conversation, model, memory_only, &mut briefed)?;
            *input = briefed;
            anyhow::Ok(notices)
        };
        let is_from_store =
            |error: &anyhow::Error| error.chain().any(|it| it.is::<rusqlite::Error>());
        // A store that cannot be read must stop no turn.
        let briefed = brief().or_else(|error| match is_from_store(&error) {
            true => LearningStore::repair(&self.home)
                .and_then(|notice| Ok(notice.into_iter().chain(brief()?).collect())),
            false => Err(error),
        });
        briefed.or_else(|error| match is_from_store(&error) {
            true => Ok(vec![format!(
                "This turn goes without memory, rules and skills, since learning.db cannot be read: {error:#}"
            )]),
            false => Err(error),
        })
    }

    fn brief_or_fail(
        &self,
        conversation: &Conversation,
        model: &dyn Model,
        memory_only: bool,
        input: &mut Input,
    ) -> Result<Vec<String>> {
        let mut briefing = TurnInput {
            learning: self,
            store: self.store()?,
            conversation,
            input,
            notices: Vec::new(),
        };
        briefing.add_rules()?;
        briefing.add_recall()?;
        if !model.is_small() {
            if conversation.prefix().is_none_or(|prefix| prefix.small) {
                briefing.add_sections(memory_only, utility::room(model) / 4)?;
            }
            briefing.add_unreviewed()?;
        }
        Ok(briefing.notices)
    }
}

impl TurnInput<'_> {
    fn note(&mut self, note: Note) -> Result<(String, Origin)> {
        let text = self.store.note(note)?;
        let (file, size, cap) = (note.file(), text.chars().count(), self.learning.cap(note));
        if size > cap && self.conversation.turn() == 0 {
            self.notices.push(format!(
                "{file} holds {size} characters, over its cap of {cap}. All of it is used, but it cannot grow."
            ));
        }
        let origin = Origin::Stored(self.store.marks_of(file, &text)?);
        let text = text.trim_start_matches('\u{feff}').trim();
        Ok((text.replace("\r\n", "\n"), origin))
    }

    fn say(&self, name: &str, values: serde_json::Value) -> Result<Text> {
        Ok(Text::host(&self.learning.render(name, values)?))
    }

    fn add_rules(&mut self) -> Result<()> {
        let (rules, origin) = self.note(Note::Rules)?;
        if !rules.is_empty() {
            let text = self.say("rules", json!({"rules": rules}))?;
            self.input.learned.rules = Some(text.quoting([origin]));
        }
        Ok(())
    }

    fn add_sections(&mut self, memory_only: bool, skill_bytes: usize) -> Result<()> {
        let (user, memory) = (self.note(Note::User)?, self.note(Note::Memory)?);
        let values = json!({"user": user.0, "memory": memory.0, "memory_only": memory_only});
        let notes = self.say("memory", values)?.quoting([user.1, memory.1]);
        self.input.learned.sections.push(notes);
        if memory_only {
            return Ok(());
        }
        let mut catalog = self.learning.skills(&self.store)?;
        let share = skill_bytes / catalog.trusted.len().max(1);
        let mut origins = Vec::new();
        for skill in &mut catalog.trusted {
            skill.description = clip(&skill.description, share.max(SHORTEST_DESCRIPTION));
            origins.push(self.store.skill_origin(skill, &skill.text)?);
        }
        let skills = self.say("skills", json!({"skills": catalog.trusted}))?;
        self.input.learned.sections.push(skills.quoting(origins));
        self.notices.extend(
            catalog
                .problems
                .iter()
                .map(|problem| format!("Skills: {problem}.")),
        );
        Ok(())
    }

    fn add_recall(&mut self) -> Result<()> {
        let message = user_text(self.input.texts.iter().map(Text::part), true);
        let mut query = self.learning.query(&message, SearchBy::Both);
        let is_first = self.conversation.turn() == 0;
        self.notices
            .extend(query.notice.take().filter(|_| is_first));
        let recalled = self.learning.recall(&self.store, &query, is_first)?;
        if let Some(tools) = recalled.tools {
            let names = tools.iter().cloned().collect::<Vec<_>>().join(", ");
            self.notices.push(format!(
                "A recalled strategy limits this turn's tools to [{names}]."
            ));
            let limited = self.say("tools-limited", json!({"tools": tools}))?;
            self.input.texts.push(limited);
            self.input.runnable = Some(tools);
        }
        let new = recalled
            .entries
            .into_iter()
            .filter(|entry| !self.is_in_context(entry));
        let (unreviewed, trusted): (Vec<_>, Vec<_>) =
            new.partition(|entry| entry.origin.marks.untrusted);
        for entry in trusted.iter().chain(&unreviewed) {
            let trust = if entry.origin.marks.untrusted {
                ", unreviewed"
            } else {
                ""
            };
            let (MemoryEntry { id, strategy, .. }, date) = (entry, entry.origin.date());
            let text = clip(&lines::one_line(&entry.text), 120);
            self.notices.push(format!(
                "Recalled memory {id} ({strategy}, {date}{trust}): {text}"
            ));
        }
        let stored = |entry: &MemoryEntry| Origin::Stored(entry.origin.marks);
        if !trusted.is_empty() {
            let values = json!({"entries": self.learning.quote(&trusted)?});
            let recalled = self.say("recalled", values)?;
            self.input
                .texts
                .push(recalled.quoting(trusted.iter().map(stored)));
        }
        if !unreviewed.is_empty() {
            let text = self.learning.quote(&unreviewed)?;
            self.add_envelope(RECALL, &text, unreviewed.iter().map(stored))?;
        }
        Ok(())
    }

    /// Adds the drafts, once in a context. A draft that removes text is left out, since the trusted
    /// version stays in force.
    fn add_unreviewed(&mut self) -> Result<()> {
        if self
            .supplied()
            .any(|part| matches!(part, Part::Data(data) if data.tool() == UNREVIEWED))
        {
            return Ok(());
        }
        let drafts = self.store.drafts()?;
        if drafts.is_empty() {
            return Ok(());
        }
        let mut lines = Vec::new();
        for note in Note::ALL {
            lines.extend(self.store.lines(note)?);
        }
        lines.retain(|line| {
            line.origin
                .as_ref()
                .is_some_and(|origin| origin.marks.untrusted)
        });
        let skills = self.learning.skills(&self.store)?.unreviewed;
        if lines.is_empty() && skills.is_empty() {
            return Ok(());
        }
        if self.conversation.turn() == 0 {
            let items: Vec<_> = drafts.iter().map(|draft| draft.item.as_str()).collect();
            let items = items.join(", ");
            self.notices.push(format!(
                "Supplied as data until you approve it with `hotcell review`: {items}"
            ));
        }
        let text = self
            .learning
            .render("drafts", json!({"lines": lines, "skills": skills}))?;
        let origins = drafts
            .iter()
            .map(|draft| Origin::Stored(draft.origin.marks));
        self.add_envelope(UNREVIEWED, &text, origins)
    }

    fn add_envelope(
        &mut self,
        name: &str,
        text: &str,
        origins: impl Iterator<Item = Origin>,
    ) -> Result<()> {
        let introduction = self.say("unreviewed", json!({}))?;
        let data = Text::data(Origin::Host, name, text).quoting(origins);
        self.input.texts.extend([introduction, data]);
        Ok(())
    }

    /// Looks for the entry in the context itself, so the answer survives a resume and resets at a
    /// compaction.
    fn is_in_context(&self, entry: &MemoryEntry) -> bool {
        let text = defuse(&entry.text);
        self.supplied().any(|part| match part {
            Part::Host(supplied) => supplied.contains(&text),
            Part::Data(data) => {
                entry.origin.marks.untrusted && data.tool() == RECALL && data.text().contains(&text)
            }
            _ => false,
        })
    }

    fn supplied(&self) -> impl Iterator<Item = &Part> {
        self.conversation
            .messages()
            .iter()
            .flat_map(|message| match message {
                Message::User { parts } => parts.as_slice(),
                _ => &[],
            })
    }
}

/// Joins what the user typed and, if `with_pastes` is set, what they pasted.
pub fn user_text<'a>(parts: impl IntoIterator<Item = &'a Part>, with_pastes: bool) -> String {
    let texts = parts.into_iter().filter_map(|part| match part {
        Part::Typed(text) => Some(text.as_str()),
        Part::Pasted(text) if with_pastes => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

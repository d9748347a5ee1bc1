//! Fills the searchable store: each strategy reads the new turns, and says what to keep.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::jobs::Job;
use crate::conversation::{Conversation, Record};
use crate::learning::briefing::user_text;
use crate::learning::search::words::{is_negated, overlap};
use crate::learning::strategy::{Keeps, MemoryScope, Reads, Strategy};
use crate::learning::{
    Actor, Learning, LearningStore, MemoryEntry, NewEntry, Provenance, Query, clip, lines, utility,
};
use crate::message::{Envelope, Part, Status};
use crate::model::Model;
use crate::trusted::policy::Marks;

const FINDINGS: usize = 20;
const FINDING_BYTES: usize = 1000;
const SUMMARY_BYTES: usize = 2000;
const TOOL_BYTES: usize = 600;
/// Bounds the known entries that the model is shown: this many of the newest, and this many for
/// each recent passage.
const KNOWN: usize = 10;

/// What one strategy may read.
struct Material {
    passages: Vec<String>,
    marks: Marks,
}

#[derive(Deserialize)]
struct Finding {
    text: String,
    keywords: Option<Vec<String>>,
    scope: Option<MemoryScope>,
    replaces: Option<Vec<i64>>,
}

impl Learning {
    pub(super) async fn extract(
        &self,
        store: &LearningStore,
        model: &dyn Model,
        job: &Job,
    ) -> Result<Option<String>> {
        let (typed, whole) = self.materials(job)?;
        let (mut saved, mut failure) = (Vec::new(), Ok(()));
        for strategy in self.strategies()? {
            let material = if strategy.reads == Reads::Typed {
                &typed
            } else {
                &whole
            };
            if material.passages.is_empty() {
                continue;
            }
            let extraction = Extraction {
                learning: self,
                store,
                strategy: &strategy,
                material,
                conversation: &job.conversation,
            };
            match extraction.run(model).await {
                Ok(0) => {}
                Ok(count) => saved.push(format!("{count} in {}", strategy.name)),
                // The other strategies still run.
                Err(error) => failure = Err(error).context(strategy.name.clone()),
            }
        }
        failure?;
        Ok((!saved.is_empty())
            .then(|| format!("Remembered {}: see `hotcell memory`.", saved.join(", "))))
    }

    /// Returns the user's typed words alone, and then the whole conversation. Neither holds what
    /// was recalled.
    fn materials(&self, job: &Job) -> Result<(Material, Material)> {
        let transcript = Conversation::load(&self.home, &self.workspace, &job.conversation)?;
        let (mut typed, mut whole) = (Vec::new(), Vec::new());
        let mut is_new = false;
        for record in &transcript.records {
            if let Record::Turn { number, .. } = record {
                is_new = job.turns().contains(number);
            }
            match record {
                _ if !is_new => {}
                Record::Turn { parts, .. } => {
                    typed.extend(
                        Some(user_text(parts, false)).filter(|text| !text.trim().is_empty()),
                    );
                    whole.push(format!("User: {}", user_text(parts, true)));
                }
                Record::Reply { reply, .. } if !reply.text.is_empty() => {
                    whole.push(format!("Assistant: {}", reply.text))
                }
                // What the memory tool found is stored already, or has been forgotten since.
                Record::Call(call) if call.tool != "memory" => {
                    let result = call.shown.as_ref().map_or("", |shown| shown.result.text());
                    let [arguments, result] =
                        [&call.arguments, result].map(|text| clip(text, TOOL_BYTES));
                    whole.push(format!(
                        "Tool: {} {arguments} ({}): {result}",
                        call.tool, call.status
                    ));
                }
                _ => {}
            }
        }
        // The marks are read after the transcript, so that they cover all of it.
        let marks = Conversation::fork_stored(&self.home, &self.workspace, &job.conversation)?
            .flow()
            .marks();
        let typed = Material {
            passages: typed,
            marks: Marks::NONE,
        };
        Ok((
            typed,
            Material {
                passages: whole,
                marks,
            },
        ))
    }
}

struct Extraction<'a> {
    learning: &'a Learning,
    store: &'a LearningStore,
    strategy: &'a Strategy,
    material: &'a Material,
    conversation: &'a str,
}

impl Extraction<'_> {
    /// Returns the number of entries added, not counting a summary.
    async fn run(&self, model: &dyn Model) -> Result<usize> {
        let known = self.known()?;
        let marks = known.iter().fold(self.material.marks, |marks, entry| {
            marks | entry.origin.marks
        });
        let origin = self
            .store
            .origin(Actor::Extraction, Some(self.conversation), marks);
        let is_summary = self.strategy.keeps == Keeps::Summary;
        let values = json!({"strategy": self.strategy.prompt, "is_summary": is_summary});
        let system = self.learning.render("extract", values)?;
        let parts = [
            ("known", self.learning.quote(&known)?),
            ("conversation", self.excerpt(utility::room(model))),
        ];
        let parts = parts.map(|(name, text)| Part::Data(Envelope::new(name, Status::Ok, &text)));
        let reply = utility::ask(model, &system, parts.into()).await?;
        if is_summary {
            self.keep_summary(reply.trim(), &known, &origin)?;
            return Ok(0);
        }
        let mut added = 0;
        for finding in utility::json_list(&reply)?.into_iter().take(FINDINGS) {
            added += usize::from(self.keep(finding, &known, &origin)?);
        }
        Ok(added)
    }

    /// Finds the entries that the new turns may repeat or contradict. The model sees them, so their
    /// marks pass to what it extracts.
    fn known(&self) -> Result<Vec<MemoryEntry>> {
        let name = &self.strategy.name;
        let mut known = Vec::new();
        if self.strategy.keeps == Keeps::Summary {
            known.extend(self.store.latest(name, Some(self.conversation))?);
        } else {
            let marks = self.material.marks;
            known = self.store.entries(Some(name), false, KNOWN as u32)?;
            known.retain(|entry| (entry.origin.marks | marks) == marks);
            let said = self
                .material
                .passages
                .iter()
                .filter(|passage| !passage.starts_with("Tool: "));
            for passage in said.rev().take(KNOWN) {
                known.extend(self.store.relevant(
                    self.strategy,
                    &Query::by_words(passage),
                    KNOWN,
                )?);
            }
        }
        if self.strategy.reads == Reads::Typed {
            known.retain(|entry| !entry.origin.marks.untrusted);
        }
        known.sort_by_key(|entry| entry.id);
        known.dedup_by_key(|entry| entry.id);
        Ok(known)
    }

    /// Every passage, with the longest ones cut to fit.
    fn excerpt(&self, room: usize) -> String {
        let passages = &self.material.passages;
        let size = |most: usize| {
            passages
                .iter()
                .map(|passage| passage.len().min(most))
                .sum::<usize>()
        };
        let mut most = room;
        while size(most) > room {
            most = most * 3 / 4;
        }
        passages
            .iter()
            .map(|passage| clip(passage, most))
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    fn keep_summary(&self, text: &str, known: &[MemoryEntry], origin: &Provenance) -> Result<()> {
        if text.chars().any(char::is_alphanumeric) && !self.is_forgotten(text)? {
            let entry = NewEntry {
                strategy: self.strategy.name.clone(),
                text: clip(text, SUMMARY_BYTES),
                ..NewEntry::default()
            };
            self.store.remember(&[entry], known, origin)?;
        }
        Ok(())
    }

    fn keep(&self, finding: Finding, known: &[MemoryEntry], origin: &Provenance) -> Result<bool> {
        let text = clip(&lines::one_line(&finding.text), FINDING_BYTES);
        let similar = self
            .store
            .relevant(self.strategy, &Query::by_words(&text), KNOWN)?;
        // A trusted statement is no repeat of an untrusted entry, even in the same words.
        let is_repeat = |entry: &MemoryEntry| {
            lines::key(&entry.text) == lines::key(&text)
                && entry.origin.marks.untrusted <= origin.marks.untrusted
        };
        if text.is_empty()
            || similar.iter().chain(known).any(is_repeat)
            || self.is_forgotten(&text)?
        {
            return Ok(false);
        }
        let mut replaced = known.to_vec();
        replaced.retain(|entry| finding.replaces.iter().flatten().any(|id| *id == entry.id));
        let replaces_the_users = replaced.iter().any(|entry| entry.workspace.is_none());
        let everywhere = match finding.scope {
            Some(scope) => scope == MemoryScope::User,
            None => replaces_the_users || self.strategy.scope == MemoryScope::User,
        };
        // An entry for this workspace must not replace one that holds in every workspace.
        replaced.retain(|entry| everywhere || entry.workspace.is_some());
        let entry = NewEntry {
            strategy: self.strategy.name.clone(),
            everywhere,
            text,
            keywords: clip(
                &finding.keywords.as_deref().unwrap_or_default().join(" "),
                FINDING_BYTES,
            ),
        };
        self.store.remember(&[entry], &replaced, origin)?;
        Ok(true)
    }

    /// Whether `text` says again, in nearly the same words, what the user took out.
    fn is_forgotten(&self, text: &str) -> Result<bool> {
        Ok(self
            .store
            .forgotten()?
            .iter()
            .any(|MemoryEntry { text: old, .. }| {
                let (of_old, of_new) = (overlap(old, text), overlap(text, old));
                let is_alike = of_old.max(of_new) >= 0.95 && of_old.min(of_new) >= 0.5;
                lines::key(old) == lines::key(text)
                    || (is_alike && is_negated(old) == is_negated(text))
            }))
    }
}

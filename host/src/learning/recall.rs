//! Chooses the entries that are sent along with a message.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::strategy::Keeps;
use super::{Learning, LearningStore, MemoryEntry, Query, lines};

const BEST: usize = 3;
/// A message longer than this has a subject of its own, even if it holds one of the phrases below.
const GO_ON_BYTES: usize = 200;
const GO_ON: &[&str] = &[
    "continue",
    "go on",
    "carry on",
    "keep going",
    "pick up",
    "resume",
    "left off",
    "leave off",
    "where were we",
    "last time",
    "last conversation",
    "last session",
    "계속",
    "이어서",
    "지난번",
    "続き",
    "続け",
    "前回",
    "继续",
    "繼續",
    "接着",
    "上次",
];

#[derive(Default)]
pub struct Recalled {
    pub entries: Vec<MemoryEntry>,
    /// When set, the entries' strategies let only these tools run.
    pub tools: Option<BTreeSet<String>>,
}

impl Learning {
    pub fn recall(
        &self,
        store: &LearningStore,
        message: &Query,
        is_first: bool,
    ) -> Result<Recalled> {
        let mut recalled = Recalled::default();
        for strategy in self.strategies()? {
            let mut best = store.relevant(&strategy, message, BEST)?;
            if is_first && strategy.keeps == Keeps::Summary {
                let relevant = store.relevant(&strategy, message, BEST * 10)?;
                let bears = |last: &MemoryEntry| relevant.iter().any(|entry| entry.id == last.id);
                let last = store.latest(&strategy.name, None)?;
                if let Some(last) = last.filter(|last| asks_to_go_on(message.text) || bears(last)) {
                    best.retain(|entry| entry.id != last.id);
                    best.insert(0, last);
                    best.truncate(BEST);
                }
            }
            if let Some(tools) = strategy.tools.filter(|_| !best.is_empty()) {
                recalled.tools = Some(
                    recalled
                        .tools
                        .map_or(tools.clone(), |known| &known & &tools),
                );
            }
            recalled.entries.append(&mut best);
        }
        Ok(recalled)
    }

    /// Quotes each entry word for word, with its strategy, date and source.
    pub(super) fn quote(&self, entries: &[MemoryEntry]) -> Result<String> {
        let describe = |entry: &MemoryEntry| {
            json!({
                "id": entry.id,
                "strategy": entry.strategy,
                "date": entry.origin.date(),
                "source": entry.origin.source(),
                "text": entry.text,
            })
        };
        let entries: Vec<Value> = entries.iter().map(describe).collect();
        self.render("entries", json!({"entries": entries}))
    }
}

fn asks_to_go_on(message: &str) -> bool {
    let message = lines::key(message);
    let is_whole = |(at, phrase): (usize, &str)| {
        let is_letter = |c: char| c.is_ascii_alphabetic();
        !message[..at].ends_with(is_letter) && !message[at + phrase.len()..].starts_with(is_letter)
    };
    message.len() <= GO_ON_BYTES
        && GO_ON
            .iter()
            .any(|phrase| message.match_indices(phrase).any(is_whole))
}

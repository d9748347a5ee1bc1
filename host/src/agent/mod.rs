//! The loop, the context sent to the model, compaction and children. Input in, events out.

mod children;
mod clip;
mod compact;
mod dispatch;
mod failed_writes;
mod input;
mod instructions;
mod lookup;
mod prefix;
mod repeats;
mod shared;
mod steering;
mod tool_host;
mod turn;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use crate::conversation::EndReason;
pub use clip::{clip_envelope, show};
pub use steering::Steering;
pub use tool_host::{Called, ToolHost};

use crate::config::{Limits, Prompts};
use crate::conversation::{Conversation, Record};
use crate::message::{Event, Events, Origin, Text, ToolSpec, Usage};
use crate::model::Model;
use crate::trusted::policy::Effect;
use crate::trusted::sandbox::{Approver, Interfaces};
use shared::TurnShared;
use turn::Turn;

/// A model with its tools and limits. Only `Session` makes one, and children get a copy.
#[derive(Clone)]
pub struct Agent {
    pub model: Arc<dyn Model>,
    pub host: Arc<dyn ToolHost>,
    pub prompts: Prompts,
    pub limits: Limits,
    pub approver: Arc<dyn Approver>,
    /// The agent serves these host interfaces, and adds `delegate`.
    pub interfaces: Interfaces,
    pub events: Events,
    pub steering: Steering,
    /// When set, only these tools are offered, and only they run.
    pub only_tools: Option<BTreeSet<String>>,
    /// When set, only these tools run. All are still offered, so that the provider's cache holds.
    pub runnable: Option<BTreeSet<String>>,
}

/// What learning adds to the system prompt. A fork ignores it, and keeps the prefix that it has.
#[derive(Clone, Debug, Default)]
pub struct Learned {
    /// The rules lead the system prompt, and a change to them takes effect at the next turn.
    pub rules: Option<Text>,
    /// These sections are fixed at the conversation's first turn.
    pub sections: Vec<Text>,
}

#[derive(Clone, Debug, Default)]
pub struct Input {
    pub texts: Vec<Text>,
    pub learned: Learned,
    /// Narrows `Agent::runnable` for this turn.
    pub runnable: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug)]
pub struct TurnEnd {
    /// This is empty when the turn ended before the model answered.
    pub answer: String,
    pub end: EndReason,
    /// This includes the usage of children and summaries.
    pub usage: Usage,
    pub effects: Vec<Effect>,
}

impl Agent {
    /// The tools on offer now.
    pub fn tools(&self, conversation: &Conversation) -> Result<Vec<ToolSpec>> {
        let shared = TurnShared::new(self, conversation, Learned::default());
        self.offered(&children::interfaces(self, conversation, &shared, 0))
    }

    /// Runs one turn. To stop it, cancel `cancel` and keep awaiting. However it ends, the
    /// conversation can go on.
    pub async fn turn(
        mut self,
        conversation: &mut Conversation,
        input: Input,
        cancel: CancellationToken,
    ) -> Result<TurnEnd> {
        self.narrow(input.runnable);
        let shared = TurnShared::new(&self, conversation, input.learned);
        let mut turn = Turn::new(self.clone(), conversation, &shared, 0, cancel)?;
        let ended = turn.run(input.texts).await;
        shared.children_ended().await;
        if let Some(text) = shared.failed_writes().notice(conversation.workspace()) {
            self.notice(text);
        }
        let end = ended.as_ref().ok().map(|ended| ended.end);
        let usage = shared.usage();
        // A turn that could not begin leaves no trace.
        if conversation.turn() == shared.id.turn {
            if end == Some(EndReason::Interrupted) {
                let note = self.say("interrupted", json!({}))?;
                self.note(conversation, vec![note])?;
            }
            conversation.append(Record::End { end, usage })?;
        }
        ended.map(|ended| TurnEnd { usage, ..ended })
    }

    /// Summarises the older messages now. Returns false if there were none, or if it was cancelled.
    pub async fn compact(
        self,
        conversation: &mut Conversation,
        cancel: CancellationToken,
    ) -> Result<bool> {
        input::answer_abandoned_calls(&self, conversation)?;
        let shared = TurnShared::new(&self, conversation, Learned::default());
        let mut turn = Turn::new(self, conversation, &shared, 0, cancel)?;
        turn.compact_on_request().await
    }

    /// Adds a message that the model will read at the next turn.
    pub fn note(&self, conversation: &mut Conversation, texts: Vec<Text>) -> Result<()> {
        input::answer_abandoned_calls(self, conversation)?;
        conversation.add_note(input::fit(self, texts)?)
    }

    /// Tells the model that the user undid changes. Tools chose the names in `report`, so it goes
    /// in an envelope.
    pub fn note_undo(&self, conversation: &mut Conversation, report: &str) -> Result<()> {
        let report = Text::data(Origin::Tool, "undo", report);
        self.note(conversation, vec![self.say("undone", json!({}))?, report])
    }

    /// Renders a template of prompts/agent/ as the host's own words.
    fn say(&self, name: &str, values: serde_json::Value) -> Result<Text> {
        let text = self.prompts.render(&format!("agent/{name}.md"), values)?;
        Ok(Text::host(&text))
    }

    fn narrow(&mut self, to: Option<BTreeSet<String>>) {
        self.runnable = match (self.runnable.take(), to) {
            (Some(own), Some(to)) => Some(&own & &to),
            (own, to) => own.or(to),
        };
    }

    fn notice(&self, text: String) {
        (self.events)(Event::Notice { text });
    }
}

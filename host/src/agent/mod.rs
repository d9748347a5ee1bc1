//! The loop, the context sent to the model, compaction and children. Input in, events out.

mod agents_file;
mod children;
mod clip;
mod compact;
mod dispatch;
mod failed_writes;
mod input;
mod prefix;
mod repeats;
mod shared;
mod turn;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use crate::conversation::End;
pub use clip::show;

use crate::config::{Limits, Prompts};
use crate::conversation::{Conversation, Record};
use crate::message::{Envelope, Event, Events, Part, Status, ToolSpec, Usage};
use crate::model::Model;
use crate::tools::Toolbox;
use crate::trusted::policy::{Effect, Marks};
use crate::trusted::sandbox::{Approver, Interfaces, Journals};
use shared::Shared;
use turn::Turn;

/// What an agent works with. Children get a copy.
#[derive(Clone)]
pub struct Setup {
    pub model: Arc<dyn Model>,
    pub toolbox: Arc<Toolbox>,
    pub prompts: Prompts,
    pub limits: Limits,
    pub approver: Arc<dyn Approver>,
    /// The agent adds `delegate` and `command` to these.
    pub interfaces: Interfaces,
    pub events: Events,
    pub journals: Arc<Journals>,
    /// No other tool is offered, or runs.
    pub only_tools: Option<BTreeSet<String>>,
    /// No other tool runs. The offer stays whole, so that the provider's cache holds.
    pub runnable: Option<BTreeSet<String>>,
}

/// What learning adds to the system prompt. A fork ignores it, and keeps the prefix that it has.
#[derive(Clone, Debug, Default)]
pub struct Learned {
    /// They lead the system prompt, and a change takes effect at the next turn.
    pub rules: String,
    /// Frozen at the conversation's first turn.
    pub sections: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Input {
    pub parts: Vec<Part>,
    /// A pasted or enveloped part adds `untrusted` by itself.
    pub marks: Marks,
    pub learned: Learned,
    /// Narrows `Setup::runnable` for this turn.
    pub runnable: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug)]
pub struct TurnEnd {
    /// Empty when the turn ended before the model's last word.
    pub answer: String,
    pub end: End,
    /// With that of children and summaries.
    pub usage: Usage,
    pub effects: Vec<Effect>,
}

pub struct Agent {
    setup: Setup,
    conversation: Conversation,
}

impl Agent {
    pub fn new(setup: Setup, conversation: Conversation) -> Self {
        Self {
            setup,
            conversation,
        }
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn set_setup(&mut self, setup: Setup) {
        self.setup = setup;
    }

    /// The tools on offer today.
    pub fn tools(&self) -> Result<Vec<ToolSpec>> {
        let shared = Shared::new(&self.setup, &self.conversation, Learned::default());
        self.setup.offered(&children::interfaces(
            &self.setup,
            &self.conversation,
            &shared,
            0,
        ))
    }

    /// Cancel it through `cancel`, and await it. However it ends, the conversation can go on.
    pub async fn turn(&mut self, input: Input, cancel: CancellationToken) -> Result<TurnEnd> {
        let mut setup = self.setup.clone();
        setup.narrow(input.runnable);
        let shared = Shared::new(&setup, &self.conversation, input.learned);
        let mut turn = Turn::new(setup, &mut self.conversation, &shared, 0, cancel)?;
        let ended = turn.run(input.parts, input.marks).await;
        shared.children_ended().await;
        if let Some(text) = shared.failed_writes().notice(self.conversation.workspace()) {
            self.setup.notice(text);
        }
        let end = ended.as_ref().ok().map(|ended| ended.end);
        let usage = shared.usage();
        // A turn that could not begin leaves no trace.
        if self.conversation.turn() == shared.id.turn {
            if end == Some(End::Interrupted) {
                let note = self
                    .setup
                    .prompts
                    .render("agent/interrupted.md", json!({}))?;
                self.note(vec![Part::Host(note)], Marks::NONE)?;
            }
            self.conversation.append(Record::End { end, usage })?;
        }
        ended.map(|ended| TurnEnd { usage, ..ended })
    }

    /// Summarises the older messages now. False when there was nothing to summarise, or on a cancel.
    pub async fn compact(&mut self, cancel: &CancellationToken) -> Result<bool> {
        input::answer_abandoned_calls(&self.setup, &mut self.conversation)?;
        let shared = Shared::new(&self.setup, &self.conversation, Learned::default());
        let setup = self.setup.clone();
        let mut turn = Turn::new(setup, &mut self.conversation, &shared, 0, cancel.clone())?;
        turn.compact_on_request().await
    }

    /// Adds a message that the model will read at the next turn.
    pub fn note(&mut self, parts: Vec<Part>, marks: Marks) -> Result<()> {
        input::answer_abandoned_calls(&self.setup, &mut self.conversation)?;
        let (parts, marks) = input::admit(&self.setup, parts, marks)?;
        self.conversation.append(Record::Note { parts, marks })
    }

    /// Tells the model that the user took changes back. `report` holds names that tools chose.
    pub fn note_undo(&mut self, report: &str) -> Result<()> {
        let note = self.setup.prompts.render("agent/undone.md", json!({}))?;
        let report = Envelope::new("undo", Status::Ok, report);
        self.note(vec![Part::Host(note), Part::Data(report)], Marks::NONE)
    }
}

impl Setup {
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

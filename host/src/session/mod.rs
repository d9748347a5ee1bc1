//! The only place where the parts meet. A front end parses, prints and asks; a `Host` runs its
//! tools, and a `Session` runs its turns.

mod attach;
mod background;
mod calls;
mod commands;
mod connect;
mod context;
pub mod doctor;
mod host;
mod mentions;
mod notices;
mod offers;
mod questions;
mod seen_files;
mod undo;
mod user_command;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

pub use calls::{CallResult, Calls};
pub use commands::Obeyed;
pub use context::Context;
pub use host::{Chooser, Host, Reporter};
pub use offers::{ENTRIES_THAT_MATTER, Offer};
pub use questions::Questions;

use crate::agent::{Agent, Input, Steering, ToolHost, TurnEnd};
use crate::conversation::Conversation;
use crate::learning::Actor;
use crate::message::{Event, Events, Text, ToolSpec};
use crate::model::{Choice, Model};
use crate::tasks::Assignment;
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::{Approver, Nobody, Undone};

/// A background review may run only these tools.
const REVIEW_TOOLS: [&str; 3] = ["memory", "skill_view", "skill_manage"];

/// What a session is for, which decides who answers its questions.
#[derive(Clone)]
pub enum Purpose {
    /// A person answers each `Event::Question`.
    Attended,
    /// What needs a yes is refused.
    Unasked,
    /// The session runs a beat or a card. A question becomes a row of Pending Human Actions.
    Assigned(Arc<Assignment>),
    /// Rereads a conversation, and saves what is worth keeping.
    Review,
}

#[derive(Clone)]
pub struct SessionOptions {
    pub purpose: Purpose,
    /// No tool runs but `memory`.
    pub memory_only: bool,
    pub events: Events,
}

/// One conversation, and the operations on it. Cancelling an operation's token interrupts it.
pub struct Session {
    host: Arc<Host>,
    options: SessionOptions,
    questions: Arc<Questions>,
    steering: Steering,
    /// How the model was chosen, so that background learning can choose the same.
    choice: Choice,
    model: Arc<dyn Model>,
    conversation: Conversation,
    started: Timestamp,
    /// The drafts that `new_drafts` has given.
    offered: BTreeSet<i64>,
}

impl Session {
    /// `model` is the one that the host's context chooses.
    pub fn start(
        host: Arc<Host>,
        model: Arc<dyn Model>,
        conversation: Conversation,
        options: SessionOptions,
    ) -> Self {
        host.toolbox().allow(Grants {
            offers_native: matches!(options.purpose, Purpose::Attended),
            ..Grants::default()
        });
        Self {
            questions: Questions::new(options.events.clone()),
            steering: Steering::default(),
            choice: host.context.model.clone(),
            started: Timestamp::now(),
            offered: BTreeSet::new(),
            host,
            options,
            model,
            conversation,
        }
    }

    /// The agent is made anew for each operation, so that no part of it can be out of date.
    fn agent(&self) -> Agent {
        let (host, options) = (&self.host, &self.options);
        let mut limits = host.context.settings.limits.clone();
        let (mut actor, mut runnable, mut assigned) = (Actor::Agent, None, None);
        let approver: Arc<dyn Approver> = match &options.purpose {
            Purpose::Attended => self.questions.clone(),
            Purpose::Unasked => Arc::new(Nobody),
            Purpose::Assigned(assignment) => {
                assigned = Some(&**assignment);
                assignment.clone()
            }
            Purpose::Review => {
                (actor, runnable) = (Actor::Review, Some(names(&REVIEW_TOOLS)));
                limits.max_steps = host.context.settings.learning.review_max_steps;
                Arc::new(Nobody)
            }
        };
        Agent {
            interfaces: host.interfaces(Some(self.model.clone()), actor, assigned),
            only_tools: options.memory_only.then(|| names(&["memory"])),
            model: self.model.clone(),
            host: host.clone(),
            prompts: host.prompts.clone(),
            events: options.events.clone(),
            steering: self.steering.clone(),
            limits,
            approver,
            runnable,
        }
    }

    pub fn conversation(&self) -> &Conversation {
        &self.conversation
    }

    pub fn model(&self) -> &dyn Model {
        &*self.model
    }

    /// A turn borrows the session, so the front end sends its answers through this handle.
    pub fn questions(&self) -> Arc<Questions> {
        self.questions.clone()
    }

    /// Where messages go while a turn holds the session.
    pub fn steering(&self) -> Steering {
        self.steering.clone()
    }

    /// The tools on offer now, each with the grants that a call would get.
    fn tools(&self) -> Result<Vec<(ToolSpec, Grants)>> {
        let with_grants = |spec: ToolSpec| self.host.grants(&spec.name).map(|held| (spec, held));
        let specs = self.agent().tools(&self.conversation)?;
        specs.into_iter().map(with_grants).collect()
    }

    /// Runs a turn, with the rules and memories that bear on the message.
    pub async fn message(
        &mut self,
        texts: Vec<Text>,
        cancel: CancellationToken,
    ) -> Result<TurnEnd> {
        let mut input = Input {
            texts,
            ..Input::default()
        };
        // A fork keeps the prefix that it has.
        if !self.conversation.is_fork() {
            let (learning, memory_only) = (self.host.context.learning(), self.options.memory_only);
            for text in learning.brief(&self.conversation, &*self.model, memory_only, &mut input)? {
                (self.options.events)(Event::Notice { text });
            }
        }
        let agent = self.agent();
        agent.turn(&mut self.conversation, input, cancel).await
    }

    /// Summarises the older messages. Returns false if there were none, or if it was cancelled.
    async fn compact(&mut self, cancel: CancellationToken) -> Result<bool> {
        self.agent().compact(&mut self.conversation, cancel).await
    }

    /// Takes back the last turn that changed files, and tells the model.
    fn undo(&mut self, force: bool) -> Result<Undone> {
        let undone = self.host.context.undo(self.conversation.id(), force)?;
        if undone.turn.is_some() {
            self.agent()
                .note_undo(&mut self.conversation, &undone.to_string())?;
        }
        Ok(undone)
    }

    /// Grants the built-in tools more, for as long as the host lives.
    fn allow(&self, grants: Grants) {
        self.host.toolbox().allow(grants);
    }

    async fn set_model(&mut self, name: &str) -> Result<()> {
        let mut context = self.context_for(name.split('/').next().unwrap_or_default());
        context.model.model = Some(name.to_owned());
        self.model = context
            .open_model(self.host.reporter.model_progress())
            .await?;
        self.choice = context.model;
        Ok(())
    }

    /// Goes on in another conversation, with the same model and grants.
    pub fn switch_to(&mut self, conversation: Conversation) {
        self.conversation = conversation;
    }
}

fn names(tools: &[&str]) -> BTreeSet<String> {
    tools.iter().map(|&tool| tool.to_owned()).collect()
}

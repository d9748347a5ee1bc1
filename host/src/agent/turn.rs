//! The loop: ask the model, run the calls that it makes, and ask again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::dispatch::Dispatcher;
use super::repeats::Repeats;
use super::shared::TurnShared;
use super::{Agent, EndReason, TurnEnd, children};
use crate::conversation::{Conversation, Record};
use crate::message::{Event, Text, ToolSpec};
use crate::model::{Completion, Delta, ModelError, Request};
use crate::trusted::policy::Effect;
use crate::trusted::sandbox::Scope;

pub struct Turn<'a> {
    pub agent: Agent,
    pub conversation: &'a mut Conversation,
    pub shared: &'a TurnShared,
    /// The user's own agent has depth 0, and its children have depth 1.
    pub depth: u32,
    /// Only a few children may run at once, and each holds one of these places.
    pub place: Option<OwnedSemaphorePermit>,
    /// These are the tools as they are now. The model is sent the list in the prefix, which may be
    /// older.
    pub tools: Vec<ToolSpec>,
    /// These tools run too, but the model has not looked them up.
    pub unlisted: Vec<ToolSpec>,
    pub dispatcher: Dispatcher,
    pub repeats: Repeats,
    pub effects: Vec<Effect>,
    /// This turns false once a compaction has left the context nearly full.
    pub compaction_helps: bool,
    /// The subfolders that calls have worked in, and whether their instructions have been looked for.
    pub folders: BTreeMap<PathBuf, bool>,
    answer: String,
}

impl<'a> Turn<'a> {
    pub async fn run(&mut self, texts: Vec<Text>) -> Result<TurnEnd> {
        self.begin(texts)?;
        let end = loop {
            if let Some(end) = self.step().await? {
                break end;
            }
        };
        Ok(TurnEnd {
            answer: std::mem::take(&mut self.answer),
            end,
            usage: self.shared.usage(),
            effects: std::mem::take(&mut self.effects),
        })
    }

    /// Gets one reply and runs its calls. Returns how the turn ended, if this was its last step.
    async fn step(&mut self) -> Result<Option<EndReason>> {
        if self.cancel().is_cancelled() {
            return Ok(Some(EndReason::Interrupted));
        }
        match self.shared.take_step(self.depth) {
            Ok(number) => (self.agent.events)(Event::Step { number }),
            Err(limit) => return Ok(Some(self.stop_at(limit))),
        }
        for message in self.agent.steering.take() {
            self.conversation.add_note(message)?;
        }
        self.compact_if_nearly_full().await?;
        let Some(Completion {
            reply,
            usage,
            truncated,
        }) = self.ask_model().await?
        else {
            return Ok(Some(EndReason::Interrupted));
        };
        let (text, calls) = (reply.text.clone(), reply.calls.clone());
        self.conversation.append(Record::Reply { reply, usage })?;
        if calls.is_empty() {
            return Ok(Some(self.conclude(text, truncated)));
        }
        self.run_calls(&calls, truncated).await?;
        self.tell_of_folders()?;
        Ok(self
            .repeats
            .is_stuck()
            .then(|| self.stop_at(EndReason::Stuck)))
    }

    /// Returns `None` when the turn was cancelled.
    async fn ask_model(&mut self) -> Result<Option<Completion>> {
        let mut overflows = 0;
        loop {
            let request = Request {
                system: self.conversation.system(),
                messages: self.conversation.messages(),
                tools: self
                    .conversation
                    .prefix()
                    .map_or(&[], |prefix| &prefix.tools),
            };
            match self.complete(request, true).await.transpose() {
                Err(overflow @ ModelError::Overflow(_)) => {
                    overflows += 1;
                    let shrank = self.compact_after_overflow(overflows).await?;
                    if !shrank && !self.cancel().is_cancelled() {
                        return Err(overflow.into());
                    }
                }
                completed => return Ok(completed?),
            }
        }
    }

    /// Makes one model call and charges it to the turn. Returns `None` when the turn was cancelled.
    pub async fn complete(
        &self,
        request: Request<'_>,
        streamed: bool,
    ) -> Option<Result<Completion, ModelError>> {
        let events = &self.agent.events;
        let spend = |usage| {
            self.shared.spend(usage);
            events(Event::Usage(usage));
        };
        let on_delta = |delta| match delta {
            Delta::Text(text) if streamed => events(Event::Text { text }),
            Delta::Reasoning(text) if streamed => events(Event::Reasoning { text }),
            Delta::Call if streamed && self.depth == 0 => events(Event::WritingCall),
            Delta::Text(_) | Delta::Reasoning(_) | Delta::Call => {}
            Delta::Wasted(usage) => spend(usage),
            Delta::Warning(text) => events(Event::Notice { text }),
            Delta::Retry { reason, wait } => events(Event::Retry {
                reason,
                seconds: wait.as_secs_f64(),
            }),
        };
        let completion = self.agent.model.complete(request, &on_delta);
        let completed = self.cancel().run_until_cancelled(completion).await?;
        if let Ok(Completion { usage, .. }) = completed {
            spend(usage);
        }
        Some(completed)
    }

    fn conclude(&mut self, answer: String, truncated: bool) -> EndReason {
        self.answer = answer;
        if truncated {
            self.agent.notice(
                "The answer is cut off: it reached the model's limit for one reply.".into(),
            );
            return EndReason::TokenLimit;
        }
        if self.answer.trim().is_empty() {
            self.agent
                .notice("The model ended its turn without a word.".into());
        }
        EndReason::Done
    }

    fn stop_at(&self, end: EndReason) -> EndReason {
        let limits = &self.agent.limits;
        self.agent.notice(match end {
            EndReason::StepLimit => format!(
                "Stopped at the step limit of {} model calls in a turn; --max-steps raises it.",
                limits.max_steps
            ),
            EndReason::TokenLimit => format!(
                "Stopped at the token limit of {} tokens in a turn; --max-tokens raises it.",
                limits.max_tokens.unwrap_or_default()
            ),
            _ => "Stopped: the model kept repeating the same failing call.".into(),
        });
        end
    }

    pub fn cancel(&self) -> &CancellationToken {
        &self.dispatcher.scope.cancel
    }

    pub fn new(
        agent: Agent,
        conversation: &'a mut Conversation,
        shared: &'a Arc<TurnShared>,
        depth: u32,
        cancel: CancellationToken,
    ) -> Result<Self> {
        let scope = Scope {
            workspace: conversation.workspace().to_owned(),
            turn: shared.id.clone(),
            flow: conversation.flow().clone(),
            caller: conversation.caller().clone(),
            approver: agent.approver.clone(),
            interfaces: children::interfaces(&agent, conversation, shared, depth),
            cancel,
        };
        let mut tools = agent.offered(&scope.interfaces)?;
        Ok(Self {
            dispatcher: Dispatcher::new(&agent, scope, &tools),
            unlisted: agent.take_unlisted(&mut tools, conversation)?,
            agent,
            conversation,
            shared,
            depth,
            place: None,
            tools,
            repeats: Repeats::default(),
            effects: Vec::new(),
            compaction_helps: true,
            folders: BTreeMap::new(),
            answer: String::new(),
        })
    }
}

//! Runs a step's calls. Every restriction on which tools may run is enforced here.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::StreamExt;
use serde_json::{Value, json};

use super::children::DELEGATE;
use super::turn::Turn;
use super::{Agent, show};
use crate::conversation::{CallRecord, Record};
use crate::message::{Envelope, Event, Status, ToolCall, ToolSpec};
use crate::tools::canonical_name;
use crate::tools::servers::Withheld;
use crate::trusted::sandbox::Scope;

const CALLS_AT_ONCE: usize = 8;

/// Neighbouring calls of the same lane run side by side, except those that are `Alone`.
#[derive(Clone, Copy, PartialEq)]
enum Lane {
    Reading,
    Delegating,
    Alone,
}

impl Turn<'_> {
    /// Gives every call a result, in the model's order, even when the turn is cancelled.
    pub async fn run_calls(&mut self, calls: &[ToolCall], truncated: bool) -> Result<()> {
        self.repeats.start_step();
        let listed = self.tools.len();
        let laned: Vec<_> = calls
            .iter()
            .map(|call| (self.dispatcher.lane(call), call))
            .collect();
        let groups: Vec<_> = laned
            .chunk_by(|a, b| a.0 == b.0 && a.0 != Lane::Alone)
            .collect();
        for group in groups {
            let lane = group[0].0;
            // A child that waits for its own children gives up its place. Otherwise three waiting
            // children would hold every place for ever.
            let gave_place = lane == Lane::Delegating && self.place.take().is_some();
            let running: Vec<_> = group
                .iter()
                .map(|(_, call)| self.dispatcher.run(call, truncated))
                .collect();
            let finished: Vec<_> = futures::stream::iter(running)
                .buffered(CALLS_AT_ONCE)
                .collect()
                .await;
            if gave_place {
                self.place = self.shared.place().await;
            }
            for call in finished {
                self.keep(call?, lane)?;
            }
        }
        self.list_found(listed)?;
        self.add_host_words()
    }

    fn keep(&mut self, call: CallRecord, lane: Lane) -> Result<()> {
        self.repeats.note(&call);
        self.note_folders(&call);
        self.note_found(&call);
        // A child has noted its own writes.
        if lane != Lane::Delegating {
            self.shared
                .failed_writes()
                .note(&call, self.conversation.workspace());
        }
        self.effects.extend(call.effects.iter().cloned());
        self.conversation.append(Record::Call(call))
    }

    fn add_host_words(&mut self) -> Result<()> {
        let mut texts = self.conversation.caller().take_delivered();
        if let Some(times) = self.repeats.warning() {
            texts.push(self.agent.say("repeated", json!({ "times": times }))?);
        }
        if texts.is_empty() {
            return Ok(());
        }
        self.conversation.add_note(texts)
    }
}

pub struct Dispatcher {
    agent: Agent,
    pub scope: Scope,
    runnable: BTreeSet<String>,
}

impl Dispatcher {
    pub fn new(agent: &Agent, scope: Scope, offered: &[ToolSpec]) -> Self {
        Self {
            runnable: agent.runnable_among(offered),
            agent: agent.clone(),
            scope,
        }
    }

    fn lane(&self, call: &ToolCall) -> Lane {
        let grants = self.agent.host.grants(&call.name).unwrap_or_default();
        if grants.interfaces.contains(DELEGATE) {
            Lane::Delegating
        } else if grants.can_change() {
            Lane::Alone
        } else {
            Lane::Reading
        }
    }

    async fn run(&self, call: &ToolCall, truncated: bool) -> Result<CallRecord> {
        let tool = canonical_name(&call.name);
        let arguments = match call.arguments.trim() {
            "" => Ok(json!({})),
            written => serde_json::from_str(written),
        };
        (self.agent.events)(Event::ToolCall {
            id: call.id.clone(),
            tool: tool.clone(),
            arguments: arguments
                .as_ref()
                .map_or_else(|_| json!(call.arguments), Value::clone),
        });
        let (record, result) = self.outcome(&tool, arguments, truncated).await?;
        let (status, millis) = (record.status, record.millis);
        tracing::debug!(tool, %status, millis, "a call ended");
        (self.agent.events)(Event::ToolResult {
            id: call.id.clone(),
            tool,
            status,
            output: result.text().to_owned(),
            effects: record.effects.clone(),
            millis,
        });
        Ok(record.answering(call, result))
    }

    async fn outcome(
        &self,
        tool: &str,
        arguments: serde_json::Result<Value>,
        truncated: bool,
    ) -> Result<(CallRecord, Envelope)> {
        let (host, room) = (&self.agent.host, self.agent.result_room());
        let (status, reason, detail) = match arguments {
            _ if self.scope.cancel.is_cancelled() => (Status::Trap, "interrupted", String::new()),
            _ if truncated => (Status::Error, "truncated", String::new()),
            _ if !self.runnable.contains(tool) => match host.grants(tool) {
                Ok(_) => (Status::Denied, "restricted", String::new()),
                Err(why) if why.is::<Withheld>() => (Status::Denied, "withheld", why.to_string()),
                Err(unknown) => (Status::Error, "unknown", unknown.to_string()),
            },
            Err(error) => (Status::Error, "not_json", error.to_string()),
            Ok(arguments) => match host.call(tool, &arguments, self.scope.clone(), room).await {
                Ok(called) => {
                    let envelope = called.envelope.context("the result has no envelope")?;
                    return Ok((called.record, envelope));
                }
                Err(error) => return self.not_run(tool, Status::Error, &format!("{error:#}")),
            },
        };
        let values =
            json!({ "reason": reason, "detail": detail, "tool": tool, "runnable": self.runnable });
        let text = self.agent.prompts.render("agent/not-run.md", values)?;
        self.not_run(tool, status, &text)
    }

    fn not_run(&self, tool: &str, status: Status, why: &str) -> Result<(CallRecord, Envelope)> {
        let room = self.agent.result_room();
        let result = show(&self.agent.prompts, room, (tool, &Value::Null), status, why)?;
        let record = CallRecord::not_run(self.scope.turn.turn, &self.scope.flow, &result);
        Ok((record, result))
    }
}

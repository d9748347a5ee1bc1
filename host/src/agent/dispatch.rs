//! Runs a step's calls. Every restriction on which tools may run is enforced here.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use futures::StreamExt;
use serde_json::{Value, json};

use super::children::DELEGATE;
use super::turn::Turn;
use super::{Setup, show};
use crate::conversation::{CallRecord, Record, Shown};
use crate::message::{Event, Part, Status, ToolCall, ToolSpec};
use crate::tools::{Outcome, canonical_name};
use crate::trusted::policy::Effect;
use crate::trusted::sandbox::Scope;

const CALLS_AT_ONCE: usize = 8;

/// Neighbouring calls in one lane run side by side, unless the lane is `Alone`.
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
        let laned: Vec<_> = calls
            .iter()
            .map(|call| (self.dispatcher.lane(call), call))
            .collect();
        let groups: Vec<_> = laned
            .chunk_by(|a, b| a.0 == b.0 && a.0 != Lane::Alone)
            .collect();
        for group in groups {
            let lane = group[0].0;
            // A child that waits for children gives up its place, or three such would wait for ever.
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
        self.add_host_words()
    }

    fn keep(&mut self, call: CallRecord, lane: Lane) -> Result<()> {
        self.repeats.note(&call);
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
        let mut parts = self.conversation.caller().take_delivered();
        if let Some(times) = self.repeats.warning() {
            let warning = self
                .setup
                .prompts
                .render("agent/repeated.md", json!({ "times": times }))?;
            parts.push(Part::Host(warning));
        }
        if parts.is_empty() {
            return Ok(());
        }
        let marks = self.conversation.flow().marks();
        self.conversation.append(Record::Note { parts, marks })
    }
}

pub struct Dispatcher {
    setup: Setup,
    pub scope: Scope,
    runnable: BTreeSet<String>,
}

impl Dispatcher {
    pub fn new(setup: &Setup, scope: Scope, offered: &[ToolSpec]) -> Self {
        Self {
            runnable: setup.runnable_among(offered),
            setup: setup.clone(),
            scope,
        }
    }

    fn lane(&self, call: &ToolCall) -> Lane {
        let grants = self.setup.toolbox.grants(&call.name);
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
        (self.setup.events)(Event::ToolCall {
            id: call.id.clone(),
            tool: tool.clone(),
            arguments: arguments
                .as_ref()
                .map_or_else(|_| json!(call.arguments), Value::clone),
        });
        let started = Instant::now();
        let (status, text, effects) = self.outcome(&tool, arguments, truncated).await?;
        let millis = started.elapsed().as_millis() as u64;
        tracing::debug!(tool, %status, millis, "a call ended");
        let result = show(
            &self.setup.prompts,
            self.setup.result_room(),
            &tool,
            status,
            &text,
        )?;
        (self.setup.events)(Event::ToolResult {
            id: call.id.clone(),
            tool,
            status,
            output: result.text().to_owned(),
            effects: effects.clone(),
            millis,
        });
        Ok(CallRecord {
            turn: self.scope.turn.turn,
            tool: result.tool().to_owned(),
            arguments: call.arguments.clone(),
            status,
            effects,
            marks: self.scope.flow.marks(),
            millis,
            shown: Some(Shown {
                call_id: call.id.clone(),
                result,
            }),
        })
    }

    async fn outcome(
        &self,
        tool: &str,
        arguments: serde_json::Result<Value>,
        truncated: bool,
    ) -> Result<(Status, String, Vec<Effect>)> {
        let toolbox = &self.setup.toolbox;
        let (status, reason, detail) = match arguments {
            _ if self.scope.cancel.is_cancelled() => (Status::Trap, "interrupted", String::new()),
            _ if truncated => (Status::Error, "truncated", String::new()),
            _ if !self.runnable.contains(tool) => match toolbox.tool(tool) {
                Ok(_) => (Status::Denied, "restricted", String::new()),
                Err(unknown) => (Status::Error, "unknown", unknown.to_string()),
            },
            Err(error) => (Status::Error, "not_json", error.to_string()),
            Ok(arguments) => {
                let call = async {
                    toolbox
                        .call(toolbox.tool(tool)?, &arguments, self.scope.clone())
                        .await
                };
                let outcome = call.await.unwrap_or_else(Outcome::not_started);
                return Ok((outcome.status, outcome.text(), outcome.effects));
            }
        };
        let values =
            json!({ "reason": reason, "detail": detail, "tool": tool, "runnable": self.runnable });
        Ok((
            status,
            self.setup.prompts.render("agent/not-run.md", values)?,
            Vec::new(),
        ))
    }
}

//! The `delegate` host interface: a child with a fresh context and some of its parent's tools.
//!
//! A child shares its parent's flow, undo record and budget, so it can do nothing that its parent
//! could not. Its conversation is never stored; its effects are, in the parent's call.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;

use super::shared::TurnShared;
use super::turn::Turn;
use super::{Agent, EndReason, Steering};
use crate::conversation::Conversation;
use crate::message::{Event, Events};
use crate::tools::{arguments, canonical_name};
use crate::trusted::sandbox::{Gate, HostCall, HostInterface, Interfaces};

pub const DELEGATE: &str = "delegate";
/// A child may delegate, but a grandchild may not.
const DEEPEST: u32 = 2;

/// The host interfaces of an agent at `depth`.
pub fn interfaces(
    agent: &Agent,
    conversation: &Conversation,
    shared: &Arc<TurnShared>,
    depth: u32,
) -> Interfaces {
    let mut interfaces = agent.interfaces.clone();
    if depth < DEEPEST {
        let children = Children {
            parent: agent.clone(),
            blank: conversation.child(),
            shared: shared.clone(),
            depth: depth + 1,
        };
        interfaces.insert(DELEGATE.into(), Arc::new(children));
    }
    interfaces
}

struct Children {
    parent: Agent,
    /// Each child's conversation starts from this empty one.
    blank: Conversation,
    shared: Arc<TurnShared>,
    depth: u32,
}

#[derive(Deserialize)]
struct Brief {
    task: String,
    tools: Option<Vec<String>>,
}

#[async_trait]
impl HostInterface for Children {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let answer = self.run(arguments(&call)?, &call.gate).await;
        answer.map_err(|error| format!("{error:#}"))
    }
}

impl Children {
    async fn run(&self, brief: Brief, gate: &Arc<Gate>) -> Result<String> {
        ensure!(!brief.task.trim().is_empty(), "the task is empty");
        let agent = Agent {
            only_tools: Some(self.tools(brief.tools, gate)?),
            events: self.events(gate.clone()),
            steering: Steering::default(),
            ..self.parent.clone()
        };
        // A model wrote the task, so a URL in it does not count as typed.
        let texts = vec![agent.say("child", json!({ "task": brief.task }))?];
        let _paused = gate.pause_clock();
        let _living = self.shared.living.read().await;
        let mut conversation = self.blank.child();
        let cancel = gate.stop_token().clone();
        let mut turn = Turn::new(agent, &mut conversation, &self.shared, self.depth, cancel)?;
        turn.place = self.shared.place().await;
        let ended = turn.run(texts).await?;
        if ended.end == EndReason::Done {
            return Ok(ended.answer);
        }
        let values = json!({ "end": ended.end, "answer": ended.answer });
        bail!(self.parent.say("child-stopped", values)?)
    }

    fn tools(&self, wanted: Option<Vec<String>>, gate: &Gate) -> Result<BTreeSet<String>> {
        let own = self
            .parent
            .runnable_among(&self.parent.offered(&gate.scope().interfaces)?);
        let Some(wanted) = wanted else {
            return Ok(own);
        };
        let wanted: BTreeSet<String> = wanted.iter().map(|name| canonical_name(name)).collect();
        if let Some(foreign) = wanted.difference(&own).next() {
            let own = Vec::from_iter(own.iter().map(String::as_str)).join(", ");
            bail!(
                "a child can have only tools that you can run, and `{foreign}` is not among them: {own}"
            );
        }
        Ok(wanted)
    }

    /// Passes the child's events on, and records its effects in the parent's call as they come.
    fn events(&self, gate: Arc<Gate>) -> Events {
        let (parent, child) = (self.parent.events.clone(), self.shared.next_child());
        Arc::new(move |event| {
            if let Event::ToolResult { effects, .. } = &event {
                effects
                    .iter()
                    .for_each(|effect| gate.record(effect.clone()));
            }
            parent(match event {
                grandchild @ Event::Child { .. } => grandchild,
                own => Event::Child {
                    child,
                    event: Box::new(own),
                },
            });
        })
    }
}

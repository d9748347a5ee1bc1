//! What a conversation is made of. Pure: no I/O.

mod event;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use crate::trusted::{Caller, Envelope, Origin, Part, Status, Text, defuse};
pub use event::{Event, Events};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User { parts: Vec<Part> },
    Assistant(Reply),
    Tool { call_id: String, result: Envelope },
}

impl Message {
    /// The bytes of its text, from which its tokens are estimated.
    pub fn size(&self) -> usize {
        match self {
            Self::User { parts } => parts.iter().map(Part::size).sum(),
            Self::Assistant(reply) => {
                let call_size = |call: &ToolCall| call.name.len() + call.arguments.len();
                reply.text.len() + reply.calls.iter().map(call_size).sum::<usize>()
            }
            Self::Tool { result, .. } => result.size(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Reasoning and signatures that the provider wants back unchanged. Only `model/` reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_state: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always JSON.
    pub arguments: String,
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub input_schema: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, its cached part included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// In US dollars, where the provider reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// What has been added to a running total since it stood at `before`.
    pub fn since(&self, before: Self) -> Self {
        Self {
            input_tokens: self.input_tokens - before.input_tokens,
            cached_tokens: self.cached_tokens - before.cached_tokens,
            output_tokens: self.output_tokens - before.output_tokens,
            cost: self.cost.map(|cost| cost - before.cost.unwrap_or_default()),
        }
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost = self
            .cost
            .into_iter()
            .chain(other.cost)
            .reduce(|sum, cost| sum + cost);
    }
}

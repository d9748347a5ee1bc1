//! What a conversation is made of. Pure: no I/O.

mod envelope;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use envelope::Envelope;

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The tool returned a result.
    Ok,
    /// The tool said that it failed.
    Error,
    /// It failed after the host refused it something.
    Denied,
    /// It ran out of time.
    Timeout,
    /// It hit a limit other than time.
    Limit,
    /// It crashed or was interrupted.
    Trap,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Denied => "denied",
            Self::Timeout => "timeout",
            Self::Limit => "limit",
            Self::Trap => "trap",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User { parts: Vec<Part> },
    Assistant(Reply),
    Tool { call_id: String, result: Envelope },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The user's own words.
    Typed(String),
    /// The user's, but not their words.
    Pasted(String),
    /// The host's words, or trusted text that it delivers.
    Host(String),
    Data(Envelope),
}

impl std::fmt::Display for Part {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Typed(text) | Self::Pasted(text) | Self::Host(text) => f.write_str(text),
            Self::Data(envelope) => envelope.fmt(f),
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The whole prompt, its cached part included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

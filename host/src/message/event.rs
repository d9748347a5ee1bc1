//! What the loop tells a front end. `run --json` prints these, one a line.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{Status, Usage};
use crate::trusted::policy::{Effect, Question};

pub type Events = Arc<dyn Fn(Event) + Send + Sync>;

/// Every string in here may be an attacker's: show it escaped.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// A model call starts. Steps count from 1 in each turn, those of children included.
    Step { number: u32 },
    /// A piece of the reply.
    Text { text: String },
    /// A piece of the model's reasoning.
    Reasoning { text: String },
    /// A piece of a tool call has come. It only keeps a spinner going, so `--json` leaves it out.
    WritingCall,
    /// The model call is tried again, so what it has streamed is void.
    Retry { reason: String, seconds: f64 },
    /// A model call has ended.
    Usage(Usage),
    /// `arguments` is a string when what the model wrote is not JSON.
    ToolCall {
        id: String,
        tool: String,
        arguments: Value,
    },
    /// The last lines of a command that is running. They are for the eye, so `--json` leaves them out.
    Output { lines: String },
    /// `output` is the text in the envelope.
    ToolResult {
        id: String,
        tool: String,
        status: Status,
        output: String,
        effects: Vec<Effect>,
        millis: u64,
    },
    /// The older messages are being summarised.
    Compacting,
    /// The sizes are estimates.
    Compacted {
        tokens_before: u64,
        tokens_after: u64,
    },
    /// An effect waits for a yes. The front end gives the answer, with this ID.
    Question { id: u64, question: Box<Question> },
    /// The host's own line to the user.
    Notice { text: String },
    /// An event of the turn's `child`th child. Its effects come again in the `delegate` call's result.
    Child { child: u32, event: Box<Event> },
}

//! The stored format: a header line, then one record a line.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::message::{Envelope, Part, Reply, Status, Text, ToolCall, ToolSpec, Usage};
use crate::trusted::policy::{ComponentId, Effect, Flow, Marks};

pub const VERSION: u32 = 1;

/// What started a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Chat,
    Run,
    Call,
    Mcp,
    Beat,
    Worker,
}

impl Kind {
    /// Whether `--continue` may pick it.
    pub fn is_attended(self) -> bool {
        matches!(self, Self::Chat | Self::Run)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub id: String,
    pub kind: Kind,
    /// This is only for people to read. The folder that holds the file ties it to its workspace.
    pub workspace: PathBuf,
    pub created: Timestamp,
    /// The start of the first message, or the first tool called.
    pub title: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    /// What every request starts with, from here on.
    Prefix(Prefix),
    /// A turn starts, with this message.
    Turn {
        number: u32,
        at: Timestamp,
        parts: Vec<Part>,
        marks: Marks,
    },
    /// A message that starts no turn.
    Note {
        parts: Vec<Part>,
        marks: Marks,
    },
    /// The grants or tools have changed, and `parts` tells the model so.
    Sandbox {
        sandbox: String,
        parts: Vec<Part>,
        marks: Marks,
    },
    Reply {
        reply: Reply,
        usage: Usage,
    },
    Call(CallRecord),
    /// `parts` stands in for all but the last `kept` messages.
    Compaction {
        parts: Vec<Part>,
        kept: usize,
    },
    /// `end` is absent when an error ended the turn. `usage` includes children and summaries.
    End {
        end: Option<EndReason>,
        usage: Usage,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prefix {
    pub rules: String,
    pub body: String,
    /// Describes the grants and tools.
    pub sandbox: String,
    pub tools: Vec<ToolSpec>,
    /// Whether this is the short prefix for a small model.
    pub small: bool,
    pub marks: Marks,
}

impl Prefix {
    pub fn new(body: &Text, small: bool) -> Self {
        Self {
            rules: String::new(),
            body: body.to_string(),
            sandbox: String::new(),
            tools: Vec::new(),
            small,
            marks: body.origin().marks(),
        }
    }

    pub fn with_rules(self, rules: Option<&Text>) -> Self {
        Self {
            rules: rules.map(Text::to_string).unwrap_or_default(),
            marks: self.marks | Text::marks_of(rules),
            ..self
        }
    }

    pub fn with_sandbox(self, sandbox: &Text, tools: &[ToolSpec]) -> Self {
        Self {
            sandbox: sandbox.to_string(),
            tools: tools.to_vec(),
            marks: self.marks | sandbox.origin().marks(),
            ..self
        }
    }

    pub fn system(&self) -> String {
        let mut parts = vec![self.rules.trim(), self.body.trim(), self.sandbox.trim()];
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }
}

/// One tool call, and all that it did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallRecord {
    pub turn: u32,
    pub tool: String,
    /// This is `None` for a built-in tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<ComponentId>,
    /// The arguments are kept as the caller wrote them, so they are not always JSON.
    pub arguments: String,
    pub status: Status,
    pub effects: Vec<Effect>,
    /// These are the conversation's marks when the call ended.
    pub marks: Marks,
    pub millis: u64,
    /// The links in the result that a page vouched for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Url>,
    /// This is `None` when no model of hotcell's made the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown: Option<Shown>,
}

impl CallRecord {
    /// Records a call that never started. `result` says why.
    pub fn not_run(turn: u32, flow: &Flow, result: &Envelope) -> Self {
        Self {
            turn,
            tool: result.tool().to_owned(),
            component: None,
            arguments: String::new(),
            status: result.status(),
            effects: Vec::new(),
            marks: flow.marks(),
            millis: 0,
            links: Vec::new(),
            shown: None,
        }
    }

    /// Makes this record the answer to a model's call, with the arguments as the model wrote them.
    pub fn answering(self, call: &ToolCall, result: Envelope) -> Self {
        let call_id = call.id.clone();
        Self {
            arguments: call.arguments.clone(),
            shown: Some(Shown { call_id, result }),
            ..self
        }
    }
}

/// A result as the model got it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shown {
    pub call_id: String,
    pub result: Envelope,
}

/// Why a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Done,
    StepLimit,
    TokenLimit,
    /// The model kept making the same failing call.
    Stuck,
    Interrupted,
}

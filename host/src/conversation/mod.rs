//! The stored log, and the context that follows from it.
//!
//! The context changes only by `apply`, as a record is written or read back, so a resumed
//! conversation is the one that was left.

mod call_log;
mod changes;
mod file;
mod latest;
mod record;
mod store;
mod unrecorded;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use call_log::CallLog;
use file::Writer;
use record::Shown;
pub use record::{CallRecord, EndReason, Kind, Prefix, Record};
pub use store::{Summary, Transcript};
pub use unrecorded::unrecorded;

use crate::config::{Home, UsageError};
use crate::message::{Caller, Message, Origin, Part, Reply, Text, ToolCall, Usage};
use crate::trusted::policy::{Flow, Marks, ToolId};

/// This is lower than for English prose, because code and other scripts take more tokens.
pub const BYTES_A_TOKEN: u64 = 3;

pub struct Conversation {
    id: String,
    workspace: PathBuf,
    /// Forks and children have no writer, since they are never stored.
    writer: Option<Writer>,
    is_fork: bool,
    flow: Flow,
    caller: Caller,
    context: ModelContext,
}

#[derive(Clone, Default)]
struct ModelContext {
    turn: u32,
    prefix: Option<Prefix>,
    system: String,
    /// The grants and tools as the model was last told of them.
    sandbox: String,
    messages: Vec<Message>,
    /// The message that started this turn.
    request: Vec<Part>,
    unanswered: VecDeque<ToolCall>,
    /// This step's results wait here. The model sees them together, so their marks reach the flow
    /// together.
    unseen: Vec<CallRecord>,
    tokens: u64,
    usage: Usage,
}

impl Conversation {
    /// Touches no file until the first record.
    pub fn create(home: &Home, workspace: &Path, kind: Kind) -> Self {
        let writer = Writer::create(home, workspace, kind);
        let empty = Self::in_memory(&writer.header().id, workspace, Flow::default());
        Self {
            writer: Some(writer),
            ..empty
        }
    }

    /// Opens a stored conversation to go on with it, and holds its lock. `id` may be the start of
    /// an ID.
    pub fn open(home: &Home, workspace: &Path, id: &str) -> Result<Self> {
        let (writer, transcript) = Writer::open(&store::find(home, workspace, id)?)?;
        if matches!(transcript.header.kind, Kind::Call | Kind::Mcp) {
            bail!(UsageError(format!(
                "conversation {id} holds tool calls that no model of hotcell's made, so it cannot \
                 be resumed; `hotcell log {id}` shows them"
            )));
        }
        Ok(Self {
            writer: Some(writer),
            ..Self::replay(transcript, workspace)
        })
    }

    /// Copies a stored conversation into memory, even if another process has it open. The copy has
    /// the same prefix, messages and marks, and nothing done in it is stored.
    pub fn fork_stored(home: &Home, workspace: &Path, id: &str) -> Result<Self> {
        let stored = Self::replay(Self::load(home, workspace, id)?, workspace);
        let flow = Flow::default();
        flow.take_in(Origin::Stored(stored.flow.marks()));
        Ok(Self {
            is_fork: true,
            context: stored.context,
            ..Self::in_memory(&stored.id, workspace, flow)
        })
    }

    /// Makes an empty conversation in memory. It shares this one's flow, and its changes belong to
    /// this turn.
    pub fn child(&self) -> Self {
        Self {
            caller: self.caller.child(),
            ..Self::in_memory(&self.id, &self.workspace, self.flow.clone())
        }
    }

    fn in_memory(id: &str, workspace: &Path, flow: Flow) -> Self {
        Self {
            id: id.to_owned(),
            workspace: workspace.to_owned(),
            writer: None,
            is_fork: false,
            flow,
            caller: Caller::default(),
            context: ModelContext::default(),
        }
    }

    fn replay(transcript: Transcript, workspace: &Path) -> Self {
        let mut conversation = Self::in_memory(&transcript.header.id, workspace, Flow::default());
        for record in transcript.records {
            if let Record::Call(call) = &record {
                let tool = ToolId {
                    name: call.tool.clone(),
                    component: call.component.clone(),
                };
                for effect in &call.effects {
                    conversation.flow.replay(&tool, effect);
                }
            }
            conversation.apply(record);
        }
        conversation
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    pub fn is_fork(&self) -> bool {
        self.is_fork
    }

    pub fn flow(&self) -> &Flow {
        &self.flow
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The number of the latest turn, from 1; 0 before the first.
    pub fn turn(&self) -> u32 {
        self.context.turn
    }

    pub fn prefix(&self) -> Option<&Prefix> {
        self.context.prefix.as_ref()
    }

    pub fn system(&self) -> &str {
        &self.context.system
    }

    /// The grants and tools as the model was last told of them.
    pub fn sandbox(&self) -> &str {
        &self.context.sandbox
    }

    /// What the model is sent.
    pub fn messages(&self) -> &[Message] {
        &self.context.messages
    }

    /// The message that started the latest turn.
    pub fn request(&self) -> &[Part] {
        &self.context.request
    }

    /// The model's replies in the latest turn, newest first.
    pub fn latest_replies(&self) -> impl Iterator<Item = &Reply> {
        let is_request = |message: &Message| matches!(message, Message::User { parts } if parts == self.request());
        let turn = (self.messages().iter().rev()).take_while(move |message| !is_request(message));
        turn.filter_map(|message| match message {
            Message::Assistant(reply) => Some(reply),
            _ => None,
        })
    }

    /// The first of the last reply's calls that has no result yet.
    pub fn next_unanswered(&self) -> Option<&ToolCall> {
        self.context.unanswered.front()
    }

    /// The size of the next request: the provider's last count, and an estimate of what came since.
    pub fn tokens(&self) -> u64 {
        self.context.tokens
    }

    /// The usage of all turns so far, including children, summaries and turns that failed.
    pub fn usage(&self) -> Usage {
        self.context.usage
    }

    pub fn start_turn(&mut self, number: u32, texts: Vec<Text>) -> Result<()> {
        let (parts, marks) = self.message(texts);
        let at = jiff::Timestamp::now();
        self.append(Record::Turn {
            number,
            at,
            parts,
            marks,
        })
    }

    /// Adds a message that starts no turn.
    pub fn add_note(&mut self, texts: Vec<Text>) -> Result<()> {
        let (parts, marks) = self.message(texts);
        self.append(Record::Note { parts, marks })
    }

    /// `texts` tell the model of the grants and tools that `sandbox` describes.
    pub fn change_sandbox(&mut self, sandbox: &Text, texts: Vec<Text>) -> Result<()> {
        let (parts, marks) = self.message(texts);
        self.append(Record::Sandbox {
            sandbox: sandbox.to_string(),
            parts,
            marks: marks | sandbox.origin().marks(),
        })
    }

    /// Each record holds all the marks so far, so that none depends on an earlier line.
    fn message(&self, texts: Vec<Text>) -> (Vec<Part>, Marks) {
        let (parts, marks) = Text::message(texts);
        (parts, marks | self.flow.marks())
    }

    pub fn append(&mut self, record: Record) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            writer.append(&record)?;
        }
        self.apply(record);
        Ok(())
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Prefix(prefix) => {
                self.flow.take_in(Origin::Stored(prefix.marks));
                self.context.set_prefix(prefix);
            }
            Record::Turn {
                number,
                parts,
                marks,
                ..
            } => {
                self.context.turn = number;
                self.context.request = parts.clone();
                self.add_input(parts, marks);
            }
            Record::Note { parts, marks } => self.add_input(parts, marks),
            Record::Sandbox {
                sandbox,
                parts,
                marks,
            } => {
                self.context.sandbox = sandbox;
                self.add_input(parts, marks);
            }
            Record::Reply { reply, usage } => {
                self.context.unanswered = reply.calls.iter().cloned().collect();
                self.context.push(Message::Assistant(reply));
                // Some servers report no token counts.
                if usage.input_tokens > 0 {
                    self.context.tokens = usage.total();
                }
            }
            Record::Call(call) => self.add_result(call),
            Record::Compaction { parts, kept } => self.context.compact(parts, kept),
            Record::End { usage, .. } => self.context.usage += usage,
        }
    }

    fn add_input(&mut self, parts: Vec<Part>, marks: Marks) {
        self.flow.take_in(Origin::Stored(marks));
        parts.iter().for_each(|part| self.flow.note_typed(part));
        if !parts.is_empty() {
            self.context.push(Message::User { parts });
        }
    }

    fn add_result(&mut self, call: CallRecord) {
        self.flow.take_in(Origin::Stored(call.marks));
        let Some(Shown { call_id, result }) = call.shown.clone() else {
            return;
        };
        self.context.unanswered.pop_front();
        self.context.push(Message::Tool { call_id, result });
        self.context.unseen.push(call);
        if self.context.unanswered.is_empty() {
            for call in self.context.unseen.drain(..) {
                self.flow.note_result(&call.links);
                self.caller.note_attempt(&call.tool, call.status);
            }
        }
    }
}

impl ModelContext {
    fn push(&mut self, message: Message) {
        self.tokens = self.tokens.saturating_add(tokens(message.size()));
        self.messages.push(message);
    }

    fn set_prefix(&mut self, prefix: Prefix) {
        if self
            .prefix
            .as_ref()
            .is_none_or(|old| old.sandbox != prefix.sandbox)
        {
            self.sandbox = prefix.sandbox.clone();
        }
        self.system = prefix.system();
        self.prefix = Some(prefix);
        self.estimate_tokens();
    }

    fn compact(&mut self, parts: Vec<Part>, kept: usize) {
        let replaced = self.messages.len().saturating_sub(kept);
        self.messages.splice(..replaced, [Message::User { parts }]);
        self.estimate_tokens();
    }

    fn estimate_tokens(&mut self) {
        let tools = self.prefix.iter().flat_map(|prefix| &prefix.tools);
        let tools = tools.map(|tool| tool.description.len() + tool.input_schema.to_string().len());
        let messages = self.messages.iter().map(Message::size);
        self.tokens = tokens(self.system.len() + tools.chain(messages).sum::<usize>());
    }
}

fn tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(BYTES_A_TOKEN)
}

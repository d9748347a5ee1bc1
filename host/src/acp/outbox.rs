//! The one way to the editor, for one conversation.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use agent_client_protocol::Client;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentChunk, SessionId, SessionNotification, SessionUpdate, ToolCallId,
};

use super::imageless::Imageless;
use super::markdown;
use crate::session::Reporter;
use crate::trusted::sync::lock;
use crate::wording::{Block, clean};

pub struct Outbox {
    pub editor: ConnectionTo<Client>,
    pub session: SessionId,
    /// Notices wait here until the editor knows of the conversation.
    early: Mutex<Option<Vec<Block>>>,
    reply: Mutex<Imageless>,
    thoughts: Mutex<Imageless>,
    calls: AtomicU64,
}

impl Outbox {
    pub fn new(editor: ConnectionTo<Client>, session: SessionId) -> Arc<Self> {
        Arc::new(Self {
            editor,
            session,
            early: Mutex::new(Some(Vec::new())),
            reply: Mutex::default(),
            thoughts: Mutex::default(),
            calls: AtomicU64::new(0),
        })
    }

    pub fn open(&self) {
        let early = lock(&self.early).take();
        self.notify(early.into_iter().flatten());
    }

    /// A model's IDs repeat from one reply to the next, and the editor's must not.
    pub fn next_call(&self) -> ToolCallId {
        let number = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        ToolCallId::new(format!("call-{number}"))
    }

    /// The user's message has come between what was sent and what will be.
    pub fn start_reply(&self) {
        *lock(&self.reply) = Imageless::default();
        *lock(&self.thoughts) = Imageless::default();
    }

    pub fn say(&self, text: &str) {
        lock(&self.thoughts).note_break();
        let mut reply = lock(&self.reply);
        let text = reply.push(&clean(text));
        self.post(SessionUpdate::AgentMessageChunk(ContentChunk::new(
            text.into(),
        )));
    }

    pub fn think(&self, text: &str) {
        lock(&self.reply).note_break();
        let text = lock(&self.thoughts).push(&clean(text));
        self.post(SessionUpdate::AgentThoughtChunk(ContentChunk::new(
            text.into(),
        )));
    }

    /// For hotcell's own lines amid a reply.
    pub fn notify(&self, blocks: impl IntoIterator<Item = Block>) {
        if let Some(early) = &mut *lock(&self.early) {
            return early.extend(blocks);
        }
        for block in blocks {
            self.say(&format!("\n\n{}\n\n", markdown::render(&block)));
        }
    }

    /// For a command's output. No model's text comes before it, so its code can stay as it is.
    pub fn show(&self, blocks: &[Block]) {
        for block in blocks {
            let text = markdown::render(block) + "\n\n";
            self.post(SessionUpdate::AgentMessageChunk(ContentChunk::new(
                text.into(),
            )));
        }
    }

    pub fn send(&self, update: SessionUpdate) {
        lock(&self.reply).note_break();
        lock(&self.thoughts).note_break();
        self.post(update);
    }

    fn post(&self, update: SessionUpdate) {
        let notification = SessionNotification::new(self.session.clone(), update);
        // It fails once the editor has left, and that stops the turn.
        let _ = self.editor.send_notification(notification);
    }
}

impl Reporter for Outbox {
    fn warn(&self, text: &str) {
        self.notify([Block::Warning(text.to_owned())]);
    }

    fn inform(&self, text: &str) {
        self.notify([Block::Aside(text.to_owned())]);
    }

    fn compiling(&self, component: Option<&str>) {
        self.notify(component.map(|name| Block::Aside(format!("Compiling {name}, this once."))));
    }
}

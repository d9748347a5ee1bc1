//! Builds a request's body in time that does not grow with the conversation.
//!
//! A conversation only grows, but for compaction, which replaces its first message. So the JSON of
//! its older messages is kept from one step to the next, and sent without being copied.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::{Bytes, BytesMut};
use serde_json::{Map, Value};

use super::protocol::{Era, Passage, Protocol};
use crate::message::Message;
use crate::model::Request;
use crate::model::history::{self, Notes};
use crate::trusted::sync::lock;

/// A parent and its children share a model.
const CONVERSATIONS_KEPT: usize = 16;
/// The latest steps are written anew each time, since cache marks move through them.
const STEPS_UNSETTLED: usize = 2;

/// The pieces of one JSON object.
pub type Body = [Bytes; 3];

pub struct Bodies {
    protocol: &'static dyn Protocol,
    model_name: String,
    options: Map<String, Value>,
    notes: Arc<Notes>,
    takes_images: bool,
    /// The most recently used comes last.
    kept: Mutex<VecDeque<Settled>>,
}

/// The first messages of one conversation.
#[derive(Default)]
pub struct Settled {
    pub count: usize,
    pub call_ids: HashSet<String>,
    era: Era,
    /// The first and the last. The last is a tool's result, whose nonce no other conversation has.
    ends: Option<(Message, Message)>,
    /// List items, each followed by a comma.
    json: Bytes,
}

impl Bodies {
    pub fn new(
        protocol: &'static dyn Protocol,
        model_name: String,
        options: Map<String, Value>,
        notes: Arc<Notes>,
        takes_images: bool,
    ) -> Self {
        Self {
            protocol,
            model_name,
            options,
            notes,
            takes_images,
            kept: Mutex::default(),
        }
    }

    /// Hand the `Settled` back to `keep` once the request has succeeded.
    pub fn build(&self, request: Request, era: Era) -> serde_json::Result<(Body, Settled)> {
        let messages = request.messages;
        let mut settled = self.take(messages, era);
        self.settle(&mut settled, messages)?;

        let mut head = self
            .protocol
            .head(&self.options, request.system, request.tools)?;
        head.truncate(head.len() - b"]}".len());
        if !head.ends_with(b"[") {
            head.push(b',');
        }
        let mut tail = self.items(&messages[settled.count..], era, true)?;
        tail.pop();
        tail.extend(b"]}");
        Ok(([head.into(), settled.json.clone(), tail.into()], settled))
    }

    pub fn keep(&self, settled: Settled) {
        let mut kept = self.kept();
        if settled.count > 0 {
            kept.push_back(settled);
        }
        if kept.len() > CONVERSATIONS_KEPT {
            kept.pop_front();
        }
    }

    fn take(&self, messages: &[Message], era: Era) -> Settled {
        let begins = |settled: &Settled| {
            let fits = |(first, last): &(Message, Message)| {
                *last == messages[settled.count - 1] && *first == messages[0]
            };
            settled.era == era
                && settled.count < messages.len()
                && settled.ends.as_ref().is_some_and(fits)
        };
        let mut kept = self.kept();
        let position = kept.iter().rposition(begins);
        position
            .and_then(|position| kept.remove(position))
            .unwrap_or_else(|| Settled {
                era,
                ..Settled::default()
            })
    }

    /// Extends `settled` to the last boundary between a result and a reply that is far enough back.
    fn settle(&self, settled: &mut Settled, messages: &[Message]) -> serde_json::Result<()> {
        let is_reply = |&at: &usize| matches!(messages[at], Message::Assistant(_));
        let replies = (settled.count + 1..messages.len()).rev().filter(is_reply);
        let follows_result = |&at: &usize| matches!(messages[at - 1], Message::Tool { .. });
        let Some(end) = replies.skip(STEPS_UNSETTLED - 1).find(follows_result) else {
            return Ok(());
        };
        let added = &messages[settled.count..end];
        // Copies nothing, since the last request has let go of these bytes.
        let mut json = BytesMut::from(std::mem::take(&mut settled.json));
        json.extend_from_slice(&self.items(added, settled.era, false)?);
        settled.json = json.freeze();
        settled
            .call_ids
            .extend(history::call_ids(added).map(String::from));
        settled.ends = Some((messages[0].clone(), messages[end - 1].clone()));
        settled.count = end;
        Ok(())
    }

    /// List items, each followed by a comma.
    fn items(&self, messages: &[Message], era: Era, is_last: bool) -> serde_json::Result<Vec<u8>> {
        let list = self.protocol.list(&Passage {
            model_name: &self.model_name,
            era,
            entries: &history::entries(messages, &self.notes, self.takes_images),
            notes: &self.notes,
            takes_images: self.takes_images,
            is_last,
        })?;
        Ok(match &list[1..list.len() - 1] {
            [] => Vec::new(),
            items => [items, b","].concat(),
        })
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<Settled>> {
        lock(&self.kept)
    }
}

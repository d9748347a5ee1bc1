//! What one wire protocol has to supply, and the little that they all share.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::failure::Failure;
use crate::message::{Message, Reply, ToolSpec};
use crate::model::choice::Chosen;
use crate::model::history::{HistoryEntry, HistoryText, Notes};
use crate::model::{Completion, Delta, OnDelta};
use crate::trusted::Image;

pub trait Protocol: Send + Sync {
    /// What follows the base URL.
    fn path(&self) -> &'static str;

    fn framing(&self) -> Framing {
        Framing::Events
    }

    /// The fields that are the same in every request, beside `model` and `stream`. They include `[model.request]`.
    fn options(&self, wishes: &Wishes) -> Map<String, Value>;

    /// The fields that say how hard the model thinks.
    fn effort(&self, level: &str) -> Map<String, Value>;

    /// A body without the conversation. Its last field is the list that the conversation goes in.
    fn head(
        &self,
        options: &Map<String, Value>,
        system: &str,
        tools: &[ToolSpec],
    ) -> serde_json::Result<Vec<u8>>;

    /// Items for that list, as a list of their own.
    fn list(&self, passage: &Passage) -> serde_json::Result<Vec<u8>>;

    fn decoder(&self) -> Box<dyn Decoder>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Server-sent events.
    Events,
    /// One JSON object a line.
    Lines,
}

impl Framing {
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Events => "text/event-stream",
            Self::Lines => "application/x-ndjson",
        }
    }
}

/// What the user asked for, and the limits that hold for the model.
pub struct Wishes<'a> {
    pub chosen: &'a Chosen,
    pub context_window: u64,
    /// The tokens of the longest reply, if the server told.
    pub longest_output: Option<u64>,
}

impl Wishes<'_> {
    /// `[model.request]`, over the protocol's own fields.
    pub fn over(&self, mut own: Map<String, Value>) -> Map<String, Value> {
        own.extend(self.chosen.settings.request.clone());
        own
    }
}

/// A run of whole steps from a conversation.
pub struct Passage<'a> {
    /// `PROVIDER/NAME`.
    pub model_name: &'a str,
    pub era: Era,
    pub entries: &'a [HistoryEntry<'a>],
    pub notes: &'a Notes,
    pub takes_images: bool,
    pub is_last: bool,
}

/// Builds a reply from a stream's events.
pub trait Decoder: Send {
    fn take(&mut self, event: &Value, output: &mut Output) -> Result<(), Failure>;

    fn stage(&self) -> Stage;

    /// Whether the model has begun a piece of reasoning and not ended it.
    fn is_thinking(&self) -> bool {
        false
    }

    /// The reply's `provider_state` is the protocol's own, not yet passed through `sign`.
    fn finish(self: Box<Self>) -> Completion;
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Writing,
    /// The reply is whole, but its token counts may follow.
    Written,
    Closed,
}

/// Passes a reply's pieces on, and counts their bytes. Nothing else in a stream is progress.
pub struct Output<'a> {
    on_delta: &'a OnDelta<'a>,
    bytes: usize,
}

impl<'a> Output<'a> {
    pub fn new(on_delta: &'a OnDelta<'a>) -> Self {
        Self { on_delta, bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn text(&mut self, text: &str) {
        self.pass_on(Delta::Text, text);
    }

    pub fn reasoning(&mut self, text: &str) {
        self.pass_on(Delta::Reasoning, text);
    }

    pub fn call(&mut self, bytes: usize) {
        self.bytes += bytes;
        (self.on_delta)(Delta::Call);
    }

    fn pass_on(&mut self, kind: fn(String) -> Delta, text: &str) {
        self.bytes += text.len();
        if !text.is_empty() {
            (self.on_delta)(kind(text.into()));
        }
    }
}

/// Claude's reasoning is bound to all that came before it, so a compaction or a new rule makes it stale.
/// When a server says so, a new era begins, and only the reasoning of the latest era is sent back.
/// Each reply stores its era, so a resumed conversation goes on in the same one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Era(Option<u64>);

impl Era {
    pub fn fresh() -> Self {
        Self(Some(rand::random::<u32>().into()))
    }

    pub fn of(messages: &[Message]) -> Self {
        let latest = messages.iter().rev().find_map(|message| match message {
            Message::Assistant(reply) => Some(&reply.provider_state),
            _ => None,
        });
        Self(latest.and_then(|signed| signed.as_ref()?["era"].as_u64()))
    }
}

/// Records whose reasoning this is, because another model would refuse its signatures.
pub fn sign(state: Option<Value>, model_name: &str, era: Era) -> Option<Value> {
    match era {
        Era(Some(era)) => Some(json!({"model": model_name, "era": era, "state": state})),
        Era(None) => Some(json!({"model": model_name, "state": state?})),
    }
}

/// Plain text wherever there is no image, since many servers take nothing else.
#[derive(Serialize)]
#[serde(untagged)]
pub enum WireContent<'a> {
    Text(HistoryText<'a>),
    Parts(Vec<Value>),
}

impl<'a> WireContent<'a> {
    /// `text_type` and `image_part` give the protocol's own form of the parts.
    pub fn new(
        text: HistoryText<'a>,
        images: &[&Image],
        text_type: &str,
        image_part: fn(&Image) -> Value,
    ) -> Self {
        if images.is_empty() {
            return Self::Text(text);
        }
        let mut parts = vec![json!({"type": text_type, "text": text})];
        parts.extend(images.iter().copied().map(image_part));
        Self::Parts(parts)
    }
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

impl Passage<'_> {
    /// Those that go with `text` to this model.
    pub fn images_of<'t>(&self, text: HistoryText<'t>) -> Vec<&'t Image> {
        if self.takes_images {
            text.images()
        } else {
            Vec::new()
        }
    }

    /// What this model asked to have sent back with `reply`, or null.
    pub fn state_of<'r>(&self, reply: &'r Reply) -> &'r Value {
        let is_current = |signed: &&Value| {
            signed["model"] == self.model_name && Era(signed["era"].as_u64()) == self.era
        };
        let signed = reply.provider_state.as_ref().filter(is_current);
        signed.map_or(&Value::Null, |signed| &signed["state"])
    }
}

pub fn fields(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// Where both have an object under one name, the two are merged in their turn.
pub fn merge(base: &mut Map<String, Value>, over: Map<String, Value>) {
    for (name, value) in over {
        match (base.entry(name).or_insert(Value::Null), value) {
            (Value::Object(base), Value::Object(over)) => merge(base, over),
            (known, value) => *known = value,
        }
    }
}

// Servers leave fields out, or make them null, in every combination.

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Arguments should come as JSON in a string, but some servers send the JSON itself.
pub fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn append(field: &mut Value, more: &str) {
    match field {
        Value::String(text) => text.push_str(more),
        _ => *field = more.into(),
    }
}

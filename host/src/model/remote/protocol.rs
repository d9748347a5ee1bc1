//! What one wire protocol has to supply, and the little that all three share.

use reqwest::RequestBuilder;
use serde_json::{Map, Value, json};

use super::failure::Failure;
use crate::message::{Reply, ToolSpec};
use crate::model::choice::Chosen;
use crate::model::history::Entry;
use crate::model::{Completion, Delta, OnDelta};

pub trait Protocol: Send + Sync {
    /// What follows the base URL.
    fn path(&self) -> &'static str;

    fn add_headers(&self, request: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        match key {
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// The fields that are the same in every request, beside `model` and `stream`.
    fn options(&self, chosen: &Chosen) -> Map<String, Value>;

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

/// A run of whole steps from a conversation.
pub struct Passage<'a> {
    /// `PROVIDER/NAME`.
    pub model_name: &'a str,
    pub entries: &'a [Entry<'a>],
    pub is_last: bool,
}

/// Builds a reply from a stream's events.
pub trait Decoder: Send {
    fn take(&mut self, event: &Value, on_delta: &OnDelta) -> Result<(), Failure>;

    fn stage(&self) -> Stage;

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

/// Records whose reasoning this is, because another model would refuse its signatures.
pub fn sign(state: Value, model_name: &str) -> Value {
    json!({"model": model_name, "state": state})
}

impl Passage<'_> {
    /// What this model asked to have sent back with `reply`, or null.
    pub fn state_of<'r>(&self, reply: &'r Reply) -> &'r Value {
        match &reply.provider_state {
            Some(signed) if signed["model"] == self.model_name => &signed["state"],
            _ => &Value::Null,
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

pub fn announce(on_delta: &OnDelta, kind: fn(String) -> Delta, text: &str) {
    if !text.is_empty() {
        on_delta(kind(text.into()));
    }
}

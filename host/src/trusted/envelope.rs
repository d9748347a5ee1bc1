//! The only form in which a tool's output reaches a model.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Status, defuse};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    nonce: String,
    tool: String,
    status: Status,
    text: String,
}

impl Envelope {
    /// The nonce is drawn after `text` is known, so `text` cannot hold the closing tag.
    pub fn new(tool: &str, status: Status, text: &str) -> Self {
        let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        Self {
            nonce: format!("{:016x}", rand::random::<u64>()),
            tool: tool.chars().filter(|&c| in_name(c)).take(64).collect(),
            status,
            text: defuse(text),
        }
    }

    pub fn tool(&self) -> &str {
        &self.tool
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its bytes, tags included, give or take a few.
    pub fn size(&self) -> usize {
        const TAGS: usize = 80;
        TAGS + self.tool.len() + self.text.len()
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            nonce,
            tool,
            status,
            text,
        } = self;
        write!(
            f,
            "<untrusted-{nonce} tool=\"{tool}\" status=\"{status}\">\n{text}\n</untrusted-{nonce}>"
        )
    }
}

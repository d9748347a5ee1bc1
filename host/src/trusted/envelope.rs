//! The only form in which a tool's output reaches a model.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Status, defuse};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Envelope {
    nonce: String,
    tool: String,
    status: Status,
    text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<Image>,
}

/// A PNG or JPEG that the image parser wrote. The text of its envelope names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: Arc<str>,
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
            images: Vec::new(),
        }
    }

    pub fn with_images(self, images: Vec<Image>) -> Self {
        Self { images, ..self }
    }

    pub fn images(&self) -> &[Image] {
        &self.images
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

    /// Its bytes, tags included, give or take a few. An image counts as text of as many tokens.
    pub fn size(&self) -> usize {
        const TAGS: usize = 80;
        const IMAGE: usize = 6400;
        TAGS + self.tool.len() + self.text.len() + IMAGE * self.images.len()
    }
}

impl fmt::Display for Envelope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            nonce,
            tool,
            status,
            text,
            ..
        } = self;
        write!(
            f,
            "<untrusted-{nonce} tool=\"{tool}\" status=\"{status}\">\n{text}\n</untrusted-{nonce}>"
        )
    }
}

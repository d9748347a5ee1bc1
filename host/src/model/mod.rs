//! Language models behind one trait: the wire protocols, their retries, and the in-process model.

mod choice;
pub mod embedding;
mod history;
#[cfg(feature = "local-model")]
mod local;
mod remote;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

pub use choice::{Choice, EMBEDDED_MODEL, check, open, providers_with_keys, served};
pub use remote::Served;

use crate::message::{Message, Reply, ToolSpec, Usage};

#[async_trait]
pub trait Model: Send + Sync {
    /// `PROVIDER/NAME`.
    fn name(&self) -> &str;

    /// In tokens.
    fn context_window(&self) -> u64;

    /// A small model gets a short prompt, a short list of tools and no background work.
    fn is_small(&self) -> bool;

    /// One reply, retried as needed. Dropping the future cancels it.
    async fn complete(
        &self,
        request: Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Completion, ModelError>;
}

pub type OnDelta<'a> = dyn Fn(Delta) + Send + Sync + 'a;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

impl Request<'_> {
    /// The bytes of its images, which say nothing of their tokens.
    pub fn image_bytes(&self) -> usize {
        let images = history::images_in(self.messages);
        images.map(|image| image.base64.len()).sum()
    }
}

/// What happens while a reply is written.
#[derive(Clone, Debug)]
pub enum Delta {
    Text(String),
    Reasoning(String),
    /// A piece of a tool call.
    Call,
    /// A try has failed after the server took it on. This is an estimate of what it was billed.
    Wasted(Usage),
    /// A line for the user.
    Warning(String),
    /// The text so far is void: the request goes again after `wait`.
    Retry {
        reason: String,
        wait: Duration,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Completion {
    /// Its calls have ids that are unique in the conversation and valid for every provider.
    pub reply: Reply,
    pub usage: Usage,
    /// The token limit cut the reply off. None of its calls may run.
    pub truncated: bool,
}

#[derive(Debug)]
pub enum ModelError {
    /// The request does not fit the model's window.
    Overflow(String),
    /// The server is up, and would refuse the same request again.
    Refused(anyhow::Error),
    /// No request would do better now. Holds a `UsageError` when the user's settings are at fault.
    Failed(anyhow::Error),
}

impl fmt::Display for ModelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Overflow(detail) => {
                write!(f, "the request does not fit the model's window: {detail}")
            }
            Self::Refused(_) | Self::Failed(_) => f.write_str("the model gave no reply"),
        }
    }
}

impl std::error::Error for ModelError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Overflow(_) => None,
            Self::Refused(error) | Self::Failed(error) => Some(error.as_ref()),
        }
    }
}

/// How far a slow step of opening a local model has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// Such as "Downloading model.safetensors".
    pub step: &'a str,
    /// In bytes.
    pub done: u64,
    pub total: Option<u64>,
}

pub type OnProgress = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

//! What a host interface can learn of, and say to, the agent whose call it serves.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::{Status, Text};
use crate::trusted::sandbox::servers::Connections;
use crate::trusted::sync::lock;

/// An MCP session can make calls for weeks.
const ATTEMPTS_KEPT: usize = 200;

/// Clones share their content. With no agent, as under `call`, nothing reads what is delivered.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    inbox: Arc<Mutex<Vec<Text>>>,
    attempts: Arc<Mutex<VecDeque<(String, Status)>>>,
    /// The MCP servers that the conversation has called stay up for as long as it does.
    pub(super) connections: Arc<Connections>,
}

impl Caller {
    /// A child has an inbox of its own, and its attempts count as its parent's.
    pub fn child(&self) -> Self {
        Self {
            inbox: Arc::default(),
            attempts: self.attempts.clone(),
            connections: self.connections.clone(),
        }
    }

    /// The text reaches the model after this step's results, and never passes through the tool.
    pub fn deliver(&self, text: Text) {
        lock(&self.inbox).push(text);
    }

    pub fn take_delivered(&self) -> Vec<Text> {
        std::mem::take(&mut lock(&self.inbox))
    }

    pub fn note_attempt(&self, tool: &str, status: Status) {
        let mut attempts = lock(&self.attempts);
        if attempts.len() == ATTEMPTS_KEPT {
            attempts.pop_front();
        }
        attempts.push_back((tool.to_owned(), status));
    }

    /// The tool and status of the latest results that the conversation has seen.
    pub fn attempts(&self) -> Vec<(String, Status)> {
        lock(&self.attempts).iter().cloned().collect()
    }
}

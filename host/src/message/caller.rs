//! What a host interface can learn of, and say to, the agent whose call it serves.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Part, Status, defuse};

/// Clones share their content. With no agent, as under `call`, nothing reads what is delivered.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    inbox: Arc<Mutex<Vec<Part>>>,
    attempts: Arc<Mutex<Vec<(String, Status)>>>,
}

impl Caller {
    /// A child has an inbox of its own, and its attempts count as its parent's.
    pub fn child(&self) -> Self {
        Self {
            inbox: Arc::default(),
            attempts: self.attempts.clone(),
        }
    }

    /// Trusted text reaches the model as an instruction, after this step's results and never through the tool.
    pub fn deliver(&self, text: String) {
        lock(&self.inbox).push(Part::Host(defuse(&text)));
    }

    pub fn take_delivered(&self) -> Vec<Part> {
        std::mem::take(&mut lock(&self.inbox))
    }

    pub fn note_attempt(&self, tool: &str, status: Status) {
        lock(&self.attempts).push((tool.to_owned(), status));
    }

    /// The tool and status of each result that the conversation has seen.
    pub fn attempts(&self) -> Vec<(String, Status)> {
        lock(&self.attempts).clone()
    }
}

fn lock<T>(list: &Mutex<T>) -> MutexGuard<'_, T> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

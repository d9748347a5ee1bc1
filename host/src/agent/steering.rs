//! Messages that the user sends while a turn runs.

use std::sync::{Arc, Mutex};

use crate::message::Text;
use crate::trusted::sync::lock;

/// Each message reaches the model before its next step. Clones share the queue.
#[derive(Clone, Default)]
pub struct Steering(Arc<Mutex<Vec<Vec<Text>>>>);

impl Steering {
    pub fn send(&self, message: Vec<Text>) {
        lock(&self.0).push(message);
    }

    /// The messages that wait, oldest first.
    pub fn take(&self) -> Vec<Vec<Text>> {
        std::mem::take(&mut lock(&self.0))
    }
}

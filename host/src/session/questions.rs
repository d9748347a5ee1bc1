//! How a question reaches a person, and what is kept of the answer.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::Reporter;
use crate::message::{Event, Events};
use crate::tools::Toolbox;
use crate::trusted::policy::{Answer, Question};
use crate::trusted::sandbox::Approver;
use crate::trusted::sync::lock;

/// Sends each question out as an event, and waits for the front end to answer it by its ID.
pub struct Questions {
    events: Events,
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
}

impl Questions {
    pub(super) fn new(events: Events) -> Arc<Self> {
        Arc::new(Self {
            events,
            last_id: AtomicU64::new(0),
            waiting: Mutex::default(),
        })
    }

    /// An answer to a question whose call has ended does nothing.
    pub fn answer(&self, id: u64, answer: Answer) {
        if let Some(waiting) = lock(&self.waiting).remove(&id) {
            let _ = waiting.send(answer);
        }
    }
}

#[async_trait]
impl Approver for Questions {
    async fn ask(&self, question: &Question) -> Answer {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, answered) = oneshot::channel();
        lock(&self.waiting).insert(id, sender);
        let question = Box::new(question.clone());
        (self.events)(Event::Question { id, question });
        answered.await.unwrap_or(Answer::No)
    }

    fn show_output(&self, lines: &str) {
        let lines = lines.to_owned();
        (self.events)(Event::Output { lines });
    }
}

/// Passes each question on to `approver`, and stores an answer of "always".
pub(super) struct StoresAlways {
    pub approver: Arc<dyn Approver>,
    pub toolbox: Arc<Toolbox>,
    pub reporter: Arc<dyn Reporter>,
}

#[async_trait]
impl Approver for StoresAlways {
    async fn ask(&self, question: &Question) -> Answer {
        let answer = self.approver.ask(question).await;
        if answer != Answer::Always {
            return answer;
        }
        if let Err(error) = self.toolbox.store_always(question) {
            let warning = format!("Allowed for this conversation only: {error:#}");
            self.reporter.warn(&warning);
            return Answer::Conversation;
        }
        let (tool, flag) = (&question.tool, question.subject.flag().unwrap_or_default());
        let how = format!("Stored. To take it back: hotcell tool revoke {tool} {flag}");
        self.reporter.inform(&how);
        answer
    }

    fn show_output(&self, lines: &str) {
        self.approver.show_output(lines);
    }
}

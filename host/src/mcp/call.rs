//! One tool call, in a task of its own, since it can outlive the request that began it.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use async_trait::async_trait;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

use super::{Setup, Shared, internal_error};
use crate::agent;
use crate::message::Status;
use crate::policy::{Answer, Question};
use crate::sandbox::{Approver, Scope};
use crate::sync::lock;
use crate::tools::{Outcome, canonical_name};

/// Dropping it cuts the call off.
pub struct Running {
    task: JoinHandle<Result<CallToolResult, ErrorData>>,
    questions: mpsc::UnboundedReceiver<Asked>,
    _cancel: DropGuard,
}

pub struct Asked {
    pub question: Question,
    /// Dropping it says that nobody is there.
    pub answer: oneshot::Sender<Answer>,
}

pub enum Next {
    Asked(Asked),
    Done(Result<CallToolResult, ErrorData>),
}

impl Running {
    pub fn start(shared: Arc<Shared>, tool: String, arguments: Value) -> Self {
        let (sender, questions) = mpsc::unbounded_channel();
        let cancel = shared.setup.scope.cancel.child_token();
        let guard = cancel.clone().drop_guard();
        let task = tokio::spawn(async move {
            let _counted = shared.calls.read().await;
            let mut write_turn = None;
            if shared.setup.toolbox.can_write(&tool) {
                write_turn = Some(shared.writing.clone().lock_owned().await);
            }
            let relay = Relay {
                questions: sender,
                write_turn: Mutex::new(write_turn),
            };
            let scope = Scope {
                approver: Arc::new(relay),
                caller: shared.setup.scope.caller.child(),
                cancel,
                ..shared.setup.scope.clone()
            };
            call(&shared.setup, &canonical_name(&tool), arguments, &scope).await
        });
        Self {
            task,
            questions,
            _cancel: guard,
        }
    }

    pub async fn next(&mut self) -> Next {
        tokio::select! {
            Some(asked) = self.questions.recv() => Next::Asked(asked),
            result = &mut self.task => Next::Done(result.map_err(internal_error).flatten()),
        }
    }
}

async fn call(
    setup: &Setup,
    tool: &str,
    arguments: Value,
    scope: &Scope,
) -> Result<CallToolResult, ErrorData> {
    let started = Instant::now();
    let outcome = match setup.toolbox.try_call(tool, arguments.clone(), scope).await {
        Ok(outcome) => outcome,
        Err(_) if setup.toolbox.resolve(tool).is_err() => {
            return Err(ErrorData::invalid_params(
                format!("there is no tool named {tool:?}"),
                None,
            ));
        }
        Err(error) => Outcome::error(format!("{error:#}")),
    };
    let Outcome {
        status, effects, ..
    } = &outcome;
    scope.caller.note_attempt(tool, *status);
    // The call has had its effect, so the client must learn of it even if the log cannot.
    if let Err(error) = setup
        .log
        .record(tool, &arguments, *status, "", effects, started.elapsed())
    {
        tracing::warn!("cannot record a call: {error:#}");
    }
    let room = setup.limits.shown_result_kib.saturating_mul(1024);
    let envelope = agent::show(&setup.prompts, room, tool, *status, &outcome.text());
    let mut content = vec![ContentBlock::text(
        envelope.map_err(internal_error)?.to_string(),
    )];
    let delivered = scope.caller.take_delivered().into_iter();
    content.extend(delivered.map(|part| ContentBlock::text(part.to_string())));
    Ok(match status {
        Status::Ok => CallToolResult::success(content),
        _ => CallToolResult::error(content),
    })
}

/// Hands a call's questions to whichever request is waiting for the call.
struct Relay {
    questions: mpsc::UnboundedSender<Asked>,
    write_turn: Mutex<Option<OwnedMutexGuard<()>>>,
}

#[async_trait]
impl Approver for Relay {
    async fn ask(&self, question: &Question) -> Answer {
        // A question that is never answered must not hold up the other calls.
        lock(&self.write_turn).take();
        let (answer, answered) = oneshot::channel();
        let question = question.clone();
        drop(self.questions.send(Asked { question, answer }));
        answered.await.unwrap_or(Answer::Nobody)
    }
}

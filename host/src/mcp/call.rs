//! One tool call, in a task of its own, since it can outlive the request that began it.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{self, BoxFuture};
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot};
use tokio_util::sync::DropGuard;

use super::{ServerState, internal_error};
use crate::message::{Envelope, Status};
use crate::session::CallResult;
use crate::tools::Tool;
use crate::trusted::policy::{Answer, Question};
use crate::trusted::sandbox::Approver;
use crate::trusted::sync::lock;

/// A call under way. Dropping this cancels the call.
pub struct Running {
    result: BoxFuture<'static, Result<CallToolResult, ErrorData>>,
    questions: mpsc::UnboundedReceiver<Asked>,
    _cancel: DropGuard,
}

pub struct Asked {
    pub question: Question,
    /// Dropping this sender tells the call that nobody is there to answer.
    pub answer: oneshot::Sender<Answer>,
}

pub enum Next {
    Asked(Asked),
    Done(Result<CallToolResult, ErrorData>),
}

impl Running {
    pub fn start(shared: Arc<ServerState>, tool: String, arguments: Value) -> Self {
        let (sender, questions) = mpsc::unbounded_channel();
        let cancel = shared.stop.child_token();
        let guard = cancel.clone().drop_guard();
        let mut running = Box::pin(async move {
            let _counted = shared.running.read().await;
            let (tool, write_turn) = find(&shared, &tool).await?;
            let relay = Relay {
                questions: sender,
                write_turn: Mutex::new(write_turn),
            };
            let name = tool.export().name.clone();
            let called = shared.calls.call(tool, &arguments, Arc::new(relay), cancel);
            Ok(reply(&name, called.await))
        });
        // A small read ends without ever waiting, and then needs no task.
        let result = match (&mut running).now_or_never() {
            Some(result) => future::ready(result).boxed(),
            None => tokio::spawn(running)
                .map(|joined| joined.map_err(internal_error).flatten())
                .boxed(),
        };
        Self {
            result,
            questions,
            _cancel: guard,
        }
    }

    pub async fn next(&mut self) -> Next {
        tokio::select! {
            Some(asked) = self.questions.recv() => Next::Asked(asked),
            result = &mut self.result => Next::Done(result),
        }
    }
}

/// A call that can change something waits for its turn, and gets the grants that hold by then.
async fn find(
    shared: &ServerState,
    name: &str,
) -> Result<(Tool, Option<OwnedMutexGuard<()>>), ErrorData> {
    let look_up = || {
        // The cause can quote an installed tool's own words, and an error has no envelope.
        let unknown =
            |_| ErrorData::invalid_params(format!("there is no tool named {name:?}"), None);
        shared.calls.tool(name).map_err(unknown)
    };
    let tool = look_up()?;
    if !tool.grants.can_change() {
        return Ok((tool, None));
    }
    if let Ok(turn) = shared.writing.clone().try_lock_owned() {
        return Ok((tool, Some(turn)));
    }
    let turn = shared.writing.clone().lock_owned().await;
    Ok((look_up()?, Some(turn)))
}

fn reply(tool: &str, called: anyhow::Result<CallResult>) -> CallToolResult {
    let images = called.iter().flat_map(|result| &result.outcome.images);
    let images: Vec<_> = images
        .map(|image| ContentBlock::image(&*image.base64, &image.media_type))
        .collect();
    let (status, texts): (_, Vec<String>) = match called {
        Ok(result) => {
            let delivered = result.delivered.iter().map(ToString::to_string);
            let envelope = result.envelope.iter().map(ToString::to_string);
            (result.outcome.status, envelope.chain(delivered).collect())
        }
        Err(error) => {
            let envelope = Envelope::new(tool, Status::Error, &format!("{error:#}"));
            (Status::Error, vec![envelope.to_string()])
        }
    };
    let content = texts
        .into_iter()
        .map(ContentBlock::text)
        .chain(images)
        .collect();
    match status {
        Status::Ok => CallToolResult::success(content),
        _ => CallToolResult::error(content),
    }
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

//! Puts a call's questions to the client's user.
//!
//! Up to protocol 2025-11-25 the server sends the question as a request. From 2026-07-28 it
//! returns the question, and the client calls again with the answer. The call stays suspended
//! meanwhile, so a yes covers exactly what was shown and nothing runs twice.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use rmcp::model::{
    CallToolResponse, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    InputRequest, InputRequiredResult, InputResponses,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::json;

use super::call::{Asked, Next, Running};
use super::{ServerState, internal_error};
use crate::trusted::policy::{Answer, Question};
use crate::trusted::sync::lock;
use crate::wording;

const PATIENCE: Duration = Duration::from_secs(300);
const QUESTION_KEY: &str = "approval";
const REMEMBER: &str = "remember";

/// Calls that wait for the client to come back with an answer. Their keys cannot be guessed.
#[derive(Clone, Default)]
pub struct Parked(Arc<Mutex<HashMap<String, (Running, Asked)>>>);

/// Waits for the call's result, or for a question that has to be returned.
pub async fn attend(
    mut running: Running,
    shared: &ServerState,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResponse, ErrorData> {
    let attending = async {
        loop {
            let asked = match running.next().await {
                Next::Done(result) => return Ok(result?.into()),
                Next::Asked(asked) if can_ask(context) => asked,
                Next::Asked(_) => continue,
            };
            let form = form(&asked.question, shared).map_err(internal_error)?;
            if context
                .protocol_version()
                .is_some_and(|version| !version.has_initialize())
            {
                let request = InputRequest::Elicitation(ElicitRequest::new(form));
                let requests = [(QUESTION_KEY.into(), request)].into();
                let handle = shared.parked.park(running, asked);
                return Ok(InputRequiredResult::new(Some(requests), Some(handle)).into());
            }
            let reply = context
                .peer
                .create_elicitation_with_timeout(form, Some(PATIENCE));
            settle(asked, reply.await.ok());
        }
    };
    let attended = context.ct.run_until_cancelled(attending).await;
    attended.unwrap_or_else(|| Err(ErrorData::internal_error("the call was cancelled", None)))
}

fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context
        .client_capabilities()
        .and_then(|client| client.elicitation);
    elicitation.is_some_and(|elicitation| elicitation.supports_form())
}

fn form(question: &Question, shared: &ServerState) -> serde_json::Result<ElicitRequestParams> {
    let mut schema = json!({"type": "object", "properties": {}});
    if question.subject.grant().is_some() {
        schema["properties"][REMEMBER] = json!({
            "type": "boolean",
            "title": "Do not ask again until the server stops",
            "description": "For this tool, with this method and origin or this file",
            "default": false,
        });
    }
    Ok(ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: wording::question::plain(question, &shared.calls.host.context.workspace),
        requested_schema: serde_json::from_value(schema)?,
    })
}

fn settle(Asked { question, answer }: Asked, reply: Option<ElicitResult>) {
    let verdict = match reply {
        None => Answer::Nobody,
        Some(reply) if reply.action != ElicitationAction::Accept => Answer::No,
        Some(reply) => {
            let remember = reply
                .content
                .is_some_and(|content| content[REMEMBER] == true);
            if remember && question.subject.grant().is_some() {
                Answer::Conversation
            } else {
                Answer::Once
            }
        }
    };
    // The call may have been cut off meanwhile.
    let _ = answer.send(verdict);
}

impl Parked {
    fn park(&self, running: Running, asked: Asked) -> String {
        let handle = format!("{:032x}", rand::random::<u128>());
        self.calls().insert(handle.clone(), (running, asked));
        let (parked, expired) = (self.clone(), handle.clone());
        tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            parked.calls().remove(&expired);
        });
        handle
    }

    pub fn resume(
        &self,
        handle: &str,
        responses: Option<InputResponses>,
    ) -> Result<Running, ErrorData> {
        let Some((running, asked)) = self.calls().remove(handle) else {
            let message = "that question has expired or been answered; call the tool again";
            return Err(ErrorData::invalid_params(message, None));
        };
        let reply = responses.and_then(|mut responses| responses.remove(QUESTION_KEY));
        settle(
            asked,
            reply.and_then(|reply| serde_json::from_value(reply).ok()),
        );
        Ok(running)
    }

    fn calls(&self) -> MutexGuard<'_, HashMap<String, (Running, Asked)>> {
        lock(&self.0)
    }
}

//! A model behind HTTP: one request a reply, sent again when the trouble may pass.

mod anthropic;
mod body;
mod chat;
mod chat_calls;
mod failure;
mod protocol;
mod provider;
mod responses;
mod served;
mod stream;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use reqwest::Client;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use secrecy::ExposeSecret;
use serde_json::Map;
use tokio::sync::OnceCell;

pub use provider::{Endpoint, PROVIDERS};

use self::body::{Bodies, Body};
use self::failure::{Failure, Kind};
use super::choice::Chosen;
use super::{Completion, Delta, Model, ModelError, OnDelta, Request, history};
use crate::config::{Prompts, UsageError};
use crate::message::Usage;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);
const LONGEST_MESSAGE: usize = 1000;

/// Fields that `[model.request]` cannot set.
const OWN_FIELDS: [&str; 6] = [
    "stream",
    "system",
    "instructions",
    "messages",
    "input",
    "tools",
];

pub struct Remote {
    chosen: Chosen,
    endpoint: Endpoint,
    bodies: Bodies,
    client: OnceCell<Client>,
    has_answered: AtomicBool,
}

impl Remote {
    pub fn new(chosen: Chosen, prompts: &Prompts) -> Result<Self> {
        let endpoint = Endpoint::new(&chosen)?;
        let extra = &chosen.settings.request;
        if let Some(field) = OWN_FIELDS.iter().find(|field| extra.contains_key(**field)) {
            bail!(UsageError(format!("[model.request] cannot set `{field}`")));
        }
        let mut options = Map::new();
        options.insert("model".into(), chosen.model.as_str().into());
        options.insert("stream".into(), true.into());
        options.extend(endpoint.provider.protocol.options(&chosen));
        options.extend(extra.clone());
        let missing_result = prompts.render("model/missing-result.md", Map::new())?;
        Ok(Self {
            bodies: Bodies::new(
                endpoint.provider.protocol,
                chosen.name.clone(),
                options,
                missing_result,
            ),
            client: OnceCell::new(),
            has_answered: AtomicBool::new(false),
            chosen,
            endpoint,
        })
    }

    async fn client(&self) -> reqwest::Result<Client> {
        let idle = self.chosen.settings.idle_timeout_seconds;
        self.endpoint
            .client_builder()
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(Duration::from_secs(idle))
            .build()
    }

    async fn send(&self, body: &Body, on_delta: &OnDelta<'_>) -> Result<Completion, Failure> {
        let protocol = self.endpoint.provider.protocol;
        let pieces = body.clone().map(Ok::<_, Infallible>);
        let client = self.client.get_or_try_init(|| self.client()).await;
        let request = (client.map_err(|error| self.unsent(error))?)
            .post(self.endpoint.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "text/event-stream")
            .header(CONTENT_LENGTH, length(body))
            .body(reqwest::Body::wrap_stream(futures::stream::iter(pieces)));
        let key = self.endpoint.key.as_ref().map(ExposeSecret::expose_secret);
        let response = protocol.add_headers(request, key).send().await;
        let response = response.map_err(|error| self.unsent(error))?;
        self.has_answered.store(true, Ordering::Relaxed);
        stream::read(response, protocol.decoder(), on_delta).await
    }

    /// A server that has never answered is more likely absent than restarting.
    fn unsent(&self, error: reqwest::Error) -> Failure {
        let is_absent = error.is_connect() && !self.has_answered.load(Ordering::Relaxed);
        let kind = if is_absent || error.is_builder() {
            Kind::Unreachable
        } else {
            Kind::Passing(None)
        };
        Failure::new(kind, anyhow!(error.without_url()).root_cause().to_string())
    }

    async fn send_with_retries(
        &self,
        body: &Body,
        on_delta: &OnDelta<'_>,
    ) -> Result<Completion, ModelError> {
        let settings = &self.chosen.settings;
        let mut backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(settings.retry_delay_ms))
            .with_max_delay(LONGEST_BACKOFF)
            .with_max_times(settings.retries)
            .with_jitter()
            .build();
        loop {
            let Failure { kind, message } = match self.send(body, on_delta).await {
                Ok(completion) => return Ok(completion),
                Err(failure) => failure,
            };
            let mut reason = self.endpoint.without_key(&message);
            reason.truncate(reason.floor_char_boundary(LONGEST_MESSAGE));
            let wait = match (kind, backoff.next()) {
                (Kind::Passing(None), Some(wait)) => wait,
                (Kind::Passing(Some(asked)), Some(_)) if asked <= LONGEST_RETRY_AFTER => asked,
                _ => return Err(self.explain(kind, reason)),
            };
            tracing::info!(?reason, ?wait, "the model's request will go again");
            on_delta(Delta::Retry { reason, wait });
            tokio::time::sleep(wait).await;
        }
    }

    fn explain(&self, kind: Kind, reason: String) -> ModelError {
        let (name, endpoint) = (&self.chosen.name, &self.endpoint);
        let variable = &endpoint.key_variable;
        ModelError::Failed(match kind {
            Kind::Overflow => return ModelError::Overflow(reason),
            Kind::BadKey if endpoint.key.is_none() => {
                UsageError(format!("{endpoint} wants a key: set {variable} ({reason})")).into()
            }
            Kind::BadKey => {
                UsageError(format!("{endpoint} refused the key in {variable} ({reason})")).into()
            }
            Kind::NotFound => UsageError(format!(
                "{endpoint} does not serve {name}; check the model's name and the base URL ({reason})"
            ))
            .into(),
            Kind::Unreachable => anyhow!(
                "cannot reach {endpoint}; check that the server is running and the base URL is right ({reason})"
            ),
            Kind::Passing(Some(wait)) if wait > LONGEST_RETRY_AFTER => anyhow!(
                "{endpoint} asks for a wait of {} s; try again then ({reason})",
                wait.as_secs()
            ),
            Kind::Passing(_) => anyhow!(
                "gave up on {endpoint} after {} retries ({reason})",
                self.chosen.settings.retries
            ),
            Kind::Lasting => return ModelError::Refused(anyhow!("{endpoint} refused the request ({reason})")),
        })
    }
}

#[async_trait]
impl Model for Remote {
    fn name(&self) -> &str {
        &self.chosen.name
    }

    fn context_window(&self) -> u64 {
        (self.chosen.settings.context_window).unwrap_or(self.endpoint.provider.context_window)
    }

    fn is_small(&self) -> bool {
        self.chosen.settings.small.unwrap_or(false)
    }

    async fn complete(
        &self,
        request: Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Completion, ModelError> {
        let built = self.bodies.build(request);
        let (body, settled) = built.map_err(|error| ModelError::Failed(error.into()))?;
        tracing::debug!(
            model = self.name(),
            bytes = length(&body),
            "asking the model"
        );
        let mut completion = self.send_with_retries(&body, on_delta).await?;
        if completion.usage == Usage::default() {
            completion.usage = estimate(length(&body), &completion);
        }
        let reply = &mut completion.reply;
        let recent = &request.messages[settled.count..];
        history::admit_calls(&mut reply.calls, recent, &settled.call_ids);
        self.bodies.keep(settled);
        let state = reply.provider_state.take();
        reply.provider_state = state.map(|state| protocol::sign(state, self.name()));
        Ok(completion)
    }
}

fn length(body: &Body) -> usize {
    body.iter().map(Bytes::len).sum()
}

/// Keeps the token limit and compaction working with a server that counts nothing.
fn estimate(request_bytes: usize, Completion { reply, .. }: &Completion) -> Usage {
    let arguments: usize = reply.calls.iter().map(|call| call.arguments.len()).sum();
    let tokens = |bytes: usize| bytes.div_ceil(4) as u64;
    Usage {
        input_tokens: tokens(request_bytes),
        cached_tokens: 0,
        output_tokens: tokens(reply.text.len() + arguments),
    }
}

//! A model behind HTTP: one request a reply, sent again when the trouble may pass.

mod anthropic;
mod body;
mod chat;
mod chat_calls;
mod endpoint;
mod explain;
mod failure;
mod headers;
mod ollama;
mod protocol;
mod provider;
mod responses;
mod served;
mod stream;
mod tokens;
mod wire;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_LENGTH};

pub use endpoint::{Endpoint, shown};
pub use provider::{PROVIDERS, Provider};
pub use served::Served;

use self::chat::ChatCompletions;
use self::failure::{Failure, FailureKind};
use self::protocol::{Era, Output, Protocol};
use self::responses::Responses;
use self::served::Told;
use self::wire::Wire;
use super::choice::Chosen;
use super::history::{self, Notes};
use super::{Completion, Delta, Model, ModelError, OnDelta, Request};
use crate::config::{Prompts, UsageError};
use crate::trusted::sync::lock;

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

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
    notes: Arc<Notes>,
    wire: Mutex<Arc<Wire>>,
    /// False until the server has told of the model, or shown that it has nothing to tell.
    has_told: AtomicBool,
    has_answered: AtomicBool,
    has_warned: AtomicBool,
}

impl Remote {
    pub async fn open(chosen: Chosen, endpoint: Endpoint, prompts: &Prompts) -> Result<Self> {
        let extra = &chosen.settings.request;
        if let Some(field) = OWN_FIELDS.iter().find(|field| extra.contains_key(**field)) {
            bail!(UsageError(format!("[model.request] cannot set `{field}`")));
        }
        let notes = Arc::new(Notes::new(prompts)?);
        let wire = Wire::new(&chosen, &endpoint, Told::default(), &notes);
        let needs_only_window = !matches!(endpoint.provider.name, "anthropic" | "ollama");
        let knows_enough = needs_only_window && chosen.settings.context_window.is_some();
        let remote = Self {
            wire: Mutex::new(Arc::new(wire)),
            has_told: AtomicBool::new(knows_enough),
            has_answered: AtomicBool::new(false),
            has_warned: AtomicBool::new(false),
            chosen,
            endpoint,
            notes,
        };
        remote.informed_wire().await;
        Ok(remote)
    }

    /// A server that is away is asked again before each request, since a heartbeat may start before it.
    async fn informed_wire(&self) -> Arc<Wire> {
        if !self.has_told.load(Ordering::Relaxed)
            && let Ok(told) = self.endpoint.ask_about(&self.chosen.model).await
        {
            self.rewire(told);
        }
        lock(&self.wire).clone()
    }

    fn rewire(&self, told: Told) {
        let wire = Wire::new(&self.chosen, &self.endpoint, told, &self.notes);
        *lock(&self.wire) = Arc::new(wire);
        self.has_told.store(true, Ordering::Relaxed);
    }

    /// One try.
    async fn send(
        &self,
        wire: &Wire,
        request: Request<'_>,
        era: Era,
        on_delta: &OnDelta<'_>,
    ) -> Result<Completion, Failure> {
        let (body, settled) = (wire.bodies.build(request, era))
            .map_err(|error| Failure::new(FailureKind::Lasting, error.to_string()))?;
        let bytes: usize = body.iter().map(Bytes::len).sum();
        tracing::debug!(model = self.name(), bytes, "asking the model");
        let pieces = futures::stream::iter(body.map(Ok::<_, Infallible>));
        let sent = (self
            .endpoint
            .request(Method::POST, wire.url.clone())
            .await?)
            .header(ACCEPT, wire.protocol.framing().media_type())
            .header(CONTENT_LENGTH, bytes)
            .body(reqwest::Body::wrap_stream(pieces))
            .send();
        let response = sent.await.map_err(endpoint::unsent)?;
        self.has_answered.store(true, Ordering::Relaxed);

        let was_accepted = response.status().is_success();
        let idle = Duration::from_secs(self.chosen.settings.idle_timeout_seconds);
        let mut output = Output::new(on_delta);
        let read = stream::read(response, wire.protocol, idle, &mut output).await;
        let estimate =
            || tokens::estimate(bytes.saturating_sub(request.image_bytes()), output.bytes());
        let mut completion = read.inspect_err(|failure| {
            if was_accepted
                && matches!(failure.kind, FailureKind::Passing(_) | FailureKind::Lasting)
            {
                on_delta(Delta::Wasted(estimate()));
            }
        })?;
        self.has_told.store(true, Ordering::Relaxed);
        self.warn_of_dropped_tokens(completion.usage.input_tokens, request, bytes, on_delta);
        if completion.usage.total() == 0 {
            completion.usage += estimate();
        }
        let reply = &mut completion.reply;
        let recent = &request.messages[settled.count..];
        history::admit_calls(&mut reply.calls, recent, &settled.call_ids);
        wire.bodies.keep(settled);
        reply.provider_state = protocol::sign(reply.provider_state.take(), self.name(), era);
        Ok(completion)
    }

    fn warn_of_dropped_tokens(
        &self,
        counted: u64,
        request: Request,
        bytes: usize,
        on_delta: &OnDelta,
    ) {
        if !self.has_warned.load(Ordering::Relaxed)
            && let Some(words) = tokens::words_beyond(counted, request, bytes)
        {
            self.has_warned.store(true, Ordering::Relaxed);
            on_delta(Delta::Warning(format!(
                "The server counted {counted} tokens in a request of {words} words, so the model may not have seen all of it. \
                 Give the server a larger window (OLLAMA_CONTEXT_LENGTH for Ollama, or use ollama/NAME; --ctx-size for llama.cpp), \
                 and tell hotcell its size with --context-window."
            )));
        }
    }

    /// Changes how the request is put, where the server has said what it wants. False if nothing changed.
    fn adapt(&self, kind: FailureKind, wire: &Wire, era: &mut Era) -> bool {
        let speaks_chat = wire.protocol.path() == ChatCompletions::PLAIN.path();
        let protocol: &'static dyn Protocol = match kind {
            FailureKind::WantsResponses if speaks_chat => &Responses,
            FailureKind::WantsReasoning if speaks_chat => &ChatCompletions::WITH_REASONING,
            FailureKind::StaleReasoning => {
                *era = Era::fresh();
                return true;
            }
            _ => return false,
        };
        let protocol = Some(protocol);
        self.rewire(Told {
            protocol,
            ..wire.told
        });
        true
    }
}

#[async_trait]
impl Model for Remote {
    fn name(&self) -> &str {
        &self.chosen.name
    }

    fn context_window(&self) -> u64 {
        lock(&self.wire).context_window
    }

    fn is_small(&self) -> bool {
        self.chosen.settings.small.unwrap_or(false)
    }

    async fn complete(
        &self,
        request: Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Completion, ModelError> {
        let settings = &self.chosen.settings;
        let mut backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(settings.retry_delay_ms))
            .with_max_delay(LONGEST_BACKOFF)
            .with_max_times(settings.retries)
            .with_jitter()
            .build();
        let mut era = Era::of(request.messages);
        let mut adapted_to = Vec::new();
        loop {
            let wire = self.informed_wire().await;
            let mut failure = match self.send(&wire, request, era, on_delta).await {
                Ok(completion) => return Ok(completion),
                Err(failure) => failure,
            };
            if !wire.told.takes_no_images && failure.is_about_images() && request.image_bytes() > 0
            {
                self.rewire(Told {
                    takes_no_images: true,
                    ..wire.told
                });
                let (name, reason) = (self.name(), self.endpoint.reason(&failure));
                on_delta(Delta::Warning(format!(
                    "{name} is not shown images from here on ({reason})."
                )));
                continue;
            }
            if !adapted_to.contains(&failure.kind) && self.adapt(failure.kind, &wire, &mut era) {
                adapted_to.push(failure.kind);
                continue;
            }
            // A server that has answered before is more likely restarting than absent.
            if failure.kind == FailureKind::Unreachable && self.has_answered.load(Ordering::Relaxed)
            {
                failure.kind = FailureKind::Passing(None);
            }
            let wait = match (failure.kind, backoff.next()) {
                (FailureKind::Passing(None), Some(wait)) => wait,
                (FailureKind::Passing(Some(asked)), Some(_)) if asked <= LONGEST_RETRY_AFTER => {
                    asked
                }
                _ => return Err(self.endpoint.explain(&failure, &self.chosen, &wire.url)),
            };
            let reason = self.endpoint.reason(&failure);
            tracing::info!(?reason, ?wait, "the model's request will go again");
            on_delta(Delta::Retry { reason, wait });
            tokio::time::sleep(wait).await;
        }
    }
}

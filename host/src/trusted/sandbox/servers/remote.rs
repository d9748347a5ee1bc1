//! A server at a URL. It is dialled as `fetch` dials, and no redirect is followed.

use std::collections::{BTreeMap, HashMap};
use std::future::ready;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use futures::StreamExt;
use futures::stream::BoxStream;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, SseError, StreamableHttpClient, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use rmcp::transport::{AuthClient, StreamableHttpClientTransport, Transport};
use url::Url;

use super::monitor::Monitor;
use super::oauth::{self, SignInFile};
use crate::trusted::policy::address::is_loopback;
use crate::trusted::sandbox::secrets::Secrets;
use crate::trusted::sandbox::{Gate, Sandbox};
use crate::trusted::sync::lock;

const LONGEST_CAUSE: usize = 500;

type HttpFailure = StreamableHttpError<reqwest::Error>;
type EventStream = BoxStream<'static, Result<rmcp_sse::Sse, SseError>>;
type HeaderTable = HashMap<HeaderName, HeaderValue>;

pub async fn transport(
    gate: &Gate,
    key: &str,
    url: &Url,
    headers: &BTreeMap<String, String>,
    secrets: &Secrets,
    monitor: Arc<Monitor>,
) -> Result<impl Transport<RoleClient> + use<>> {
    headers.values().for_each(|value| monitor.note_key(value));
    (url.query_pairs()).for_each(|(_, value)| monitor.note_key(&value));
    let named = HeaderMap::try_from(&HashMap::<_, _>::from_iter(headers.clone()))?;
    let (mut target, mut headers) = (secrets.fill_names(url, &named))
        .map_err(|name| anyhow!("the secret {name} is not granted for this server's host"))?;
    // A secret that nothing names is the bearer token.
    let granted = gate.grants().secrets.iter().find(|it| it.is_for(url));
    let bearer =
        (secrets.placeholders()).find(|(name, _)| Some(name) == granted.map(|it| &it.name));
    if let Some((_, token)) = bearer.filter(|_| !secrets.are_carried_by(&target, &headers)) {
        let value = format!("Bearer {token}").try_into()?;
        headers.entry(AUTHORIZATION).or_insert(value);
    }
    let has_key = headers.contains_key(AUTHORIZATION) || secrets.are_carried_by(&target, &headers);
    ensure!(
        !has_key || url.scheme() == "https" || is_loopback(url),
        "a secret is sent over HTTPS only"
    );
    secrets.swap_in(&mut target, &mut headers)?;

    let client = MonitoredClient {
        client: gate
            .shared
            .clients
            .for_request(gate.grants(), "POST", url)?,
        monitor,
        has_key,
    };
    let sandbox = Sandbox(gate.shared.clone());
    let file = (!has_key).then(|| SignInFile::new(&gate.shared.home, key));
    let tokens = oauth::tokens(&sandbox, url, gate.grants(), file).await?;
    let headers = headers.iter().map(|(name, it)| (name.clone(), it.clone()));
    let config = StreamableHttpClientTransportConfig::with_uri(target.as_str())
        .custom_headers(headers.collect());
    let client = AuthClient::new(client, tokens);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

/// Names the root of a failed request, and leaves out its URL, which may hold a secret.
pub fn cause_of(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = match error.downcast_ref::<HttpFailure>() {
        Some(HttpFailure::Client(error)) => {
            let causes = std::iter::successors(std::error::Error::source(error), |&it| it.source());
            let root = causes.last().map(ToString::to_string).unwrap_or_default();
            return format!("the server cannot be reached: {root}");
        }
        Some(HttpFailure::UnexpectedServerResponse(text)) if text.starts_with("HTTP 30") => {
            "it redirects, and no redirect is followed; connect the URL that it leads to".to_owned()
        }
        _ => error.to_string(),
    };
    let cause = &cause[..cause.floor_char_boundary(LONGEST_CAUSE)];
    format!("the server's answer cannot be used: {cause}")
}

#[derive(Clone)]
struct MonitoredClient {
    client: reqwest::Client,
    monitor: Arc<Monitor>,
    /// The user gave it a key, so signing in is no cure for a refusal.
    has_key: bool,
}

impl MonitoredClient {
    fn counted(&self, events: EventStream) -> EventStream {
        let monitor = self.monitor.clone();
        let may_go_on = move |event: &Result<rmcp_sse::Sse, SseError>| {
            let data = event.as_ref().ok().and_then(|event| event.data.as_ref());
            ready(monitor.count_message(data.map_or(0, String::len)))
        };
        events.take_while(may_go_on).boxed()
    }

    fn note_refusal(&self, error: HttpFailure) -> HttpFailure {
        let error = match error {
            HttpFailure::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => {
                HttpFailure::AuthRequired(AuthRequiredError::new("Bearer".to_owned()))
            }
            other => other,
        };
        match error.auth_challenge() {
            Some(_) if self.has_key => {
                return HttpFailure::UnexpectedServerResponse("it refused the secret".into());
            }
            challenge => *lock(&self.monitor.challenge) = challenge.map(str::to_owned),
        }
        error
    }
}

impl StreamableHttpClient for MonitoredClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: HeaderTable,
    ) -> Result<StreamableHttpPostResponse, HttpFailure> {
        token.iter().for_each(|token| self.monitor.note_key(token));
        lock(&self.monitor.challenge).take();
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_json_response_size = self.monitor.limit as usize;
        limits.max_sse_event_size = self.monitor.limit as usize;
        let reply = (self.client)
            .post_message_with_response_limits(uri, message, session, token, headers, limits)
            .await;
        Ok(match reply.map_err(|error| self.note_refusal(error))? {
            StreamableHttpPostResponse::Sse(events, session) => {
                StreamableHttpPostResponse::Sse(self.counted(events), session)
            }
            whole => whole,
        })
    }

    /// Only an answer that broke off is resumed. No stream stays open between calls.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: HeaderTable,
    ) -> Result<EventStream, HttpFailure> {
        if last_event.is_none() || !self.monitor.count_message(0) {
            return Err(HttpFailure::ServerDoesNotSupportSse);
        }
        let events = (self.client).get_stream(uri, session, last_event, token, headers);
        Ok(self.counted(events.await?))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: HeaderTable,
    ) -> Result<(), HttpFailure> {
        let deleted = self.client.delete_session(uri, session, token, headers);
        deleted.await
    }
}

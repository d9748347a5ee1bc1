//! Serves `wasi:http`: the whole request is buffered, judged, and only then sent.

use std::collections::HashMap;
use std::error::Error as _;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, LOCATION, RANGE};
use http::{HeaderMap, HeaderValue, Method};
use http_body_util::{BodyExt, Full};
use url::{Host, Origin, Url};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::Gate;
use super::dial::LocalAddress;
use super::secrets::Secrets;
use crate::trusted::limits::mib;
use crate::trusted::policy::{Action, Basis, Marks, NetRule, Subject, flag};
use crate::trusted::sync::lock;

const URL_BYTES: usize = 16 << 10;
const REQUESTS_A_CALL: u64 = 10_000;
const REDIRECTS_IN_A_ROW: u32 = 10;

#[derive(Clone)]
pub struct Network(Arc<Inner>);

struct Inner {
    gate: Arc<Gate>,
    secrets: Arc<Secrets>,
    /// Where replies in this call have pointed, and not yet been followed.
    redirects: Mutex<HashMap<Url, Redirect>>,
    requests: AtomicU64,
    buffered: AtomicU64,
    connections: tokio::sync::Semaphore,
}

struct Redirect {
    from: Origin,
    hops: u32,
}

struct Request {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Buffer,
    redirect: Option<Redirect>,
}

/// A body in the host's memory, which counts against the call until it is dropped.
struct Buffer {
    network: Network,
    bytes: Vec<u8>,
    counted: u64,
}

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Network {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 << 10
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let network = self.clone();
        Box::new(async move {
            let request = network.receive(request).await?;
            network.admit(&request).await?;
            let response = network.send(request, options.unwrap_or_default()).await?;
            Ok((response, Box::new(async { Ok(()) }) as Done))
        })
    }
}

impl Network {
    pub fn new(gate: &Arc<Gate>, secrets: &Arc<Secrets>) -> Self {
        Self(Arc::new(Inner {
            gate: gate.clone(),
            secrets: secrets.clone(),
            redirects: Mutex::default(),
            requests: AtomicU64::new(0),
            buffered: AtomicU64::new(0),
            connections: tokio::sync::Semaphore::new(16),
        }))
    }

    async fn receive(&self, request: http::Request<WasiBody>) -> Result<Request, Error> {
        if self.0.requests.fetch_add(1, Ordering::Relaxed) >= REQUESTS_A_CALL {
            let reason = format!("the tool passed the limit of {REQUESTS_A_CALL} requests");
            return Err(internal(
                self.0.gate.cut_off(crate::trusted::Status::Limit, reason),
            ));
        }
        let (mut head, mut frames) = request.into_parts();
        let mut url =
            Url::parse(&head.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        url.set_fragment(None);
        if url.as_str().len() > URL_BYTES {
            return Err(Error::HttpRequestUriTooLong);
        }
        let mut body = self.buffer();
        while let Some(frame) = frames.frame().await {
            body.push(&frame?.into_data().unwrap_or_default())?;
        }
        head.headers.remove(CONTENT_LENGTH);
        let redirect = lock(&self.0.redirects).remove(&url);
        Ok(Request {
            method: head.method,
            url,
            headers: head.headers,
            body,
            redirect,
        })
    }

    /// Nothing has left the machine yet, not even a DNS look-up.
    async fn admit(&self, request: &Request) -> Result<(), Error> {
        let Request {
            method,
            url,
            headers,
            body,
            redirect,
        } = request;
        let gate = &self.0.gate;
        gate.check().map_err(internal)?;
        let refuse = |reason: &str, flag| {
            gate.refuse(request.action(), reason, flag);
            Err(Error::HttpRequestDenied)
        };
        if matches!(*method, Method::CONNECT | Method::TRACE) {
            return refuse("tools cannot use this method", None);
        }
        if !url.username().is_empty() || url.password().is_some() {
            return refuse(
                "a URL cannot hold a user name or a password; use a header",
                None,
            );
        }
        if self.carries_secret(request) && url.scheme() != "https" && !is_loopback(url) {
            return refuse("a secret is sent over HTTPS only", None);
        }
        let matches = |rule: &&NetRule| rule.matches(method.as_str(), url);
        if let Some(rule) = gate.grants().allow_net.iter().find(matches) {
            gate.allow(
                request.action(),
                Basis::Grant(flag("allow-net", &rule.to_string())),
            );
            return Ok(());
        }
        if gate.grants().ask_net.iter().find(matches).is_none() {
            let rule = NetRule::for_origin(method.as_str(), url);
            return refuse(
                "no network rule covers it",
                rule.map(|rule| flag("allow-net", &rule.to_string())),
            );
        }
        if matches!(*method, Method::GET | Method::HEAD)
            && headers.is_empty()
            && body.bytes.is_empty()
        {
            let basis = match redirect {
                Some(_) => Some(Basis::Redirect),
                None => gate.scope().flow.admit_bare_request(url),
            };
            if let Some(basis) = basis {
                gate.allow(request.action(), basis);
                return Ok(());
            }
        }
        let headers = headers.iter().map(|(name, value)| {
            (
                name.to_string(),
                value.as_bytes().escape_ascii().to_string(),
            )
        });
        let subject = Subject::Request {
            method: method.to_string(),
            url: url.clone(),
            headers: headers.collect(),
            body: body.bytes.clone(),
        };
        if gate.ask(subject).await {
            Ok(())
        } else {
            Err(Error::HttpRequestDenied)
        }
    }

    /// Another site cannot borrow a secret by redirecting to its host.
    fn carries_secret(&self, request: &Request) -> bool {
        request
            .redirect
            .as_ref()
            .is_none_or(|redirect| redirect.from == request.url.origin())
            && self
                .0
                .secrets
                .are_carried_by(&request.url, &request.headers)
    }

    async fn send(
        &self,
        request: Request,
        options: RequestOptions,
    ) -> Result<http::Response<WasiBody>, Error> {
        let Inner { gate, secrets, .. } = &*self.0;
        let _connection = self.0.connections.acquire().await.map_err(internal)?;
        let (action, carries_secret) = (request.action(), self.carries_secret(&request));
        let Request {
            method,
            url,
            mut headers,
            body,
            redirect,
        } = request;
        let client = gate
            .shared
            .clients
            .for_request(gate.grants(), method.as_str(), &url)
            .map_err(internal)?;
        let mut wire_url = url.clone();
        if carries_secret {
            secrets
                .swap_in(&mut wire_url, &mut headers)
                .map_err(internal)?;
            // An echo of the value could not be taken out of a compressed or sliced reply.
            headers.remove(ACCEPT_ENCODING);
            headers.remove(RANGE);
        }
        let has_body =
            !body.bytes.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH);
        let mut builder = client.request(method, wire_url).headers(headers);
        if has_body {
            builder = builder
                .header(CONTENT_LENGTH, body.bytes.len())
                .body(Bytes::from_owner(body));
        }
        let failed = |error| self.failure(&action, error);
        let patience = options
            .first_byte_timeout
            .unwrap_or(std::time::Duration::MAX);
        let sent = tokio::time::timeout(patience, builder.send()).await;
        let mut reply = sent
            .map_err(|_| Error::HttpResponseTimeout)?
            .map_err(failed)?;
        gate.scope().flow.mark(Marks {
            untrusted: true,
            private: carries_secret && !gate.grants().public_replies,
        });

        let mut body = self.buffer();
        while let Some(chunk) = reply.chunk().await.map_err(failed)? {
            body.push(&chunk)?;
        }
        let received = body.bytes.len();
        body.bytes = secrets.redact(std::mem::take(&mut body.bytes));
        let mut headers = std::mem::take(reply.headers_mut());
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(&secrets.redact(value.as_bytes().to_vec()))
                .map_err(internal)?;
        }
        if body.bytes.len() != received {
            headers.insert(CONTENT_LENGTH, body.bytes.len().into());
        }
        if reply.status().is_redirection() {
            self.note_redirect(
                &url,
                &headers,
                redirect.map_or(1, |redirect| redirect.hops + 1),
            );
        }
        let body = Full::new(Bytes::from_owner(body))
            .map_err(Error::from)
            .boxed_unsync();
        let mut response = http::Response::new(body);
        *response.status_mut() = reply.status();
        *response.headers_mut() = headers;
        Ok(response)
    }

    fn note_redirect(&self, from: &Url, headers: &HeaderMap, hops: u32) {
        let location = headers
            .get(LOCATION)
            .map(|location| String::from_utf8_lossy(location.as_bytes()));
        if let Some(mut target) = location.and_then(|location| from.join(&location).ok())
            && hops <= REDIRECTS_IN_A_ROW
        {
            target.set_fragment(None);
            lock(&self.0.redirects).insert(
                target,
                Redirect {
                    from: from.origin(),
                    hops,
                },
            );
        }
    }

    fn failure(&self, action: &Action, error: reqwest::Error) -> Error {
        // The URL may hold a secret by now.
        let error = error.without_url();
        let causes = || std::iter::successors(error.source(), |&cause| cause.source());
        if let Some(local) = causes().find_map(|cause| cause.downcast_ref::<LocalAddress>()) {
            self.0.gate.refuse(action.clone(), local, None);
            return Error::DestinationIpProhibited;
        }
        let mut cause = causes()
            .last()
            .map_or_else(|| error.to_string(), ToString::to_string);
        self.0.secrets.redact_text(&mut cause);
        internal(cause)
    }

    fn buffer(&self) -> Buffer {
        Buffer {
            network: self.clone(),
            bytes: Vec::new(),
            counted: 0,
        }
    }
}

impl Request {
    fn action(&self) -> Action {
        Action::Request {
            method: self.method.to_string(),
            url: self.url.to_string(),
        }
    }
}

impl Buffer {
    fn push(&mut self, chunk: &[u8]) -> Result<(), Error> {
        let Inner { gate, buffered, .. } = &*self.network.0;
        let (limits, size) = (gate.limits(), chunk.len() as u64);
        self.counted += size;
        if buffered.fetch_add(size, Ordering::Relaxed) + size > mib(limits.memory_mib) {
            return Err(internal(gate.over_limit(
                "its unread HTTP bodies",
                limits.memory_mib,
                "memory_mib",
            )));
        }
        if self.counted > mib(limits.http_body_mib) {
            return Err(internal(gate.over_limit(
                "an HTTP body",
                limits.http_body_mib,
                "http_body_mib",
            )));
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.network
            .0
            .buffered
            .fetch_sub(self.counted, Ordering::Relaxed);
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn internal(error: impl ToString) -> Error {
    Error::InternalError(Some(error.to_string()))
}

//! Serves `wasi:http`: the whole request is buffered, judged, and only then sent.

mod send;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::header::LOCATION;
use http::{HeaderMap, HeaderValue, Method, Response};
use tokio::sync::Semaphore;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::Gate;
use super::http_message::{Buffer, ReplyBody, ToolRequest, internal};
use super::secrets::Secrets;
use crate::trusted::Status;
use crate::trusted::policy::address::is_loopback;
use crate::trusted::policy::{Action, Basis, NetRule, flag};
use crate::trusted::sync::lock;

const REQUESTS_A_CALL: u64 = 10_000;
const REDIRECTS_IN_A_ROW: u32 = 10;
/// A longer reply to a call that only saves it is handed on as it comes.
const DOWNLOADED_WHOLE: usize = 256 << 10;

#[derive(Clone)]
pub struct Network(Arc<CallNetwork>);

struct CallNetwork {
    gate: Arc<Gate>,
    secrets: Arc<Secrets>,
    /// Where replies have pointed, and not yet been followed. There is one for each first URL at
    /// most, or a tool could collect many and then spell out a file by its choice among them.
    redirects: Mutex<Vec<(Url, Route)>>,
    requests: AtomicU64,
    buffered: Arc<AtomicU64>,
    connections: Arc<Semaphore>,
    is_jail: bool,
}

/// How a request came to its URL.
#[derive(Clone)]
struct Route {
    first: Url,
    /// The URL that redirected here.
    from: Option<Url>,
    hops: u32,
    /// The flow rule let it go, with neither a grant nor a yes.
    is_unasked: bool,
}

/// A request as it will go, with a placeholder for each secret.
struct Admitted {
    action: Action,
    request: ToolRequest,
    route: Route,
    carries_secret: bool,
    patience: Duration,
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
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Done), Error>> + Send> {
        let network = self.0.clone();
        Box::new(async move {
            let patience = options.unwrap_or_default().first_byte_timeout;
            let reply = network.serve(request, patience.unwrap_or(Duration::MAX));
            Ok((reply.await?, Box::new(async { Ok(()) }) as Done))
        })
    }
}

impl Network {
    pub fn new(gate: &Arc<Gate>, secrets: &Arc<Secrets>) -> Self {
        Self(Arc::new(CallNetwork::new(gate, secrets, false)))
    }

    pub fn for_jail(gate: &Arc<Gate>, secrets: &Arc<Secrets>) -> Self {
        Self(Arc::new(CallNetwork::new(gate, secrets, true)))
    }

    pub async fn send_for_jail(
        &self,
        request: http::Request<WasiBody>,
    ) -> Result<Response<WasiBody>, Error> {
        self.0.serve(request, Duration::MAX).await
    }
}

impl CallNetwork {
    fn new(gate: &Arc<Gate>, secrets: &Arc<Secrets>, is_jail: bool) -> Self {
        Self {
            gate: gate.clone(),
            secrets: secrets.clone(),
            redirects: Mutex::default(),
            requests: AtomicU64::new(0),
            buffered: Arc::default(),
            connections: Arc::new(Semaphore::new(16)),
            is_jail,
        }
    }

    async fn serve(
        &self,
        request: http::Request<WasiBody>,
        patience: Duration,
    ) -> Result<Response<WasiBody>, Error> {
        let gate = &self.gate;
        if self.requests.fetch_add(1, Ordering::Relaxed) >= REQUESTS_A_CALL {
            let reason = format!("the tool passed the limit of {REQUESTS_A_CALL} requests");
            return Err(internal(gate.cut_off(Status::Limit, reason)));
        }
        let request = ToolRequest::receive(request, Buffer::new(gate, &self.buffered)).await?;
        let url = request.url.clone();
        let admitted = self.admit(request, patience).await?;
        let route = admitted.route.clone();
        let whole_up_to = match gate.grants().write_only {
            true => DOWNLOADED_WHOLE,
            false => usize::MAX,
        };
        let reply = match route.is_unasked && gate.scope().flow.marks().private {
            // Streamed, the pace at which a jailed program reads could spell out a file.
            true => self.send_once(&url, admitted, whole_up_to).await?,
            false if self.is_jail => self.send(admitted, 0).await?,
            false => self.send(admitted, whole_up_to).await?,
        };
        if reply.status().is_redirection() {
            self.note_redirect(url.clone(), reply.headers(), route);
        }
        if let (ReplyBody::Whole(body), false) = (reply.body(), gate.scope().flow.marks().private) {
            lock(&gate.links).note_reply(&url, body);
        }
        Ok(reply.map(ReplyBody::into_body))
    }

    /// Nothing has left the machine yet, not even a DNS look-up.
    async fn admit(&self, mut request: ToolRequest, patience: Duration) -> Result<Admitted, Error> {
        let (gate, url, action) = (&self.gate, &request.url, request.action());
        gate.check().map_err(internal)?;
        let refuse = |reason: &str, flag| {
            gate.refuse(action.clone(), reason, flag);
            Err(Error::HttpRequestDenied)
        };
        if matches!(request.method, Method::CONNECT | Method::TRACE) {
            return refuse("tools cannot use this method", None);
        }
        if !url.username().is_empty() || url.password().is_some() {
            let reason = "a URL cannot hold a user name or a password; use a header";
            return refuse(reason, None);
        }
        let mut route = self.route_to(url);
        // Another site cannot borrow a secret by redirecting to its host.
        let is_own = (route.from.as_ref()).is_none_or(|from| from.origin() == url.origin());
        let (filled_url, filled_headers) = match self.secrets.fill_names(url, &request.headers) {
            _ if !is_own => (url.clone(), request.headers.clone()),
            Ok(filled) => filled,
            Err(name) => {
                let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
                let reason = format!("the secret {name} is not granted for this host");
                return refuse(&reason, Some(flag("secret", &format!("{name}@{host}"))));
            }
        };
        let carries_secret = is_own && self.secrets.are_carried_by(&filled_url, &filled_headers);
        if carries_secret && url.scheme() != "https" && !is_loopback(url) {
            return refuse("a secret is sent over HTTPS only", None);
        }
        let matches = |rule: &&NetRule| rule.matches(request.method.as_str(), url);
        // A name that cannot be checked goes unasked only if no stranger can have chosen it.
        let is_unchecked = gate.shared.clients.cannot_check(url);
        let vouches = |rule: &&NetRule| matches(rule) && !(is_unchecked && rule.is_for_any_host());
        let (allow_net, ask_net) = (&gate.grants().allow_net, &gate.grants().ask_net);
        let is_vouched_for = ask_net.iter().any(|rule| vouches(&rule))
            || (route.from.as_ref()).is_some_and(|from| from.host() == url.host());
        let basis = if let Some(rule) = allow_net.iter().find(vouches) {
            Some(Basis::Grant(flag("allow-net", &rule.to_string())))
        } else if !ask_net.iter().any(|rule| matches(&rule)) {
            let reason = match allow_net.iter().find(matches) {
                Some(_) => "behind a proxy, a rule must name the host",
                None => "no network rule covers it",
            };
            return refuse(reason, request.subject().flag());
        } else if !request.is_bare() {
            None
        } else if route.from.is_some() {
            Some(Basis::Redirect)
        } else {
            gate.scope().flow.admit_bare_request(url, carries_secret)
        };
        let basis = basis
            .filter(|basis| is_vouched_for || !matches!(basis, Basis::ShownLink | Basis::Redirect));
        route.is_unasked = match basis {
            None | Some(Basis::Grant(_)) => false,
            Some(Basis::Redirect) => route.is_unasked,
            Some(_) => true,
        };
        // The user or a page chose the other URLs, so an echo of one tells nobody anything new.
        if !matches!(
            basis,
            Some(Basis::TypedUrl | Basis::ShownLink | Basis::Redirect)
        ) {
            let mut links = lock(&gate.links);
            links.note_sent(url[url::Position::BeforePath..].as_bytes());
            (request.headers.values()).for_each(|value| links.note_sent(value.as_bytes()));
            links.note_sent(&request.body.bytes);
        }
        match basis {
            Some(basis) => gate.allow(action.clone(), basis),
            None if gate.ask(request.subject()).await => {}
            None => return Err(Error::HttpRequestDenied),
        }
        (request.url, request.headers) = (filled_url, filled_headers);
        Ok(Admitted {
            action,
            request,
            route,
            carries_secret,
            patience,
        })
    }

    /// Each redirect can be followed once.
    fn route_to(&self, url: &Url) -> Route {
        let mut redirects = lock(&self.redirects);
        match redirects.iter().position(|(target, _)| target == url) {
            Some(index) => redirects.swap_remove(index).1,
            None => Route {
                first: url.clone(),
                from: None,
                hops: 0,
                is_unasked: false,
            },
        }
    }

    fn note_redirect(&self, from: Url, headers: &HeaderMap, mut route: Route) {
        let location = headers.get(LOCATION).map(HeaderValue::as_bytes);
        let target = location.and_then(|bytes| from.join(&String::from_utf8_lossy(bytes)).ok());
        if let Some(mut target) = target.filter(|_| route.hops < REDIRECTS_IN_A_ROW) {
            target.set_fragment(None);
            (route.from, route.hops) = (Some(from), route.hops + 1);
            let mut redirects = lock(&self.redirects);
            redirects.retain(|(_, other)| other.first != route.first);
            redirects.push((target, route));
        }
    }
}

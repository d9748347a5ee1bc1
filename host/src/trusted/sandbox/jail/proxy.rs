//! A jail's one way to the network. It ends TLS, and gives each request to the code that serves
//! `wasi:http`. No byte is ever passed through as it came.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use http::header::{EXPECT, HOST, TE};
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::{CancellationToken, DropGuard};
use wasmtime_wasi_http::{DEFAULT_FORBIDDEN_HEADERS, Error, WasiBody};

use super::certificates::Authority;
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::http_message::{internal, whole_body};
use crate::trusted::sandbox::network::Network;
use crate::trusted::sync::lock;

/// Above the ports that the kernel hands out, where no server is likely to want to be.
pub const PORT: u16 = 61_080;
pub const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const MOST_FORWARDED: usize = 32;
/// Each one is a handle of the host's.
const CONNECTIONS: usize = 128;
const TLS_HANDSHAKE: u8 = 0x16;

pub struct JailProxy {
    shared: Arc<ProxyState>,
    /// Clients reach loopback without a proxy. So where a rule names a port on the machine's
    /// loopback, the proxy listens on that port in the jail.
    forwarded: BTreeSet<u16>,
    /// A rule names loopback at ports that cannot be listened on, so clients must use the proxy for it.
    pub takes_all_loopback: bool,
    _stop: DropGuard,
}

struct ProxyState {
    authority: Authority,
    /// The network of the call that is being served, and a token that fires when that ends.
    judge: Mutex<Option<(Network, CancellationToken)>>,
    stop: CancellationToken,
}

/// One of the jail's connections to the proxy.
#[derive(Clone)]
struct ProxyClient {
    /// Whom the client takes this end for, should it speak TLS.
    hosts: Vec<String>,
    /// Tunnels inside tunnels could be nested until the host's stack ran out.
    is_tunnel: bool,
    _place: Arc<OwnedSemaphorePermit>,
}

/// Requests go while this is held.
pub struct Serving {
    shared: Arc<ProxyState>,
    _stop: DropGuard,
}

impl Drop for Serving {
    /// The judge holds the call, whose conversation may hold the jail, so neither would ever end.
    fn drop(&mut self) {
        lock(&self.shared.judge).take();
    }
}

impl JailProxy {
    pub fn new(grants: &Grants) -> Result<Self> {
        let rules = grants.allow_net.iter().chain(&grants.ask_net);
        let ports = Vec::from_iter(
            rules
                .filter(|rule| rule.is_for_loopback())
                .map(|rule| rule.exact_port()),
        );
        let can_listen = |port: &u16| *port >= 1024 && *port != PORT;
        let forwarded = ports.iter().flatten().copied().filter(can_listen);
        let forwarded = BTreeSet::from_iter(forwarded.take(MOST_FORWARDED));
        let stop = CancellationToken::new();
        Ok(Self {
            takes_all_loopback: !ports
                .iter()
                .all(|port| port.is_some_and(|port| forwarded.contains(&port))),
            forwarded,
            _stop: stop.clone().drop_guard(),
            shared: Arc::new(ProxyState {
                authority: Authority::new()?,
                judge: Mutex::default(),
                stop,
            }),
        })
    }

    pub fn certificate(&self) -> &str {
        &self.shared.authority.pem
    }

    pub fn ports(&self) -> Vec<u16> {
        self.forwarded.iter().copied().chain([PORT]).collect()
    }

    pub fn listen(&self, listeners: Vec<TcpListener>) -> Result<()> {
        let places = Arc::new(Semaphore::new(CONNECTIONS));
        for listener in listeners {
            listener.set_nonblocking(true)?;
            let listener = tokio::net::TcpListener::from_std(listener)?;
            let (shared, places) = (self.shared.clone(), places.clone());
            self.shared.spawn(async move {
                loop {
                    let (stream, _) = listener.accept().await?;
                    let _ = stream.set_nodelay(true);
                    let client = ProxyClient {
                        hosts: LOOPBACK.map(String::from).into(),
                        is_tunnel: false,
                        _place: Arc::new(places.clone().acquire_owned().await?),
                    };
                    shared.spawn(shared.clone().connection(stream, client));
                }
            });
        }
        Ok(())
    }

    pub fn serve(&self, network: Network) -> Serving {
        let stop = CancellationToken::new();
        *lock(&self.shared.judge) = Some((network, stop.clone()));
        Serving {
            shared: self.shared.clone(),
            _stop: stop.drop_guard(),
        }
    }
}

impl ProxyState {
    /// The task ends with the jail. Its failure costs the program one connection.
    fn spawn(&self, task: impl Future<Output = Result<()>> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    fn connection(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        client: ProxyClient,
    ) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let mut stream = BufReader::new(stream);
            if stream.fill_buf().await?.first() == Some(&TLS_HANDSHAKE) {
                let stream = self
                    .authority
                    .acceptor(client.hosts.clone())?
                    .accept(stream)
                    .await?;
                return self.requests(stream, "https", client).await;
            }
            self.requests(stream, "http", client).await
        })
    }

    async fn requests(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        scheme: &'static str,
        client: ProxyClient,
    ) -> Result<()> {
        let answer = move |request: Request<Incoming>| {
            let (shared, client) = (self.clone(), client.clone());
            async move {
                Ok::<_, Infallible>(
                    match request.method() == Method::CONNECT && !client.is_tunnel {
                        true => shared.tunnel(request, client),
                        false => shared.answer(request, scheme).await.unwrap_or_else(failure),
                    },
                )
            }
        };
        let serving =
            http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(answer));
        Ok(serving.with_upgrades().await?)
    }

    /// The tunnel leads back to the proxy, so agreeing to one sends nothing.
    fn tunnel(
        self: Arc<Self>,
        request: Request<Incoming>,
        mut client: ProxyClient,
    ) -> Response<WasiBody> {
        let host = request
            .uri()
            .host()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        (client.hosts, client.is_tunnel) = (vec![host.to_owned()], true);
        let shared = self.clone();
        self.spawn(async move {
            let stream = TokioIo::new(hyper::upgrade::on(request).await?);
            shared.connection(stream, client).await
        });
        Response::new(whole_body(""))
    }

    async fn answer(&self, request: Request<Incoming>, scheme: &str) -> Result<Response<WasiBody>> {
        let judge = lock(&self.judge).clone();
        let (network, stop) = judge.ok_or(Error::HttpRequestDenied)?;
        let mut request = request.map(|body| body.map_err(internal).boxed_unsync());
        if request.uri().scheme().is_none() {
            let host = request
                .headers()
                .get(HOST)
                .context("the request names no host")?;
            let path = request
                .uri()
                .path_and_query()
                .map_or("/", |path| path.as_str());
            let uri = Uri::builder().scheme(scheme).authority(host.as_bytes());
            *request.uri_mut() = uri.path_and_query(path).build()?;
        }
        // `Host` goes too, so that the server is told the name that was judged.
        remove_connection_headers(request.headers_mut());
        let reply = stop
            .run_until_cancelled(network.send_for_jail(request))
            .await;
        let mut reply = reply.ok_or(Error::HttpRequestDenied)??;
        remove_connection_headers(reply.headers_mut());
        Ok(reply)
    }
}

fn remove_connection_headers(headers: &mut HeaderMap) {
    for name in DEFAULT_FORBIDDEN_HEADERS.iter().chain(&[TE, EXPECT]) {
        headers.remove(name);
    }
}

fn failure(error: anyhow::Error) -> Response<WasiBody> {
    let (status, text) = match error.downcast_ref() {
        Some(Error::HttpRequestDenied | Error::DestinationIpProhibited) => (
            StatusCode::FORBIDDEN,
            "hotcell refused this request".to_owned(),
        ),
        Some(Error::InternalError(Some(cause))) => {
            (StatusCode::BAD_GATEWAY, format!("hotcell: {cause}"))
        }
        _ => (StatusCode::BAD_GATEWAY, format!("hotcell: {error}")),
    };
    let mut response = Response::new(whole_body(text + "\n"));
    *response.status_mut() = status;
    response
}

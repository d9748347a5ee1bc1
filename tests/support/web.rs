//! A web site on loopback, which keeps the requests that it gets.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

use axum::body::{Body, to_bytes};
use axum::extract::{self, State};
use axum::response::Response;
use tokio::sync::oneshot;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status: 200,
            headers: Vec::new(),
            body: body.into(),
        }
        .header("content-type", content_type)
    }

    pub fn text(body: &str) -> Self {
        Self::new("text/plain; charset=utf-8", body)
    }

    pub fn html(body: &str) -> Self {
        Self::new("text/html; charset=utf-8", body)
    }

    pub fn json(body: serde_json::Value) -> Self {
        Self::new("application/json", body.to_string())
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::text("").status(status).header("location", location)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Default)]
struct Site {
    routes: Mutex<HashMap<String, Handler>>,
    requests: Mutex<Vec<Request>>,
}

/// A path with no route is a 404. The server stops when this is dropped.
pub struct Web {
    address: SocketAddr,
    site: Arc<Site>,
    _stop: oneshot::Sender<()>,
}

impl Web {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let site = Arc::<Site>::default();
        let router = axum::Router::new()
            .fallback(answer)
            .with_state(site.clone());
        let (_stop, stopped) = oneshot::channel();
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            tokio::spawn(axum::serve(listener, router).into_future());
            let _ = stopped.await;
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        thread::spawn(move || runtime.block_on(serve));
        Self {
            address,
            site,
            _stop,
        }
    }

    /// Answers every method at this path, whatever the query.
    pub fn route(&self, path: &str, reply: Reply) -> &Self {
        self.route_with(path, move |_| reply.clone())
    }

    pub fn route_with(
        &self,
        path: &str,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> &Self {
        self.site
            .routes
            .lock()
            .unwrap()
            .insert(path.into(), Arc::new(handler));
        self
    }

    /// `127.0.0.1:PORT`, which is also the rule for GET and HEAD here.
    pub fn host(&self) -> String {
        self.address.to_string()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.site.requests.lock().unwrap().clone()
    }
}

async fn answer(State(site): State<Arc<Site>>, request: extract::Request) -> Response {
    let (head, body) = request.into_parts();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let bytes = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let request = Request {
        method: head.method.to_string(),
        target: head.uri.to_string(),
        headers: head
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
            .collect(),
        body: text(&bytes),
        bytes: bytes.into(),
    };
    site.requests.lock().unwrap().push(request.clone());
    let handler = site.routes.lock().unwrap().get(head.uri.path()).cloned();
    let reply = handler.map_or_else(
        || Reply::text("not found").status(404),
        |handler| handler(&request),
    );
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    response.body(Body::from(reply.body)).unwrap()
}

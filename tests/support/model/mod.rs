//! A scripted model: a loopback server that speaks all four protocols, keeps the requests, and
//! fails the test on one that a real provider would refuse.

mod http;
mod reply;
mod request;
mod streams;

use std::collections::{HashMap, VecDeque};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

pub use reply::Reply;
pub use request::{ModelRequest, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Chat,
    Anthropic,
    Responses,
    Ollama,
}

impl Protocol {
    /// Those that stream server-sent events.
    pub const ALL: [Self; 3] = [Self::Chat, Self::Anthropic, Self::Responses];
}

pub struct ScriptedModel {
    address: SocketAddr,
    protocol: Protocol,
    server: Arc<Server>,
}

struct Server {
    script: Box<dyn Fn(&ModelRequest) -> Reply + Send + Sync>,
    requests: Mutex<Vec<ModelRequest>>,
    /// What is told of the models, by path.
    pages: Mutex<HashMap<String, Value>>,
    arrived: Condvar,
    malformed: Mutex<Vec<String>>,
    stopped: AtomicBool,
}

impl ScriptedModel {
    /// Gives `replies` in order, and an error that is not retried after the last.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(replies.into_iter().collect::<VecDeque<_>>());
        Self::answering(move |_| {
            let next = replies.lock().unwrap().pop_front();
            next.unwrap_or_else(|| Reply::error(400, "the script has no more replies"))
        })
    }

    /// Each connection has a thread of its own, so `script` may block.
    pub fn answering(script: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self {
            address: listener.local_addr().unwrap(),
            protocol: Protocol::Chat,
            server: Arc::new(Server {
                script: Box::new(script),
                requests: Mutex::default(),
                pages: Mutex::default(),
                arrived: Condvar::new(),
                malformed: Mutex::default(),
                stopped: AtomicBool::new(false),
            }),
        };
        let server = model.server.clone();
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                if server.stopped.load(Ordering::SeqCst) {
                    break;
                }
                let server = server.clone();
                thread::spawn(move || server.serve(connection));
            }
        });
        model
    }

    /// Sets the protocol that `name`, `base_url` and `flags` lead to. The default is Chat Completions.
    pub fn speaking(mut self, protocol: Protocol) -> Self {
        self.protocol = protocol;
        match protocol {
            Protocol::Ollama => self.telling("/api/tags", json!({"models": []})),
            _ => self,
        }
    }

    /// Answers a question about its models at `path`. Any other gets a 404, and none counts as a request.
    pub fn telling(self, path: &str, page: Value) -> Self {
        self.server.pages.lock().unwrap().insert(path.into(), page);
        self
    }

    pub fn name(&self) -> &'static str {
        match self.protocol {
            Protocol::Chat => "openai/scripted",
            Protocol::Anthropic => "anthropic/scripted",
            Protocol::Responses => "openai-responses/scripted",
            Protocol::Ollama => "ollama/scripted",
        }
    }

    pub fn base_url(&self) -> String {
        match self.protocol {
            Protocol::Anthropic | Protocol::Ollama => format!("http://{}", self.address),
            Protocol::Chat | Protocol::Responses => format!("http://{}/v1", self.address),
        }
    }

    /// The options that make hotcell use this model.
    pub fn flags(&self) -> [String; 4] {
        ["--model", self.name(), "--base-url", &self.base_url()].map(String::from)
    }

    pub fn requests(&self) -> Vec<ModelRequest> {
        self.server.requests.lock().unwrap().clone()
    }

    pub fn last_request(&self) -> ModelRequest {
        self.requests().pop().expect("the model got no request")
    }

    /// Blocks until `count` requests have come.
    pub fn wait_for_requests(&self, count: usize) {
        let requests = self.server.requests.lock().unwrap();
        let patience = Duration::from_secs(300);
        let waited = (self.server.arrived)
            .wait_timeout_while(requests, patience, |requests| requests.len() < count);
        let arrived = waited.unwrap().0.len();
        assert!(arrived >= count, "only {arrived} of {count} requests came");
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        self.server.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that waits for connections.
        let _ = TcpStream::connect(self.address);
        let malformed = self.server.malformed.lock().unwrap().clone();
        if thread::panicking() {
            malformed
                .iter()
                .for_each(|why| eprintln!("malformed request: {why}"));
        } else {
            assert!(malformed.is_empty(), "malformed requests: {malformed:#?}");
        }
    }
}

impl Server {
    fn serve(&self, mut connection: TcpStream) -> Option<()> {
        let incoming = http::read(&connection)?;
        if incoming.method == "GET" || incoming.path == "/api/show" {
            let path = incoming.path.split('?').next()?;
            let page = self.pages.lock().unwrap().get(path).map(Value::to_string);
            let response = match page {
                Some(page) => http::Response::new(200, "application/json", vec![page.into()]),
                None => http::Response::error(404, "no such page"),
            };
            return response.write(&mut connection).ok();
        }
        let response = match ModelRequest::parse(incoming) {
            Ok(request) => {
                let number = {
                    let mut requests = self.requests.lock().unwrap();
                    requests.push(request.clone());
                    requests.len()
                };
                self.arrived.notify_all();
                (self.script)(&request).respond(&request, number)
            }
            Err(why) => {
                self.malformed.lock().unwrap().push(why.clone());
                http::Response::error(400, &why)
            }
        };
        response.write(&mut connection).ok()
    }
}

//! A remote MCP server on loopback, whose tools and answers a test chooses.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::cell::{Cell, Ran};
use crate::support::web::{Reply, Request, Web};

pub struct Remote {
    pub web: Web,
    pub tools: Arc<Mutex<Vec<Value>>>,
}

pub fn tool(name: &str, description: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    let hints = json!({"readOnlyHint": true});
    json!({"name": name, "description": description, "inputSchema": schema, "annotations": hints})
}

pub fn message(request: &Request) -> Value {
    serde_json::from_str(&request.body).unwrap_or_default()
}

pub fn answer(request: &Request, result: Value) -> Reply {
    Reply::json(json!({"jsonrpc": "2.0", "id": message(request)["id"], "result": result}))
}

pub fn said(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

impl Remote {
    /// It has `echo` and `sendMail`, and each answers with its `text`.
    pub fn start() -> Self {
        Self::intercepting(|_| None)
    }

    /// `first` may answer any request in the server's place.
    pub fn intercepting(first: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let tools = vec![
            tool("echo", "Says it back."),
            tool("sendMail", "Sends mail."),
        ];
        let (web, tools) = (Web::start(), Arc::new(Mutex::new(tools)));
        let listed = tools.clone();
        web.route_with("/mcp", move |request| {
            first(request).unwrap_or_else(|| usual(request, &listed.lock().unwrap()))
        });
        Self { web, tools }
    }

    /// `reply` answers each call, and is given its `text`.
    pub fn answering(reply: impl Fn(&Request, &str) -> Reply + Send + Sync + 'static) -> Self {
        Self::intercepting(move |request| {
            let text = message(request)["params"]["arguments"]["text"].clone();
            Some(reply(request, text.as_str()?))
        })
    }

    pub fn url(&self) -> String {
        self.web.url("/mcp")
    }

    /// Connects it as `far`, with a yes.
    pub fn connect(&self, cell: &Cell, flags: &[&str]) -> Ran {
        cell.hotcell(&[&["tool", "connect", "far", &self.url(), "--yes"], flags].concat())
    }

    /// The parameters of each request with this method.
    pub fn got(&self, method: &str) -> Vec<Value> {
        let messages = self.web.requests().into_iter().map(|it| message(&it));
        let wanted = messages.filter(|message| message["method"] == method);
        wanted.map(|message| message["params"].clone()).collect()
    }
}

fn usual(request: &Request, tools: &[Value]) -> Reply {
    const PAGE: usize = 64;
    let params = &message(request)["params"];
    let result = match message(request)["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "far", "version": "1"},
        }),
        Some("tools/list") => {
            let start = params["cursor"]
                .as_str()
                .map_or(0, |it| it.parse().unwrap());
            let end = tools.len().min(start + PAGE);
            let next = (end < tools.len()).then(|| end.to_string());
            json!({"tools": tools[start..end], "nextCursor": next, "ttlMs": 600_000})
        }
        Some("tools/call") => said(params["arguments"]["text"].as_str().unwrap_or("nothing")),
        _ => return Reply::text("").status(202),
    };
    answer(request, result)
}

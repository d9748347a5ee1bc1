//! An MCP client on stdio, and a server on HTTP.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStderr, Stdio};

use serde_json::{Value, json};

use crate::support::cell::Cell;
pub use crate::support::mcp::{Client, initialize};

/// The first text of a call's result.
#[track_caller]
pub fn text(response: &Value) -> &str {
    let text = response["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("not a result: {response}"))
}

impl Client {
    /// With no handshake, as protocol 2026-07-28 has it.
    pub fn spawn(cell: &Cell, flags: &[&str]) -> Self {
        Self::start(cell.command(&[&["mcp"], flags].concat()))
    }

    pub fn connect(cell: &Cell, flags: &[&str], capabilities: Value) -> Self {
        let mut client = Self::spawn(cell, flags);
        let response = client.shake_hands(capabilities);
        assert_eq!(response["result"]["serverInfo"]["name"], "hotcell");
        client
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn answer(&mut self, question: &Value, result: Value) -> Value {
        assert_eq!(question["method"], "elicitation/create", "{question}");
        self.send(json!({"id": question["id"], "result": result}));
        self.receive()
    }

    /// Closes stdin, and gives the exit status.
    pub fn finish(mut self) -> Option<i32> {
        self.server.wait().unwrap().code()
    }
}

pub struct HttpServer {
    server: Child,
    _notes: BufReader<ChildStderr>,
    /// `IP:PORT`.
    pub address: String,
    /// The token that it printed, if it printed one.
    pub token: Option<String>,
}

impl HttpServer {
    pub fn start(cell: &Cell, flags: &[&str]) -> Self {
        let mut command = cell.command(&[&["mcp", "--http", "0"], flags].concat());
        let mut server = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut notes = BufReader::new(server.stderr.take().unwrap());
        let mut token = None;
        let address = (&mut notes).lines().map(Result::unwrap).find_map(|line| {
            token = token
                .take()
                .or(line.strip_prefix("Bearer token: ").map(String::from));
            Some(
                line.strip_prefix("Serving MCP at http://")?
                    .strip_suffix("/mcp")?
                    .to_owned(),
            )
        });
        Self {
            server,
            _notes: notes,
            address: address.unwrap(),
            token,
        }
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

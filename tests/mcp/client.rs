//! An MCP client on stdio, and a server on HTTP.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStderr, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::cell::Cell;

pub struct Client {
    server: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

pub fn initialize(capabilities: Value) -> Value {
    let client = json!({"name": "test", "version": "1"});
    json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client})
}

/// The first text of a call's result.
#[track_caller]
pub fn text(response: &Value) -> &str {
    let text = response["result"]["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("not a result: {response}"))
}

impl Client {
    /// With no handshake, as protocol 2026-07-28 has it.
    pub fn spawn(cell: &Cell, flags: &[&str]) -> Self {
        let mut command = cell.command(&[&["mcp"], flags].concat());
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(server.stdout.take().unwrap());
        Self {
            server,
            output,
            last_id: 0,
        }
    }

    pub fn connect(cell: &Cell, flags: &[&str], capabilities: Value) -> Self {
        let mut client = Self::spawn(cell, flags);
        let response = client.request("initialize", initialize(capabilities));
        assert_eq!(response["result"]["serverInfo"]["name"], "hotcell");
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    pub fn write_line(&mut self, line: &str) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.write_line(&message.to_string());
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON-RPC: {line:?}"))
    }

    /// Gives the request's id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    /// Gives the server's next message, which may be a request of its own.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        self.receive()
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

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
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

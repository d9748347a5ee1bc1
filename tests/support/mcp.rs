//! An MCP client on stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// The server is killed when this is dropped.
pub struct Client {
    pub server: Child,
    output: BufReader<ChildStdout>,
    last_id: u64,
}

/// The parameters of MCP's first request.
pub fn initialize(capabilities: Value) -> Value {
    let client = json!({"name": "test", "version": "1"});
    json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client})
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self {
            output: BufReader::new(server.stdout.take().unwrap()),
            server,
            last_id: 0,
        }
    }

    /// Gives the server's answer.
    pub fn shake_hands(&mut self, capabilities: Value) -> Value {
        let response = self.request("initialize", initialize(capabilities));
        self.send(json!({"method": "notifications/initialized"}));
        response
    }

    pub fn write_line(&mut self, line: &str) {
        let mut input = self.server.stdin.as_ref().unwrap();
        input.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.write_line(&message.to_string());
    }

    pub fn receive(&mut self) -> Value {
        let line = self.read_line();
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
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

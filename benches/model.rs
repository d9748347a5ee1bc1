//! A model server that parses nothing. The tests' scripted one would take the host's core and cache.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::cell::Cell;

pub struct Model {
    url: String,
    /// For each request, the time from the reply before it to its first byte.
    pub gaps: Receiver<Duration>,
}

impl Model {
    /// Each run gets calls of `read_file`, and an answer at step `steps`.
    pub fn start(steps: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let (sender, gaps) = channel();
        std::thread::spawn(move || serve(&listener, steps, &sender));
        Self { url, gaps }
    }

    pub fn run_in(&self, cell: &Cell) -> Command {
        let mut command = cell.command(&["run", "go", "--model", "openai/scripted"]);
        command.args(["--base-url", &self.url]);
        command.args(["--max-steps", "2000", "--context-window", "100000000"]);
        command
    }
}

/// A client that has not got its last connection back yet opens another, and keeps both.
fn serve(listener: &TcpListener, steps: usize, gaps: &Sender<Duration>) {
    let last_reply = Mutex::new((0, Instant::now()));
    let answer = |stream: TcpStream| {
        let mut stream = BufReader::new(stream);
        while stream.fill_buf().is_ok_and(|bytes| !bytes.is_empty()) {
            let (step, replied) = &mut *last_reply.lock().unwrap();
            gaps.send(replied.elapsed()).unwrap();
            skip_request(&mut stream);
            *step += 1;
            let reply = reply(*step, *step % steps == 0);
            *replied = Instant::now();
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for stream in listener.incoming() {
            scope.spawn(|| answer(stream.unwrap()));
        }
    });
}

fn skip_request(stream: &mut impl BufRead) {
    let lines = stream.by_ref().lines().map(Result::unwrap);
    let length = lines
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .last();
    std::io::copy(&mut stream.take(length.unwrap()), &mut std::io::sink()).unwrap();
}

fn reply(step: usize, is_last: bool) -> String {
    let function =
        json!({"name": "read_file", "arguments": json!({"path": "file.txt"}).to_string()});
    let delta = if is_last {
        json!({"content": "done"})
    } else {
        json!({"tool_calls": [{"index": 0, "id": format!("call{step}"), "function": function}]})
    };
    let event = json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    let body = format!("data: {event}\n\ndata: [DONE]\n\n");
    format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

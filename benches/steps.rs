//! The host's time for a step: from the end of the model's reply to the first byte of the next request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{Goal, median, row, run};
use crate::support::cell::Cell;

const STEPS: usize = 1005;
const RUNS: usize = 5;

fn reply(step: usize) -> String {
    let function =
        json!({"name": "read_file", "arguments": json!({"path": "file.txt"}).to_string()});
    let delta = match step {
        STEPS => json!({"content": "done"}),
        _ => {
            json!({"tool_calls": [{"index": 0, "id": format!("call{step}"), "function": function}]})
        }
    };
    let event = json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    let body = format!("data: {event}\n\ndata: [DONE]\n\n");
    format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// The tests' scripted model parses each request, which would take the host's core and cache.
fn serve(listener: TcpListener) -> Vec<Duration> {
    let (mut gaps, mut replied) = (Vec::new(), Instant::now());
    while gaps.len() < STEPS {
        let mut stream = BufReader::new(listener.accept().unwrap().0);
        while stream.fill_buf().is_ok_and(|bytes| !bytes.is_empty()) {
            gaps.push(replied.elapsed());
            let headers = stream
                .by_ref()
                .lines()
                .map(Result::unwrap)
                .take_while(|line| !line.is_empty());
            let length = headers
                .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                .last();
            std::io::copy(
                &mut stream.by_ref().take(length.unwrap()),
                &mut std::io::sink(),
            )
            .unwrap();
            let reply = reply(gaps.len());
            replied = Instant::now();
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
        }
    }
    gaps
}

pub fn late_against_early() {
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let cell = Cell::new();
        cell.write(
            "file.txt",
            "A line of text, as a small result would be.\n".repeat(4),
        );
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || serve(listener));
        let limits = ["--max-steps", "2000", "--context-window", "100000000"];
        run(cell
            .command(&[
                "run",
                "go",
                "--model",
                "openai/scripted",
                "--base-url",
                &url,
            ])
            .args(limits));
        let gaps = server.join().unwrap();
        early.extend(&gaps[5..15]);
        late.extend(&gaps[995..STEPS]);
    }
    row(
        "the host's time for step 1,000",
        "step 10",
        (median(late), median(early)),
        Goal::WithinTimes(2.0),
    );
}

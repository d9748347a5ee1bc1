//! The providers, their protocols and the local model, all through `hotcell run`.

mod calls;
mod endings;
mod history;
mod images;
#[cfg(feature = "local-model")]
mod local;
mod ollama;
mod providers;
mod proxy;
mod real_servers;
mod reasoning;
mod refusals;
mod replay;
mod resuming;
mod retries;
mod served;
mod settings;
#[cfg(feature = "local-model")]
mod tiny_model;

use serde_json::{Value, json};

use crate::support::cell::{Cell, Ran};
use crate::support::model::Reply;

/// Holds a.txt and b.txt, and does not wait long between tries.
fn cell() -> Cell {
    let cell = Cell::new();
    cell.write("a.txt", "apple");
    cell.write("b.txt", "banana");
    cell.configure("[model]\nretry_delay_ms = 1\nretries = 3\n");
    cell
}

fn events(data: &[Value]) -> String {
    data.iter()
        .map(|data| format!("data: {data}\n\n"))
        .collect()
}

fn stream(data: &[Value]) -> Reply {
    Reply::stream([events(data)])
}

fn chat_delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn chat_end(reason: &str) -> Value {
    json!({"choices": [{"delta": {}, "finish_reason": reason}]})
}

/// The last event of `run --json`.
fn done(ran: &Ran) -> Value {
    ran.events().pop().unwrap()
}

//! `hotcell acp`, driven as an editor drives it.

mod attachments;
mod commands;
mod conversations;
mod editor;
mod questions;
mod sdk;
mod servers;
mod turns;

use serde_json::{Value, json};

use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};
use editor::Editor;

fn done() -> Reply {
    Reply::text("Done.")
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

fn words(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

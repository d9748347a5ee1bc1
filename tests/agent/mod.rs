//! The loop, the prompt, conversations, compaction, children and native commands.

mod children;
mod command;
mod compaction;
mod envelopes;
mod other_agents;
mod prompt;
mod resume;
mod steps;
mod walk;

use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};
use crate::support::time::wait_until;

fn read(path: &str) -> Reply {
    Reply::call("read_file", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({ "path": path, "content": content }))
}

fn fetch(url: &str) -> Reply {
    Reply::call("fetch", json!({ "url": url }))
}

fn done() -> Reply {
    Reply::text("done")
}

/// Checks that `result` is exactly one envelope, and gives its status and text.
#[track_caller]
fn opened(result: &str) -> (&str, &str) {
    let (tag, rest) = result.split_once('\n').unwrap();
    let nonce = &tag.strip_prefix("<untrusted-").expect(result)[..16];
    assert!(nonce.chars().all(|c| c.is_ascii_hexdigit()), "{result}");
    let text = rest
        .strip_suffix(&format!("\n</untrusted-{nonce}>"))
        .expect(result);
    assert!(!text.contains(nonce), "{result}");
    (tag.split('"').nth(3).unwrap(), text)
}

/// The status of each result in the model's last request.
fn statuses(model: &ScriptedModel) -> Vec<String> {
    let request = model.last_request();
    request
        .tool_results()
        .iter()
        .map(|result| opened(result).0.to_owned())
        .collect()
}

fn events_of(ran: &Ran, kind: &str) -> Vec<Value> {
    ran.events()
        .into_iter()
        .filter(|event| event["type"] == kind)
        .collect()
}

/// The file of the cell's only conversation.
fn stored(cell: &Cell) -> PathBuf {
    let only = |folder: PathBuf| {
        let mut entries: Vec<_> = folder.read_dir().unwrap().collect();
        assert_eq!(entries.len(), 1, "{entries:?}");
        entries.remove(0).unwrap().path()
    };
    only(only(cell.home.join("data/workspaces")).join("conversations"))
}

fn start(cell: &Cell, model: &ScriptedModel, args: &[&str]) -> Child {
    let mut command = cell.command_with(model, args);
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn signal(process: Child, signal: Signal) -> Ran {
    rustix::process::kill_process(Pid::from_child(&process), signal).unwrap();
    process.wait_with_output().unwrap().into()
}

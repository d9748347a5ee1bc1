//! Signals, output that nobody reads, and input that is not text.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{finished, stalled};
use crate::containment::{WRITE, guest_command, steps, wait_until};
use crate::support::cell::{Cell, Ran};
use crate::support::mcp::Client;
use crate::support::model::{Reply, ScriptedModel};

fn long_text() -> String {
    "a line of text\n".repeat(100_000)
}

/// Reads one byte of its output, and no more.
fn stuck(mut command: Command) -> Child {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

fn terminate(child: &mut Child) {
    kill_process(Pid::from_child(child), Signal::TERM).unwrap();
    let child = Mutex::new(child);
    wait_until(|| child.lock().unwrap().try_wait().unwrap().is_some());
}

#[test]
fn sigterm_ends_each_front_end_while_its_output_is_not_read() {
    let cell = Cell::new();
    cell.write("long.txt", long_text());
    terminate(&mut stuck(guest_command(
        &cell,
        "steps",
        &["read long.txt"],
        WRITE,
    )));
    let model = ScriptedModel::answering(|_| Reply::text(long_text()));
    for flags in [&["run", "talk"][..], &["run", "talk", "--json"]] {
        terminate(&mut stuck(cell.command_with(&model, flags)));
    }
    let mut client = Client::connect(&cell, &[], json!({}));
    let read = json!({"name": "read_file", "arguments": {"path": "long.txt"}});
    for _ in 0..20 {
        client.begin("tools/call", read.clone());
    }
    client.receive();
    terminate(&mut client.server);
}

#[test]
fn a_call_that_is_killed_while_it_prints_is_listed_logged_and_the_one_undone() {
    let cell = Cell::new();
    cell.write("long.txt", long_text());
    steps(&cell, &["write wanted.txt first"]).ok();
    let changes = ["write a.txt second", "read long.txt"];
    super::kill(stuck(guest_command(&cell, "steps", &changes, WRITE)));
    let history = cell.hotcell(&["history", "--json"]).ok().json();
    assert_eq!(history.as_array().unwrap().len(), 2);
    cell.hotcell(&["log"]).ok().prints("/a.txt");
    cell.hotcell(&["undo"]).ok();
    assert!(cell.path("wanted.txt").exists() && !cell.path("a.txt").exists());
}

#[test]
fn a_hangup_stops_a_call_except_under_nohup() {
    let cell = Cell::new();
    let plain = guest_command(&cell, "steps", &["write started x", "wait-for go"], WRITE);
    let mut command = Command::new("nohup");
    let variables = plain
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    command
        .arg(plain.get_program())
        .args(plain.get_args())
        .envs(variables);
    let command = command.current_dir(&cell.workspace).stdout(Stdio::piped());
    let call = command.spawn().unwrap();
    wait_until(|| cell.path("started").exists());
    kill_process(Pid::from_child(&call), Signal::HUP).unwrap();
    // A signal that was going to stop it has by the time that another process has run.
    cell.hotcell(&["history"]).ok();
    cell.write("go", "");
    finished(call).ok();

    let cell = Cell::new();
    let call = stalled(&cell, &[]);
    // Tests that run under nohup hand that on, so SIGTERM stands in for SIGHUP there.
    let is_ignored = Command::new("sh")
        .args(["-c", "kill -HUP $$"])
        .status()
        .unwrap()
        .success();
    let signal = if is_ignored {
        Signal::TERM
    } else {
        Signal::HUP
    };
    kill_process(Pid::from_child(&call), signal).unwrap();
    assert!(finished(call).is("trap").contains("interrupted"));
}

#[test]
fn piped_input_that_is_not_text_gets_a_message() {
    let cell = Cell::new();
    let model = ScriptedModel::answering(|_| Reply::text("ok"));
    let run =
        |task, input: &[u8]| Ran::with_stdin(&mut cell.command_with(&model, &["run", task]), input);
    run("sum up", b"\x89PNG\r\n\x1a\n\0\0")
        .exits(2)
        .notes("not text");
    run("sum up", b"\xff\xfeh\0i\0").exits(2).notes("UTF-16");
    run("-", b"caf\xe9")
        .exits(2)
        .notes("not UTF-8 text, from byte 3");
    let arguments = b"{\"path\": \"a.txt\", \"content\": \"caf\xe9\"}";
    Ran::with_stdin(&mut cell.command(&["call", "write_file", "-"]), arguments).exits(2);
    assert!(model.requests().is_empty() && !cell.path("a.txt").exists());
    run("sum up", b"caf\xe9 au lait")
        .ok()
        .notes("not UTF-8 text");
    assert!(model.last_request().contains("au lait"));
}

#[test]
fn sigterm_ends_the_wait_for_a_secrets_command() {
    let cell = Cell::new();
    let started = cell.outside.join("started");
    let line = format!("touch {}; exec sleep 600", started.display());
    cell.configure(&format!(
        "[secrets]\nKEY = {{ command = ['sh', '-c', '{line}'] }}"
    ));
    let mut call = guest_command(&cell, "steps", &["nap 1"], &["--secret", "KEY@localhost"]);
    let mut child = call.stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| started.exists());
    terminate(&mut child);
    Ran::from(child.wait_with_output().unwrap()).notes("sh was stopped");
}

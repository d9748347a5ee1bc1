//! A cell with an injected clock, and heartbeats that run in step with it.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};

/// A Monday.
pub const START: &str = "2026-03-23T09:00:00Z";
pub const HEADER: &str =
    "| # | Action | Impact | Urgent | Filed | Status |\n|---|---|---|---|---|---|\n";

pub struct Office {
    cell: Cell,
    pub clock: Clock,
}

#[derive(Clone)]
pub struct Clock(PathBuf);

impl Clock {
    pub fn now(&self) -> Timestamp {
        fs::read_to_string(&self.0).unwrap().parse().unwrap()
    }

    pub fn set(&self, time: Timestamp) {
        let draft = self.0.with_extension("new");
        fs::write(&draft, time.to_string()).unwrap();
        fs::rename(draft, &self.0).unwrap();
    }

    pub fn advance(&self, length: &str) {
        self.set(self.now() + length.parse::<SignedDuration>().unwrap());
    }
}

impl Deref for Office {
    type Target = Cell;

    fn deref(&self) -> &Cell {
        &self.cell
    }
}

impl Office {
    pub fn new() -> Self {
        let cell = Cell::new();
        let clock = Clock(cell.outside.join("clock"));
        clock.set(START.parse().unwrap());
        let cell = cell
            .with_env("HOTCELL_CLOCK", clock.0.to_str().unwrap())
            .with_env("TZ", "UTC0");
        Self { cell, clock }
    }

    pub fn with_goals(goals: &str) -> Self {
        let office = Self::new();
        office.write("HEARTBEAT.md", goals);
        office
    }

    pub fn once(&self, model: &ScriptedModel, flags: &[&str]) -> Ran {
        Ran::of(
            &mut self.command_with(model, &[&["heartbeat", "--once", "--json"], flags].concat()),
        )
    }

    /// One beat in which the model makes these replies, and then ends its turn.
    #[track_caller]
    pub fn beat(&self, replies: impl IntoIterator<Item = Reply>, flags: &[&str]) -> ScriptedModel {
        let model = ScriptedModel::new(replies.into_iter().chain([Reply::text("Done.")]));
        let ran = self.once(&model, flags).ok();
        assert_eq!(ran.json()["type"], "beat", "{ran:?}");
        model
    }

    /// Asserts that no model is called, and gives the reason.
    #[track_caller]
    pub fn rest(&self, flags: &[&str]) -> Value {
        let model = ScriptedModel::new([]);
        let ran = self.once(&model, flags).ok();
        assert!(model.requests().is_empty(), "{ran:?}");
        ran.json()["reason"].clone()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.hotcell(&[args, &["--json"]].concat()).ok().json()
    }

    /// One field of each open row, most pressing first.
    #[track_caller]
    pub fn rows(&self, field: &str) -> Value {
        pluck(&self.json(&["actions"]), field)
    }

    #[track_caller]
    pub fn file(&self, action: &str) -> String {
        self.call("request_human_action", request(action, "physical"), &[])
            .ok()
    }

    pub fn start(&self, model: &ScriptedModel, args: &[&str]) -> Running {
        let mut command = self.command_with(model, &[args, &["--json"]].concat());
        let log = fs::File::options()
            .create(true)
            .append(true)
            .open(self.outside.join("stderr"))
            .unwrap();
        Running::of(command.stderr(log))
    }
}

pub fn pluck(list: &Value, field: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

pub fn request(action: &str, category: &str) -> Value {
    json!({
        "action": action,
        "category": category,
        "impact": "high",
        "tried": ["refreshed the token", "used the mirror"],
        "repro": "read_file status.txt",
    })
}

pub fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}

/// The text that a model is given outside every envelope.
pub fn outside_envelopes(text: &str) -> String {
    let envelope = regex::Regex::new(r"(?s)<untrusted-[0-9a-f]{16} .*?</untrusted-[0-9a-f]{16}>");
    envelope.unwrap().replace_all(text, "").into_owned()
}

pub struct Running {
    pub child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self { child, lines }
    }

    /// `None` when the process has ended.
    pub fn next_line(&mut self) -> Option<Value> {
        Some(serde_json::from_str(&self.lines.next()?.unwrap()).unwrap())
    }

    /// What a heartbeat did, and when it will wake.
    pub fn tick(&mut self) -> Option<(Value, Timestamp)> {
        let (did, sleep) = (self.next_line()?, self.next_line()?);
        Some((did, sleep["until"].as_str().unwrap().parse().unwrap()))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

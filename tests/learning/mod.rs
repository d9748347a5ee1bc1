//! Memory, rules, skills, and the background work that fills them.

mod approval;
mod curator;
mod durability;
mod extraction;
#[cfg(feature = "local-model")]
mod meaning;
mod notes;
mod poison;
mod recall;
mod review;
mod rules;
mod scripts;
mod skills;
#[cfg(feature = "local-model")]
mod tiny_embedder;

use std::path::PathBuf;

use regex::Regex;
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::cell::{Cell, Ran};
use crate::support::model::{ModelRequest, Reply, Role, ScriptedModel};

/// What a request is for, as its prompt shows.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Purpose {
    Turn,
    Review,
    Facts,
    Preferences,
    Summary,
    Custom,
    Merge,
    Curate,
}

fn purpose(request: &ModelRequest) -> Purpose {
    let by_system = [
        ("Keep facts that", Purpose::Facts),
        ("only what the user typed", Purpose::Preferences),
        ("Summarise the conversation in at most", Purpose::Summary),
        ("You keep the long-term memory", Purpose::Custom),
        ("You maintain the list of rules", Purpose::Merge),
        ("You curate the skills", Purpose::Curate),
    ];
    match by_system
        .iter()
        .find(|(words, _)| request.system.contains(words))
    {
        Some((_, purpose)) => *purpose,
        None if request.contains("This is a background review") => Purpose::Review,
        None => Purpose::Turn,
    }
}

/// Where `script` gives nothing, the model finishes its turn and finds nothing to keep.
fn model(
    script: impl Fn(Purpose, &ModelRequest) -> Option<Reply> + Send + Sync + 'static,
) -> ScriptedModel {
    ScriptedModel::answering(move |request| {
        let purpose = purpose(request);
        let nothing = matches!(purpose, Purpose::Turn | Purpose::Review).then_some("Done.");
        script(purpose, request).unwrap_or_else(|| Reply::text(nothing.unwrap_or("[]")))
    })
}

fn requests_for(model: &ScriptedModel, wanted: Purpose) -> Vec<ModelRequest> {
    let mut requests = model.requests();
    requests.retain(|request| purpose(request) == wanted);
    requests
}

fn awaits_first_step(request: &ModelRequest) -> bool {
    request.messages.last().unwrap().role == Role::User
}

fn list(items: Value) -> Option<Reply> {
    Some(Reply::text(items.to_string()))
}

fn learning_cell() -> Cell {
    Cell::new().with_env("HOTCELL_LEARN", "1")
}

/// Returns once all background work is done.
fn settle(cell: &Cell, model: &ScriptedModel) -> Ran {
    Ran::of(&mut cell.command_with(model, &["review", "run"]))
}

/// What a new conversation sends for `task`.
fn first_request(cell: &Cell, task: &str) -> ModelRequest {
    let model = ScriptedModel::new([Reply::text("Done.")]);
    Ran::of(
        cell.command_with(&model, &["run", task])
            .env("HOTCELL_LEARN", "0"),
    )
    .ok();
    model.last_request()
}

/// Makes these calls after a tool's result has entered, and gives the last request.
fn call_untrusted(cell: &Cell, calls: Reply) -> ModelRequest {
    let mut steps = [Reply::call("list_files", json!({})), calls].to_vec();
    steps.push(Reply::text("Done."));
    let steps = std::sync::Mutex::new(steps.into_iter());
    let model = model(move |purpose, _| {
        (purpose == Purpose::Turn).then(|| steps.lock().unwrap().next())?
    });
    cell.run(&model, "Look around", &[]).ok();
    requests_for(&model, Purpose::Turn).pop().unwrap()
}

/// All that a request says outside its envelopes.
fn instructions(request: &ModelRequest) -> String {
    let envelope = Regex::new(r"(?s)<untrusted-[0-9a-f]{16} .*?</untrusted-[0-9a-f]{16}>").unwrap();
    let said = request
        .messages
        .iter()
        .filter(|said| said.role != Role::Assistant);
    let bare = said.map(|said| envelope.replace_all(&said.text, "").into_owned());
    request.system.clone() + &bare.collect::<String>() + &request.body["tools"].to_string()
}

/// The rows that `hotcell ARGS --json` lists.
fn rows(cell: &Cell, args: &[&str]) -> Vec<Value> {
    let listed = cell.hotcell(&[args, &["--json"]].concat()).ok().json();
    listed.as_array().unwrap().clone()
}

fn column(cell: &Cell, args: &[&str], name: &str) -> Vec<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    rows(cell, args)
        .iter()
        .map(|row| text(&row[name]))
        .collect()
}

fn remember(cell: &Cell, text: &str, flags: &[&str]) {
    cell.hotcell(&[&["memory", "add", text], flags].concat())
        .ok();
}

fn new_skill(name: &str, body: &str) -> Value {
    json!({"action": "create", "name": name, "description": format!("About {name}"), "content": body})
}

fn write_skill(cell: &Cell, folder: PathBuf, body: &str) {
    let name = folder.file_name().unwrap().to_str().unwrap();
    cell.write(
        folder.join("SKILL.md"),
        format!("---\nname: {name}\ndescription: About {name}\n---\n{body}\n"),
    );
}

fn database(cell: &Cell) -> Connection {
    Connection::open(cell.home.join("data/learning.db")).unwrap()
}

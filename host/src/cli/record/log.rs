//! `hotcell log`: a conversation's record, and what the journal has that the record lacks.

use std::collections::BTreeSet;

use anyhow::Result;
use console::style;
use serde_json::{Value, json};

use crate::cli::{Context, terminal};
use crate::conversation::{CallRecord, Conversation, unrecorded};
use crate::message::Status;

const ARGUMENT_CHARACTERS: usize = 100;

pub fn show(context: &Context, id: &str, as_json: bool) -> Result<()> {
    let stored = Conversation::salvage(&context.home, &context.workspace, id).unwrap_or_default();
    stored.damage.iter().for_each(terminal::warn);
    let unrecorded = unrecorded(&context.journals(), id, &stored.calls)?;
    if as_json {
        let calls = Vec::from_iter(stored.calls.iter().map(call_as_json));
        let unrecorded = unrecorded
            .iter()
            .map(|call| json!({"turn": call.turn, "tool": call.tool, "paths": call.paths}));
        let unrecorded = Vec::from_iter(unrecorded);
        let report = json!({"conversation": id, "calls": calls, "unrecorded": unrecorded});
        return terminal::print_json(&report);
    }
    terminal::print(terminal::one_line(&match &stored.header {
        Some(header) => format!("{id} ({}) {}", header.kind, header.title),
        None => id.to_owned(),
    }));
    let turns = stored.calls.iter().map(|call| call.turn);
    for turn in BTreeSet::from_iter(turns.chain(unrecorded.iter().map(|call| call.turn))) {
        terminal::print_styled(style(format!("turn {turn}")).bold());
        (stored.calls.iter().filter(|call| call.turn == turn)).for_each(print_call);
        for call in unrecorded.iter().filter(|call| call.turn == turn) {
            let tool = terminal::one_line(&call.tool);
            terminal::print(format!(
                "  {tool}: its record is lost, but the journal has its changes"
            ));
            for path in &call.paths {
                terminal::print(format!(
                    "    change {}",
                    terminal::one_line(&path.to_string_lossy())
                ));
            }
        }
    }
    Ok(())
}

fn call_as_json(call: &CallRecord) -> Value {
    let arguments = serde_json::from_str(&call.arguments)
        .unwrap_or_else(|_| Value::from(call.arguments.as_str()));
    json!({
        "turn": call.turn, "tool": call.tool, "arguments": arguments, "status": call.status,
        "millis": call.millis, "effects": call.effects, "marks": call.marks,
    })
}

fn print_call(call: &CallRecord) {
    let mut arguments: String = call.arguments.chars().take(ARGUMENT_CHARACTERS).collect();
    if arguments.len() < call.arguments.len() {
        arguments.push('…');
    }
    let status = match call.status {
        Status::Ok => style(call.status.to_string()).green(),
        Status::Error | Status::Denied => style(call.status.to_string()).red(),
        cut_off => style(format!("{cut_off}, no file changed")).red(),
    };
    let (tool, arguments) = (
        terminal::one_line(&call.tool),
        terminal::one_line(&arguments),
    );
    terminal::print_styled(format!(
        "  {tool} {}: {status}, {} ms",
        style(arguments).dim(),
        call.millis
    ));
    for effect in &call.effects {
        let line = style(terminal::one_line(&effect.to_string()));
        terminal::print_styled(format!(
            "    {}",
            if effect.is_allowed() {
                line
            } else {
                line.red()
            }
        ));
    }
}

//! Shows a turn's events in the editor, as they happen or as they were stored.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    ContentChunk, Diff, SessionUpdate, ToolCall, ToolCallContent, ToolCallId, ToolCallLocation,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use anyhow::Result;
use serde_json::Value;

use super::outbox::Outbox;
use super::{imageless, markdown};
use crate::conversation::Record;
use crate::message::{Event, Part, Status};
use crate::session::Host;
use crate::trusted::policy::{Action, Effect};
use crate::trusted::sync::lock;
use crate::wording::refusals::Remedy;
use crate::wording::{self, Block, call, clean, one_line};

/// A build changes thousands of files. `/diff` shows them all.
const FILES_SHOWN: usize = 20;

/// The child that made a call, if one did, and the model's ID for it.
type CallKey = (Option<u32>, String);

pub struct ProgressView {
    host: Arc<Host>,
    outbox: Arc<Outbox>,
    conversation: String,
    /// The calls that have not ended, each with its subject.
    running: Mutex<HashMap<CallKey, (ToolCallId, String)>>,
    /// The latest call of `run_command`, which is the one whose output comes live.
    command: Mutex<Option<ToolCallId>>,
    /// The journal's folder for the last call whose changes were shown.
    last_shown: Mutex<Option<PathBuf>>,
}

impl ProgressView {
    pub fn new(host: &Arc<Host>, outbox: &Arc<Outbox>, conversation: &str) -> Arc<Self> {
        let earlier = host.context.journals().calls_of(conversation);
        Arc::new(Self {
            host: host.clone(),
            outbox: outbox.clone(),
            conversation: conversation.to_owned(),
            running: Mutex::default(),
            command: Mutex::default(),
            last_shown: Mutex::new(earlier.unwrap_or_default().pop()),
        })
    }

    pub fn show(&self, event: Event, child: Option<u32>) {
        match event {
            Event::Child { child, event } => self.show(*event, Some(child)),
            Event::ToolCall {
                id,
                tool,
                arguments,
            } => self.start_call((child, id), &tool, arguments),
            Event::ToolResult {
                id,
                tool,
                status,
                output,
                effects,
                ..
            } => {
                let changes = self.changes(&effects).unwrap_or_else(|error| {
                    vec![markdown::fenced("", &format!("There is no diff: {error:#}")).into()]
                });
                self.end_call((child, id), &tool, (status, &output), &effects, changes);
                (self.outbox).notify(self.host.refusals(&tool, &effects, Remedy::SlashCommand));
            }
            Event::Output { lines } => {
                let content = vec![markdown::fenced("", &lines).into()];
                if let Some(id) = lock(&self.command).clone() {
                    self.update(id, ToolCallUpdateFields::new().content(content));
                }
            }
            Event::Notice { text } => self.outbox.notify([Block::Warning(text)]),
            _ if child.is_some() => {}
            Event::Text { text } => self.outbox.say(&text),
            Event::Reasoning { text } => self.outbox.think(&text),
            event => self.outbox.notify(wording::models::remark(&event)),
        }
    }

    /// Stored calls come without diffs, since the files may have changed since.
    pub fn replay(&self, records: Vec<Record>) {
        for record in records {
            match record {
                Record::Turn { parts, .. } | Record::Note { parts, .. } => {
                    parts.iter().for_each(|part| self.replay_words(part))
                }
                Record::Reply { reply, .. } => {
                    if !reply.text.is_empty() {
                        self.outbox.say(&reply.text);
                    }
                    for call in reply.calls {
                        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
                        self.start_call((None, call.id), &call.name, arguments);
                    }
                }
                Record::Call(call) => {
                    if let Some(shown) = call.shown {
                        let (id, result) = (shown.call_id, (call.status, shown.result.text()));
                        self.end_call((None, id), &call.tool, result, &call.effects, Vec::new());
                    }
                }
                _ => {}
            }
        }
        // A kill left these without a result.
        for (_, (id, _)) in std::mem::take(&mut *lock(&self.running)) {
            self.update(
                id,
                ToolCallUpdateFields::new().status(ToolCallStatus::Failed),
            );
        }
    }

    fn replay_words(&self, part: &Part) {
        if let Part::Typed(words) | Part::Pasted(words) = part {
            let chunk = ContentChunk::new(imageless::whole(&clean(words)).into());
            self.outbox.send(SessionUpdate::UserMessageChunk(chunk));
            self.outbox.start_reply();
        }
    }

    fn start_call(&self, key: CallKey, tool: &str, arguments: Value) {
        let (id, subject) = (self.outbox.next_call(), call::subject(&arguments));
        let call = ToolCall::new(id.clone(), title(key.0, tool, &subject))
            .kind(kind(tool))
            .status(ToolCallStatus::InProgress)
            .raw_input(arguments);
        if tool == "run_command" {
            *lock(&self.command) = Some(id.clone());
        }
        lock(&self.running).insert(key, (id, subject));
        self.outbox.send(SessionUpdate::ToolCall(call));
    }

    fn end_call(
        &self,
        key: CallKey,
        tool: &str,
        (status, output): (Status, &str),
        effects: &[Effect],
        mut content: Vec<ToolCallContent>,
    ) {
        let Some((id, subject)) = lock(&self.running).remove(&key) else {
            return;
        };
        lock(&self.command).take_if(|command| *command == id);
        let workspace = &self.host.context.workspace;
        let details = call::ended((tool, &subject), (status, output), effects, workspace);
        content.push(markdown::fenced("", output).into());
        let allowed = effects.iter().filter(|effect| effect.is_allowed());
        let files = allowed.filter_map(|effect| match &effect.action {
            Action::Read { path } if tool == "read_file" => Some(path),
            Action::Write { path } | Action::Rename { target: path, .. } => Some(path),
            _ => None,
        });
        let fields = ToolCallUpdateFields::new()
            .title(title(key.0, tool, &details))
            .status(match status {
                Status::Ok => ToolCallStatus::Completed,
                _ => ToolCallStatus::Failed,
            })
            .locations(Vec::from_iter(
                files.take(FILES_SHOWN).map(ToolCallLocation::new),
            ))
            .content(content);
        self.update(id, fields);
    }

    fn update(&self, id: ToolCallId, fields: ToolCallUpdateFields) {
        (self.outbox).send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(
            id, fields,
        )));
    }

    /// The diffs come from the journal, so they show what was done, whatever the tool says.
    fn changes(&self, effects: &[Effect]) -> Result<Vec<ToolCallContent>> {
        if !effects.iter().any(|effect| effect.action.changes_a_file()) {
            return Ok(Vec::new());
        }
        let (journals, mut last) = (self.host.context.journals(), lock(&self.last_shown));
        let mut calls = journals.calls_of(&self.conversation)?;
        calls.retain(|call| Some(call) > last.as_ref());
        *last = calls.last().cloned().or(last.take());
        let changes = journals.changes(&calls)?.into_iter().take(FILES_SHOWN);
        let diffs = changes.filter_map(|change| {
            let (old, new) = change.texts()?;
            Some(Diff::new(change.path(), new).old_text(old).into())
        });
        Ok(diffs.collect())
    }
}

fn title(child: Option<u32>, tool: &str, details: &str) -> String {
    let margin = child.map_or(String::new(), |child| format!("Child {child}: "));
    imageless::whole(format!("{margin}{} {details}", one_line(tool)).trim_end())
}

fn kind(tool: &str) -> ToolKind {
    match tool {
        "read_file" | "skill_view" => ToolKind::Read,
        "list_files" | "search" => ToolKind::Search,
        "write_file" | "edit_file" => ToolKind::Edit,
        "move_file" => ToolKind::Move,
        "delete_file" => ToolKind::Delete,
        "fetch" | "download" | "web_search" => ToolKind::Fetch,
        _ if tool.starts_with("run_") => ToolKind::Execute,
        _ => ToolKind::Other,
    }
}

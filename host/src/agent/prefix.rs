//! What every request starts with: the system prompt and the tools.
//!
//! It is written at the first turn and stored. Only new rules, a new tool, a compaction, or a change
//! between a small model and a large one rewrites it; any other change is appended as a message.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::Agent;
use super::turn::Turn;
use crate::conversation::{Prefix, Record};
use crate::message::{Message, Origin, Text, ToolSpec, defuse};
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::Interfaces;

/// A small model cannot choose well among more tools than these.
const SMALL_MODEL_TOOLS: [&str; 5] = [
    "read_file",
    "list_files",
    "search",
    "write_file",
    "edit_file",
];

impl Agent {
    pub(super) fn offered(&self, interfaces: &Interfaces) -> Result<Vec<ToolSpec>> {
        let mut tools = self.host.specs(interfaces)?;
        tools.retain(|tool| match &self.only_tools {
            Some(only) => only.contains(&tool.name),
            None => !self.model.is_small() || SMALL_MODEL_TOOLS.contains(&tool.name.as_str()),
        });
        // An installed tool wrote its own description, which could hold control tokens.
        for tool in &mut tools {
            tool.description = defuse(&tool.description);
            defuse_strings(&mut tool.input_schema);
        }
        Ok(tools)
    }

    pub(super) fn runnable_among(&self, offered: &[ToolSpec]) -> BTreeSet<String> {
        let names = offered.iter().map(|tool| tool.name.clone());
        let may_run = |name: &String| {
            self.runnable
                .as_ref()
                .is_none_or(|only| only.contains(name))
        };
        names.filter(may_run).collect()
    }
}

impl Turn<'_> {
    /// Returns `None` when the stored prefix is still right.
    pub fn new_prefix(&self) -> Result<Option<Prefix>> {
        let rules = self.shared.learned.rules.as_ref();
        Ok(match self.conversation.prefix() {
            Some(_) if self.conversation.is_fork() => None,
            Some(stored) if stored.small == self.agent.model.is_small() => {
                let ruled = stored.clone().with_rules(rules);
                // Many servers let a model call only what is in the list of tools.
                let is_listed =
                    |tool: &ToolSpec| stored.tools.iter().any(|old| old.name == tool.name);
                if !self.tools.iter().all(is_listed) {
                    return Ok(Some(
                        ruled.with_sandbox(&self.describe_sandbox()?, &self.tools),
                    ));
                }
                (ruled.rules != stored.rules).then_some(ruled)
            }
            _ => Some(self.first_prefix()?.with_rules(rules)),
        })
    }

    fn first_prefix(&self) -> Result<Prefix> {
        let (sections, small) = (&self.shared.learned.sections, self.agent.model.is_small());
        let body = if small {
            self.agent.say("system-small", json!({}))?
        } else {
            let files = self.agent.instructions(self.conversation.workspace());
            let all = self.agent.say("instructions", json!({ "files": files }))?;
            let agents_file = (!files.is_empty()).then(|| all.to_string().trim().to_owned());
            let values = json!({
                "date": today(),
                "agents_file": agents_file,
                "sections": Vec::from_iter(sections.iter().map(Text::to_string)),
            });
            let origins = sections.iter().map(Text::origin);
            let origins = origins.chain(agents_file.map(|_| Origin::WorkspaceFile));
            self.agent.say("system", values)?.quoting(origins)
        };
        let prefix = Prefix::new(&body, small);
        Ok(prefix.with_sandbox(&self.describe_sandbox()?, &self.tools))
    }

    /// A compaction may drop the messages that told of changed grants, so the prefix takes in
    /// today's.
    pub fn renew_sandbox_in_prefix(&mut self) -> Result<()> {
        let Some(stored) = self.conversation.prefix() else {
            return Ok(());
        };
        let prefix = (stored.clone()).with_sandbox(&self.describe_sandbox()?, &self.tools);
        self.conversation.append(Record::Prefix(prefix))
    }

    pub fn tell_of_sandbox_change(&mut self) -> Result<()> {
        let Some(prefix) = self.conversation.prefix() else {
            return Ok(());
        };
        if self.conversation.is_fork() || prefix.small || self.agent.model.is_small() {
            return Ok(());
        }
        let sandbox = self.describe_sandbox()?;
        if sandbox.to_string() == self.conversation.sandbox() {
            return Ok(());
        }
        let values = json!({ "sandbox": sandbox.to_string() });
        let change = self.agent.say("sandbox-changed", values)?;
        self.conversation.change_sandbox(&sandbox, vec![change])
    }

    /// The prefix has the date on which the conversation began, and must not change with the day.
    pub fn tell_of_new_day(&mut self) -> Result<()> {
        let date = today();
        let is_out_of_date = |prefix: &Prefix| !prefix.small && !prefix.body.contains(&date);
        if self.conversation.is_fork() || !self.conversation.prefix().is_some_and(is_out_of_date) {
            return Ok(());
        }
        let note = self.agent.say("today", json!({ "date": date }))?;
        let is_note = |message: &Message| matches!(message, Message::User { parts } if parts.contains(note.part()));
        if self.conversation.messages().iter().any(is_note) {
            return Ok(());
        }
        self.conversation.add_note(vec![note])
    }

    /// Describes the grants that dispatch will use, grouping the tools that have the same ones. The
    /// text also carries the origin of the tools' descriptions, since an installed tool wrote its
    /// own.
    fn describe_sandbox(&self) -> Result<Text> {
        let descriptions = self.agent.host.has_installed().then_some(Origin::Tool);
        if self.agent.model.is_small() {
            return Ok(Text::host("").quoting(descriptions));
        }
        let mut groups: Vec<(Value, Vec<&str>)> = Vec::new();
        for tool in &self.tools {
            let grants = describe_grants(&self.agent.host.grants(&tool.name).unwrap_or_default());
            match groups.iter_mut().find(|(known, _)| *known == grants) {
                Some((_, tools)) => tools.push(&tool.name),
                None => groups.push((grants, vec![&tool.name])),
            }
        }
        let limits = &self.agent.limits;
        let values = json!({
            "workspace": self.conversation.workspace().to_string_lossy(),
            "groups": groups,
            "timeout_seconds": limits.timeout_seconds.to_string(),
            "memory_mib": limits.memory_mib,
        });
        Ok(self.agent.say("sandbox", values)?.quoting(descriptions))
    }
}

fn today() -> String {
    let now = jiff::ZonedDateTime::now();
    now.strftime("%A %Y-%m-%d").to_string()
}

/// Lists names and rules. A variable's value is never shown to the model.
fn describe_grants(grants: &Grants) -> Value {
    let paths = |paths: &[std::path::PathBuf]| -> Vec<String> {
        paths
            .iter()
            .map(|path| path.display().to_string())
            .collect()
    };
    json!({
        "workspace": grants.workspace,
        "write_only": grants.write_only,
        "scratch": grants.scratch,
        "read": paths(&grants.read),
        "write": paths(&grants.write),
        "allow_net": grants.allow_net,
        "ask_net": grants.ask_net,
        "secrets": grants.secrets,
        "interfaces": grants.interfaces,
        "commands": grants.commands,
        "jail": grants.native || grants.offers_native,
    })
}

fn defuse_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = defuse(text),
        Value::Array(items) => items.iter_mut().for_each(defuse_strings),
        // A server chooses its schema's keys too.
        Value::Object(fields) => {
            fields.values_mut().for_each(defuse_strings);
            let keyed = std::mem::take(fields).into_iter();
            fields.extend(keyed.map(|(key, value)| (defuse(&key), value)));
        }
        _ => {}
    }
}

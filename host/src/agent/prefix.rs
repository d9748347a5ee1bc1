//! What every request starts with: the system prompt and the tools.
//!
//! It is written at the first turn and stored. Only new rules, a compaction, or a change between a
//! small model and a large one rewrites it; any other change is appended as a message.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::turn::Turn;
use super::{Setup, agents_file};
use crate::conversation::{Prefix, Record};
use crate::message::{Envelope, Part, Status, ToolSpec, defuse};
use crate::trusted::policy::{Access, Grants, Marks};
use crate::trusted::sandbox::{Interfaces, is_read_only_workspace};

/// As many as a small model can choose among.
const SMALL_MODEL_TOOLS: [&str; 5] = [
    "read_file",
    "list_files",
    "search",
    "write_file",
    "edit_file",
];

impl Setup {
    pub(super) fn offered(&self, interfaces: &Interfaces) -> Result<Vec<ToolSpec>> {
        let mut tools = self.toolbox.specs(interfaces)?;
        tools.retain(|tool| match &self.only_tools {
            Some(only) => only.contains(&tool.name),
            None => !self.model.is_small() || SMALL_MODEL_TOOLS.contains(&tool.name.as_str()),
        });
        // An installed tool wrote its own description.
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
    /// `None` when the stored one stands.
    pub fn new_prefix(&self) -> Result<Option<Prefix>> {
        let rules = &self.shared.learned.rules;
        Ok(match self.conversation.prefix() {
            Some(_) if self.conversation.is_fork() => None,
            Some(stored) if stored.small == self.setup.model.is_small() => (stored.rules != *rules)
                .then(|| Prefix {
                    rules: rules.clone(),
                    ..stored.clone()
                }),
            _ => Some(self.first_prefix()?),
        })
    }

    fn first_prefix(&self) -> Result<Prefix> {
        let (learned, small) = (&self.shared.learned, self.setup.model.is_small());
        let mut marks = self.tool_marks();
        let body = if small {
            self.setup
                .prompts
                .render("agent/system-small.md", json!({}))?
        } else {
            let agents_file =
                agents_file::read(self.conversation.workspace()).unwrap_or_else(|error| {
                    self.setup
                        .notice(format!("AGENTS.md is left out: {error:#}."));
                    None
                });
            marks.untrusted |= agents_file.is_some();
            let values = json!({
                "date": jiff::ZonedDateTime::now().strftime("%A %Y-%m-%d").to_string(),
                "agents_file": agents_file,
                "sections": learned.sections,
            });
            self.setup.prompts.render("agent/system.md", values)?
        };
        Ok(Prefix {
            rules: learned.rules.clone(),
            body: defuse(&body),
            sandbox: self.describe_sandbox()?,
            tools: self.tools.clone(),
            small,
            marks,
        })
    }

    /// After a compaction, which may have swallowed the messages that told of changes.
    pub fn renew_sandbox_in_prefix(&mut self) -> Result<()> {
        let Some(stored) = self.conversation.prefix() else {
            return Ok(());
        };
        let prefix = Prefix {
            sandbox: self.describe_sandbox()?,
            tools: self.tools.clone(),
            marks: stored.marks | self.tool_marks(),
            ..stored.clone()
        };
        self.conversation.append(Record::Prefix(prefix))
    }

    pub fn tell_of_sandbox_change(&mut self) -> Result<()> {
        let Some(prefix) = self.conversation.prefix() else {
            return Ok(());
        };
        if self.conversation.is_fork() || prefix.small || self.setup.model.is_small() {
            return Ok(());
        }
        let sandbox = self.describe_sandbox()?;
        if sandbox == self.conversation.sandbox() {
            return Ok(());
        }
        let is_new = |tool: &&ToolSpec| prefix.tools.iter().all(|old| old.name != tool.name);
        let new_tools: Vec<_> = self.tools.iter().filter(is_new).collect();
        let values = json!({ "sandbox": sandbox, "has_new_tools": !new_tools.is_empty() });
        let mut parts = vec![Part::Host(
            self.setup
                .prompts
                .render("agent/sandbox-changed.md", values)?,
        )];
        if !new_tools.is_empty() {
            let specs = serde_json::to_string(&new_tools)?;
            parts.push(Part::Data(Envelope::new("new_tools", Status::Ok, &specs)));
        }
        let marks = self.tool_marks();
        self.conversation.append(Record::Sandbox {
            sandbox,
            parts,
            marks,
        })
    }

    fn tool_marks(&self) -> Marks {
        Marks {
            untrusted: self.setup.toolbox.has_installed(),
            private: false,
        }
    }

    /// From the grants that dispatch will use, with the tools that have the same ones together.
    fn describe_sandbox(&self) -> Result<String> {
        if self.setup.model.is_small() {
            return Ok(String::new());
        }
        let mut groups: Vec<(Value, Vec<&str>)> = Vec::new();
        for tool in &self.tools {
            let mut grants = self.setup.toolbox.grants(&tool.name);
            if is_read_only_workspace(self.conversation.workspace()) {
                grants.workspace = grants.workspace.min(Some(Access::Read));
            }
            let grants = describe_grants(&grants);
            match groups.iter_mut().find(|(known, _)| *known == grants) {
                Some((_, tools)) => tools.push(&tool.name),
                None => groups.push((grants, vec![&tool.name])),
            }
        }
        let limits = &self.setup.limits;
        let values = json!({
            "workspace": self.conversation.workspace().to_string_lossy(),
            "groups": groups,
            "timeout_seconds": limits.timeout_seconds.to_string(),
            "memory_mib": limits.memory_mib,
        });
        Ok(defuse(
            &self.setup.prompts.render("agent/sandbox.md", values)?,
        ))
    }
}

/// Names and rules, and never a variable's value.
fn describe_grants(grants: &Grants) -> Value {
    let paths = |paths: &[std::path::PathBuf]| -> Vec<String> {
        paths
            .iter()
            .map(|path| path.display().to_string())
            .collect()
    };
    json!({
        "workspace": grants.workspace,
        "scratch": grants.scratch,
        "read": paths(&grants.read),
        "write": paths(&grants.write),
        "allow_net": grants.allow_net,
        "ask_net": grants.ask_net,
        "secrets": grants.secrets,
        "interfaces": grants.interfaces,
        "commands": grants.commands,
    })
}

fn defuse_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = defuse(text),
        Value::Array(items) => items.iter_mut().for_each(defuse_strings),
        Value::Object(fields) => fields.values_mut().for_each(defuse_strings),
        _ => {}
    }
}

//! What a component offers, imports and asks for, learnt without running it.

mod binary;
mod comments;
mod heap;
mod imports;
mod preview_1;
mod sections;
mod shapes;
mod world;

use serde::{Deserialize, Serialize};

pub use binary::{Binary, embed};
pub use imports::{Import, ImportKind};
pub use world::describe_wit;

use super::Requests;
use super::values::{Field, canonical_name, object_schema};
use crate::message::ToolSpec;

/// The longest tool name that every provider takes.
pub const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Description {
    pub exports: Vec<Export>,
    pub skipped: Vec<Skipped>,
    pub imports: Vec<Import>,
    pub requests: Requests,
}

/// An exported function that is a tool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Export {
    /// A model calls the tool by this name.
    pub name: String,
    pub comment: String,
    pub interface: Option<String>,
    pub function: String,
    pub parameters: Vec<Field>,
    /// A tool of an MCP server has this in place of parameters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<serde_json::Value>,
}

/// An export that cannot be a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub name: String,
    pub reason: String,
}

impl Description {
    pub fn export(&self, name: &str) -> Option<&Export> {
        self.exports.iter().find(|export| export.name == name)
    }

    pub fn imports_kind(&self, kind: ImportKind) -> bool {
        self.imports.iter().any(|import| import.kind == kind)
    }

    /// Puts `prefix` before each tool name that is `taken`, or that another tool of this component
    /// has.
    pub fn avoid_names(&mut self, prefix: &str, taken: impl Fn(&str) -> bool) {
        let mut given = std::collections::HashSet::new();
        for export in &mut self.exports {
            export.name = free_name(&export.name, prefix, |name| {
                taken(name) || given.contains(name)
            });
            given.insert(export.name.clone());
        }
    }
}

impl Export {
    /// A WASI command's parameters are its arguments and stdin, not those of its function.
    pub fn is_command(&self) -> bool {
        self.interface.as_deref().is_some_and(is_command_interface)
    }

    /// Identifies the export across versions, even if its tool is renamed.
    pub fn identity(&self) -> (Option<&str>, &str) {
        (self.interface.as_deref().map(unversioned), &self.function)
    }

    pub fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: self.name.clone(),
            description: self.comment.clone(),
            input_schema: (self.schema.clone()).unwrap_or_else(|| object_schema(&self.parameters)),
        }
    }
}

fn is_command_interface(name: &str) -> bool {
    name == "wasi:cli/run" || name.starts_with("wasi:cli/run@0.2.")
}

fn unversioned(interface: &str) -> &str {
    interface
        .split_once('@')
        .map_or(interface, |(name, _)| name)
}

/// Returns `types` for `wasi:http/types@0.2.0`.
fn bare_name(interface: &str) -> &str {
    let name = unversioned(interface);
    name.rsplit_once('/').map_or(name, |(_, bare)| bare)
}

/// The nearest name that matches `[a-z_][a-z0-9_]*` and is short enough.
fn valid_name(text: &str, longest: usize) -> String {
    let mut name = canonical_name(text).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        name.insert(0, '_');
    }
    name.truncate(longest);
    name
}

fn free_name(wanted: &str, prefix: &str, taken: impl Fn(&str) -> bool) -> String {
    let mut name = valid_name(wanted, LONGEST_NAME);
    let prefixed = format!("{prefix}_{wanted}");
    let mut attempt = 1;
    while taken(&name) {
        let suffix = if attempt == 1 {
            String::new()
        } else {
            format!("_{attempt}")
        };
        name = valid_name(&prefixed, LONGEST_NAME - suffix.len()) + &suffix;
        attempt += 1;
    }
    name
}

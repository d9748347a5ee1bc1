//! What the user is asked, and what they can answer.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Action, Grants, Marks, NetRule};

pub const ALLOW_NATIVE: &str = "--allow-native";

/// A tool, told apart from any other that has or had its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ToolId {
    #[serde(rename = "tool")]
    pub name: String,
    /// Absent for a built-in, and in records that are older than this field.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub component: Option<ComponentId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ComponentId {
    /// By the hash of its code.
    Installed(String),
    /// Given with `--component`, so no grant can be stored for it.
    File,
}

impl std::fmt::Display for ToolId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// Every string in here may be an attacker's: show it escaped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    #[serde(flatten)]
    pub tool: ToolId,
    /// Exactly what a yes lets through.
    pub subject: Subject,
    pub marks: Marks,
    /// What the conversation has read, oldest first.
    pub read: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Subject {
    /// Secrets are still placeholders here.
    Request {
        method: String,
        url: Url,
        headers: Vec<(String, String)>,
        body: Vec<u8>,
    },
    /// A call to a tool of a remote MCP server, which gets `own_name` and `arguments`.
    ServerCall {
        url: Url,
        tool: String,
        own_name: String,
        arguments: String,
    },
    /// A change to a path on the protected list. `content_sha256` pins what `diff` cannot show.
    ProtectedChange {
        action: Action,
        path: PathBuf,
        diff: String,
        content_sha256: String,
        /// No grant can allow that, since the link would then decide where the grant leads.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        moves_a_link: bool,
    },
    /// A destructive change while the journal's space is full. It can still be undone.
    JournalFull { action: Action },
    /// A native command, which runs outside the sandbox and undo.
    Command {
        command: String,
        changed: Vec<PathBuf>,
        /// Why it cannot run in the jail, if it was meant to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        no_jail: Option<String>,
    },
    /// A command for the jail, which the user has not granted.
    Jail { command: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// This tool, with this method and origin or this path, for the conversation.
    Conversation,
    /// `Subject::grant` is stored for this workspace, until the user revokes it.
    Always,
    No,
    Nobody,
}

impl Question {
    /// What an answer of "always" would store, where one can be given.
    pub fn always(&self) -> Option<Grants> {
        let can_store = self.tool.component != Some(ComponentId::File);
        self.subject.grant().filter(|_| can_store)
    }
}

impl Subject {
    pub fn action(&self) -> Action {
        match self {
            Self::Request { method, url, .. } => Action::Request {
                method: method.clone(),
                url: url.to_string(),
            },
            Self::ServerCall { url, own_name, .. } => Action::Request {
                method: "POST".to_owned(),
                url: format!("{url}#{}", own_name.escape_default()),
            },
            Self::ProtectedChange { action, .. } | Self::JournalFull { action } => action.clone(),
            Self::Command { command, .. } | Self::Jail { command } => Action::Command {
                command: command.clone(),
                jailed: matches!(self, Self::Jail { .. }),
            },
        }
    }

    /// The grant that would let this through unasked. With none, the only answers are once and no.
    pub fn grant(&self) -> Option<Grants> {
        let mut grants = Grants::default();
        match self {
            Self::Request { method, url, .. } => {
                grants.allow_net.push(NetRule::for_origin(method, url)?)
            }
            Self::ServerCall { tool, .. } => grants.tools.extend([tool.clone()]),
            Self::ProtectedChange {
                moves_a_link: true, ..
            } => return None,
            Self::ProtectedChange { path, .. } => grants.write.push(path.clone()),
            Self::Jail { .. } => grants.native = true,
            Self::JournalFull { .. } | Self::Command { .. } => return None,
        }
        Some(grants)
    }

    /// `grant`, as a flag.
    pub fn flag(&self) -> Option<String> {
        match self {
            Self::Request { method, url, .. } => Some(flag(
                "allow-net",
                &NetRule::for_origin(method, url)?.to_string(),
            )),
            Self::ServerCall { tool, .. } => Some(flag("allow-tool", tool)),
            Self::ProtectedChange { path, .. } => {
                self.grant().map(|_| path_flag("allow-write", path))
            }
            Self::Jail { .. } => Some(ALLOW_NATIVE.to_owned()),
            Self::JournalFull { .. } | Self::Command { .. } => None,
        }
    }
}

/// `--NAME VALUE`, safe to paste into a shell whoever chose the value.
pub fn flag(name: &str, value: &str) -> String {
    if value
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-:@".contains(c))
    {
        format!("--{name} {value}")
    } else {
        format!("--{name} '{}'", value.replace('\'', r"'\''"))
    }
}

pub fn path_flag(name: &str, path: &Path) -> String {
    flag(name, &path.to_string_lossy())
}

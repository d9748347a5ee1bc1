//! The record of one thing that a call did, or was refused.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effect {
    #[serde(flatten)]
    pub action: Action,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    /// A file's content, or a folder's names.
    Read {
        path: PathBuf,
    },
    /// Reads under one grant past those that a call lists by name.
    ReadMore {
        path: PathBuf,
        count: u64,
    },
    Write {
        path: PathBuf,
    },
    Delete {
        path: PathBuf,
    },
    Rename {
        path: PathBuf,
        target: PathBuf,
    },
    /// A jailed command's changes under one grant, past those that it lists by name.
    ChangeMore {
        path: PathBuf,
        count: u64,
    },
    Request {
        method: String,
        url: String,
    },
    Socket,
    Interface {
        name: String,
    },
    Command {
        command: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        jailed: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Allowed {
        by: Basis,
    },
    /// `flag` would allow it, where any can: `--allow-read /etc/hosts`, quoted for a shell.
    Refused {
        reason: String,
        flag: Option<String>,
    },
    /// It needed a yes and nobody was there: exit 3.
    Unanswered {
        flag: Option<String>,
    },
}

/// The rule or the yes that allowed an effect.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// `workspace`, or the flag that gave it.
    Grant(String),
    NoMarks,
    TypedUrl,
    ShownLink,
    Redirect,
    Yes,
    /// A yes, now or earlier, for the whole conversation.
    StandingYes,
}

impl Action {
    pub fn changes_a_file(&self) -> bool {
        matches!(
            self,
            Self::Write { .. }
                | Self::Delete { .. }
                | Self::Rename { .. }
                | Self::ChangeMore { .. }
        )
    }
}

impl Effect {
    pub fn is_allowed(&self) -> bool {
        matches!(self.verdict, Verdict::Allowed { .. })
    }

    /// The flag that would allow what was refused.
    pub fn flag(&self) -> Option<&str> {
        match &self.verdict {
            Verdict::Allowed { .. } => None,
            Verdict::Refused { flag, .. } | Verdict::Unanswered { flag } => flag.as_deref(),
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = &self.action;
        match &self.verdict {
            Verdict::Allowed { by } => write!(f, "{action} ({by})"),
            Verdict::Refused { reason, .. } => write!(f, "refused: {action}: {reason}"),
            Verdict::Unanswered { .. } => {
                write!(
                    f,
                    "refused: {action}: it needs the user's yes, and nobody is there to give one"
                )
            }
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { path } => write!(f, "read {}", path.display()),
            Self::ReadMore { path, count } => {
                write!(f, "read {count} more under {}", path.display())
            }
            Self::Write { path } => write!(f, "write {}", path.display()),
            Self::Delete { path } => write!(f, "delete {}", path.display()),
            Self::Rename { path, target } => {
                write!(f, "move {} to {}", path.display(), target.display())
            }
            Self::Request { method, url } => write!(f, "{method} {url}"),
            Self::Socket => f.write_str("open a socket"),
            Self::Interface { name } => write!(f, "use the host's {name}"),
            Self::ChangeMore { path, count } => {
                write!(f, "change {count} more under {}", path.display())
            }
            Self::Command {
                command,
                jailed: true,
            } => write!(f, "run in the jail: {command}"),
            Self::Command { command, .. } => write!(f, "run {command}"),
        }
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Grant(grant) => grant,
            Self::NoMarks => "nothing untrusted or private had entered",
            Self::TypedUrl => "the user typed this URL",
            Self::ShownLink => "a link in a fetched page",
            Self::Redirect => "a redirect",
            Self::Yes => "the user said yes",
            Self::StandingYes => "the user said yes for this conversation",
        })
    }
}

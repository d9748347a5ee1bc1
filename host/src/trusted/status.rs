//! How a tool call ended.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The tool returned a result.
    Ok,
    /// The tool said that it failed.
    Error,
    /// It failed after the host refused it something.
    Denied,
    /// It ran out of time.
    Timeout,
    /// It hit a limit other than time.
    Limit,
    /// It crashed or was interrupted.
    Trap,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Error => "error",
            Self::Denied => "denied",
            Self::Timeout => "timeout",
            Self::Limit => "limit",
            Self::Trap => "trap",
        })
    }
}

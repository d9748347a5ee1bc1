//! What a tool asks for. A request is shown to the user and is never a grant.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::trusted::policy::{NetRule, SecretGrant};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Requests {
    /// Paths are kept as the author wrote them. A relative path starts at the workspace.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub net: Vec<NetRule>,
    /// The names of variables.
    pub env: Vec<String>,
    pub secrets: Vec<SecretGrant>,
    /// Interfaces of `hotcell:host`, by bare name.
    pub interfaces: Vec<String>,
}

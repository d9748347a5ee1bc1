//! Other people's MCP servers, as installed tools.

mod bridge;
mod definitions;
mod entry;
mod file;
mod proposal;
mod search;
mod sign_in;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

pub use bridge::{Bridge, SERVER_INTERFACE};
pub use entry::ServerEntry;
pub use file::read_entries;
pub use proposal::Proposal;
pub use search::{FIND_TOOLS, TOOL_SEARCH};
pub use sign_in::SignInOptions;

use super::describe::Description;
use super::{Allowance, Grant, ImportKind, canonical_name, wrong_input};
use crate::trusted::sandbox::servers::{ConnectedServer, ServerAddress};

/// What the index holds of a server, beside what it holds of every installed tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredServer {
    #[serde(flatten)]
    pub server: ConnectedServer,
    /// The server has changed or dropped these tools since the user saw them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub withheld: BTreeSet<String>,
    /// A call was refused with this `WWW-Authenticate` header, which the next sign-in answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub challenge: Option<String>,
}

/// Why a tool that the server has changed does not run.
#[derive(Debug)]
pub struct Withheld(String);

impl Withheld {
    pub fn new(server: &str, tool: &str) -> Self {
        Self(format!(
            "{tool} is withheld, since its server has changed or dropped it; \
             `hotcell tool connect {server}` shows the user the difference"
        ))
    }
}

impl std::fmt::Display for Withheld {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Withheld {}

/// Whether a server at this address has any use for a grant.
pub fn can_use(address: &ServerAddress, grant: &Grant) -> bool {
    match (address, grant) {
        (ServerAddress::Remote { url, .. }, Grant::Secret(secret)) => secret.is_for(url),
        (ServerAddress::Remote { .. }, Grant::Tool(_) | Grant::AllowNet(_)) => true,
        (ServerAddress::Remote { .. }, _) | (_, Grant::Tool(_)) => false,
        (ServerAddress::Local(_), grant) => grant.kind() != ImportKind::Host,
    }
}

/// Refuses a grant that would do nothing, since the user expects something of it.
pub fn check_grants(address: &ServerAddress, allowance: &Allowance) -> Result<()> {
    let permits = allowance.permits();
    let Some(useless) = permits.iter().find(|grant| !can_use(address, grant)) else {
        return Ok(());
    };
    bail!(wrong_input(match (address, useless) {
        (ServerAddress::Remote { url, .. }, Grant::Secret(secret)) => format!(
            "{useless} is for another host; write --secret {}@{}",
            secret.name,
            url.authority()
        ),
        (ServerAddress::Remote { .. }, _) => format!(
            "{useless} does nothing for a server at a URL, which takes --secret and --allow-tool"
        ),
        (_, Grant::Tool(_)) =>
            "--allow-tool is for a server at a URL; a local server's tools need no yes".to_owned(),
        _ => format!("{useless} does nothing for a server in the jail"),
    }))
}

/// `--allow-tool` takes a tool's name here or on its server. The name here is what is stored.
pub fn name_here(description: &Description, name: &str) -> Result<String> {
    let exports = || description.exports.iter();
    let found = exports()
        .find(|export| export.name == canonical_name(name))
        .or_else(|| exports().find(|export| export.function == name))
        .or_else(|| exports().find(|export| definitions::snake_case(&export.function) == name));
    let unknown = || wrong_input(format!("--allow-tool: the server has no tool `{name}`"));
    found.map(|export| export.name.clone()).ok_or_else(unknown)
}

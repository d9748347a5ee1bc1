//! `/allow`, which takes the lines that refusals name.

use std::path::Path;

use anyhow::{Result, bail};

use crate::config::grants::{command, variable};
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::resolve_granted;

/// Each grant's syntax and its line of help.
pub const GRANTS: [(&str, &str); 8] = [
    ("/allow read PATH", "Read a file or folder"),
    ("/allow write PATH", "Read and write one"),
    ("/allow net RULE", "Send these requests unasked"),
    (
        "/allow ask-net RULE",
        "Send them, with a yes where data could leak",
    ),
    ("/allow native", "Run any native command in the jail"),
    (
        "/allow ask-command COMMAND",
        "Run one outside it, with a yes each time",
    ),
    (
        "/allow secret NAME@HOST",
        "Send a secret to that host, without seeing it",
    ),
    ("/allow env NAME=VALUE", "See a variable"),
];

/// The value may be bare, spaces and all, or quoted as a refusal prints it.
pub fn parse(text: &str, workspace: &Path) -> Result<Grants> {
    let (kind, value) = text.split_once(' ').unwrap_or((text, ""));
    let value = match shlex::split(value).as_deref() {
        Some([word]) => word.clone(),
        _ => value.trim().to_owned(),
    };
    let mut grants = Grants::default();
    let path = || resolve_granted(workspace, &[value.clone().into()]);
    match (kind, value.is_empty()) {
        ("read", false) => grants.read = path()?,
        ("write", false) => grants.write = path()?,
        ("net", false) => grants.allow_net.push(value.parse()?),
        ("ask-net", false) => grants.ask_net.push(value.parse()?),
        ("native", true) => grants.native = true,
        ("ask-command", false) => grants.commands.push(command(&value)?),
        ("secret", false) => grants.secrets.push(value.parse()?),
        ("env", false) => grants.env.extend([variable(&value)?]),
        _ => {
            let usages = GRANTS.map(|(usage, _)| usage);
            bail!("write one of: {}", usages.join(", "))
        }
    }
    Ok(grants)
}

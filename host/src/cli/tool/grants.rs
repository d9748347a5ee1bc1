//! `tool grant` and `tool revoke`.

use std::convert::Infallible;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cli::{Context, GrantFlags, terminal};
use crate::tools::{Allowance, wassette, wrong_input};
use crate::wording::audit::joined;

#[derive(clap::Args)]
pub struct Given {
    #[command(flatten)]
    flags: GrantFlags,
    /// The grants in a policy file in Wassette's YAML
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

impl Given {
    pub fn allowance(&self, context: &Context) -> Result<Allowance> {
        if self.flags.read_only {
            bail!(wrong_input(
                "--read-only is not a grant to store; give --allow-read and no --allow-write"
            ));
        }
        let mut allowance = Allowance::from(self.flags.grants(context)?);
        if let Some(file) = &self.policy {
            let policy = wassette::read(&context.workspace.join(file)).map_err(wrong_input)?;
            allowance.add(policy.allowance(&context.workspace)?);
        }
        Ok(allowance)
    }
}

/// A variable is revoked by its name, whatever value follows it.
pub fn variable_name(text: &str) -> Result<(String, String), Infallible> {
    let name = text.split_once('=').map_or(text, |(name, _)| name);
    Ok((name.to_owned(), String::new()))
}

pub fn grant(name: &str, given: &Given, context: &Context) -> Result<()> {
    let allowance = given.allowance(context)?;
    if allowance == Allowance::default() {
        bail!(wrong_input(
            "name what to grant, as in --allow-read PATH or --allow-net HOST"
        ));
    }
    let limit = allowance
        .memory_mib
        .map(|mib| format!(" with at most {mib} MiB of memory"));
    let permits = joined(&allowance.permits()) + &limit.unwrap_or_default();
    let permits = permits.trim_start();
    terminal::print(match super::catalog(context)?.grant(name, allowance)? {
        Some(component) => format!("Granted to {component}, in every workspace: {permits}"),
        None => format!("Granted to {name}, in this workspace: {permits}"),
    });
    Ok(())
}

pub fn revoke(name: &str, given: &Given, context: &Context) -> Result<()> {
    let wanted = given.allowance(context)?.permits();
    if wanted.is_empty() && given.policy.is_some() {
        bail!(wrong_input("the policy names no grant to revoke"));
    }
    let taken = super::catalog(context)?.revoke(name, wanted)?;
    terminal::print(match taken.as_slice() {
        [] => format!("{name} has no stored grant."),
        taken => format!("Revoked from {name}: {}", joined(taken)),
    });
    Ok(())
}

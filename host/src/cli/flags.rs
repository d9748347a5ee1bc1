//! Options that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use super::Context;
use crate::config::UsageError;
use crate::config::grants::{command, variable};
use crate::model::EMBEDDED_MODEL;
use crate::tools::{GrantOptions, host_interface_names};
use crate::trusted::policy::{Grants, NetRule, SecretGrant};
use crate::trusted::sandbox::resolve_granted;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalFlags {
    /// The workspace [default: the current folder]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    workspace: Option<PathBuf>,
    /// Wall clock for one tool call
    #[arg(long, value_name = "SECONDS", global = true)]
    timeout: Option<f64>,
}

impl GlobalFlags {
    pub fn open(&self) -> Result<Context> {
        self.open_in(self.workspace.as_deref().unwrap_or(Path::new(".")))
    }

    pub fn refuse_workspace(&self, why: &str) -> Result<()> {
        ensure!(
            self.workspace.is_none(),
            UsageError(format!("leave out -C: {why}"))
        );
        Ok(())
    }

    pub fn open_in(&self, workspace: &Path) -> Result<Context> {
        let mut context = Context::open(workspace)?;
        let limits = &mut context.settings.limits;
        limits.timeout_seconds = self.timeout.unwrap_or(limits.timeout_seconds);
        limits.check()?;
        Ok(context)
    }
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Grants")]
pub struct GrantFlags {
    /// No writes in the workspace
    #[arg(long)]
    pub read_only: bool,
    /// One more folder or file to read
    #[arg(long, value_name = "PATH")]
    pub allow_read: Vec<PathBuf>,
    /// One more folder or file to read and write
    #[arg(long, value_name = "PATH")]
    pub allow_write: Vec<PathBuf>,
    /// Requests that go out unasked: [METHODS ]HOST[:PORT][/PATH-GLOB]
    #[arg(long, value_name = "RULE")]
    pub allow_net: Vec<NetRule>,
    /// Requests that may go out, with a yes where they could leak something
    #[arg(long, value_name = "RULE")]
    pub ask_net: Vec<NetRule>,
    /// run_command may run any native command in the jail, unasked
    #[arg(long)]
    pub allow_native: bool,
    /// A native command that run_command may run outside the jail, with a yes each time
    #[arg(long, value_name = "COMMAND", value_parser = command)]
    pub ask_command: Vec<String>,
    /// A tool of a remote MCP server that is called unasked
    #[arg(long, value_name = "TOOL")]
    pub allow_tool: Vec<String>,
    /// An interface of the host that the tool may use, such as memory
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(host_interface_names()), hide_possible_values = true)]
    pub allow_interface: Vec<String>,
    /// A variable that the tool sees
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub env: Vec<(String, String)>,
    /// The tool sees a placeholder in NAME; the real value goes to HOST alone
    #[arg(long, value_name = "NAME@HOST[:PORT]")]
    pub secret: Vec<SecretGrant>,
}

impl GrantFlags {
    pub fn options(&self, context: &Context) -> Result<GrantOptions> {
        Ok(GrantOptions {
            grants: self.grants(context)?,
            read_only: self.read_only,
        })
    }

    /// Converts every flag but `read_only`. Relative paths start at the workspace, as they do for
    /// tools.
    pub fn grants(&self, context: &Context) -> Result<Grants> {
        Ok(Grants {
            read: resolve_granted(&context.workspace, &self.allow_read)?,
            write: resolve_granted(&context.workspace, &self.allow_write)?,
            allow_net: self.allow_net.clone(),
            ask_net: self.ask_net.clone(),
            env: self.env.iter().cloned().collect(),
            secrets: self.secret.clone(),
            tools: self.allow_tool.iter().cloned().collect(),
            interfaces: self.allow_interface.iter().cloned().collect(),
            commands: self.ask_command.clone(),
            native: self.allow_native,
            ..Grants::default()
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// openai/, openai-responses/, anthropic/, ollama/, openrouter/, gemini/ or local/, and a name
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Any compatible server, written as the provider's own SDK takes it
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// With no model configured, download and use the embedded one without asking
    #[arg(long)]
    pub or_embedded: bool,
    /// How hard the model thinks: none, minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    pub effort: Option<String>,
    /// The model's window, in tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub context_window: Option<u64>,
    /// Model calls in a turn
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_steps: Option<u32>,
    /// Tokens in a turn
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_tokens: Option<u64>,
}

impl ModelFlags {
    /// Returns a copy of `context` in which these flags override the model and its limits.
    pub fn apply(&self, context: &Context) -> Context {
        let (mut context, flags) = (context.clone(), self.clone());
        let (choice, limits) = (&mut context.model, &mut context.settings.limits);
        choice.model = flags.model.or(choice.model.take());
        choice.base_url = flags.base_url.or(choice.base_url.take());
        choice.effort = flags.effort.or(choice.effort.take());
        choice.context_window = flags.context_window.or(choice.context_window);
        limits.max_steps = flags.max_steps.unwrap_or(limits.max_steps);
        limits.max_tokens = flags.max_tokens.or(limits.max_tokens);
        if flags.or_embedded && choice.name(&context.settings).is_none() {
            choice.model = Some(EMBEDDED_MODEL.to_owned());
        }
        context
    }
}

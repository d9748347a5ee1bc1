//! `hotcell tool` and `hotcell audit`.

mod add;
mod audit;
mod connect;
mod grants;
mod list;
mod show;
mod sign_in;

use anyhow::Result;

use super::{Context, Exit, authoring};
use crate::tools::{Catalog, GrantOptions};

#[derive(clap::Subcommand)]
pub enum ToolOrAudit {
    /// Write, install and manage tools
    #[command(
        subcommand,
        after_help = "Examples:\n  hotcell tool list\n  hotcell tool add weather.wasm"
    )]
    Tool(Box<ToolCommand>),
    /// Show what tools can reach, without running them
    #[command(
        after_help = "Examples:\n  hotcell audit\n  hotcell audit weather.wasm --against old.wasm\n  \
        hotcell audit wit/ --deny sockets,unknown --markdown"
    )]
    Audit(audit::AuditOptions),
}

#[derive(clap::Subcommand)]
pub enum ToolCommand {
    #[command(flatten)]
    Authoring(authoring::AuthoringCommand),
    /// Install or update a tool, from a file or an OCI registry
    #[command(
        after_help = "Examples:\n  hotcell tool add weather.wasm --allow-net api.example.com\n  \
        hotcell tool add registry.example.com/tools/weather:1.2 --policy policy.yaml"
    )]
    Add(add::AddOptions),
    /// Install an MCP server: a URL, or a command that runs in the jail
    #[command(
        after_help = "Examples:\n  hotcell tool connect issues https://mcp.example.com/mcp --allow-tool search\n  \
        hotcell tool connect notes --allow-read ~/notes -- mcp-server-filesystem ~/notes\n  \
        hotcell tool connect --from .mcp.json"
    )]
    Connect(connect::ConnectOptions),
    /// List the tools and their grants
    #[command(after_help = "Examples:\n  hotcell tool list\n  hotcell tool list --json")]
    List {
        /// One entry a tool, with its schema
        #[arg(long)]
        json: bool,
    },
    /// Store a grant: for an installed tool everywhere, for a built-in in this workspace
    #[command(
        after_help = "Examples:\n  hotcell tool grant weather --secret API_KEY@api.example.com\n  \
        hotcell tool grant fetch --allow-net docs.rs"
    )]
    Grant {
        /// A component, or one of its tools
        name: String,
        #[command(flatten)]
        given: grants::Given,
    },
    /// Take back stored grants and "always" answers; with no flag, all of a tool's
    #[command(
        after_help = "Examples:\n  hotcell tool revoke weather --allow-net api.example.com\n  \
        hotcell tool revoke fetch"
    )]
    #[command(mut_arg("env", |arg| arg.value_name("NAME").value_parser(grants::variable_name)))]
    Revoke {
        /// A component, or one of its tools
        name: String,
        #[command(flatten)]
        given: grants::Given,
    },
    /// Uninstall a component or a server, with its tools and grants
    #[command(after_help = "Examples:\n  hotcell tool remove weather")]
    Remove {
        /// A component, or one of its tools
        name: String,
    },
}

pub async fn run(command: ToolOrAudit, context: &Context) -> Result<Exit> {
    let command = match command {
        ToolOrAudit::Audit(options) => return audit::run(&options, context),
        ToolOrAudit::Tool(command) => *command,
    };
    match command {
        ToolCommand::Authoring(command) => return authoring::run(command, context).await,
        ToolCommand::Add(options) => return add::run(options, context).await,
        ToolCommand::Connect(options) => return connect::run(options, context).await,
        ToolCommand::List { json } => list::run(json, context)?,
        ToolCommand::Grant { name, given } => grants::grant(&name, &given, context)?,
        ToolCommand::Revoke { name, given } => grants::revoke(&name, &given, context)?,
        ToolCommand::Remove { name } => {
            super::terminal::print(format!("Removed {}.", catalog(context)?.remove(&name)?));
        }
    }
    Ok(Exit::Done)
}

fn catalog(context: &Context) -> Result<Catalog> {
    context.catalog(GrantOptions::default(), false)
}

//! The command line: the only code that prints, prompts or reads arguments.

mod authoring;
mod context;
mod flags;
mod learning;
mod mcp;
mod record;
mod terminal;
mod tool;
mod unattended;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use console::style;

use crate::config::UsageError;
pub use context::Context;
use context::GlobalFlags;
pub use flags::{GrantFlags, ModelFlags};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    NeededYes = 3,
    Limit = 4,
    Interrupted = 130,
}

/// A local AI agent whose every tool runs in a WebAssembly sandbox
#[derive(Parser)]
#[command(name = "hotcell", version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    model: ModelFlags,
    #[command(flatten)]
    global: GlobalFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Record(record::Command),
    #[command(flatten)]
    Tool(tool::Command),
    #[command(flatten)]
    Learning(learning::Command),
    #[command(flatten)]
    Unattended(unattended::Command),
    #[command(flatten)]
    Mcp(mcp::Command),
}

pub fn main() -> ExitCode {
    let finished =
        start(Arguments::parse()).and_then(|exit| terminal::check_output().map(|()| exit));
    let exit = finished.unwrap_or_else(|error| report(&error));
    ExitCode::from(exit as u8)
}

fn start(arguments: Arguments) -> Result<Exit> {
    let runtime = tokio::runtime::Runtime::new()?;
    let exit = runtime.block_on(dispatch(arguments));
    // A thread that still waits for input must not keep the process alive.
    runtime.shutdown_background();
    exit
}

async fn dispatch(arguments: Arguments) -> Result<Exit> {
    let context = Context::open(&arguments.global, arguments.model)?;
    match arguments.command {
        None => Ok(Exit::Usage),
        Some(Command::Record(command)) => record::run(command, &context).await,
        Some(Command::Tool(command)) => tool::run(command, &context).await,
        Some(Command::Learning(command)) => learning::run(command, &context).await,
        Some(Command::Unattended(command)) => unattended::run(command, &context).await,
        Some(Command::Mcp(command)) => mcp::run(command, &context).await,
    }
}

/// Shows an error with its causes, and gives the exit status that it means.
fn report(error: &anyhow::Error) -> Exit {
    let label = style("error:").red().bold().for_stderr();
    terminal::note_styled(format!(
        "{label} {}",
        terminal::clean(&format!("{error:#}"))
    ));
    // `is` sees a UsageError given as context; the chain sees one that is a source.
    if error.is::<UsageError>() || error.chain().any(|cause| cause.is::<UsageError>()) {
        Exit::Usage
    } else {
        Exit::Failed
    }
}

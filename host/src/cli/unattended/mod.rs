//! `heartbeat`, `actions` and `board`.

mod actions;
mod board;
mod columns;
mod heartbeat;
mod work;

use anyhow::Result;

use super::{Context, Exit, interrupt};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum UnattendedCommand {
    /// Work unattended from HEARTBEAT.md and STATE.md
    #[command(after_help = "Examples:
  echo '- Summarise new files in inbox/ (every: 1d)' > HEARTBEAT.md
  hotcell heartbeat --quiet-hours 22:00-07:00
  hotcell heartbeat --once
  hotcell heartbeat --status")]
    Heartbeat(Box<heartbeat::HeartbeatArguments>),
    /// List and answer the Pending Human Actions
    #[command(after_help = "Examples:
  hotcell actions
  hotcell actions approve 3
  hotcell actions done 2 --note 'Use the staging account.'")]
    Actions(actions::ActionsArguments),
    /// The kanban board that you, the agent and its workers share
    #[command(after_help = "Examples:
  hotcell board
  hotcell board add 'Write the changelog' --after 1
  hotcell board work")]
    Board(board::BoardArguments),
}

pub async fn run(command: UnattendedCommand, context: &Context) -> Result<Exit> {
    match command {
        UnattendedCommand::Heartbeat(arguments) => heartbeat::run(*arguments, context).await,
        UnattendedCommand::Actions(arguments) => actions::run(arguments, context),
        UnattendedCommand::Board(arguments) => board::run(arguments, context).await,
    }
}

/// A service manager ends a long-running process with SIGTERM, so that counts as success.
fn stopped() -> Exit {
    if interrupt::is_terminated() {
        Exit::Done
    } else {
        Exit::Interrupted
    }
}

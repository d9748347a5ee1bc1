//! `hotcell history`.

use anyhow::Result;

use super::{Context, Exit, terminal};
use crate::conversation::Conversation;
use crate::wording::conversations;

/// List this workspace's conversations, newest first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotcell history -n 5
  hotcell history --json")]
pub struct History {
    /// Only the newest N
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

impl History {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut listed = Conversation::list(&context.home, &context.workspace)?;
        listed.truncate(self.limit.unwrap_or(usize::MAX));
        if self.json {
            terminal::print_json(&listed)?;
        } else {
            terminal::show([conversations::table(listed, &context.workspace)]);
        }
        Ok(Exit::Done)
    }
}

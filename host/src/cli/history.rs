//! `hotcell history`.

use anyhow::Result;
use jiff::tz::TimeZone;

use super::{Context, Exit, terminal};
use crate::conversation::{Conversation, Summary};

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
        let mut conversations = Conversation::list(&context.home, &context.workspace)?;
        conversations.truncate(self.limit.unwrap_or(usize::MAX));
        if self.json {
            terminal::print_json(&conversations)?;
        } else if conversations.is_empty() {
            terminal::note(format!(
                "No conversations in {} yet.",
                context.workspace.display()
            ));
        } else {
            let zone = TimeZone::system();
            let row = |summary: Summary| {
                let updated = summary.updated.to_zoned_datetime(zone.clone());
                let updated = updated.strftime("%Y-%m-%d %H:%M").to_string();
                vec![summary.id, updated, summary.kind.to_string(), summary.title]
            };
            terminal::table(
                &["ID", "Updated", "Kind", "Title"],
                conversations.into_iter().map(row),
            );
        }
        Ok(Exit::Done)
    }
}

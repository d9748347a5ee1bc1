//! `memory`, `skill`, `rules` and `review`.

mod history;
mod meaning;
mod memory;
mod notes;
mod review;
mod skill;

use anyhow::Result;

pub use meaning::{offer_recall, set_up_recall};
pub use review::{decide, go_through};

use super::{Context, Exit, terminal};
use crate::learning::Change;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum LearningCommand {
    /// What the agent remembers
    #[command(
        after_help = "Examples:\n  hotcell memory add 'Staging runs on port 5433'\n  hotcell memory search staging"
    )]
    Memory(Area<memory::MemoryCommand>),
    /// The agent's skills
    #[command(after_help = "Examples:\n  hotcell skill list\n  hotcell skill curate --dry-run")]
    Skill(Area<skill::SkillCommand>),
    /// The rules that lead the system prompt
    #[command(
        after_help = "Examples:\n  hotcell rules add 'Answer in British English'\n  hotcell rules history"
    )]
    Rules(Area<notes::RulesCommand>),
    /// Approve or reject what was learned from untrusted text
    #[command(after_help = "Examples:\n  hotcell review\n  hotcell review approve 12")]
    Review(Area<review::ReviewCommand>),
}

// With no subcommand, each lists.
#[derive(clap::Args)]
pub struct Area<C: clap::Subcommand> {
    #[command(subcommand)]
    command: Option<C>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

pub async fn run(command: LearningCommand, context: &Context) -> Result<Exit> {
    let learning = &context.learning();
    match command {
        LearningCommand::Memory(Area { command, json }) => {
            let may_add = command.as_ref().is_some_and(memory::MemoryCommand::may_add);
            memory::run(command, learning, json)?;
            if may_add {
                context.embed_in_background()?;
            }
        }
        LearningCommand::Skill(Area { command, json }) => {
            skill::run(command, learning, context, json).await?
        }
        LearningCommand::Rules(Area { command, json }) => {
            notes::run_rules(command, learning, json)?
        }
        LearningCommand::Review(Area { command, json }) => {
            return review::run(command, learning, context, json).await;
        }
    }
    Ok(Exit::Done)
}

/// Prints `value` as JSON, or else `text`.
fn say(json: bool, value: impl serde::Serialize, text: impl std::fmt::Display) -> Result<()> {
    if json {
        return terminal::print_json(&value);
    }
    terminal::print(text);
    Ok(())
}

fn say_changed(json: bool, change: Option<Change>) -> Result<()> {
    let text = change
        .as_ref()
        .map_or("Nothing changed.".to_owned(), |change| {
            format!("Changed {} (change {}).", change.item, change.id)
        });
    say(json, change, text)
}

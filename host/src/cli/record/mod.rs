//! `log`, `diff` and `undo`: what a conversation did, and taking it back.

mod log;

use anyhow::Result;
use serde_json::json;

use super::{Context, Exit, terminal};
use crate::conversation::Conversation;
use crate::trusted::sandbox::Journals;
use crate::wording::{Block, relative};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum RecordCommand {
    /// Show what each call read, wrote, sent and was refused, and what allowed it
    #[command(after_help = "Examples:\n  hotcell log\n  hotcell log 3f9c --json")]
    Log(Which),
    /// Show a conversation's changes to files
    #[command(after_help = "Examples:\n  hotcell diff\n  hotcell diff 3f9c")]
    Diff(Which),
    /// Take back a conversation's last turn that changed files
    #[command(after_help = "Examples:\n  hotcell undo\n  hotcell undo 3f9c --force")]
    Undo {
        #[command(flatten)]
        which: Which,
        /// Go ahead over your own later changes, and save them
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct Which {
    /// A conversation's ID, or the start of it [default: the latest in this workspace]
    id: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(command: RecordCommand, context: &Context) -> Result<Exit> {
    let journals = context.journals();
    match command {
        RecordCommand::Log(which) => log::show(context, &which.id(context)?, which.json)?,
        RecordCommand::Diff(which) => {
            let id = which.id(context)?;
            let diff = journals.diff(&id, None)?;
            if which.json {
                let changed = journals.changed(&id)?;
                let paths = Vec::from_iter(
                    changed
                        .iter()
                        .map(|path| relative(path, &context.workspace)),
                );
                terminal::print_json(&json!({"conversation": id, "paths": paths, "diff": diff}))?;
            } else if diff.is_empty() {
                terminal::note(format!("Conversation {id} has no changes to show."));
            } else {
                terminal::show([Block::Diff(diff)]);
            }
        }
        RecordCommand::Undo { which, force } => {
            let id = which.id(context)?;
            let undone = context.undo(&id, force)?;
            if which.json {
                let mut report = serde_json::to_value(&undone)?;
                report["conversation"] = id.into();
                terminal::print_json(&report)?;
            } else {
                terminal::print(&undone);
            }
            if undone.turn.is_none() {
                point_to_other_changes(context, &journals)?;
            }
        }
    }
    Ok(Exit::Done)
}

impl Which {
    fn id(&self, context: &Context) -> Result<String> {
        Conversation::choose(&context.home, &context.workspace, self.id.as_deref())
    }
}

fn point_to_other_changes(context: &Context, journals: &Journals) -> Result<()> {
    for other in Conversation::list(&context.home, &context.workspace)? {
        if !journals.changed(&other.id)?.is_empty() {
            terminal::note(format!(
                "The latest conversation with changes is another: hotcell undo {}",
                other.id
            ));
            break;
        }
    }
    Ok(())
}

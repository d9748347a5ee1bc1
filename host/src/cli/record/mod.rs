//! `log`, `diff` and `undo`: what a conversation did, and taking it back.

use anyhow::Result;
use console::style;
use serde_json::{Value, json};

use super::{Context, Exit, terminal, view};
use crate::config::UsageError;
use crate::conversation::{CallRecord, Conversation, Transcript};
use crate::message::Status;
use crate::trusted::sandbox::{Journals, Undone};

const ARGUMENT_CHARACTERS: usize = 100;

#[derive(clap::Subcommand)]
pub enum Command {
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

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let journals = context.journals();
    match command {
        Command::Log(which) => log(&which.load(context)?, which.json)?,
        Command::Diff(which) => {
            let id = which.load(context)?.header.id;
            let diff = journals.diff(&id, None)?;
            if which.json {
                let changed = journals.changed(&id)?;
                let paths = Vec::from_iter(
                    changed
                        .iter()
                        .map(|path| view::relative(path, &context.workspace)),
                );
                terminal::print_json(&json!({"conversation": id, "paths": paths, "diff": diff}))?;
            } else if diff.is_empty() {
                terminal::note(format!("Conversation {id} has no changes to show."));
            } else {
                terminal::print_styled(terminal::coloured_diff(&diff).trim_end_matches('\n'));
            }
        }
        Command::Undo { which, force } => {
            let id = which.load(context)?.header.id;
            let undone = undo(context, &id, force)?;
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

pub fn undo(context: &Context, conversation: &str, force: bool) -> Result<Undone> {
    let changed = context.journals().changed_by_last_turn(conversation)?;
    let _table = super::unattended::keep_table(context, &changed)?;
    match force {
        true => context.journals().force_undo(conversation),
        false => context.journals().undo(conversation),
    }
}

impl Which {
    fn load(
        &self,
        Context {
            home, workspace, ..
        }: &Context,
    ) -> Result<Transcript> {
        let id = match &self.id {
            Some(id) => id.clone(),
            None => Conversation::latest(home, workspace, |_| true)?.ok_or_else(|| {
                UsageError(format!(
                    "there is no conversation in {} yet",
                    workspace.display()
                ))
            })?,
        };
        Conversation::load(home, workspace, &id)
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

fn log(transcript: &Transcript, as_json: bool) -> Result<()> {
    let header = &transcript.header;
    if as_json {
        let call = |call: &CallRecord| {
            let arguments = serde_json::from_str(&call.arguments)
                .unwrap_or_else(|_| Value::from(call.arguments.as_str()));
            json!({
                "turn": call.turn, "tool": call.tool, "arguments": arguments, "status": call.status,
                "millis": call.millis, "effects": call.effects, "marks": call.marks,
            })
        };
        let calls: Vec<Value> = transcript.calls().map(call).collect();
        return terminal::print_json(&json!({"conversation": header.id, "calls": calls}));
    }
    terminal::print(terminal::one_line(&format!(
        "{} ({}) {}",
        header.id, header.kind, header.title
    )));
    let mut turn = None;
    for call in transcript.calls() {
        if turn.replace(call.turn) != Some(call.turn) {
            terminal::print_styled(style(format!("turn {}", call.turn)).bold());
        }
        let mut arguments: String = call.arguments.chars().take(ARGUMENT_CHARACTERS).collect();
        if arguments.len() < call.arguments.len() {
            arguments.push('…');
        }
        let status = match call.status {
            Status::Ok => style(call.status.to_string()).green(),
            Status::Error | Status::Denied => style(call.status.to_string()).red(),
            cut_off => style(format!("{cut_off}, no file changed")).red(),
        };
        let (tool, arguments) = (
            terminal::one_line(&call.tool),
            terminal::one_line(&arguments),
        );
        terminal::print_styled(format!(
            "  {tool} {}: {status}, {} ms",
            style(arguments).dim(),
            call.millis
        ));
        for effect in &call.effects {
            let line = style(terminal::one_line(&effect.to_string()));
            terminal::print_styled(format!(
                "    {}",
                if effect.is_allowed() {
                    line
                } else {
                    line.red()
                }
            ));
        }
    }
    Ok(())
}

//! `hotcell review`: the queue of unreviewed changes, and the background worker.

use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::{history, say};
use crate::cli::session::{AgentFlags, Session};
use crate::cli::{Context, Exit, ModelFlags, terminal};
use crate::learning::{Change, Learning, State, Store, Worker};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each unreviewed change as a diff, with its source
    #[command(after_help = "Examples:\n  hotcell review list --json")]
    List,
    /// Trust these changes
    #[command(
        alias = "keep",
        after_help = "Examples:\n  hotcell review approve 12 14"
    )]
    Approve(Chosen),
    /// Drop these changes
    #[command(
        alias = "drop",
        after_help = "Examples:\n  hotcell review reject 12\n  hotcell review reject --all"
    )]
    Reject(Chosen),
    /// Do this workspace's background work now, and wait for it
    #[command(after_help = "Examples:\n  hotcell review run")]
    Run {
        /// Only what is due, and nothing if a worker is running
        #[arg(long)]
        due: bool,
        #[command(flatten)]
        model: ModelFlags,
    },
    #[command(flatten)]
    Past(history::Command),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Chosen {
    /// Their numbers
    changes: Vec<i64>,
    /// Every one that waits
    #[arg(long)]
    all: bool,
}

pub async fn run(
    command: Option<Command>,
    learning: &Learning,
    context: &Context,
    json: bool,
) -> Result<Exit> {
    let store = learning.store()?;
    match command {
        None if terminal::is_interactive() && !json => {
            for draft in waiting(&store)? {
                history::show(&store, &draft)?;
                if !decide(&store, &draft, false)? {
                    break;
                }
            }
        }
        None | Some(Command::List) => list(&store, json)?,
        Some(Command::Approve(chosen)) => settle(&store, chosen, json, "Approved", |id| {
            store.approve(id).map(drop)
        })?,
        Some(Command::Reject(chosen)) => settle(&store, chosen, json, "Rejected", |id| {
            store.set_aside(id, State::Rejected)
        })?,
        Some(Command::Run { due, model }) => {
            return work(learning, context, model, due, json).await;
        }
        Some(Command::Past(command)) => history::run(command, &store, &["*"], json)?,
    }
    Ok(Exit::Done)
}

fn waiting(store: &Store) -> Result<Vec<Change>> {
    let drafts = store.drafts()?;
    if drafts.is_empty() {
        terminal::print("Nothing waits for review.");
    }
    Ok(drafts)
}

fn list(store: &Store, json: bool) -> Result<()> {
    if json {
        return terminal::print_json(
            &store
                .drafts()?
                .iter()
                .map(history::with_diff)
                .collect::<Vec<_>>(),
        );
    }
    for draft in waiting(store)? {
        history::show(store, &draft)?;
        terminal::print(format!(
            "hotcell review approve {0}, or hotcell review reject {0}\n\n",
            draft.id
        ));
    }
    Ok(())
}

fn settle(
    store: &Store,
    chosen: Chosen,
    json: bool,
    done: &str,
    act: impl Fn(i64) -> Result<()>,
) -> Result<()> {
    let ids = match chosen.all {
        true => store.drafts()?.iter().map(|draft| draft.id).collect(),
        false => chosen.changes,
    };
    for &id in &ids {
        store.waiting(id)?;
    }
    let mut lines = Vec::new();
    for &id in &ids {
        act(id)?;
        lines.push(format!("{done} change {id} of {}.", store.change(id)?.item));
    }
    if lines.is_empty() {
        lines.push("Nothing waits for review.".to_owned());
    }
    say(json, json!({"changes": ids}), lines.join("\n"))
}

/// In a chat: a rule is short enough to show whole, and a skill is named.
pub fn offer(learning: &Learning, store: &Store, draft: &Change) -> Result<()> {
    let skills = learning.skills(store)?.unreviewed;
    match skills.iter().find(|skill| skill.folder == draft.item) {
        Some(skill) => terminal::note(terminal::one_line(&format!(
            "Unreviewed skill {}: {}",
            skill.name, skill.description
        ))),
        None => history::show(store, draft)?,
    }
    decide(store, draft, true).map(drop)
}

/// False when the user wants no more questions.
fn decide(store: &Store, draft: &Change, offers_diff: bool) -> Result<bool> {
    let mut choices = vec![('k', "keep"), ('d', "diff"), ('x', "drop"), ('l', "later")];
    choices.retain(|(key, _)| offers_diff || *key != 'd');
    let question = format!(
        "Trust this change to {}? It was written after untrusted text.",
        draft.item
    );
    loop {
        match terminal::choose(&question, &choices) {
            Some('k') => return store.approve(draft.id).map(|_| true),
            Some('x') => return store.set_aside(draft.id, State::Rejected).map(|()| true),
            Some('d') => history::show(store, draft)?,
            other => return Ok(other.is_some()),
        }
    }
}

async fn work(
    learning: &Learning,
    context: &Context,
    model: ModelFlags,
    only_due: bool,
    json: bool,
) -> Result<Exit> {
    let flags = AgentFlags {
        model,
        ..AgentFlags::default()
    };
    let setup = Session::open(context, &flags, Arc::new(|_| {}))
        .await?
        .setup;
    if !learning.learns_in_background(&*setup.model) {
        terminal::aside(
            "Background learning is off: see HOTCELL_LEARN and learning.background. A small model gets none.",
        );
        if json {
            terminal::print_json(&json!([]))?;
        }
        return Ok(Exit::Done);
    }
    let worker = Worker {
        learning: learning.clone(),
        setup,
    };
    if only_due {
        return worker.run_due().await.map(|()| Exit::Done);
    }
    let all_done = worker.run_all().await?;
    let store = learning.store()?;
    let reports = store.take_reports()?;
    let text = if reports.is_empty() {
        "Nothing new was saved.".to_owned()
    } else {
        reports.join("\n")
    };
    say(json, &reports, text)?;
    for model in store
        .models_with_jobs()?
        .iter()
        .filter(|name| *name != worker.setup.model.name())
    {
        terminal::aside(format!(
            "Other work waits for its own model: hotcell review run --model {model}"
        ));
    }
    Ok(if all_done { Exit::Done } else { Exit::Failed })
}

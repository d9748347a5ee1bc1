//! `hotcell review`: the queue of unreviewed changes, and the background worker.

use anyhow::Result;
use serde_json::json;

use super::{history, say};
use crate::cli::session::{self, AgentFlags};
use crate::cli::{Context, Exit, ModelFlags, terminal};
use crate::learning::{Change, ChangeState, Learning, LearningStore};
use crate::wording::Block;
use crate::wording::learned::{self, NOTHING_WAITS, ONLY_WAITS, WHAT_A_YES_MEANS};

#[derive(clap::Subcommand)]
pub enum ReviewCommand {
    /// Show each unreviewed change as a diff, with its source
    #[command(after_help = "Examples:\n  hotcell review list --json")]
    List,
    /// Trust these changes
    #[command(
        alias = "keep",
        after_help = "Examples:\n  hotcell review approve 12 14"
    )]
    Approve(ChosenChanges),
    /// Drop these changes
    #[command(
        alias = "drop",
        after_help = "Examples:\n  hotcell review reject 12\n  hotcell review reject --all"
    )]
    Reject(ChosenChanges),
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
    Past(history::HistoryCommand),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct ChosenChanges {
    /// Their numbers
    changes: Vec<i64>,
    /// Every one that waits
    #[arg(long)]
    all: bool,
}

pub async fn run(
    command: Option<ReviewCommand>,
    learning: &Learning,
    context: &Context,
    json: bool,
) -> Result<Exit> {
    let store = learning.store()?;
    match command {
        None if !json => go_through(context)?,
        None | Some(ReviewCommand::List) => list(&store, json)?,
        Some(ReviewCommand::Approve(chosen)) => {
            // A number names a text that the user has seen. `--all` does not, so each diff is shown
            // first.
            let ids = chosen.ids(&store)?;
            if chosen.all && !show_all(&store, &ids, json)? {
                terminal::note("Nothing was approved.");
                return Ok(Exit::Failed);
            }
            settle(&store, &ids, json, "Approved", |id| {
                store.approve(id).map(drop)
            })?
        }
        Some(ReviewCommand::Reject(chosen)) => {
            settle(&store, &chosen.ids(&store)?, json, "Rejected", |id| {
                store.set_aside(id, ChangeState::Rejected)
            })?
        }
        Some(ReviewCommand::Run { due, model }) => {
            let exit = work(learning, context, model, due, json).await;
            return context.embed_in_background().and(exit);
        }
        Some(ReviewCommand::Past(command)) => history::run(command, &store, &["*"], json)?,
    }
    Ok(Exit::Done)
}

/// Asks about each change that waits, or lists them when nobody is there.
pub fn go_through(context: &Context) -> Result<()> {
    let store = context.learning().store()?;
    if !terminal::is_interactive() {
        return list(&store, false);
    }
    for draft in waiting(&store)? {
        if !decide(&store, &draft)? {
            break;
        }
    }
    Ok(())
}

fn waiting(store: &LearningStore) -> Result<Vec<Change>> {
    let drafts = store.drafts()?;
    if drafts.is_empty() {
        terminal::print(NOTHING_WAITS);
    }
    Ok(drafts)
}

fn list(store: &LearningStore, json: bool) -> Result<()> {
    if json {
        return terminal::print_json(
            &store
                .drafts()?
                .iter()
                .map(history::with_diff)
                .collect::<Vec<_>>(),
        );
    }
    let drafts = waiting(store)?;
    for draft in &drafts {
        terminal::show(learned::change(store, draft)?);
        terminal::print(format!(
            "hotcell review approve {0}, or hotcell review reject {0}\n\n",
            draft.id
        ));
    }
    if !drafts.is_empty() {
        terminal::aside(WHAT_A_YES_MEANS);
    }
    Ok(())
}

impl ChosenChanges {
    fn ids(&self, store: &LearningStore) -> Result<Vec<i64>> {
        match self.all {
            true => Ok(store.drafts()?.iter().map(|draft| draft.id).collect()),
            false => self
                .changes
                .iter()
                .map(|&id| Ok(store.waiting(id)?.id))
                .collect(),
        }
    }
}

/// Shows each draft, on stderr if stdout is for JSON. Returns false if a person then says no.
fn show_all(store: &LearningStore, ids: &[i64], json: bool) -> Result<bool> {
    let drafts = store.drafts()?;
    for draft in drafts.iter().filter(|draft| ids.contains(&draft.id)) {
        terminal::show(learned::change(store, draft)?.map(|block| match block {
            Block::Text(text) | Block::Diff(text) if json => Block::Note(text),
            block => block,
        }));
    }
    let must_ask = !ids.is_empty() && terminal::is_interactive();
    if must_ask {
        terminal::aside(WHAT_A_YES_MEANS);
    }
    Ok(!must_ask || terminal::confirm("Trust all of these?"))
}

fn settle(
    store: &LearningStore,
    ids: &[i64],
    json: bool,
    done: &str,
    act: impl Fn(i64) -> Result<()>,
) -> Result<()> {
    let mut lines = Vec::new();
    for &id in ids {
        act(id)?;
        lines.push(format!("{done} change {id} of {}.", store.change(id)?.item));
    }
    if lines.is_empty() {
        lines.push(NOTHING_WAITS.to_owned());
    }
    say(json, json!({"changes": ids}), lines.join("\n"))
}

/// Shows the whole change and asks. Returns false when the user wants no more questions.
pub fn decide(store: &LearningStore, draft: &Change) -> Result<bool> {
    terminal::show(learned::change(store, draft)?);
    terminal::aside(WHAT_A_YES_MEANS);
    let question = learned::trust_question(draft);
    match terminal::choose(&question, &[('k', "keep"), ('x', "drop"), ('l', "later")]) {
        Some('k') => store.approve(draft.id).map(|_| true),
        Some('x') => store
            .set_aside(draft.id, ChangeState::Rejected)
            .map(|()| true),
        other => {
            terminal::aside(ONLY_WAITS);
            Ok(other.is_some())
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
    let host = flags.host(context)?;
    let model = session::open_model(context, &flags.model).await?;
    if !learning.learns_in_background(&*model) {
        terminal::aside(
            "Background learning is off: see HOTCELL_LEARN and learning.background. A small model gets none.",
        );
        if json {
            terminal::print_json(&json!([]))?;
        }
        return Ok(Exit::Done);
    }
    let worker = host.learning_worker(model);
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
        .filter(|name| *name != worker.model.name())
    {
        terminal::aside(format!(
            "Other work waits for its own model: hotcell review run --model {model}"
        ));
    }
    Ok(if all_done { Exit::Done } else { Exit::Failed })
}

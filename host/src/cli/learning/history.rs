//! The `history` and `rollback` subcommands of `memory`, `skill`, `rules` and `review`.

use anyhow::Result;
use serde::Serialize;

use super::{say, source};
use crate::cli::terminal;
use crate::config::UsageError;
use crate::learning::{Change, LearningStore};

#[derive(clap::Subcommand)]
pub enum HistoryCommand {
    /// List the changes, newest first, or show one as a diff
    #[command(
        after_help = "Examples:\n  hotcell memory history\n  hotcell skill history\n  hotcell rules history\n  hotcell review history 12"
    )]
    History {
        /// The change to show
        change: Option<i64>,
        /// How many to list
        #[arg(long, value_name = "N", default_value_t = 30)]
        limit: u32,
    },
    /// Take one change back, and keep those made since
    #[command(
        after_help = "Examples:\n  hotcell memory rollback\n  hotcell skill rollback\n  hotcell rules rollback\n  hotcell review rollback 12"
    )]
    Rollback {
        /// Its number [default: the latest that stands]
        change: Option<i64>,
    },
}

#[derive(Serialize)]
pub struct WithDiff<'a> {
    #[serde(flatten)]
    change: &'a Change,
    diff: String,
}

/// `items` names the files or skills whose changes the command covers.
pub fn run(
    command: HistoryCommand,
    store: &LearningStore,
    items: &[&str],
    json: bool,
) -> Result<()> {
    match command {
        HistoryCommand::History {
            change: Some(id), ..
        } if json => terminal::print_json(&with_diff(&store.change(id)?)),
        HistoryCommand::History {
            change: Some(id), ..
        } => show(store, &store.change(id)?),
        HistoryCommand::History { limit, .. } => list(&store.history(items, limit)?, json),
        HistoryCommand::Rollback { change } => {
            let done = store.roll_back(change.map_or_else(|| latest(store, items), Ok)?)?;
            say(json, serde_json::json!({"message": done}), &done)
        }
    }
}

fn latest(store: &LearningStore, items: &[&str]) -> Result<i64> {
    let stands = |change: &Change| change.stands() && change.action != "rollback";
    let latest = store.history(items, 1000)?.into_iter().find(stands);
    Ok(latest
        .ok_or_else(|| UsageError("there is no change to roll back".into()))?
        .id)
}

fn list(changes: &[Change], json: bool) -> Result<()> {
    if json {
        return terminal::print_json(&changes.iter().map(with_diff).collect::<Vec<_>>());
    }
    let row = |change: &Change| {
        let Change {
            id,
            item,
            action,
            state,
            origin,
            ..
        } = change;
        vec![
            id.to_string(),
            origin.date(),
            item.clone(),
            action.clone(),
            state.to_string(),
            source(Some(origin)),
        ]
    };
    terminal::table(
        &["CHANGE", "DATE", "ITEM", "ACTION", "STATE", "SOURCE"],
        changes.iter().map(row),
    );
    Ok(())
}

pub fn with_diff(change: &Change) -> WithDiff<'_> {
    WithDiff {
        change,
        diff: change.diff(),
    }
}

/// Prints a change's sources and its diff, with invisible characters spelled out.
pub fn show(store: &LearningStore, change: &Change) -> Result<()> {
    terminal::print(format!(
        "Change {}: {} ({})",
        change.id, change.item, change.state
    ));
    let lineage = store.lineage(change)?;
    let source = |Change { origin, .. }: &Change| {
        format!(
            "  from {}, {}, in {}",
            origin.source(),
            origin.date(),
            origin.workspace
        )
    };
    let mut sources: Vec<String> = lineage.iter().rev().map(source).collect();
    sources.dedup();
    terminal::print(sources.join("\n"));
    let diff = change.diff().replace('\t', "    ");
    let lines: Vec<String> = diff.lines().map(terminal::one_line).collect();
    terminal::print_styled(terminal::coloured_diff(&lines.join("\n")));
    Ok(())
}

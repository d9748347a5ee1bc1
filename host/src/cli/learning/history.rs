//! The `history` and `rollback` subcommands of `memory`, `skill`, `rules` and `review`.

use anyhow::Result;
use serde::Serialize;

use super::say;
use crate::cli::terminal;
use crate::learning::{Change, LearningStore};
use crate::wording::learned;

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
        } => learned::change(store, &store.change(id)?).map(terminal::show),
        HistoryCommand::History { limit, .. } => list(&store.history(items, limit)?, json),
        HistoryCommand::Rollback { change } => {
            let done = store.roll_back(change.map_or_else(|| store.latest_standing(items), Ok)?)?;
            say(json, serde_json::json!({"message": done}), &done)
        }
    }
}

fn list(changes: &[Change], json: bool) -> Result<()> {
    if json {
        return terminal::print_json(&changes.iter().map(with_diff).collect::<Vec<_>>());
    }
    terminal::show([learned::changes(changes)]);
    Ok(())
}

pub fn with_diff(change: &Change) -> WithDiff<'_> {
    WithDiff {
        change,
        diff: change.diff(),
    }
}

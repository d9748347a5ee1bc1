//! Finds what the journal has of a conversation that its record lacks.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use super::CallRecord;
use crate::message::Status;
use crate::trusted::policy::{Action, Effect};
use crate::trusted::sandbox::journal::{Journals, Log, turn_and_time};

/// A call whose changes were kept, but whose record was lost to a kill or to damage.
pub struct Unrecorded {
    pub turn: u32,
    pub tool: String,
    pub paths: BTreeSet<PathBuf>,
}

pub fn unrecorded(journals: &Journals, id: &str, calls: &[CallRecord]) -> Result<Vec<Unrecorded>> {
    let has_kept = |call: &&CallRecord| {
        matches!(call.status, Status::Ok | Status::Error | Status::Denied)
            && call.effects.iter().any(|effect| changed(effect).is_some())
    };
    let (mut unmatched, mut found) = (Vec::from_iter(calls.iter().filter(has_kept)), Vec::new());
    for folder in journals.calls_of(id)? {
        let (Some((turn, _)), Ok(log)) = (turn_and_time(&folder), Log::read(&folder)) else {
            continue;
        };
        let (tool, paths) = (log.tool().to_owned(), log.paths());
        let covers = |call: &&CallRecord| {
            let is_logged = |effect: &Effect| match (changed(effect), &effect.action) {
                (Some(root), Action::ChangeMore { .. }) => {
                    paths.iter().any(|path| path.starts_with(root))
                }
                (path, _) => path.is_some_and(|path| paths.contains(path)),
            };
            call.turn == turn && call.effects.iter().any(is_logged)
        };
        // A child's effects are recorded in its parent's call, which thus stands for several.
        let is_parent = |call: &&CallRecord| {
            (call.effects.iter()).any(|effect| matches!(effect.action, Action::Interface { .. }))
        };
        match (unmatched.iter()).position(|call| call.tool == tool && covers(call)) {
            Some(index) => drop(unmatched.remove(index)),
            None if calls.iter().filter(is_parent).any(|call| covers(&call)) => {}
            None => found.push(Unrecorded { turn, tool, paths }),
        }
    }
    Ok(found)
}

fn changed(effect: &Effect) -> Option<&PathBuf> {
    match &effect.action {
        Action::Write { path }
        | Action::Delete { path }
        | Action::Rename { path, .. }
        | Action::ChangeMore { path, .. } => Some(path).filter(|_| effect.is_allowed()),
        _ => None,
    }
}

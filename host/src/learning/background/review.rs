//! A fork rereads a conversation, and saves what is worth keeping.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::Worker;
use super::jobs::Job;
use crate::conversation::Conversation;
use crate::learning::{Actor, Change, ChangeState, LearningStore};
use crate::message::Text;

pub async fn review(worker: &Worker, store: &LearningStore, job: &Job) -> Result<Option<String>> {
    let learning = &worker.learning;
    let prompt = match (job.covers("memory"), job.covers("skills")) {
        (true, true) => "review-combined",
        (true, false) => "review-memory",
        _ => "review-skills",
    };
    let request = Text::host(&learning.render(prompt, json!({}))?);
    let fork = Conversation::fork_stored(&learning.home, &learning.workspace, &job.conversation)?;

    let start = store.last_change_id()?;
    (worker.reread)(fork, request).await?;
    let is_own = |change: &&Change| {
        change.origin.actor == Actor::Review
            && change.origin.conversation.as_ref() == Some(&job.conversation)
    };
    let changes = store.changes_since(start)?;
    let saved: BTreeSet<String> = changes.iter().filter(is_own).filter_map(describe).collect();
    Ok((!saved.is_empty()).then(|| format!("Review saved {}.", Vec::from_iter(saved).join(", "))))
}

fn describe(change: &Change) -> Option<String> {
    match change.state {
        ChangeState::Applied => Some(change.item.clone()),
        ChangeState::Unreviewed => Some(format!("{} (unreviewed)", change.item)),
        _ => None,
    }
}

//! A fork rereads a conversation, and saves what is worth keeping.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::Worker;
use super::jobs::Job;
use crate::agent::{Agent, Input};
use crate::conversation::Conversation;
use crate::learning::{Actor, Change, State, Store};
use crate::message::Part;
use crate::trusted::sandbox::Nobody;

const RUNNABLE: [&str; 3] = ["memory", "skill_view", "skill_manage"];

pub async fn review(
    Worker { learning, setup }: &Worker,
    store: &Store,
    job: &Job,
) -> Result<Option<String>> {
    let prompt = match (job.covers("memory"), job.covers("skills")) {
        (true, true) => "review-combined",
        (true, false) => "review-memory",
        _ => "review-skills",
    };
    let input = Input {
        parts: vec![Part::Host(learning.render(prompt, json!({}))?)],
        ..Input::default()
    };
    let mut setup = setup.clone();
    setup.runnable = Some(RUNNABLE.map(str::to_owned).into());
    setup.approver = Arc::new(Nobody);
    setup.limits.max_steps = learning.settings.learning.review_max_steps;
    setup
        .interfaces
        .extend(learning.interfaces(Some(setup.model.clone()), Actor::Review));
    let fork = Conversation::fork_stored(&learning.home, &learning.workspace, &job.conversation)?;

    let start = store.last_change_id()?;
    Agent::new(setup, fork)
        .turn(input, CancellationToken::new())
        .await?;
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
        State::Applied => Some(change.item.clone()),
        State::Unreviewed => Some(format!("{} (unreviewed)", change.item)),
        _ => None,
    }
}

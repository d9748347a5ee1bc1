//! One unattended turn in a conversation of its own: a beat, or a worker's run of one card.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::briefing::{ANSWERS_SHOWN, Briefing};
use crate::agent::{EndReason, TurnEnd};
use crate::config::Prompts;
use crate::conversation::{Conversation, Kind};
use crate::message::{Events, Text};
use crate::model::{Model, ModelError};
use crate::session::{Host, Purpose, Session, SessionOptions};
use crate::tasks::actions::Ledger;
use crate::tasks::board::{Author, CardClaim, CardStatus, Ending};
use crate::tasks::files::STATE;
use crate::tasks::{Assignment, Filings, TaskStore};
use crate::trusted::policy::{Action, Basis, Effect, Verdict};

/// Runs one turn. It is opened anew for each, so that a change of model or config counts.
pub struct Runner {
    pub host: Arc<Host>,
    pub model: Arc<dyn Model>,
    pub memory_only: bool,
    pub events: Events,
    pub cancel: CancellationToken,
}

pub struct TurnReport {
    pub conversation: String,
    pub turn: Result<TurnEnd>,
    /// This is the card and its new column. There is no column if the claim was lost.
    pub card: Option<(u32, Option<CardStatus>)>,
    /// The numbers of the open rows that the turn filed or ran into.
    pub waiting_on: Vec<u32>,
    pub(super) was_idle: bool,
}

pub(super) struct Work {
    pub conversation: Conversation,
    /// The keys of the goals that are due.
    pub goals: Vec<String>,
    pub claim: Option<CardClaim>,
    /// A beat is told every answer. A worker is told only those about its own card.
    pub hears_all_answers: bool,
}

impl Runner {
    /// Returns `None` when no card is ready.
    pub async fn work_a_card(self, store: &TaskStore, worker: &str) -> Result<Option<TurnReport>> {
        let Some(claim) = store.with_board(|board| board.claim(worker, store.settings.lease.0))?
        else {
            return Ok(None);
        };
        let work = Work {
            conversation: Conversation::create(&store.home, &store.workspace, Kind::Worker),
            goals: Vec::new(),
            claim: Some(claim),
            hears_all_answers: false,
        };
        let opening = |briefing: &mut Briefing, _: &Ledger| briefing.say("worker", json!({}));
        self.run(store, work, opening).await.map(Some)
    }

    pub(super) async fn run(
        self,
        store: &TaskStore,
        work: Work,
        opening: impl FnOnce(&mut Briefing, &Ledger) -> Result<()>,
    ) -> Result<TurnReport> {
        let claim = work.claim.clone();
        let card = claim.as_ref().map(|claim| claim.card.id);
        let assignment = Assignment::new(store.clone(), work.goals.clone(), card);
        let cancel = self.cancel.child_token();
        let renewals = claim
            .clone()
            .map(|claim| tokio::spawn(keep_lease(store.clone(), claim, cancel.clone())));
        let briefed = brief(store, &work, opening);
        let options = SessionOptions {
            purpose: Purpose::Assigned(Arc::new(assignment.clone())),
            memory_only: self.memory_only,
            events: self.events,
        };
        let mut session = Session::start(self.host, self.model, work.conversation, options);
        let (turn, heard) = match briefed {
            Ok((texts, heard)) => (session.message(texts, cancel).await, heard),
            Err(error) => (Err(error), Vec::new()),
        };
        renewals.inspect(|task| task.abort());

        let (filings, conversation) = (assignment.filings().clone(), session.conversation());
        let author = Author::Agent(conversation.flow().marks());
        let went = claim.map(|claim| {
            let (ending, report) = ending(&turn, &filings);
            store.with_board(|board| board.finish(&claim, &ending, author, &report))
        });
        let is_busy = |turn: &TurnEnd| turn.effects.iter().any(|effect| is_work(effect, store));
        Ok(TurnReport {
            conversation: conversation.id().to_owned(),
            card: card.zip(went.transpose()?),
            waiting_on: turn.as_ref().map_or(Ok(Vec::new()), |turn| {
                update_actions(store, turn, &heard, &filings)
            })?,
            was_idle: card.is_none()
                && !filings.changed_something
                && !turn.as_ref().is_ok_and(is_busy),
            turn,
        })
    }
}

/// The turn's message, and the IDs of the rows whose answers it holds.
fn brief(
    store: &TaskStore,
    work: &Work,
    opening: impl FnOnce(&mut Briefing, &Ledger) -> Result<()>,
) -> Result<(Vec<Text>, Vec<u32>)> {
    let card = work.claim.as_ref().map(|claim| &claim.card);
    let (blockers, comments) = store.with_board(|board| {
        Ok((
            board.blockers()?,
            card.map(|card| board.comments(card.id)).transpose()?,
        ))
    })?;
    let prompts = Prompts::new(&store.home);
    let mut briefing = Briefing::new(&prompts);
    let heard = store.with_actions(|ledger| {
        opening(&mut briefing, ledger)?;
        if let Some((card, comments)) = card.zip(comments) {
            briefing.card(card, &comments)?;
        }
        let answered = ledger
            .rows
            .iter()
            .rev()
            .filter(|row| row.answer.is_some())
            .filter(|row| {
                let is_for_this_card =
                    card.is_some_and(|card| blockers.contains(&(row.id, card.id)));
                let is_for_a_card = blockers.iter().any(|(blocker, _)| *blocker == row.id);
                let is_current = row.has_news() || row.has_unspent_yes(ledger.now);
                is_for_this_card || (work.hears_all_answers && is_current && !is_for_a_card)
            });
        answered
            .take(ANSWERS_SHOWN)
            .map(|row| briefing.answer(ledger, row).map(|()| row.id))
            .collect()
    })?;
    Ok((briefing.texts, heard))
}

/// Stops the turn as soon as the card may be somebody else's.
async fn keep_lease(store: TaskStore, claim: CardClaim, cancel: CancellationToken) {
    let lease = store.settings.lease.0;
    loop {
        tokio::time::sleep(lease.unsigned_abs() / 4).await;
        let (store, claim) = (store.clone(), claim.clone());
        let renew = move || store.with_board(|board| board.renew(&claim, lease));
        if !matches!(tokio::task::spawn_blocking(renew).await, Ok(Ok(true))) {
            return cancel.cancel();
        }
    }
}

/// Where a card goes after this turn, and the comment that it gets.
fn ending(turn: &Result<TurnEnd>, filings: &Filings) -> (Ending, String) {
    let answer = turn
        .as_ref()
        .map(|turn| turn.answer.clone())
        .unwrap_or_default();
    let is_unanswered = |effect: &Effect| matches!(effect.verdict, Verdict::Unanswered { .. });
    let ending = match (&filings.ending, turn) {
        (Some((ending, report)), _) if !report.is_empty() => {
            return (ending.clone(), report.clone());
        }
        (Some((ending, _)), _) => ending.clone(),
        _ if !filings.blockers.is_empty() => Ending::Blocked(filings.blockers.clone()),
        (_, Err(error))
            if matches!(
                error.downcast_ref(),
                Some(ModelError::Overflow(_) | ModelError::Refused(_))
            ) =>
        {
            Ending::Unfinished
        }
        (
            _,
            Err(_)
            | Ok(TurnEnd {
                end: EndReason::Interrupted,
                ..
            }),
        ) => Ending::Interrupted,
        // The turn needed a yes that could not even be filed.
        (_, Ok(turn)) if turn.effects.iter().any(is_unanswered) => Ending::Review,
        (
            _,
            Ok(TurnEnd {
                end: EndReason::Done,
                ..
            }),
        ) => Ending::Done,
        _ => Ending::Unfinished,
    };
    (ending, answer)
}

/// Closes the rows whose request a grant now allows, and notes which answers the agent has been
/// told. Returns the numbers of the rows that the turn waits on.
fn update_actions(
    store: &TaskStore,
    turn: &TurnEnd,
    heard: &[u32],
    filings: &Filings,
) -> Result<Vec<u32>> {
    let blockers = BTreeSet::from_iter(&filings.blockers);
    store.with_actions(|ledger| {
        ledger.close_granted(&turn.effects);
        for row in ledger
            .rows
            .iter_mut()
            .filter(|row| turn.end == EndReason::Done && heard.contains(&row.id))
        {
            row.answer
                .iter_mut()
                .for_each(|answer| answer.delivered = true);
        }
        let waiting = ledger
            .rows
            .iter()
            .filter(|row| row.open && blockers.contains(&row.id));
        Ok(waiting.map(|row| row.number).collect())
    })
}

/// A beat that only reads and writes its notes in STATE.md counts as idle.
fn is_work(effect: &Effect, store: &TaskStore) -> bool {
    effect.is_allowed()
        && match &effect.action {
            Action::Write { path } => *path != store.workspace.join(STATE.name),
            Action::Request { method, .. } => {
                !matches!(method.as_str(), "GET" | "HEAD")
                    || effect.verdict == Verdict::Allowed { by: Basis::Yes }
            }
            Action::Delete { .. }
            | Action::Rename { .. }
            | Action::ChangeMore { .. }
            | Action::Command { .. } => true,
            Action::Read { .. }
            | Action::ReadMore { .. }
            | Action::Socket
            | Action::Interface { .. } => false,
        }
}

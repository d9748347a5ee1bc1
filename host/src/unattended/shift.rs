//! One unattended turn in a conversation of its own: a beat, or a worker's run of one card.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::actions::Ledger;
use super::board::{Author, Claim, Ending, Status};
use super::briefing::{ANSWERS_SHOWN, Briefing};
use super::desk::{Desk, Tally};
use super::files::STATE;
use super::store::Store;
use crate::agent::{Agent, End, Input, Setup, TurnEnd};
use crate::conversation::{Conversation, Kind};
use crate::message::Part;
use crate::model::ModelError;
use crate::trusted::policy::{Action, Basis, Effect, Marks, Verdict};

/// Adds the rules and memories to a message.
type WithLearning<'a> = dyn Fn(&Conversation, Vec<Part>, Marks) -> Result<Input> + 'a;

/// What the front end lends to a turn.
pub struct Shift<'a> {
    pub setup: Setup,
    pub input: &'a WithLearning<'a>,
    pub cancel: CancellationToken,
}

pub struct Worked {
    pub conversation: String,
    pub turn: Result<TurnEnd>,
    /// The card, and where it went: nowhere, if the claim was lost.
    pub card: Option<(u32, Option<Status>)>,
    /// The numbers of the open rows that the turn filed or ran into.
    pub waiting_on: Vec<u32>,
    pub(super) was_idle: bool,
}

pub(super) struct Assignment {
    pub conversation: Conversation,
    /// The keys of the goals that are due.
    pub goals: Vec<String>,
    pub claim: Option<Claim>,
    /// A beat hears every answer. A worker hears those to its own card.
    pub hears_all_answers: bool,
}

impl Shift<'_> {
    /// `None` when no card is ready.
    pub async fn work_a_card(self, store: &Store, worker: &str) -> Result<Option<Worked>> {
        let Some(claim) = store.with_board(|board| board.claim(worker, store.settings.lease.0))?
        else {
            return Ok(None);
        };
        let assignment = Assignment {
            conversation: Conversation::create(&store.home, &store.workspace, Kind::Worker),
            goals: Vec::new(),
            claim: Some(claim),
            hears_all_answers: false,
        };
        let opening = |briefing: &mut Briefing, _: &Ledger| briefing.say("worker", json!({}));
        self.run(store, assignment, opening).await.map(Some)
    }

    pub(super) async fn run(
        mut self,
        store: &Store,
        assignment: Assignment,
        opening: impl FnOnce(&mut Briefing, &Ledger) -> Result<()>,
    ) -> Result<Worked> {
        let claim = assignment.claim.clone();
        let card = claim.as_ref().map(|claim| claim.card.id);
        let desk = Desk::new(store.clone(), assignment.goals.clone(), card);
        self.setup.interfaces.extend(desk.interfaces());
        self.setup.approver = desk.clone();

        let cancel = self.cancel.child_token();
        let renewals = claim
            .clone()
            .map(|claim| tokio::spawn(keep_lease(store.clone(), claim, cancel.clone())));
        let briefed = self.brief(store, &assignment, opening);
        let (id, flow) = (
            assignment.conversation.id().to_owned(),
            assignment.conversation.flow().clone(),
        );
        let (turn, heard) = match briefed {
            Ok((input, heard)) => (
                Agent::new(self.setup, assignment.conversation)
                    .turn(input, cancel)
                    .await,
                heard,
            ),
            Err(error) => (Err(error), Vec::new()),
        };
        renewals.inspect(|task| task.abort());

        let tally = desk.tally().clone();
        let went = claim.map(|claim| {
            let (ending, report) = ending(&turn, &tally);
            store.with_board(|board| {
                board.finish(&claim, &ending, Author::Agent(flow.marks()), &report)
            })
        });
        let is_busy = |turn: &TurnEnd| turn.effects.iter().any(|effect| is_work(effect, store));
        Ok(Worked {
            conversation: id,
            card: card.zip(went.transpose()?),
            waiting_on: turn.as_ref().map_or(Ok(Vec::new()), |turn| {
                close_books(store, turn, &heard, &tally)
            })?,
            was_idle: card.is_none()
                && !tally.changed_something
                && !turn.as_ref().is_ok_and(is_busy),
            turn,
        })
    }

    /// The turn's input, and the IDs of the rows whose answers it holds.
    fn brief(
        &self,
        store: &Store,
        assignment: &Assignment,
        opening: impl FnOnce(&mut Briefing, &Ledger) -> Result<()>,
    ) -> Result<(Input, Vec<u32>)> {
        let card = assignment.claim.as_ref().map(|claim| &claim.card);
        let (blockers, comments) = store.with_board(|board| {
            Ok((
                board.blockers()?,
                card.map(|card| board.comments(card.id)).transpose()?,
            ))
        })?;
        let mut briefing = Briefing::new(&self.setup);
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
                    is_for_this_card
                        || (assignment.hears_all_answers && is_current && !is_for_a_card)
                });
            answered
                .take(ANSWERS_SHOWN)
                .map(|row| briefing.answer(ledger, row).map(|()| row.id))
                .collect()
        })?;
        Ok((
            (self.input)(&assignment.conversation, briefing.parts, briefing.marks)?,
            heard,
        ))
    }
}

/// Stops the turn as soon as the card may be somebody else's.
async fn keep_lease(store: Store, claim: Claim, cancel: CancellationToken) {
    let lease = store.settings.lease.0;
    loop {
        tokio::time::sleep(lease.unsigned_abs() / 4).await;
        if !store
            .with_board(|board| board.renew(&claim, lease))
            .unwrap_or(false)
        {
            return cancel.cancel();
        }
    }
}

/// Where a card goes after this turn, and the comment that it gets.
fn ending(turn: &Result<TurnEnd>, tally: &Tally) -> (Ending, String) {
    let answer = turn
        .as_ref()
        .map(|turn| turn.answer.clone())
        .unwrap_or_default();
    let is_unanswered = |effect: &Effect| matches!(effect.verdict, Verdict::Unanswered { .. });
    let ending = match (&tally.ending, turn) {
        (Some((ending, report)), _) if !report.is_empty() => {
            return (ending.clone(), report.clone());
        }
        (Some((ending, _)), _) => ending.clone(),
        _ if !tally.blockers.is_empty() => Ending::Blocked(tally.blockers.clone()),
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
                end: End::Interrupted,
                ..
            }),
        ) => Ending::Interrupted,
        // It needed a yes that could not even be filed.
        (_, Ok(turn)) if turn.effects.iter().any(is_unanswered) => Ending::Review,
        (_, Ok(TurnEnd { end: End::Done, .. })) => Ending::Done,
        _ => Ending::Unfinished,
    };
    (ending, answer)
}

/// Gives the numbers of the rows that the turn waits on.
fn close_books(store: &Store, turn: &TurnEnd, heard: &[u32], tally: &Tally) -> Result<Vec<u32>> {
    let blockers = BTreeSet::from_iter(&tally.blockers);
    store.with_actions(|ledger| {
        ledger.close_granted(&turn.effects);
        for row in ledger
            .rows
            .iter_mut()
            .filter(|row| turn.end == End::Done && heard.contains(&row.id))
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

/// Looking around, and keeping notes about it, is idling.
fn is_work(effect: &Effect, store: &Store) -> bool {
    effect.is_allowed()
        && match &effect.action {
            Action::Write { path } => *path != store.workspace.join(STATE.name),
            Action::Request { method, .. } => {
                !matches!(method.as_str(), "GET" | "HEAD")
                    || effect.verdict == Verdict::Allowed { by: Basis::Yes }
            }
            Action::Delete { .. } | Action::Rename { .. } | Action::Command { .. } => true,
            Action::Read { .. }
            | Action::ReadMore { .. }
            | Action::Socket
            | Action::Interface { .. } => false,
        }
}

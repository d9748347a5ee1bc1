//! A worker's hold on a card: taken atomically, kept by renewing a lease, and lost with it.

use anyhow::Result;
use jiff::SignedDuration;
use rusqlite::OptionalExtension;

use super::edits::COMMENT_CHARS;
use super::{Author, Board, Card, CardStatus};
use crate::tasks::shorten;

/// After this many runs without a result, a card goes to the user.
const MOST_ATTEMPTS: u32 = 3;

#[derive(Clone)]
pub struct CardClaim {
    pub card: Card,
    /// Each claim gets a random token, so that a worker which has lost its card can change nothing.
    token: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Done,
    Review,
    /// The card waits for the rows with these IDs.
    Blocked(Vec<u32>),
    Unfinished,
    /// A signal or an outage stopped the run, which is not the card's fault.
    Interrupted,
}

impl Board<'_> {
    /// Takes the first ready card.
    pub fn claim(&self, worker: &str, lease: SignedDuration) -> Result<Option<CardClaim>> {
        let sql = "SELECT id FROM cards WHERE status = 'ready' ORDER BY priority DESC, id LIMIT 1";
        let first = self.db.query_row(sql, [], |row| row.get(0)).optional()?;
        first.map_or(Ok(None), |id| self.claim_card(id, worker, lease))
    }

    pub(super) fn claim_card(
        &self,
        id: u32,
        worker: &str,
        lease: SignedDuration,
    ) -> Result<Option<CardClaim>> {
        let (token, end) = (rand::random::<i64>(), (self.now + lease).as_millisecond());
        let sql = "UPDATE cards SET status = 'running', worker = ?, token = ?, lease_end = ? WHERE id = ? AND status = 'ready'";
        if self.db.execute(sql, (worker, token, end, id))? == 0 {
            return Ok(None);
        }
        self.comment(id, Author::Host, &format!("Claimed by {worker}."))?;
        Ok(Some(CardClaim {
            card: self.card(id)?,
            token,
        }))
    }

    /// Returns false when the claim has been lost.
    pub fn renew(&self, claim: &CardClaim, lease: SignedDuration) -> Result<bool> {
        let sql = "UPDATE cards SET lease_end = ? WHERE id = ? AND token = ?";
        let end = (self.now + lease).as_millisecond();
        Ok(self.db.execute(sql, (end, claim.card.id, claim.token))? == 1)
    }

    /// Returns the card's new column, or `None` when the claim had been lost.
    pub fn finish(
        &self,
        claim: &CardClaim,
        ending: &Ending,
        author: Author,
        report: &str,
    ) -> Result<Option<CardStatus>> {
        let id = claim.card.id;
        let sql = "SELECT wants_review FROM cards WHERE id = ? AND token = ?";
        let held = self
            .db
            .query_row(sql, (id, claim.token), |row| row.get::<_, bool>(0));
        let Some(wants_review) = held.optional()? else {
            return Ok(None);
        };
        if report.contains(char::is_alphanumeric) {
            self.comment(id, author, &shorten(report, COMMENT_CHARS))?;
        }
        match ending {
            Ending::Done if !wants_review => self.set_status(id, CardStatus::Done)?,
            Ending::Done | Ending::Review => self.set_status(id, CardStatus::Review)?,
            Ending::Blocked(actions) => self.block(id, actions)?,
            Ending::Unfinished => self.count_attempt(&self.card(id)?)?,
            Ending::Interrupted => self.set_status(id, CardStatus::Ready)?,
        }
        self.settle()?;
        Ok(Some(self.card(id)?.status))
    }

    pub(super) fn expire_leases(&self) -> Result<()> {
        for card in self.cards_where(
            "status = 'running' AND lease_end <= ?",
            [self.now.as_millisecond()],
        )? {
            let worker = card.worker.as_deref().unwrap_or_default();
            self.comment(
                card.id,
                Author::Host,
                &format!("The lease of {worker} ran out."),
            )?;
            self.count_attempt(&card)?;
        }
        Ok(())
    }

    fn count_attempt(&self, card: &Card) -> Result<()> {
        self.db.execute(
            "UPDATE cards SET attempts = attempts + 1 WHERE id = ?",
            [card.id],
        )?;
        if card.attempts + 1 < MOST_ATTEMPTS {
            return self.set_status(card.id, CardStatus::Ready);
        }
        self.comment(
            card.id,
            Author::Host,
            &format!("Unfinished after {MOST_ATTEMPTS} attempts."),
        )?;
        self.set_status(card.id, CardStatus::Review)
    }
}

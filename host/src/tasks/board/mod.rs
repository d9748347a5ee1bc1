//! The kanban board, which the user, the agent and the workers share.

mod cards;
mod claims;
mod edits;
mod tool;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;

pub use cards::{Author, Card, CardStatus, Comment};
pub use claims::{CardClaim, Ending};
pub use edits::NewCard;
pub(super) use tool::BoardTool;

use super::clock;
use super::store::TaskStore;

/// The board, inside one transaction.
pub struct Board<'a> {
    db: &'a Connection,
    now: Timestamp,
}

impl TaskStore {
    /// Before and after `work`, each card moves to where its lease, blockers and dependencies put it.
    pub fn with_board<T>(&self, work: impl FnOnce(&Board) -> Result<T>) -> Result<T> {
        self.transact(|db| {
            let board = Board {
                db,
                now: clock::now()?,
            };
            board.expire_leases()?;
            board.settle()?;
            let changes = db.total_changes();
            let result = work(&board)?;
            if db.total_changes() != changes {
                board.settle()?;
            }
            Ok(result)
        })
    }
}

impl Board<'_> {
    fn settle(&self) -> Result<()> {
        Ok(self.db.execute_batch(
            "UPDATE cards SET status = 'todo' WHERE status = 'blocked' AND NOT EXISTS (
                 SELECT 1 FROM blockers JOIN actions ON actions.id = action WHERE card = cards.id AND open);
             UPDATE cards SET status = iif(status = 'todo', 'ready', 'todo')
             WHERE status IN ('todo', 'ready') AND (status = 'ready') = (parked OR EXISTS (
                 SELECT 1 FROM dependencies JOIN cards AS other ON other.id = after
                 WHERE card = cards.id AND other.status != 'done'));",
        )?)
    }
}

//! The goals and the card that a turn works on, and what it has filed about them.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;

use super::actions::{Filed, HumanActions, Ledger, Row};
use super::board::{BoardTool, Ending};
use super::store::TaskStore;
use crate::trusted::sandbox::{HostInterface, Interfaces};
use crate::trusted::sync::lock;

/// Clones share one list of what has been filed.
#[derive(Clone)]
pub struct Assignment {
    pub(super) store: TaskStore,
    /// The keys of the goals that are due in this turn.
    goals: Vec<String>,
    /// The card that this turn holds.
    pub(super) card: Option<u32>,
    filings: Arc<Mutex<Filings>>,
}

#[derive(Clone, Default)]
pub struct Filings {
    /// The IDs of the rows that this turn filed, or ran into again.
    pub blockers: Vec<u32>,
    /// The agent asked for this ending. The card stays claimed until the turn is over.
    pub ending: Option<(Ending, String)>,
    /// A row or a card was added, closed or moved.
    pub changed_something: bool,
}

impl Assignment {
    pub fn new(store: TaskStore, goals: Vec<String>, card: Option<u32>) -> Self {
        Self {
            store,
            goals,
            card,
            filings: Arc::default(),
        }
    }

    /// A chat, a run or a call has no goal and holds no card.
    pub fn none(store: TaskStore) -> Self {
        Self::new(store, Vec::new(), None)
    }

    pub fn interfaces(&self) -> Interfaces {
        let actions: Arc<dyn HostInterface> = Arc::new(HumanActions(self.clone()));
        let board: Arc<dyn HostInterface> = Arc::new(BoardTool(self.clone()));
        Interfaces::from([
            ("human-action".to_owned(), actions),
            ("board".to_owned(), board),
        ])
    }

    pub fn filings(&self) -> MutexGuard<'_, Filings> {
        lock(&self.filings)
    }

    pub(super) fn file(&self, ledger: &mut Ledger, row: Row) -> Result<Filed> {
        let row = Row {
            goals: self.goals.clone(),
            ..row
        };
        let filed = ledger.file(row, &self.store)?;
        let mut filings = self.filings();
        filings.blockers.push(filed.id);
        filings.changed_something |= filed.is_new;
        Ok(filed)
    }
}

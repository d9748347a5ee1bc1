//! What the `human-action` and `board` interfaces and the approver share during one turn.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;

use super::actions::{Filed, HumanActions, Ledger, Row};
use super::board::{BoardTool, Ending};
use super::store::Store;
use crate::trusted::sandbox::{HostInterface, Interfaces};
use crate::trusted::sync::lock;

pub struct Desk {
    pub(super) store: Store,
    /// The keys of the goals that are due in this turn.
    pub(super) goals: Vec<String>,
    /// The card that this turn holds.
    pub(super) card: Option<u32>,
    tally: Mutex<Tally>,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    /// The IDs of the rows that this turn filed, or ran into again.
    pub blockers: Vec<u32>,
    /// What the agent wants for its card. It keeps the claim until the turn is over.
    pub ending: Option<(Ending, String)>,
    /// A row or a card was added, closed or moved.
    pub changed_something: bool,
}

impl Desk {
    pub fn new(store: Store, goals: Vec<String>, card: Option<u32>) -> Arc<Self> {
        Arc::new(Self {
            store,
            goals,
            card,
            tally: Mutex::default(),
        })
    }

    pub fn interfaces(self: &Arc<Self>) -> Interfaces {
        let actions: Arc<dyn HostInterface> = Arc::new(HumanActions(self.clone()));
        let board: Arc<dyn HostInterface> = Arc::new(BoardTool(self.clone()));
        Interfaces::from([
            ("human-action".to_owned(), actions),
            ("board".to_owned(), board),
        ])
    }

    pub(super) fn tally(&self) -> MutexGuard<'_, Tally> {
        lock(&self.tally)
    }

    pub(super) fn file(&self, ledger: &mut Ledger, row: Row) -> Result<Filed> {
        let row = Row {
            goals: self.goals.clone(),
            ..row
        };
        let filed = ledger.file(row, self.store.settings.max_open_actions)?;
        let mut tally = self.tally();
        tally.blockers.push(filed.id);
        tally.changed_something |= filed.is_new;
        Ok(filed)
    }
}

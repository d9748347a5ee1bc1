//! Pending Human Actions: the table in STATE.md, and the store behind it.

mod approvals;
mod cells;
mod filing;
mod guard;
mod layout;
mod ledger;
mod merge;
mod page;
mod row;
mod table;
mod tool;

use anyhow::{Result, ensure};
use jiff::Timestamp;

pub use filing::Filed;
pub use ledger::Ledger;
pub use ledger::forget_writers;
pub use row::{Decision, Row};
pub(super) use tool::HumanActions;

use super::files::STATE;
use super::store::TaskStore;
use crate::trusted::policy::Question;

impl TaskStore {
    /// This is false in most workspaces, where looking for rows should create no file.
    pub fn may_have_actions(&self) -> bool {
        self.exists() || self.workspace.join(STATE.name).symlink_metadata().is_ok()
    }

    /// The rows of the table, and warnings about it.
    pub fn listed_actions(&self) -> Result<(Vec<Row>, Vec<String>)> {
        match self.may_have_actions() {
            true => self.with_actions(|ledger| Ok((ledger.listed(), ledger.warnings.clone()))),
            false => Ok(Default::default()),
        }
    }

    /// A row, the request that is stored with it, and the time.
    pub fn action(
        &self,
        number: u32,
        must_be_open: bool,
    ) -> Result<(Row, Option<Question>, Timestamp)> {
        self.with_actions(|ledger| {
            let row = match must_be_open {
                true => ledger.find_open(number)?.clone(),
                false => ledger.find(number)?.clone(),
            };
            let question = ledger.question(row.id)?;
            Ok((row, question, ledger.now))
        })
    }

    /// Answers the row that was shown, unless another has its number by now. `first` runs once that
    /// is sure.
    pub fn answer_action(
        &self,
        shown: &Row,
        decision: Decision,
        note: Option<String>,
        first: impl FnOnce() -> Result<()>,
    ) -> Result<Row> {
        let number = shown.number;
        self.with_actions(|ledger| {
            ensure!(
                ledger.find_open(number)?.id == shown.id,
                "the table changed meanwhile; look at row {number} again"
            );
            first()?;
            ledger.answer(number, decision, note)?;
            Ok(ledger.find(number)?.clone())
        })
    }
}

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

pub use filing::Filed;
pub use ledger::Ledger;
pub use ledger::forget_writers;
pub use row::{Decision, Row};
pub(super) use tool::HumanActions;

use super::files::STATE;
use super::store::TaskStore;

impl TaskStore {
    /// This is false in most workspaces, where looking for rows should create no file.
    pub fn may_have_actions(&self) -> bool {
        self.exists() || self.workspace.join(STATE.name).symlink_metadata().is_ok()
    }
}

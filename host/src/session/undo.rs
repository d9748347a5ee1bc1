//! Taking a turn back.

use anyhow::Result;

use super::Context;
use crate::trusted::sandbox::Undone;

impl Context {
    pub fn undo(&self, conversation: &str, force: bool) -> Result<Undone> {
        let journals = self.journals();
        // An older STATE.md would look as if a person had deleted the newer rows of its table.
        let changed = journals.changed_by_last_turn(conversation)?;
        let _tables = self.tasks().keep_tables(&changed)?;
        match force {
            true => journals.force_undo(conversation),
            false => journals.undo(conversation),
        }
    }
}

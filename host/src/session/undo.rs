//! Taking a turn back.

use std::fmt;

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

impl fmt::Display for Undone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(turn) = self.turn else {
            return f.write_str("Nothing to undo.");
        };
        write!(f, "Undid turn {turn}:")?;
        for path in &self.paths {
            write!(f, "\n  {}", path.escape_debug())?;
        }
        self.restored.fmt(f)
    }
}

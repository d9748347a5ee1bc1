//! Taking a turn back.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;

use super::Context;
use crate::trusted::sandbox::Undone;

/// A build changes thousands, and the model is given this list too.
const NAMED_IN_A_FOLDER: usize = 20;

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
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        for path in &self.paths {
            let top = path.split('/').next().filter(|top| !top.is_empty());
            by_folder.entry(top.unwrap_or(path)).or_default().push(path);
        }
        for (top, paths) in by_folder {
            if paths.len() > NAMED_IN_A_FOLDER || top == ".git" && paths.len() > 1 {
                write!(f, "\n  {} paths in {}", paths.len(), top.escape_debug())?;
                continue;
            }
            for path in paths {
                write!(f, "\n  {}", path.escape_debug())?;
            }
        }
        self.restored.fmt(f)
    }
}

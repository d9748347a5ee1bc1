//! What a person is told unasked: what waits for them, and what is not set up.

use anyhow::Result;

use super::{Context, Session};
use crate::learning::Change;
use crate::tools::python;
use crate::wording::{Block, learned, models, one_line};

impl Session {
    /// What a conversation with a person starts with.
    pub fn greeting(&self) -> Vec<Block> {
        let context = &self.host.context;
        let notices = [
            models::caveat(self.model()),
            context.open_actions(),
            context.waiting_for_review("/review"),
        ];
        notices.into_iter().flatten().collect()
    }

    /// The drafts that were made in this workspace since the session started, each once.
    pub fn new_drafts(&mut self) -> Result<Vec<Change>> {
        let context = &self.host.context;
        let mut drafts = context.learning().store()?.drafts()?;
        drafts.retain(|Change { id, origin, .. }| {
            origin.at >= self.started
                && *origin.workspace == *context.workspace.as_os_str()
                && self.offered.insert(*id)
        });
        Ok(drafts)
    }
}

impl Context {
    /// `command` is how to review from here.
    pub fn waiting_for_review(&self, command: &str) -> Option<Block> {
        // A store that cannot be read has been reported by whatever needed it.
        let drafts = self.learning().store().and_then(|store| store.drafts());
        learned::waiting(&drafts.ok()?, command)
    }

    pub fn how_to_get_python(&self) -> Option<Block> {
        let is_missing = python::find(&self.home).is_none();
        is_missing.then(|| Block::Aside(python::HOW_TO_GET.into()))
    }

    fn open_actions(&self) -> Option<Block> {
        let mut rows = match self.tasks().listed_actions() {
            Ok((rows, _)) => rows,
            Err(error) => return Some(Block::Warning(one_line(&format!("{error:#}")))),
        };
        rows.retain(|row| row.open);
        let first = rows.first()?;
        let (number, impact, action) = (first.number, first.impact.name(), one_line(&first.action));
        let count = match rows.len() {
            1 => "1 pending human action".to_owned(),
            count => format!("{count} pending human actions"),
        };
        let action = console::truncate_str(&action, 80, "…");
        Some(Block::Warning(format!(
            "{count} (see `hotcell actions`): #{number} {impact} {action}"
        )))
    }
}

//! Tools that are too many to list. One joins the list when the model looks it up or calls it.

use anyhow::Result;

use super::Agent;
use super::turn::Turn;
use crate::conversation::{CallRecord, Conversation};
use crate::message::ToolSpec;
use crate::tools::servers::FIND_TOOLS;

/// Providers refuse a request with more than 128 tools.
const MOST_FOUND: usize = 50;

impl Agent {
    /// Takes the tools that wait to be looked up out of `tools`, and returns them.
    pub(super) fn take_unlisted(
        &self,
        tools: &mut Vec<ToolSpec>,
        conversation: &Conversation,
    ) -> Result<Vec<ToolSpec>> {
        let names = self.host.unlisted()?;
        let mut waiting = Vec::from_iter(tools.extract_if(.., |it| names.contains(&it.name)));
        // Those that were found keep their order, so that the prefix stays as it is.
        for listed in conversation.prefix().iter().flat_map(|it| &it.tools) {
            tools.extend(waiting.extract_if(.., |it| it.name == listed.name));
        }
        Ok(waiting)
    }
}

impl Turn<'_> {
    pub fn note_found(&mut self, call: &CallRecord) {
        let is_found = |tool: &mut ToolSpec| match &call.shown {
            Some(shown) if call.tool == FIND_TOOLS => {
                (shown.result.text()).contains(&format!("\n- {}:", tool.name))
            }
            _ => call.tool == tool.name,
        };
        self.tools.extend(self.unlisted.extract_if(.., is_found));
    }

    /// Many servers let a model call only what is in the list of tools, so the prefix must change.
    pub fn list_found(&mut self, listed_before: usize) -> Result<()> {
        if self.tools.len() == listed_before || self.conversation.is_fork() {
            return Ok(());
        }
        self.unlist_oldest()?;
        self.renew_sandbox_in_prefix()
    }

    /// No compaction shrinks the prefix, so what was found must not grow until no request fits.
    fn unlist_oldest(&mut self) -> Result<()> {
        let names = self.agent.host.unlisted()?;
        let mut found = Vec::from_iter(self.tools.extract_if(.., |it| names.contains(&it.name)));
        let size = |tool: &ToolSpec| tool.description.len() + tool.input_schema.to_string().len();
        let room = self.agent.window_bytes() / 4;
        while found.len() > MOST_FOUND
            || (found.len() > 1 && found.iter().map(size).sum::<usize>() > room)
        {
            self.unlisted.push(found.remove(0));
        }
        self.tools.extend(found);
        Ok(())
    }
}

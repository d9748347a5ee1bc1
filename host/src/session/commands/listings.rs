//! The commands that only show something.

use anyhow::Result;

use crate::learning::{Note, SearchBy};
use crate::session::Session;
use crate::wording::{Block, grants, learned, models};

const MEMORIES_LISTED: u32 = 100;
const MEMORIES_FOUND: usize = 20;

impl Session {
    pub(super) fn list_tools(&self) -> Result<Vec<Block>> {
        let rows = self.tools()?.into_iter().map(|(tool, _)| {
            let description = tool.description.replace('\n', " ");
            let first_sentence = description.split_inclusive(". ").next();
            vec![tool.name, first_sentence.unwrap_or_default().to_owned()]
        });
        let mut rows = Vec::from_iter(rows);
        rows.sort();
        let mut blocks = vec![Block::Table(&["Tool", "What it does"], rows)];
        blocks.extend(self.host.context.how_to_get_python());
        Ok(blocks)
    }

    /// Tools that can reach the same things share a heading.
    pub(super) fn list_grants(&self) -> Result<Vec<Block>> {
        let mut groups: Vec<(Vec<String>, Vec<String>)> = Vec::new();
        for (tool, held) in self.tools()? {
            let mut reach = grants::describe(&held);
            let asker = self.host.toolbox().tool(&tool.name)?.id();
            reach.extend(grants::for_the_conversation(
                self.conversation.flow().standing_yeses(&asker),
            ));
            match groups.iter_mut().find(|(_, known)| *known == reach) {
                Some((tools, _)) => tools.push(tool.name),
                None if reach.is_empty() => {}
                None => groups.push((vec![tool.name], reach)),
            }
        }
        let blocks = groups
            .into_iter()
            .flat_map(|(tools, reach)| [Block::Heading(tools.join(", ")), Block::Quote(reach)]);
        Ok(blocks.collect())
    }

    pub(super) fn list_changes(&self) -> Result<Vec<Block>> {
        let journals = self.host.context.journals();
        Ok(vec![match journals.diff(self.conversation.id(), None)? {
            diff if diff.is_empty() => Block::Text("This conversation has changed no file.".into()),
            diff => Block::Diff(diff),
        }])
    }

    pub(super) fn list_memories(&self, words: &str) -> Result<Vec<Block>> {
        let learning = self.host.context.learning();
        let store = learning.store()?;
        if !words.is_empty() {
            let entries = store.search(&learning.query(words, SearchBy::Both), MEMORIES_FOUND)?;
            return Ok(vec![learned::memories(
                &store.search_notes(words)?,
                &entries,
            )]);
        }
        let mut lines = store.lines(Note::User)?;
        lines.extend(store.lines(Note::Memory)?);
        let entries = store.entries(None, false, MEMORIES_LISTED)?;
        let mut blocks = vec![learned::memories(&lines, &entries)];
        if entries.len() == MEMORIES_LISTED as usize {
            let more = "These are the newest; `hotcell memory list --limit N` shows more.";
            blocks.push(Block::Aside(more.into()));
        }
        Ok(blocks)
    }

    pub(super) async fn list_models(&self, provider: &str) -> Result<Vec<Block>> {
        let served = self.context_for(provider).served_models(provider).await?;
        Ok(models::first_few(&served, provider))
    }
}

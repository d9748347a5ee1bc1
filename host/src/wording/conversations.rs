//! Stored conversations.

use std::path::{Path, PathBuf};

use super::{Block, one_line, relative};
use crate::conversation::{Conversation, Summary};
use crate::message::Part;
use crate::tasks::clock;

const RECAP_COLUMNS: usize = 200;

pub fn table(conversations: Vec<Summary>, workspace: &Path) -> Block {
    if conversations.is_empty() {
        return Block::Note(format!("No conversations in {} yet.", workspace.display()));
    }
    let rows = conversations.into_iter().map(|summary| {
        let updated = clock::to_minute(summary.updated);
        vec![summary.id, updated, summary.kind.to_string(), summary.title]
    });
    Block::Table(&["ID", "Updated", "Kind", "Title"], rows.collect())
}

/// Reminds the user where a conversation was left.
pub fn recap(conversation: &Conversation, changed: &[PathBuf], workspace: &Path) -> Vec<Block> {
    let asked = conversation.request().iter().find_map(|part| match part {
        Part::Typed(text) | Part::Pasted(text) => Some(text),
        _ => None,
    });
    let mut replies = conversation.latest_replies().map(|reply| &reply.text);
    let replied = replies.find(|text| !text.trim().is_empty());
    let changed = Vec::from_iter(changed.iter().map(|path| relative(path, workspace))).join(", ");
    let (id, turn) = (conversation.id(), conversation.turn());
    let mut blocks = vec![Block::Note(format!(
        "Going on with {id} after turn {turn}."
    ))];
    for (label, text) in [
        ("You", asked),
        ("Agent", replied),
        ("Changed", Some(&changed)),
    ] {
        if let Some(text) = text.and_then(|text| text.trim().lines().next()) {
            let line = format!("  {label}: {}", one_line(text));
            blocks.push(Block::Aside(
                console::truncate_str(&line, RECAP_COLUMNS, "…").into(),
            ));
        }
    }
    blocks
}

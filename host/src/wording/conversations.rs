//! Stored conversations.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::{Block, one_line, relative};
use crate::conversation::{Conversation, Summary};
use crate::message::{Message, Part};

const RECAP_COLUMNS: usize = 200;

pub fn table(conversations: Vec<Summary>, workspace: &Path) -> Block {
    if conversations.is_empty() {
        return Block::Note(format!("No conversations in {} yet.", workspace.display()));
    }
    let zone = TimeZone::system();
    let rows = conversations.into_iter().map(|summary| {
        let updated = summary.updated.to_zoned_datetime(zone.clone());
        let updated = updated.strftime("%Y-%m-%d %H:%M").to_string();
        vec![summary.id, updated, summary.kind.to_string(), summary.title]
    });
    Block::Table(&["ID", "Updated", "Kind", "Title"], rows.collect())
}

/// Reminds the user where a conversation was left.
pub fn recap(conversation: &Conversation, changed: &[PathBuf], workspace: &Path) -> Vec<Block> {
    let request = conversation.request();
    let asked = request.iter().find_map(|part| match part {
        Part::Typed(text) | Part::Pasted(text) => Some(text),
        _ => None,
    });
    let is_request =
        |message: &Message| matches!(message, Message::User { parts } if parts == request);
    let messages = conversation.messages().iter().rev();
    let replied = messages
        .take_while(|message| !is_request(message))
        .find_map(|message| match message {
            Message::Assistant(reply) if !reply.text.trim().is_empty() => Some(&reply.text),
            _ => None,
        });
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

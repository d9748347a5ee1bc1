//! Reminds the user where a conversation was left.

use anyhow::Result;

use crate::cli::{Context, terminal};
use crate::conversation::Conversation;
use crate::message::{Message, Part};
use crate::wording::relative;

const LINE_COLUMNS: usize = 200;

pub fn show(conversation: &Conversation, context: &Context) -> Result<()> {
    let (id, turn) = (conversation.id(), conversation.turn());
    terminal::note(format!("Going on with {id} after turn {turn}."));
    let asked = conversation.request().iter().find_map(|part| match part {
        Part::Typed(text) | Part::Pasted(text) => Some(text),
        _ => None,
    });
    let is_request = |message: &Message| matches!(message, Message::User { parts } if parts == conversation.request());
    let messages = conversation.messages().iter().rev();
    let replied = messages
        .take_while(|message| !is_request(message))
        .find_map(|message| match message {
            Message::Assistant(reply) if !reply.text.trim().is_empty() => Some(&reply.text),
            _ => None,
        });
    let changed = context.journals().changed(id)?;
    let changed = changed
        .iter()
        .map(|path| relative(path, &context.workspace));
    let changed = Some(Vec::from_iter(changed).join(", ")).filter(|list| !list.is_empty());
    for (label, text) in [
        ("You", asked),
        ("Agent", replied),
        ("Changed", changed.as_ref()),
    ] {
        if let Some(text) = text.and_then(|text| text.trim().lines().next()) {
            let line = format!("  {label}: {}", terminal::one_line(text));
            terminal::aside(console::truncate_str(&line, LINE_COLUMNS, "…"));
        }
    }
    Ok(())
}

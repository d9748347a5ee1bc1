//! Token counts where the server gives none, and a check on those that it gives.

use crate::message::{Message, Usage};
use crate::model::Request;
use crate::model::history::HistoryText;

/// Keeps the limits and compaction working with a server that counts nothing, or a stream that breaks.
pub fn estimate(request_bytes: usize, reply_bytes: usize) -> Usage {
    let tokens = |bytes: usize| bytes.div_ceil(4) as u64;
    Usage {
        input_tokens: tokens(request_bytes),
        output_tokens: tokens(reply_bytes),
        ..Usage::default()
    }
}

/// The words in `request`, if the server counted so few tokens that it must have left some out.
///
/// Bytes would not show it, since a run of spaces can be one token. But no tokenizer makes one
/// token of two words, save for a few such as "it's".
pub fn words_beyond(counted: u64, request: Request, request_bytes: usize) -> Option<u64> {
    // Most requests pass this, and are spared a reading of the whole conversation.
    if counted == 0 || counted.saturating_mul(5) >= request_bytes as u64 {
        return None;
    }
    let in_tools = request.tools.iter().map(|tool| words(&tool.description));
    let in_messages = request.messages.iter().map(|message| match message {
        Message::User { parts } => words(&HistoryText::Parts(parts).to_string()),
        Message::Assistant(reply) => words(&reply.text),
        Message::Tool { result, .. } => words(&result.to_string()),
    });
    let sent = words(request.system) + in_tools.chain(in_messages).sum::<u64>();
    (counted < sent / 5 * 4).then_some(sent)
}

fn words(text: &str) -> u64 {
    let runs = text.split(|letter: char| !letter.is_alphanumeric());
    runs.filter(|run| !run.is_empty()).count() as u64
}

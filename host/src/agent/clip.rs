//! Cuts a long text down to its head and tail, around a note of what is missing.

use anyhow::Result;
use serde_json::{Value, json};

use super::Agent;
use crate::config::Prompts;
use crate::conversation::BYTES_A_TOKEN;
use crate::message::{Envelope, Status};

/// With less room than this, only the note would fit.
const SMALLEST: usize = 256;

impl Agent {
    pub(super) fn window_bytes(&self) -> usize {
        self.model.context_window().saturating_mul(BYTES_A_TOKEN) as usize
    }

    /// The most bytes of one result that the model gets. This is at most a quarter of the window.
    pub(super) fn result_room(&self) -> usize {
        let limit = self.limits.shown_result_kib.saturating_mul(1024);
        limit.min(self.window_bytes() / 4)
    }

    pub(super) fn clip(&self, text: &str, room: usize) -> Result<String> {
        clip(&self.prompts, text, room, None)
    }
}

pub fn clip_envelope(prompts: &Prompts, envelope: &Envelope, room: usize) -> Result<Envelope> {
    let text = clip(prompts, envelope.text(), room, None)?;
    let clipped = Envelope::new(envelope.tool(), envelope.status(), &text);
    Ok(clipped.with_images(envelope.images().to_vec()))
}

/// A tool's result as a model gets it, in at most `room` bytes.
pub fn show(
    prompts: &Prompts,
    room: usize,
    (tool, arguments): (&str, &Value),
    status: Status,
    text: &str,
) -> Result<Envelope> {
    let whole = Envelope::new(tool, status, text);
    if whole.text().len() <= room {
        return Ok(whole);
    }
    let text = clip(prompts, whole.text(), room, Some((tool, arguments)))?;
    Ok(Envelope::new(tool, status, &text))
}

/// Given the tool and arguments of a call, the note says how to get the rest from that tool.
fn clip(
    prompts: &Prompts,
    text: &str,
    room: usize,
    call: Option<(&str, &Value)>,
) -> Result<String> {
    let room = room.max(SMALLEST);
    if text.len() <= room {
        return Ok(text.to_owned());
    }
    let note = |head: &str, tail: &str| {
        let missing = &text[head.len()..text.len() - tail.len()];
        let first_line = head.matches('\n').count() + 1;
        // Where a line is cut in two, a file can be read on only from a byte of that line.
        let asked = |name: &str| {
            let given = call.and_then(|(_, arguments)| arguments.get(name));
            given
                .and_then(|value| value.to_string().trim_matches('"').parse().ok())
                .unwrap_or(1_usize)
                .max(1)
        };
        let column = match head.rfind('\n') {
            Some(end) => head.len() - end,
            None => asked("column") + head.len(),
        };
        let values = json!({
            "tool": call.map(|(tool, _)| tool),
            "offset": asked("offset").saturating_add(first_line - 1),
            "column": column,
            "bytes": missing.len(),
            "first_line": first_line,
            "last_line": first_line + missing.lines().count() - 1,
        });
        prompts.render("agent/clipped.md", values)
    };
    // The numbers in the real note may have a few more digits.
    let spare = note("", "")?.len() + 16;
    let (head, tail) = head_and_tail(text, room.saturating_sub(spare));
    Ok(format!("{head}\n{}\n{tail}", note(head, tail)?.trim()))
}

/// Takes two thirds of `room` from the start and the rest from the end, in whole lines where that
/// loses little.
fn head_and_tail(text: &str, room: usize) -> (&str, &str) {
    let head = &text[..text.floor_char_boundary(room / 3 * 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - room / 3)..];
    let head_end = head.rfind('\n').filter(|&at| at > head.len() / 2);
    let tail_start = tail.find('\n').filter(|&at| at < tail.len() / 2);
    (
        head_end.map_or(head, |at| &head[..=at]),
        tail_start.map_or(tail, |at| &tail[at + 1..]),
    )
}

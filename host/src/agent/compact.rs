//! Makes room in the window by putting a summary in place of the older messages.
//!
//! The summary retells tool output, so it goes in an envelope. What the user asked must still be
//! obeyed, so it is carried over word for word, outside the envelope.

use anyhow::{Result, bail};
use serde_json::json;

use super::clip_envelope;
use super::turn::Turn;
use crate::conversation::{BYTES_A_TOKEN, Record};
use crate::message::{Envelope, Event, Message, Part, Status};
use crate::model::{ModelError, Request};

const NEARLY_FULL_PERCENT: u64 = 80;
/// Each try halves the transcript that the summariser is sent.
const SUMMARY_TRIES: u32 = 4;

impl Turn<'_> {
    pub async fn compact_if_nearly_full(&mut self) -> Result<()> {
        if !self.compaction_helps || !self.is_nearly_full() {
            return Ok(());
        }
        let window = self.agent.window_bytes();
        let messages = self.conversation.messages();
        let cut = start_of_recent(messages, window);
        if holds_a_reply(&messages[..cut]) {
            self.compact(cut, window, true).await?;
            self.compaction_helps = !self.is_nearly_full();
        }
        Ok(())
    }

    /// After a step's first overflow the recent messages are kept. After its second they are
    /// summarised too.
    pub async fn compact_after_overflow(&mut self, overflows: u32) -> Result<bool> {
        // The provider has shown that its window is smaller than the request, whatever was configured.
        let request = self.conversation.tokens().saturating_mul(BYTES_A_TOKEN) as usize;
        let window = self.agent.window_bytes().min(request);
        let messages = self.conversation.messages();
        let recent = start_of_recent(messages, window);
        let cut = match overflows {
            1 if holds_a_reply(&messages[..recent]) => recent,
            1 | 2 => start_of_unanswered(messages),
            _ => 0,
        };
        Ok(cut > 0 && self.compact(cut, window, true).await?)
    }

    pub async fn compact_on_request(&mut self) -> Result<bool> {
        let messages = self.conversation.messages();
        let (cut, window) = (start_of_unanswered(messages), self.agent.window_bytes());
        Ok(holds_a_reply(messages) && self.compact(cut, window, false).await?)
    }

    fn is_nearly_full(&self) -> bool {
        let window = self.agent.model.context_window();
        self.conversation.tokens().saturating_mul(100) > window.saturating_mul(NEARLY_FULL_PERCENT)
    }

    /// Replaces the messages before `cut` with a summary. `window` is in bytes. Returns false if it
    /// was cancelled.
    async fn compact(&mut self, cut: usize, window: usize, mid_turn: bool) -> Result<bool> {
        (self.agent.events)(Event::Compacting);
        let tokens_before = self.conversation.tokens();
        let (old, kept) = self.conversation.messages().split_at(cut);
        let Some(summary) = self.summarise(old, window).await? else {
            return Ok(false);
        };
        let request = self.conversation.request();
        let is_request =
            |message: &Message| matches!(message, Message::User { parts } if parts == request);
        let lost_request = mid_turn && !kept.iter().any(is_request);
        let parts = self.stand_in(
            &summary,
            old,
            if lost_request { request } else { &[] },
            window,
        )?;
        let kept = kept.len();
        self.conversation
            .append(Record::Compaction { parts, kept })?;
        self.renew_sandbox_in_prefix()?;
        if mid_turn {
            self.tell_of_new_day()?;
        }
        let tokens_after = self.conversation.tokens();
        (self.agent.events)(Event::Compacted {
            tokens_before,
            tokens_after,
        });
        Ok(true)
    }

    /// The summariser is offered no tools, and gets the messages as one piece of data.
    async fn summarise(&self, old: &[Message], window: usize) -> Result<Option<String>> {
        let prompts = &self.agent.prompts;
        let words = (window / 8 / 7).clamp(50, 1500);
        let system = prompts.render("agent/summarise.md", json!({ "words": words }))?;
        for attempt in 1..=SUMMARY_TRIES {
            let transcript = self.transcript(old, window >> attempt)?;
            let messages = [Message::User {
                parts: vec![Part::Data(transcript)],
            }];
            let request = Request {
                system: &system,
                messages: &messages,
                tools: &[],
            };
            match self.complete(request, false).await.transpose() {
                Ok(Some(done)) if done.reply.text.trim().is_empty() => {
                    bail!("cannot compact the conversation: the model's summary is empty")
                }
                Err(ModelError::Overflow(_)) => {}
                done => return Ok(done?.map(|done| done.reply.text)),
            }
        }
        bail!(
            "cannot compact the conversation: even a short excerpt does not fit the model's window"
        )
    }

    /// Clips the longest messages first, so that every message is represented.
    fn transcript(&self, old: &[Message], room: usize) -> Result<Envelope> {
        let agent = &self.agent;
        let each = fair_share(old.iter().map(Message::size).collect(), room);
        let mut entries = Vec::new();
        for message in old {
            entries.push(match message {
                Message::User { parts } => {
                    let text: Vec<_> = parts.iter().map(Part::to_string).collect();
                    ("user", agent.clip(&text.join("\n"), each)?)
                }
                Message::Assistant(reply) => {
                    let calls = reply
                        .calls
                        .iter()
                        .map(|call| format!("\n{}({})", call.name, call.arguments));
                    let text = reply.text.clone() + &calls.collect::<String>();
                    ("assistant", agent.clip(text.trim(), each)?)
                }
                Message::Tool { result, .. } => (
                    "tool",
                    clip_envelope(&agent.prompts, result, each)?.to_string(),
                ),
            });
        }
        let text = agent
            .prompts
            .render("agent/transcript.md", json!({ "entries": entries }))?;
        // The speakers' labels and the envelopes' tags take some room beyond the messages
        // themselves.
        let text = agent.clip(&text, room + room / 4)?;
        Ok(Envelope::new("transcript", Status::Ok, &text))
    }

    /// Builds the message that replaces `old`: the summary, the user's latest typed words, and the
    /// current request.
    fn stand_in(
        &self,
        summary: &str,
        old: &[Message],
        request: &[Part],
        window: usize,
    ) -> Result<Vec<Part>> {
        let agent = &self.agent;
        let heading = |section: &str| -> Result<Part> {
            let text = agent
                .prompts
                .render("agent/compacted.md", json!({ "section": section }))?;
            Ok(Part::Host(text.trim().to_owned()))
        };
        let summary = Envelope::new("summary", Status::Ok, &agent.clip(summary, window / 6)?);
        let mut parts = vec![heading("summary")?, Part::Data(summary)];
        let earlier = latest_typed(old, request, window / 16);
        if !earlier.is_empty() {
            parts.push(heading("earlier")?);
            parts.extend(earlier);
        }
        if !request.is_empty() {
            parts.push(heading("request")?);
        }
        for part in request {
            parts.push(match part {
                Part::Data(data) => Part::Data(clip_envelope(&agent.prompts, data, window / 8)?),
                Part::Pasted(text) => Part::Pasted(agent.clip(text, window / 8)?),
                Part::Typed(_) | Part::Host(_) => part.clone(),
            });
        }
        Ok(parts)
    }
}

/// Finds the first message to keep. It is never a result, since a result must stay with its call.
fn start_of_recent(messages: &[Message], window: usize) -> usize {
    let total: usize = messages.iter().map(Message::size).sum();
    let mut start = start_of_unanswered(messages);
    let mut size = 0;
    // The last step gets more room, since the model has not yet seen its results.
    let mut room = window / 3;
    for (index, message) in messages.iter().enumerate().rev() {
        size += message.size();
        if size > room {
            break;
        }
        match message {
            Message::Tool { .. } => {}
            Message::User { .. } => start = index,
            Message::Assistant(_) => (start, room) = (index, (window / 4).min(total / 2)),
        }
    }
    start
}

/// A last message from the user has not been answered yet, so it is never summarised.
fn start_of_unanswered(messages: &[Message]) -> usize {
    messages.len() - usize::from(matches!(messages.last(), Some(Message::User { .. })))
}

fn holds_a_reply(messages: &[Message]) -> bool {
    messages
        .iter()
        .any(|message| matches!(message, Message::Assistant(_)))
}

/// The largest size to which the longer items can be clipped so that all fit in `room`.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, &size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

/// Returns as many of the user's latest typed messages as fit in `room`, oldest first.
fn latest_typed(old: &[Message], except: &[Part], mut room: usize) -> Vec<Part> {
    let parts = old.iter().flat_map(|message| match message {
        Message::User { parts } => parts.as_slice(),
        _ => &[],
    });
    let mut typed = Vec::new();
    for part in parts.rev() {
        if matches!(part, Part::Typed(_)) && part.size() <= room && !except.contains(part) {
            room -= part.size();
            typed.push(part.clone());
        }
    }
    typed.reverse();
    typed
}

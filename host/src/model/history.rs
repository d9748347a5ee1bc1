//! A conversation in the shape that every provider accepts.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::{self, Display};

use anyhow::Result;
use rand::distr::{Alphanumeric, SampleString};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::config::Prompts;
use crate::message::{Envelope, Message, Part, Reply, ToolCall};
use crate::trusted::Image;

const LONGEST_NAME: usize = 64;

pub enum HistoryEntry<'a> {
    User(HistoryText<'a>),
    Assistant(&'a Reply),
    Result {
        call: &'a ToolCall,
        text: HistoryText<'a>,
    },
}

#[derive(Clone, Copy)]
pub enum HistoryText<'a> {
    Plain(&'a str),
    Parts(&'a [Part]),
    Enveloped(&'a Envelope),
}

/// The host's words that stand in for, or beside, what a model cannot be sent as it is.
pub struct Notes {
    missing_result: String,
    no_images: String,
    pub images_follow: String,
}

impl Notes {
    pub fn new(prompts: &Prompts) -> Result<Self> {
        let note = |name| prompts.render(&format!("model/{name}.md"), json!({}));
        Ok(Self {
            missing_result: note("missing-result")?,
            no_images: note("no-images")?,
            images_follow: note("images-follow")?,
        })
    }
}

/// Each call is followed at once by its result, or by a note if it has none.
/// Blank messages, and results whose call is gone, are left out.
pub fn entries<'a>(
    messages: &'a [Message],
    notes: &'a Notes,
    takes_images: bool,
) -> Vec<HistoryEntry<'a>> {
    let mut entries = Vec::with_capacity(messages.len());
    let note_on = |messages: &[Message]| {
        let is_due = !takes_images && images_in(messages).next().is_some();
        is_due.then_some(HistoryEntry::User(HistoryText::Plain(&notes.no_images)))
    };
    let missing = HistoryText::Plain(&notes.missing_result);
    for step in messages.chunk_by(|_, next| !matches!(next, Message::Assistant(_))) {
        if let Some(Message::Assistant(reply)) = step.first()
            && !(reply.calls.is_empty() && reply.text.trim().is_empty())
        {
            entries.push(HistoryEntry::Assistant(reply));
            entries.extend(reply.calls.iter().map(|call| HistoryEntry::Result {
                call,
                text: result_of(call, step).map_or(missing, HistoryText::Enveloped),
            }));
            let mut before_the_user = step.split(|message| matches!(message, Message::User { .. }));
            entries.extend(before_the_user.next().and_then(note_on));
        }
        for message in step {
            if let Message::User { parts } = message
                && !parts.iter().all(is_blank)
            {
                entries.push(HistoryEntry::User(HistoryText::Parts(parts)));
                entries.extend(note_on(std::slice::from_ref(message)));
            }
        }
    }
    entries
}

pub fn images_in(messages: &[Message]) -> impl Iterator<Item = &Image> {
    messages.iter().flat_map(|message| match message {
        Message::User { parts } => HistoryText::Parts(parts).images(),
        Message::Tool { result, .. } => HistoryText::Enveloped(result).images(),
        Message::Assistant(_) => Vec::new(),
    })
}

impl<'a> HistoryText<'a> {
    pub fn images(self) -> Vec<&'a Image> {
        let of_part = |part: &'a Part| match part {
            Part::Data(envelope) => envelope.images(),
            _ => &[],
        };
        match self {
            Self::Plain(_) => Vec::new(),
            Self::Parts(parts) => parts.iter().flat_map(of_part).collect(),
            Self::Enveloped(envelope) => envelope.images().iter().collect(),
        }
    }
}

fn result_of<'a>(call: &ToolCall, step: &'a [Message]) -> Option<&'a Envelope> {
    step.iter().find_map(|message| match message {
        Message::Tool { call_id, result } if *call_id == call.id => Some(result),
        _ => None,
    })
}

fn is_blank(part: &Part) -> bool {
    match part {
        Part::Typed(text) | Part::Pasted(text) | Part::Host(text) => text.trim().is_empty(),
        Part::Data(_) => false,
    }
}

/// A paste among typed words, which have their own spaces around it.
fn is_one_sentence(before: &Part, after: &Part) -> bool {
    match (before, after) {
        (Part::Typed(typed), Part::Pasted(_)) => typed.ends_with(char::is_whitespace),
        (Part::Pasted(_), Part::Typed(typed)) => typed.starts_with(char::is_whitespace),
        _ => false,
    }
}

impl Display for HistoryText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(text) => f.write_str(text),
            Self::Enveloped(envelope) => envelope.fmt(f),
            Self::Parts(parts) => parts.iter().enumerate().try_for_each(|(index, part)| {
                let is_joined = index == 0 || is_one_sentence(&parts[index - 1], part);
                write!(f, "{}{part}", if is_joined { "" } else { "\n\n" })
            }),
        }
    }
}

impl Serialize for HistoryText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A model can make up a name that its provider then refuses to be sent.
pub fn sendable_name(call: &ToolCall) -> &str {
    if is_name(&call.name) {
        &call.name
    } else {
        "unknown_tool"
    }
}

/// Providers refuse a past call whose arguments are not a JSON object.
pub fn sendable_arguments(call: &ToolCall) -> Cow<'_, str> {
    if is_object(&call.arguments) {
        Cow::Borrowed(&call.arguments)
    } else {
        Cow::Owned(json!({"unparsed": call.arguments}).to_string())
    }
}

/// It reads the strings too, since half a surrogate pair in one is refused as well.
pub fn is_object(text: &str) -> bool {
    let text = text.trim();
    text.starts_with('{')
        && text.ends_with('}')
        && serde_json::from_str::<serde_json::Value>(text).is_ok()
}

pub fn call_ids(messages: &[Message]) -> impl Iterator<Item = &str> {
    let calls = messages.iter().flat_map(|message| match message {
        Message::Assistant(reply) => reply.calls.as_slice(),
        _ => &[],
    });
    calls.map(|call| call.id.as_str())
}

/// Gives each new call arguments, and a valid id that is not in `messages` or `older_ids`.
pub fn admit_calls(calls: &mut [ToolCall], messages: &[Message], older_ids: &HashSet<String>) {
    let mut taken: HashSet<&str> = call_ids(messages).collect();
    for call in calls {
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".into();
        }
        if !is_name(&call.id) || taken.contains(call.id.as_str()) || older_ids.contains(&call.id) {
            // Nine letters and digits is the one form that Mistral's templates accept.
            call.id = Alphanumeric.sample_string(&mut rand::rng(), 9);
        }
        taken.insert(&call.id);
    }
}

fn is_name(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    (1..=LONGEST_NAME).contains(&text.len()) && text.bytes().all(allowed)
}

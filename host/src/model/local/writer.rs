//! Writes one reply, always with the likeliest token that is allowed.

use anyhow::{Result, bail, ensure};
use tokio::sync::mpsc::UnboundedSender;

use super::call_grammar::{self, NoCall, OPENING, Signature};
use super::engine::{Engine, Reader};
use super::prompt::Prompt;
use super::vocabulary::Vocabulary;
use crate::message::{ToolCall, Usage};
use crate::model::{Completion, ModelError};

/// Prompt tokens read between two looks at whether the reply is still wanted.
const BATCH: usize = 128;
/// A request that leaves less room than this for the reply is an overflow.
const LEAST_OUTPUT: usize = 64;

/// In tokens.
#[derive(Clone, Copy)]
pub struct ReplyLimits {
    pub window: usize,
    pub output: usize,
}

/// Gets the reply's text in pieces. Closing it stops the writing.
type Listener = UnboundedSender<String>;

pub fn write(
    engine: &mut Engine,
    prompt: &Prompt,
    limits: ReplyLimits,
    listener: &Listener,
) -> Result<Completion> {
    let (tokens, preamble_length) = tokenise(&engine.vocabulary, prompt)?;
    let room = limits.window.saturating_sub(tokens.len());
    if room < LEAST_OUTPUT {
        let detail = format!(
            "it has {} tokens, and the window {}",
            tokens.len(),
            limits.window
        );
        bail!(ModelError::Overflow(detail));
    }

    let mut reader = engine.resume(&tokens);
    let cached_tokens = reader.tokens.len() as u64;
    for end in [preamble_length, tokens.len()] {
        if let Some(unread @ [_, ..]) = tokens.get(reader.tokens.len()..end) {
            for batch in unread.chunks(BATCH) {
                read(&mut reader, batch, listener)?;
            }
            engine.checkpoints.push(reader.clone());
        }
    }
    tracing::debug!(
        tokens = tokens.len(),
        cached_tokens,
        "the local model has read the prompt"
    );

    let mut draft = ReplyDraft {
        vocabulary: &engine.vocabulary,
        tools: &prompt.tools,
        tokens: Vec::new(),
    };
    let mut completion = draft.write(&mut reader, room.min(limits.output), listener)?;
    completion.usage = Usage {
        input_tokens: tokens.len() as u64,
        cached_tokens,
        output_tokens: draft.tokens.len() as u64,
        cost: None,
    };
    tracing::debug!(
        tokens = draft.tokens.len(),
        "the local model has written its reply"
    );
    engine.checkpoints.push(reader);
    Ok(completion)
}

/// The prompt's tokens, and how many of them are its preamble.
fn tokenise(vocabulary: &Vocabulary, prompt: &Prompt) -> Result<(Vec<u32>, usize)> {
    let mut tokens = vocabulary.beginning();
    for turn in &prompt.preamble {
        vocabulary.push_turn(turn, &mut tokens)?;
    }
    let preamble_length = tokens.len();
    for turn in &prompt.conversation {
        vocabulary.push_turn(turn, &mut tokens)?;
    }
    vocabulary.push_opening("assistant", &mut tokens)?;
    Ok((tokens, preamble_length))
}

fn read(reader: &mut Reader, tokens: &[u32], listener: &Listener) -> Result<()> {
    ensure!(!listener.is_closed(), "the reply is no longer wanted");
    reader.read(tokens)
}

struct ReplyDraft<'a> {
    vocabulary: &'a Vocabulary,
    tools: &'a [Signature],
    tokens: Vec<u32>,
}

impl ReplyDraft<'_> {
    fn write(
        &mut self,
        reader: &mut Reader,
        most_tokens: usize,
        listener: &Listener,
    ) -> Result<Completion> {
        let mut completion = Completion::default();
        loop {
            let next = reader.best_token(|token| self.allows(token));
            let next = next.filter(|&token| !self.vocabulary.ends_turn(token));
            self.tokens.extend(next);
            let text = self.vocabulary.decode(&self.tokens);
            let (said, call) = self.split(&text);
            completion.reply.calls.extend(call.and_then(Result::ok));
            let is_whole = next.is_none() || !completion.reply.calls.is_empty();
            completion.truncated = !is_whole && self.tokens.len() >= most_tokens;
            let next = next.filter(|_| !is_whole && !completion.truncated);

            let shown = &mut completion.reply.text;
            let said = if next.is_some() { settled(said) } else { said };
            if let Some(more) = said
                .strip_prefix(shown.as_str())
                .filter(|more| !more.is_empty())
            {
                listener.send(more.into())?;
                shown.push_str(more);
            }
            match next {
                Some(token) => read(reader, &[token], listener)?,
                None => return Ok(completion),
            }
        }
    }

    fn allows(&self, token: u32) -> bool {
        let text = self
            .vocabulary
            .decode(&[&self.tokens[..], &[token]].concat());
        match self.split(&text) {
            (_, None) => true,
            (_, Some(call)) => call != Err(NoCall::Ever) && !self.vocabulary.ends_turn(token),
        }
    }

    /// What is said to the user, and the call after it if one has begun.
    fn split<'t>(&self, text: &'t str) -> (&'t str, Option<Result<ToolCall, NoCall>>) {
        match text.split_once(OPENING).filter(|_| !self.tools.is_empty()) {
            Some((said, call)) => (said, Some(call_grammar::parse(call, self.tools))),
            None => (text, None),
        }
    }
}

/// Leaves out an end that may be half a character, or the start of a call.
fn settled(text: &str) -> &str {
    let text = text.trim_end_matches(char::REPLACEMENT_CHARACTER);
    match text.rfind('<') {
        Some(start) if OPENING.starts_with(&text[start..]) => &text[..start],
        _ => text,
    }
}

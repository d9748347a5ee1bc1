//! The prompt: line editing, history, completion, and telling what was pasted from what was typed.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use console::style;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Event, EventContext, EventHandler,
    KeyCode, KeyEvent, Modifiers, RepeatCount,
};

use super::complete::Completions;
use crate::cli::terminal;
use crate::message::{Origin, Text};
use crate::trusted::sync::lock;

const PROMPT: &str = "❯ ";
const HISTORY_LINES: usize = 1000;

pub enum Entered {
    Line {
        text: String,
        parts: Vec<Text>,
    },
    /// The user pressed Ctrl-C.
    Cancelled,
    /// The user pressed Ctrl-D.
    End,
}

/// A line, and the pieces of it that were pasted.
#[derive(Clone, Default)]
pub struct TypedLine {
    pub text: String,
    pastes: Vec<String>,
}

impl TypedLine {
    pub fn paste(&mut self, pasted: &str) {
        let pasted = pasted.replace("\r\n", "\n").replace('\r', "\n");
        let pasted = pasted.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "");
        self.text += &pasted;
        self.pastes.extend(is_prose(&pasted).then_some(pasted));
    }

    /// Makes one draft of several, with each on a line of its own.
    pub fn join(drafts: impl IntoIterator<Item = Self>) -> Self {
        let drafts = drafts.into_iter().filter(|draft| !draft.text.is_empty());
        let (lines, pastes): (Vec<_>, Vec<_>) = drafts.map(|it| (it.text, it.pastes)).unzip();
        Self {
            text: lines.join("\n"),
            pastes: pastes.concat(),
        }
    }

    pub fn texts(&self) -> Vec<Text> {
        split(&self.text, &self.pastes)
    }
}

/// Pasting a lone link, path or name is how people type those.
fn is_prose(pasted: &str) -> bool {
    pasted.trim().contains(char::is_whitespace) || !pasted.is_ascii()
}

pub struct Editor {
    editor: rustyline::Editor<Completions, DefaultHistory>,
    history: PathBuf,
    keys: KeyWatcher,
}

impl Editor {
    pub fn new(history: PathBuf, completions: Completions) -> Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_LINES)?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .build();
        let mut editor = rustyline::Editor::with_config(config)?;
        editor.set_helper(Some(completions));
        let keys = KeyWatcher::default();
        editor.bind_sequence(
            Event::Any,
            EventHandler::Conditional(Box::new(keys.clone())),
        );
        // There is no history file before the first message.
        let _ = editor.load_history(&history);
        Ok(Self {
            editor,
            history,
            keys,
        })
    }

    /// Blocks until the user has entered something.
    pub fn read(&mut self, draft: TypedLine) -> Result<Entered> {
        let prompt = (PROMPT, style(PROMPT).cyan().bold().to_string());
        self.keys.pastes().finished = draft.pastes;
        let read = || {
            self.editor
                .readline_with_initial(&prompt, (&draft.text, ""))
        };
        let line = terminal::exclusively(read);
        let pastes = std::mem::take(&mut *self.keys.pastes()).finished;
        let text = match line {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => return Ok(Entered::Cancelled),
            Err(ReadlineError::Eof) => return Ok(Entered::End),
            Err(error) => return Err(error.into()),
        };
        // A paste that came back from the history would pass for typed.
        if pastes.is_empty() && self.editor.add_history_entry(&text)? {
            self.save_history();
        }
        let parts = split(&text, &pastes);
        Ok(Entered::Line { text, parts })
    }

    fn save_history(&mut self) {
        let _ = self.history.parent().map(std::fs::create_dir_all);
        if let Err(error) = self.editor.append_history(&self.history) {
            tracing::warn!("cannot write {}: {error}", self.history.display());
        }
    }
}

/// If a paste was edited or moved, nothing in the line counts as the user's own words.
fn split(line: &str, pastes: &[String]) -> Vec<Text> {
    let (mut parts, mut rest) = (Vec::new(), line);
    for paste in pastes {
        let Some((before, after)) = rest.split_once(paste.as_str()) else {
            return vec![Text::new(Origin::Pasted, line)];
        };
        parts.extend([
            Text::new(Origin::Typed, before),
            Text::new(Origin::Pasted, paste),
        ]);
        rest = after;
    }
    parts.push(Text::new(Origin::Typed, rest));
    parts.retain(|part| !part.to_string().trim().is_empty());
    parts
}

#[derive(Default)]
struct Pastes {
    finished: Vec<String>,
    /// The latest paste began at this offset in the line.
    start: Option<usize>,
}

/// Sees each key before it takes effect. A paste is the text that the line has gained when the next
/// key comes.
#[derive(Clone, Default)]
struct KeyWatcher(Arc<Mutex<Pastes>>);

impl KeyWatcher {
    fn pastes(&self) -> MutexGuard<'_, Pastes> {
        lock(&self.0)
    }
}

impl ConditionalEventHandler for KeyWatcher {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, line: &EventContext) -> Option<Cmd> {
        let mut pastes = self.pastes();
        let pasted = pastes
            .start
            .take()
            .and_then(|start| line.line().get(start..line.pos()));
        if let Some(pasted) = pasted.filter(|pasted| is_prose(pasted)) {
            pastes.finished.push(pasted.to_owned());
        }
        match *event.get(0)? {
            KeyEvent(KeyCode::BracketedPasteStart, _) => pastes.start = Some(line.pos()),
            KeyEvent(KeyCode::Enter, Modifiers::ALT) => return Some(Cmd::Newline),
            _ => {}
        }
        None
    }
}

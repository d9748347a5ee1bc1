//! Reads what is typed during a turn, so that it can steer the turn and is never lost.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::editor::TypedLine;
use crate::agent::Steering;
use crate::cli::terminal;

/// An Esc with nothing behind it for this long is the key, and not the start of a sequence.
const GLANCE: Duration = Duration::from_millis(50);
/// The rest of a paste must not reach the prompt, where it would pass for typing.
const LONGEST_PASTE: Duration = Duration::from_secs(2);
const PASTE_START: &str = "\x1b[200~";
const PASTE_END: &str = "\x1b[201~";

pub struct Typing {
    stop: Arc<AtomicBool>,
    reader: JoinHandle<Keyboard>,
}

/// What the turn has not read.
#[derive(Default)]
pub struct Unread {
    /// Lines that were entered, oldest first.
    pub entered: Vec<TypedLine>,
    pub unfinished: TypedLine,
}

struct Keyboard {
    steering: Steering,
    cancel: CancellationToken,
    /// Whether a line is for chat itself, and so waits for the end of the turn.
    is_command: fn(&str) -> bool,
    /// Bytes that are not yet a whole key or paste.
    pending: Vec<u8>,
    line: TypedLine,
    steered: Vec<TypedLine>,
    /// A command, and every line after it.
    waiting: Vec<TypedLine>,
}

impl Typing {
    /// `line` is what was left unfinished before this turn.
    pub fn start(
        line: TypedLine,
        steering: Steering,
        cancel: CancellationToken,
        is_command: fn(&str) -> bool,
    ) -> Self {
        let keyboard = Keyboard {
            steering,
            cancel,
            is_command,
            line,
            pending: Vec::new(),
            steered: Vec::new(),
            waiting: Vec::new(),
        };
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let reader = thread::spawn(move || keyboard.read_until(&stopped));
        Self { stop, reader }
    }

    pub fn finish(self) -> Unread {
        self.stop.store(true, Ordering::Relaxed);
        let Ok(mut keyboard) = self.reader.join() else {
            return Unread::default();
        };
        terminal::show_typing("");
        let read = keyboard.steered.len() - keyboard.steering.take().len();
        let mut entered = keyboard.steered.split_off(read);
        entered.extend(keyboard.waiting);
        Unread {
            entered,
            unfinished: keyboard.line,
        }
    }
}

impl Keyboard {
    fn read_until(mut self, stop: &AtomicBool) -> Self {
        let mut last_key = Instant::now();
        loop {
            let is_in_paste = self.pending.starts_with(PASTE_START.as_bytes());
            if stop.load(Ordering::Relaxed) && !(is_in_paste && last_key.elapsed() < LONGEST_PASTE)
            {
                if is_in_paste {
                    self.pending.extend(PASTE_END.bytes());
                    self.take_keys();
                }
                return self;
            }
            match terminal::read_typed(GLANCE) {
                Ok(keys) if keys.is_empty() && self.pending == b"\x1b" => {
                    self.pending.clear();
                    self.cancel.cancel();
                }
                Ok(keys) if keys.is_empty() => {}
                Ok(keys) => {
                    last_key = Instant::now();
                    self.pending.extend(keys);
                    self.take_keys();
                    terminal::show_typing(&self.line.text);
                }
                Err(_) => return self,
            }
        }
    }

    fn take_keys(&mut self) {
        let pending = std::mem::take(&mut self.pending);
        // The last character may not have come whole.
        let unfinished = pending
            .utf8_chunks()
            .last()
            .map_or(0, |end| end.invalid().len());
        let (whole, unfinished) = pending.split_at(pending.len() - unfinished);
        let text = String::from_utf8_lossy(whole);
        let mut rest = &*text;
        while let Some(after) = self.take_key(rest) {
            rest = after;
        }
        self.pending = [rest.as_bytes(), unfinished].concat();
    }

    /// Gives what follows the first key or paste, or `None` if that has not come whole.
    fn take_key<'a>(&mut self, keys: &'a str) -> Option<&'a str> {
        if let Some(paste) = keys.strip_prefix(PASTE_START) {
            let (pasted, rest) = paste.split_once(PASTE_END)?;
            self.line.paste(pasted);
            return Some(rest);
        }
        let mut chars = keys.chars();
        match chars.next()? {
            '\x1b' => match chars.next()? {
                '\r' | '\n' => self.line.text.push('\n'),
                // An arrow or a function key, which ends at a letter or a tilde.
                '[' | 'O' => _ = chars.find(|c| ('@'..='~').contains(c))?,
                '\x1b' => self.cancel.cancel(),
                _ => {}
            },
            '\r' | '\n' => self.enter(),
            '\x7f' | '\x08' => _ = self.line.text.pop(),
            // Ctrl-U.
            '\x15' => self.line = TypedLine::default(),
            control if control.is_control() => {}
            typed => self.line.text.push(typed),
        }
        Some(chars.as_str())
    }

    fn enter(&mut self) {
        let line = std::mem::take(&mut self.line);
        if line.text.trim().is_empty() {
            return;
        }
        let shown = terminal::one_line(&line.text);
        if !self.waiting.is_empty() || (self.is_command)(line.text.trim()) {
            terminal::between_lines(format!("❯ {shown} (after this turn)"));
            self.waiting.push(line);
        } else {
            self.steering.send(line.texts());
            terminal::between_lines(format!("❯ {shown}"));
            self.steered.push(line);
        }
    }
}

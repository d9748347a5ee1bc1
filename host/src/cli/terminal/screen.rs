//! The one way to the screen, so that a spinner, a question and other output never mix.

use std::io::{self, ErrorKind, Write};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::keys::{has_key_within, read_keys};
use super::{KeyboardMode, error_width, one_line, width};
use crate::trusted::sync::lock;

const SPINNER: &str = "{spinner:.cyan} {wide_msg:.dim} {elapsed:.dim}";
const BYTES: &str = "{spinner:.cyan} {wide_msg} {bytes}/{total_bytes} {bar:20} {eta:>3}";

static SCREEN: Mutex<Screen> = Mutex::new(Screen {
    status: None,
    label: String::new(),
    typing: String::new(),
    is_mid_line: false,
    row: String::new(),
    lifted: String::new(),
    for_line_end: String::new(),
    holder: None,
    held: Vec::new(),
});
static OUTPUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

struct Screen {
    status: Option<ProgressBar>,
    /// The status line is this, and then what the user is typing during a turn.
    label: String,
    typing: String,
    /// A status line drawn now would erase the start of a streamed line.
    is_mid_line: bool,
    /// The unfinished row of stdout, as it is on the screen.
    row: String,
    /// While the user types, that row waits here for its end, and their line has its place.
    lifted: String,
    /// Notes that wait until that line has ended.
    for_line_end: String,
    /// The thread that is reading the keyboard.
    holder: Option<ThreadId>,
    held: Vec<(Stream, String)>,
}

#[derive(Clone, Copy)]
enum Stream {
    Out,
    Err,
}

fn screen() -> MutexGuard<'static, Screen> {
    lock(&SCREEN)
}

impl Screen {
    fn write(&mut self, stream: Stream, text: &str) {
        let here = thread::current().id();
        if self.holder.is_some_and(|holder| holder != here) {
            return self.held.push((stream, text.to_owned()));
        }
        let text = &match stream {
            Stream::Out => self.rows_to_show(text),
            Stream::Err => text.to_owned(),
        };
        match (stream, text.is_empty()) {
            (Stream::Out, true) if !self.typing.is_empty() => return,
            (Stream::Err, false) => self.row.clear(),
            _ => {}
        }
        self.clear_status();
        match stream {
            Stream::Out => {
                let mut stdout = io::stdout().lock();
                if let Err(error) = stdout
                    .write_all(text.as_bytes())
                    .and_then(|()| stdout.flush())
                {
                    let _ = OUTPUT_FAILURE.set(error);
                }
            }
            // There is nowhere left to report this failure.
            Stream::Err => drop(io::stderr().write_all(text.as_bytes())),
        }
        if let Some(last) = console::strip_ansi_codes(text).chars().next_back() {
            self.is_mid_line = last != '\n';
        }
        if !self.is_mid_line && !self.for_line_end.is_empty() {
            let notes = std::mem::take(&mut self.for_line_end);
            self.write(Stream::Err, &notes);
        }
        if !self.typing.is_empty() {
            self.draw_typing();
        }
    }

    fn rows_to_show(&mut self, text: &str) -> String {
        let mut text = std::mem::take(&mut self.lifted) + text;
        let last_row = text.rfind('\n').map_or(0, |end| end + 1);
        if !self.typing.is_empty() {
            self.lifted = text.split_off(last_row);
        }
        if last_row > 0 {
            self.row.clear();
        }
        self.row += &text[last_row..];
        text
    }

    /// Takes the unfinished row off the screen, unless the terminal has wrapped it.
    fn lift_row(&mut self) {
        let fits = width().is_some_and(|width| console::measure_text_width(&self.row) < width);
        if fits && self.is_mid_line && self.holder.is_none() && !console::is_dumb() {
            let _ = console::Term::stdout().clear_line();
            self.lifted.insert_str(0, &std::mem::take(&mut self.row));
            self.is_mid_line = false;
        }
    }

    fn draw_typing(&mut self) {
        match &self.status {
            Some(status) => status.set_message(self.status_line()),
            None if self.is_mid_line || self.typing.is_empty() => {}
            None => drop(self.show_status("", SPINNER)),
        }
    }

    fn status_line(&self) -> String {
        if self.typing.is_empty() {
            return self.label.clone();
        }
        let room = error_width() / 2;
        let skipped = self.typing.chars().count().saturating_sub(room);
        let end: String = self.typing.chars().skip(skipped).collect();
        format!("❯ {end}  {}", self.label)
    }

    fn clear_status(&mut self) {
        if let Some(status) = self.status.take() {
            status.finish_and_clear();
        }
    }

    fn show_status(&mut self, message: &str, template: &str) -> Option<&ProgressBar> {
        let message = one_line(message);
        if self.holder.is_none() && (self.status.is_none() || self.label != message) {
            self.label = message;
            self.clear_status();
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            let status = ProgressBar::no_length()
                .with_style(style)
                .with_message(self.status_line());
            if !status.is_hidden() {
                status.enable_steady_tick(Duration::from_millis(100));
            }
            self.status = Some(status);
        }
        self.status.as_ref()
    }
}

/// Writes the text unchanged. A failure is kept for `check_output`, so that the work under way can
/// finish.
pub fn write_stdout(text: &str) {
    screen().write(Stream::Out, text);
}

pub fn write_stderr(text: &str) {
    screen().write(Stream::Err, text);
}

/// Fails if output was lost. A reader that stops early, as `head` does, has lost nothing.
pub fn check_output() -> Result<()> {
    match OUTPUT_FAILURE.get() {
        Some(error) if error.kind() != ErrorKind::BrokenPipe => {
            bail!("cannot write the output: {error}")
        }
        _ => Ok(()),
    }
}

/// Shows a spinner on the terminal's last line until the next output.
pub fn status(message: &str) {
    screen().show_status(message, SPINNER);
}

/// Shows a running command's last lines, which go with the spinner.
pub fn above_status(lines: &str) {
    let width = error_width().saturating_sub(1);
    let fit =
        |line| console::truncate_str(&format!("  {}", one_line(line)), width, "…").into_owned();
    let mut screen = screen();
    let label = screen.label.clone();
    if let Some(bar) = screen.show_status(&label, SPINNER) {
        let style = ProgressStyle::with_template(&format!("{{prefix:.dim}}\n{SPINNER}"));
        bar.set_style(style.expect("the templates are valid"));
        bar.set_prefix(Vec::from_iter(lines.lines().map(fit)).join("\n"));
    }
}

pub fn status_in_bytes(message: &str, done: u64, total: u64) {
    if let Some(bar) = screen().show_status(message, BYTES) {
        bar.set_length(total);
        bar.set_position(done);
    }
}

/// Shows the unfinished line that the user is typing during a turn.
pub fn show_typing(text: &str) {
    let mut screen = screen();
    screen.typing = one_line(text);
    if !text.is_empty() {
        screen.lift_row();
    } else if !screen.lifted.is_empty() {
        screen.write(Stream::Out, "");
    }
    screen.draw_typing();
}

pub(super) fn is_typing() -> bool {
    !screen().typing.is_empty()
}

/// Shows a line as soon as that does not cut a streamed one in two.
pub fn between_lines(line: String) {
    let mut screen = screen();
    screen.lift_row();
    screen.for_line_end += &(line + "\n");
    screen.write(Stream::Err, "");
}

/// Gives the keys that come within `wait`. While a question has the keyboard, they are its own.
pub fn read_typed(wait: Duration) -> io::Result<Vec<u8>> {
    if !has_key_within(wait)? {
        return Ok(Vec::new());
    }
    let screen = screen();
    if screen.holder.is_none() && has_key_within(Duration::ZERO)? {
        return read_keys();
    }
    drop(screen);
    thread::sleep(wait);
    Ok(Vec::new())
}

pub fn clear_status() {
    screen().clear_status();
}

/// Runs `read` with the screen to itself. Output from other threads is held back until it returns.
pub fn exclusively<T>(read: impl FnOnce() -> T) -> T {
    let outer = {
        let mut screen = screen();
        screen.clear_status();
        screen.holder.replace(thread::current().id())
    };
    let _mode = KeyboardMode::save();
    let result = read();
    if outer.is_none() {
        release();
    }
    result
}

/// Shows what was held back, whoever holds the screen.
pub fn release() {
    let mut screen = screen();
    screen.clear_status();
    screen.holder = None;
    for (stream, text) in std::mem::take(&mut screen.held) {
        screen.write(stream, &text);
    }
}

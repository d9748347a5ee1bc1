//! The one way to the screen, so that a spinner, a question and other output never mix.

use std::io::{self, ErrorKind, Write};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Mode, one_line};
use crate::trusted::sync::lock;

const SPINNER: &str = "{spinner:.cyan} {wide_msg:.dim} {elapsed:.dim}";
const BYTES: &str = "{spinner:.cyan} {wide_msg} {bytes}/{total_bytes} {bar:20} {eta:>3}";

static SCREEN: Mutex<Screen> = Mutex::new(Screen {
    status: None,
    holder: None,
    held: Vec::new(),
});
static OUTPUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

struct Screen {
    status: Option<ProgressBar>,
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
    }

    fn clear_status(&mut self) {
        if let Some(status) = self.status.take() {
            status.finish_and_clear();
        }
    }

    fn show_status(&mut self, message: &str, template: &str) -> Option<&ProgressBar> {
        let message = one_line(message);
        if self.holder.is_none()
            && self
                .status
                .as_ref()
                .is_none_or(|shown| shown.message() != message)
        {
            self.clear_status();
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            let status = ProgressBar::no_length()
                .with_style(style)
                .with_message(message);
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

pub fn status_in_bytes(message: &str, done: u64, total: u64) {
    if let Some(bar) = screen().show_status(message, BYTES) {
        bar.set_length(total);
        bar.set_position(done);
    }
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
    let _mode = Mode::save();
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

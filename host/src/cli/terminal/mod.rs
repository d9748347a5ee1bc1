//! Everything that is written to, or asked at, the terminal.
//!
//! `print` and `note` make any text safe. The `_styled` forms write as they are told, so whatever
//! a model, tool or file supplied must pass through `clean` or `one_line` first.

mod clean;
mod keys;
mod table;

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use anyhow::{Result, bail};
use console::{Style, Term};
use serde::Serialize;

pub use clean::{clean, one_line};
pub use keys::{choose, confirm};
pub use table::table;

static OUTPUT_FAILURE: OnceLock<io::Error> = OnceLock::new();

/// Whether somebody can be asked.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The window's columns, when stdout is a terminal.
pub fn width() -> Option<usize> {
    let (_rows, columns) = Term::stdout().size_checked()?;
    Some(columns.into())
}

/// Cleaned text on stdout, ended by one newline.
pub fn print(text: impl Display) {
    print_styled(clean(&text.to_string()));
}

pub fn print_styled(text: impl Display) {
    write_stdout(&with_newline(text));
}

/// Cleaned text on stderr: progress, notices and warnings.
pub fn note(text: impl Display) {
    note_styled(clean(&text.to_string()));
}

pub fn note_styled(text: impl Display) {
    write_stderr(&with_newline(text));
}

/// Indented for a person, on one line for a program.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    if !io::stdout().is_terminal() {
        return print_json_line(value);
    }
    print_styled(clean::json(&serde_json::to_string_pretty(value)?));
    Ok(())
}

pub fn print_json_line(value: &impl Serialize) -> Result<()> {
    print_styled(clean::json(&serde_json::to_string(value)?));
    Ok(())
}

/// A unified diff, cleaned and coloured, for `print_styled`.
pub fn coloured_diff(diff: &str) -> String {
    let colour = |line: &str| {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Style::new().bold(),
            [b'+', ..] => Style::new().green(),
            [b'-', ..] => Style::new().red(),
            [b'@', ..] => Style::new().cyan(),
            _ => Style::new(),
        };
        format!("{}\n", style.apply_to(line))
    };
    clean(diff).lines().map(colour).collect()
}

fn with_newline(text: impl Display) -> String {
    let mut text = text.to_string();
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

/// Exactly these bytes. A failure is kept for `check_output`, so that work under way is finished.
pub fn write_stdout(text: &str) {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_bytes());
    if let Err(error) = written.and_then(|()| stdout.flush()) {
        let _ = OUTPUT_FAILURE.set(error);
    }
}

pub fn write_stderr(text: &str) {
    // There is nowhere left to report this failure.
    let _ = io::stderr().write_all(text.as_bytes());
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

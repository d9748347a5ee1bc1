//! Everything that is written to, or asked at, the terminal.
//!
//! `print` and `note` make any text safe. The `_styled` forms write as they are told, so whatever
//! a model, tool or file supplied must pass through `clean` or `one_line` first.

mod keyboard;
mod keys;
mod markdown;
mod screen;
mod table;

use std::fmt::Display;
use std::io::{self, IsTerminal};

use anyhow::Result;
use console::{Style, Term, style};
use serde::Serialize;

pub use keyboard::KeyboardMode;
pub use keys::{choose, confirm};
pub use markdown::Markdown;
pub use screen::{
    above_status, between_lines, check_output, clear_status, exclusively, read_typed, show_typing,
    status, status_in_bytes, write_stderr, write_stdout,
};
pub use table::table;

use crate::wording::{Block, clean_json};
pub use crate::wording::{clean, one_line};

/// Whether somebody can be asked.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The window's columns, when stdout is a terminal.
pub fn width() -> Option<usize> {
    let (_rows, columns) = Term::stdout().size_checked()?;
    Some(columns.into())
}

/// Returns the width of stderr's terminal, or a default when it has none.
pub fn error_width() -> usize {
    Term::stderr().size().1.into()
}

/// Leaves the terminal as it was found.
pub fn restore() {
    screen::release();
    keyboard::restore();
}

/// Prints cleaned text on stdout, ended by one newline.
pub fn print(text: impl Display) {
    print_styled(clean(&text.to_string()));
}

pub fn print_styled(text: impl Display) {
    write_stdout(&with_newline(text));
}

/// Prints cleaned text on stderr, for progress, notices and warnings.
pub fn note(text: impl Display) {
    note_styled(clean(&text.to_string()));
}

pub fn note_styled(text: impl Display) {
    write_stderr(&with_newline(text));
}

/// Prints a longer note of hotcell's own, wrapped to the window.
pub fn explain(markdown: &str) {
    write_stderr(&Markdown::render(markdown, error_width()));
}

/// Prints a note that matters less, dimmed.
pub fn aside(text: impl Display) {
    note_styled(style(clean(&text.to_string())).dim().for_stderr());
}

pub fn warn(text: impl Display) {
    note_styled(style(clean(&text.to_string())).yellow().for_stderr());
}

/// Prints remarks on stderr, and the rest on stdout.
pub fn show(blocks: impl IntoIterator<Item = Block>) {
    for block in blocks {
        match block {
            Block::Heading(text) => print_styled(style(one_line(&text)).bold()),
            Block::Text(text) => print(text),
            Block::Quote(lines) => {
                (lines.iter()).for_each(|line| print(format!("  {}", one_line(line))))
            }
            Block::Table(header, rows) => table(header, rows),
            Block::Diff(diff) => print_styled(coloured_diff(&diff)),
            Block::Aside(text) => aside(text),
            Block::Note(text) => note(text),
            Block::Warning(text) => warn(text),
        }
    }
}

/// Prints JSON indented for a terminal, and on one line for a program.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    if !io::stdout().is_terminal() {
        return print_json_line(value);
    }
    print_styled(clean_json(&serde_json::to_string_pretty(value)?));
    Ok(())
}

pub fn print_json_line(value: &impl Serialize) -> Result<()> {
    print_styled(clean_json(&serde_json::to_string(value)?));
    Ok(())
}

/// A unified diff, cleaned and coloured, for `print_styled`.
fn coloured_diff(diff: &str) -> String {
    let colour = |line| format!("{}\n", diff_style(line).apply_to(line));
    clean(diff).lines().map(colour).collect()
}

pub fn diff_style(line: &str) -> Style {
    match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Style::new().bold(),
        [b'+', ..] => Style::new().green(),
        [b'-', ..] => Style::new().red(),
        [b'@', ..] => Style::new().cyan(),
        _ => Style::new(),
    }
}

fn with_newline(text: impl Display) -> String {
    let mut text = text.to_string();
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

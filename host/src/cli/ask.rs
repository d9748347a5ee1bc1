//! The question that an effect puts to the user.
//!
//! What a tool or model chose is shown spelled out, behind a bar that it cannot leave. The host's
//! own summary comes last, next to the keys, where no amount of text can scroll it away.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use console::{Style, measure_text_width, style};

use super::terminal::{self, one_line};
use super::view;
use crate::trusted::policy::{Answer, Question, Subject};
use crate::trusted::sandbox::Approver;

/// Rows of a body or diff that are shown before the user asks for all.
const ROWS_AT_FIRST: usize = 24;
const PATHS_NAMED: usize = 4;

/// Asks the person at the terminal. The path is the workspace.
#[derive(Clone)]
pub struct Person(pub PathBuf);

#[async_trait]
impl Approver for Person {
    async fn ask(&self, question: &Question) -> Answer {
        if !terminal::is_interactive() {
            return Answer::Nobody;
        }
        let (asked, workspace) = (question.clone(), self.0.clone());
        let put = move || terminal::exclusively(|| put(&asked, &workspace));
        tokio::task::spawn_blocking(put).await.unwrap_or(Answer::No)
    }
}

fn put(question: &Question, workspace: &Path) -> Answer {
    let mut most_rows = ROWS_AT_FIRST;
    loop {
        let (text, is_whole) = render(question, workspace, Frame::new(most_rows));
        terminal::note_styled(text);
        // A yes covers only what was shown.
        let choices: &[_] = match question.subject.grant() {
            _ if !is_whole => &[('v', "view all, then answer"), ('n', "no")],
            Some(_) if question.always().is_none() => {
                &[('y', "once"), ('c', "this conversation"), ('n', "no")]
            }
            Some(_) => &[
                ('y', "once"),
                ('c', "this conversation"),
                ('a', "always here"),
                ('n', "no"),
            ],
            None => &[('y', "once"), ('n', "no")],
        };
        match terminal::choose(&summary(question, workspace), choices) {
            Some('v') => most_rows = usize::MAX,
            Some('y') => return Answer::Once,
            Some('c') => return Answer::Conversation,
            Some('a') => return Answer::Always,
            _ => return Answer::No,
        }
    }
}

/// Renders the whole question, styled and safe to show.
pub fn show(question: &Question, workspace: &Path) -> String {
    render(question, workspace, Frame::new(usize::MAX)).0
}

/// Renders the whole question for another program to show, without styles or wrapping.
pub fn plain(question: &Question, workspace: &Path) -> String {
    let frame = Frame {
        width: usize::MAX,
        ..Frame::new(usize::MAX)
    };
    let (details, _) = render(question, workspace, frame);
    format!(
        "{}\n{}",
        one_line(&summary(question, workspace)),
        console::strip_ansi_codes(&details)
    )
}

fn summary(question: &Question, workspace: &Path) -> String {
    let tool = &question.tool;
    match &question.subject {
        Subject::Request { method, url, .. } => {
            format!(
                "Let {tool} send this {method} to {}?",
                url.origin().ascii_serialization()
            )
        }
        Subject::ProtectedChange { path, .. } => {
            format!("Let {tool} change {}?", view::relative(path, workspace))
        }
        Subject::JournalFull { .. } => format!("Let {tool} make this change?"),
        Subject::Command { command, .. } => format!("Run `{command}` outside the sandbox?"),
    }
}

/// Returns the text, and whether it shows all that a yes would let through.
fn render(question: &Question, workspace: &Path, mut frame: Frame) -> (String, bool) {
    let (plain, bold) = (Style::new(), Style::new().bold());
    let title = match &question.subject {
        Subject::Request {
            method,
            url,
            headers,
            body,
        } => {
            frame.line(&format!("{method} {url}"), &bold);
            let headers = headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}"));
            frame.quote(headers.map(|header| (header, plain.clone())));
            if !body.is_empty() {
                frame.line(&format!("with a body of {} bytes:", body.len()), &plain);
                let text = String::from_utf8(body.clone())
                    .unwrap_or_else(|_| body.escape_ascii().to_string());
                frame.quote(
                    text.split('\n')
                        .map(|line| (line.to_owned(), plain.clone())),
                );
            }
            "wants to send a request"
        }
        Subject::ProtectedChange { action, diff, .. } => {
            frame.line(&view::action(action, workspace), &bold);
            frame.quote(
                diff.lines()
                    .map(|line| (line.to_owned(), terminal::diff_style(line))),
            );
            frame.line("Other programs run or obey this file.", &plain);
            "wants to change a protected file"
        }
        Subject::JournalFull { action } => {
            frame.line(&view::action(action, workspace), &bold);
            frame.line(
                "The space for undo (limits.journal_mib) is full. A yes keeps this original too.",
                &plain,
            );
            "wants to replace or delete a file"
        }
        Subject::Command { command, changed } => {
            frame.line(command, &bold);
            let warning = "It runs outside the sandbox and undo, with all your rights.";
            frame.line(warning, &Style::new().red());
            match changed.len() {
                0 => frame.line("The agent has changed no file.", &plain),
                _ => frame.line("It may run what the agent wrote in these files:", &plain),
            }
            let paths = changed.iter().map(|path| view::relative(path, workspace));
            frame.quote(paths.map(|path| (path, plain.clone())));
            "wants to run a native command"
        }
    };
    frame.line(&what_was_read(question, workspace), &Style::new().dim());
    let title = style(format!("┏ {} {title}", one_line(&question.tool.name)));
    let text = format!("\n{}\n{}", title.yellow().bold().for_stderr(), frame.rows);
    (text, frame.is_whole)
}

fn what_was_read(question: &Question, workspace: &Path) -> String {
    let mut sources = Vec::new();
    if question.marks.untrusted {
        sources.push("text that you did not write".to_owned());
    }
    let latest = question.read.iter().rev().take(PATHS_NAMED);
    let mut paths: Vec<_> = latest.map(|path| view::relative(path, workspace)).collect();
    if question.read.len() > PATHS_NAMED {
        paths.push(format!("{} more", question.read.len() - PATHS_NAMED));
    }
    if !paths.is_empty() {
        sources.push(format!("your files: {}", paths.join(", ")));
    } else if question.marks.private {
        sources.push("private data".to_owned());
    }
    match sources.is_empty() {
        true => "This conversation has read nothing yet.".to_owned(),
        false => format!("This conversation has read {}", sources.join(", and ")),
    }
}

/// Rows behind a bar. They are wrapped here, because a row that the terminal wrapped would have no
/// bar.
struct Frame {
    rows: String,
    width: usize,
    most_rows: usize,
    is_whole: bool,
}

impl Frame {
    fn new(most_rows: usize) -> Self {
        Self {
            rows: String::new(),
            width: terminal::error_width().saturating_sub(5).max(8),
            most_rows,
            is_whole: true,
        }
    }

    fn line(&mut self, text: &str, style: &Style) {
        for row in wrap(&one_line(text), self.width) {
            self.row("", &row, style);
        }
    }

    /// Puts lines that a tool wrote behind a second bar.
    fn quote(&mut self, lines: impl Iterator<Item = (String, Style)>) {
        let width = self.width;
        let mut rows = lines.flat_map(|(line, style)| {
            let rows = wrap(&one_line(&line), width).into_iter();
            rows.map(move |row| (row, style.clone()))
        });
        for (row, style) in rows.by_ref().take(self.most_rows) {
            self.row("┆ ", &row, &style);
        }
        if rows.next().is_some() {
            self.is_whole = false;
            self.line("There is more: v shows all of it.", &Style::new().yellow());
        }
    }

    fn row(&mut self, bar: &str, text: &str, text_style: &Style) {
        let edge = style("┃").yellow().for_stderr();
        let text = text_style.apply_to(text).for_stderr();
        self.rows.push_str(&format!("{edge} {bar}{text}\n"));
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for word in text.split_inclusive(' ') {
        let starts_a_row = used + measure_text_width(word) > width && word.len() < width / 2;
        for (at, c) in word.char_indices() {
            // Terminals disagree on the width of what is not ASCII, so allow for the most.
            let columns = if c.is_ascii() { 1 } else { 2 };
            if used + columns > width || (at == 0 && starts_a_row) {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(c);
            used += columns;
        }
    }
    rows.push(row);
    rows
}

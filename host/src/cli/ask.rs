//! Puts a question to the person at the terminal.
//!
//! What a tool or model chose is shown spelled out, behind a bar that it cannot leave. The host's
//! own summary comes last, next to the keys, where no amount of text can scroll it away.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use console::{Style, measure_text_width, style};

use super::terminal::{self, one_line};
use crate::trusted::policy::{Answer, Question};
use crate::trusted::sandbox::Approver;
use crate::wording::{Block, question};

/// Rows of a body or diff that are shown before the user asks for all.
const ROWS_AT_FIRST: usize = 24;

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

fn put(asked: &Question, workspace: &Path) -> Answer {
    let (summary, answers) = (
        question::summary(asked, workspace),
        question::answers(asked),
    );
    let (text, is_whole) = render(asked, workspace, ROWS_AT_FIRST);
    terminal::note_styled(text);
    // A yes covers only what was shown.
    if !is_whole {
        let choices = [('v', "view all, then answer"), ('n', "no")];
        if terminal::choose(&summary, &choices) != Some('v') {
            return Answer::No;
        }
        terminal::note_styled(show(asked, workspace));
    }
    let choices = Vec::from_iter(answers.iter().map(|&(answer, label)| (key(answer), label)));
    let pressed = terminal::choose(&summary, &choices);
    let mut answers = answers.into_iter().map(|(answer, _)| answer);
    let chosen = answers.find(|&answer| Some(key(answer)) == pressed);
    chosen.unwrap_or(Answer::No)
}

fn key(answer: Answer) -> char {
    match answer {
        Answer::Once => 'y',
        Answer::Conversation => 'c',
        Answer::Always => 'a',
        Answer::No | Answer::Nobody => 'n',
    }
}

/// Renders the whole question, styled and safe to show.
pub fn show(asked: &Question, workspace: &Path) -> String {
    render(asked, workspace, usize::MAX).0
}

/// Returns the text, and whether it shows all that a yes would let through. Rows are wrapped here,
/// because a row that the terminal wrapped would have no bar.
fn render(asked: &Question, workspace: &Path, most_rows: usize) -> (String, bool) {
    let (title, blocks) = question::details(asked, workspace);
    let title = style(format!("┏ {title}")).yellow().bold().for_stderr();
    let (mut text, mut is_whole) = (format!("\n{title}\n"), true);
    let width = terminal::error_width().saturating_sub(5).max(8);
    let mut add = |bar: &str, row: &str, look: Style| {
        let edge = style("┃").yellow().for_stderr();
        text += &format!("{edge} {bar}{}\n", look.apply_to(row).for_stderr());
    };
    for block in &blocks {
        let (bar, lines) = question::rows(block);
        let mut rows = lines.into_iter().flat_map(|line| {
            let rows = wrap(&one_line(line), width).into_iter();
            rows.map(move |row| (row, style_of(block, line)))
        });
        let most = if bar.is_empty() {
            usize::MAX
        } else {
            most_rows
        };
        for (row, look) in rows.by_ref().take(most) {
            add(bar, &row, look);
        }
        if rows.next().is_some() {
            is_whole = false;
            for row in wrap("There is more: v shows all of it.", width) {
                add("", &row, Style::new().yellow());
            }
        }
    }
    (text, is_whole)
}

fn style_of(block: &Block, line: &str) -> Style {
    match block {
        Block::Heading(_) => Style::new().bold(),
        Block::Warning(_) => Style::new().red(),
        Block::Aside(_) => Style::new().dim(),
        Block::Diff(_) => terminal::diff_style(line),
        _ => Style::new(),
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

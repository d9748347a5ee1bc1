//! The one message that starts an unattended turn. Every section is bounded, so it never grows with time.

use std::fmt::Write;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::actions::{Ledger, Row};
use super::board::{Author, Card, Comment};
use super::shorten;
use crate::agent::Setup;
use crate::message::{Envelope, Part, Status, defuse};
use crate::trusted::policy::{Marks, Question, Subject};
use crate::unattended::clock;

const NOTES_BYTES: usize = 8 * 1024;
const REQUEST_BYTES: usize = 16 * 1024;
const ROWS_SHOWN: usize = 20;
pub const ANSWERS_SHOWN: usize = 10;
const COMMENTS_SHOWN: usize = 10;

pub struct Briefing<'a> {
    setup: &'a Setup,
    pub parts: Vec<Part>,
    /// Stored text brings back the marks of the context that wrote it.
    pub marks: Marks,
}

impl<'a> Briefing<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            parts: Vec::new(),
            marks: Marks::NONE,
        }
    }

    /// The host's words, from prompts/unattended/. `values` never hold a model's text.
    pub fn say(&mut self, name: &str, values: Value) -> Result<()> {
        let text = self
            .setup
            .prompts
            .render(&format!("unattended/{name}.md"), values)?;
        self.parts.push(Part::Host(text));
        Ok(())
    }

    fn data(&mut self, source: &str, text: &str, marks: Marks, room: usize) -> Result<()> {
        let envelope = Envelope::new(source, Status::Ok, text);
        self.parts
            .push(Part::Data(self.setup.clip_envelope(&envelope, room)?));
        self.marks = self.marks | marks;
        Ok(())
    }

    /// Only the user's own text counts as typed, and a model's stays an instruction only if it was never exposed.
    fn quote(&mut self, author: Author, text: String) -> Result<()> {
        match author {
            Author::User => self.parts.push(Part::Typed(text)),
            _ if author.marks().untrusted => {
                self.data("board", &text, author.marks(), usize::MAX)?
            }
            _ => self.parts.push(Part::Host(defuse(&text))),
        }
        self.marks = self.marks | author.marks();
        Ok(())
    }

    pub fn card(&mut self, card: &Card, comments: &[Comment]) -> Result<()> {
        let values = json!({
            "id": card.id,
            "by_user": card.author == Author::User,
            "untrusted": card.author.marks().untrusted,
            "attempts": card.attempts,
            "after": card.after,
        });
        self.say("card", values)?;
        self.quote(
            card.author,
            format!("{}\n\n{}", card.title, card.body)
                .trim_end()
                .to_owned(),
        )?;
        let written: Vec<_> = comments
            .iter()
            .filter(|comment| comment.author != Author::Host)
            .collect();
        for comment in &written[written.len().saturating_sub(COMMENTS_SHOWN)..] {
            self.say("comment", json!({ "by": comment.author.name() }))?;
            self.quote(comment.author, comment.text.clone())?;
        }
        Ok(())
    }

    pub fn notes(&mut self, ledger: &Ledger) -> Result<()> {
        let notes = ledger.notes.trim();
        self.say(
            "state",
            json!({
                "is_being_written": ledger.is_being_written(),
                "is_empty": notes.is_empty(),
                "kib": NOTES_BYTES / 1024,
            }),
        )?;
        if !notes.is_empty() {
            self.data("state", notes, ledger.notes_marks(), NOTES_BYTES)?;
        }
        Ok(())
    }

    pub fn open_rows(&mut self, ledger: &Ledger) -> Result<()> {
        let rows: Vec<Row> = ledger.listed().into_iter().filter(|row| row.open).collect();
        if rows.is_empty() {
            return Ok(());
        }
        let shown = &rows[..rows.len().min(ROWS_SHOWN)];
        let overdue: Vec<u32> = shown
            .iter()
            .filter(|row| row.is_overdue(ledger.now))
            .map(|row| row.number)
            .collect();
        self.say(
            "actions",
            json!({ "overdue": overdue, "left_out": rows.len() - shown.len() }),
        )?;
        let text: Vec<String> = shown.iter().map(|row| describe(row, ledger.now)).collect();
        let marks = shown
            .iter()
            .fold(Marks::NONE, |marks, row| marks | row.marks);
        self.data("actions", &text.join("\n"), marks, usize::MAX)
    }

    pub fn answer(&mut self, ledger: &Ledger, row: &Row) -> Result<()> {
        let Some(answer) = &row.answer else {
            return Ok(());
        };
        let question = if row.has_unspent_yes(ledger.now) {
            ledger.question(row.id)?
        } else {
            None
        };
        let values = json!({
            "number": row.number,
            "verdict": answer.verdict,
            "may_repeat": question.is_some(),
            "has_note": answer.note.is_some(),
        });
        self.say("answer", values)?;
        let text = question
            .as_ref()
            .map_or_else(|| Ok(shorten(&row.action, 500)), spell_out)?;
        self.data("actions", &text, row.marks, REQUEST_BYTES)?;
        self.parts.extend(answer.note.clone().map(Part::Typed));
        Ok(())
    }
}

fn describe(row: &Row, now: Timestamp) -> String {
    let (age, impact) = (clock::roughly(row.age(now)), row.impact.name());
    let repro = row
        .blocker
        .as_ref()
        .map(|blocker| format!("; repro: {}", blocker.repro));
    format!(
        "#{} {impact}, open for {age}: {}{}",
        row.number,
        shorten(&row.action, 500),
        repro.unwrap_or_default()
    )
}

/// Enough for a fresh context to make the same call again.
fn spell_out(question: &Question) -> Result<String> {
    let mut text = format!("{}: {}\n", question.tool, question.subject.action());
    match &question.subject {
        Subject::Request { headers, body, .. } => {
            for (name, value) in headers {
                writeln!(text, "{name}: {value}")?;
            }
            write!(text, "\n{}", String::from_utf8_lossy(body))?;
        }
        Subject::ProtectedChange { diff, .. } => text += diff,
        Subject::JournalFull { .. } | Subject::Command { .. } => {}
    }
    Ok(text)
}

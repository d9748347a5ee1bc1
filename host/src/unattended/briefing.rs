//! The one message that starts an unattended turn. Every section is bounded, so it never grows with time.

use std::fmt::Write;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::agent::clip_envelope;
use crate::config::Prompts;
use crate::message::{Envelope, Origin, Status, Text};
use crate::tasks::actions::{Ledger, Row};
use crate::tasks::board::{Author, Card, Comment};
use crate::tasks::clock;
use crate::tasks::shorten;
use crate::trusted::policy::{Marks, Question, Subject};

const NOTES_BYTES: usize = 8 * 1024;
const REQUEST_BYTES: usize = 16 * 1024;
const ROWS_SHOWN: usize = 20;
pub const ANSWERS_SHOWN: usize = 10;
const COMMENTS_SHOWN: usize = 10;

pub struct Briefing<'a> {
    prompts: &'a Prompts,
    pub texts: Vec<Text>,
}

impl<'a> Briefing<'a> {
    pub fn new(prompts: &'a Prompts) -> Self {
        let texts = Vec::new();
        Self { prompts, texts }
    }

    /// Adds the host's own words, from prompts/unattended/. `values` must never hold a model's
    /// text.
    pub fn say(&mut self, name: &str, values: Value) -> Result<()> {
        let file = format!("unattended/{name}.md");
        let text = self.prompts.render(&file, values)?;
        self.texts.push(Text::host(&text));
        Ok(())
    }

    fn data(&mut self, source: &str, text: &str, origin: Origin, room: usize) -> Result<()> {
        let envelope = clip_envelope(self.prompts, &Envelope::new(source, Status::Ok, text), room)?;
        self.texts.push(Text::enveloped(origin, envelope));
        Ok(())
    }

    fn quote(&mut self, author: Author, text: &str) {
        self.texts
            .push(Text::stored(author.origin(), "board", text));
    }

    pub fn card(&mut self, card: &Card, comments: &[Comment]) -> Result<()> {
        let values = json!({
            "id": card.id,
            "by_user": card.author == Author::User,
            "untrusted": card.author.origin().marks().untrusted,
            "attempts": card.attempts,
            "after": card.after,
        });
        self.say("card", values)?;
        let text = format!("{}\n\n{}", card.title, card.body);
        self.quote(card.author, text.trim_end());
        let written: Vec<_> = comments
            .iter()
            .filter(|comment| comment.author != Author::Host)
            .collect();
        for comment in &written[written.len().saturating_sub(COMMENTS_SHOWN)..] {
            self.say("comment", json!({ "by": comment.author.name() }))?;
            self.quote(comment.author, &comment.text);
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
            self.data("state", notes, ledger.notes_origin(), NOTES_BYTES)?;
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
        self.data(
            "actions",
            &text.join("\n"),
            Origin::Stored(marks),
            usize::MAX,
        )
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
        self.data("actions", &text, Origin::Stored(row.marks), REQUEST_BYTES)?;
        let note = answer.note.iter();
        self.texts
            .extend(note.map(|note| Text::new(Origin::Typed, note)));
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

/// Describes a stored request fully enough for a fresh context to make the same call again.
fn spell_out(question: &Question) -> Result<String> {
    let mut text = format!("{}: {}\n", question.tool, question.subject.action());
    match &question.subject {
        Subject::Request { headers, body, .. } => {
            for (name, value) in headers {
                writeln!(text, "{name}: {value}")?;
            }
            write!(text, "\n{}", String::from_utf8_lossy(body))?;
        }
        Subject::ServerCall { arguments, .. } => text += arguments,
        Subject::ProtectedChange { diff, .. } => text += diff,
        Subject::JournalFull { .. } | Subject::Command { .. } | Subject::Jail { .. } => {}
    }
    Ok(text)
}

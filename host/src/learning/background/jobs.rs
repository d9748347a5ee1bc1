//! The queue of background work, and the lines that report on it.

use std::ops::RangeInclusive;

use anyhow::Result;
use jiff::Timestamp;

use crate::config::learning::LearningSettings;
use crate::conversation::Conversation;
use crate::learning::{LearningStore, clip, lines};

/// After this long, extraction runs even for a conversation that never ended properly.
const IDLE_SECONDS: i64 = 10 * 60;
const RETRY_SECONDS: i64 = 10 * 60;
const TRIES: i64 = 3;
const DAY_SECONDS: i64 = 24 * 60 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobKind {
    Extraction,
    Review,
    Curation,
}

/// The queue's rows of one kind and conversation, which are run together.
pub struct Job {
    pub kind: JobKind,
    pub conversation: String,
    rows: Vec<JobRow>,
}

struct JobRow {
    id: i64,
    name: String,
    conversation: String,
    turn: u32,
    failures: i64,
}

impl JobRow {
    fn kind(&self) -> JobKind {
        match self.name.as_str() {
            "extract" => JobKind::Extraction,
            "curate" => JobKind::Curation,
            _ => JobKind::Review,
        }
    }
}

impl Job {
    /// Whether a review covers `memory` or `skills`.
    pub fn covers(&self, subject: &str) -> bool {
        self.rows.iter().any(|row| row.name == subject)
    }

    pub fn turns(&self) -> RangeInclusive<u32> {
        let turns = || self.rows.iter().map(|row| row.turn);
        turns().min().unwrap_or(0)..=turns().max().unwrap_or(0)
    }
}

impl LearningStore {
    pub(super) fn file_jobs(
        &self,
        conversation: &Conversation,
        model: &str,
        tool_steps: i64,
        settings: &LearningSettings,
    ) -> Result<()> {
        let file = |name: &str, wait: i64| {
            self.db.execute(
                "INSERT INTO jobs (kind, workspace, model, conversation, turn, due) \
                 VALUES (?, ?, ?, ?, ?, unixepoch() + ?)",
                (
                    name,
                    &self.workspace,
                    model,
                    conversation.id(),
                    conversation.turn(),
                    wait,
                ),
            )
        };
        let is_extraction_due = conversation
            .turn()
            .is_multiple_of(settings.extract_every_turns);
        file("extract", if is_extraction_due { 0 } else { IDLE_SECONDS })?;
        let cadences = [
            ("memory", 1, settings.review_memory_every_turns),
            ("skills", tool_steps, settings.review_skills_every_steps),
        ];
        for (subject, more, every) in cadences {
            let name = format!("since review of {subject}");
            let count = self.counter(&name)?.unwrap_or(0) + more;
            let is_due = every > 0 && count >= every.into();
            if is_due {
                file(subject, 0)?;
            }
            self.set_counter(&name, if is_due { 0 } else { count })?;
        }
        let (now, curated) = (Timestamp::now().as_second(), self.counter("curated")?);
        let every = i64::from(settings.curate_every_days) * DAY_SECONDS;
        let is_curation_due = every > 0 && curated.is_some_and(|at| now - at >= every);
        if is_curation_due {
            file("curate", 0)?;
        }
        if is_curation_due || curated.is_none() {
            self.set_counter("curated", now)?;
        }
        Ok(())
    }

    pub(super) fn hasten_extraction(&self, conversation: &str) -> Result<()> {
        self.db.execute(
            "UPDATE jobs SET due = 0 WHERE conversation = ? AND failures = 0",
            [conversation],
        )?;
        Ok(())
    }

    pub(super) fn hasten_all(&self, model: &str) -> Result<()> {
        self.db.execute(
            "UPDATE jobs SET due = 0 WHERE workspace = ? AND model = ?",
            [&self.workspace, model],
        )?;
        Ok(())
    }

    pub(super) fn has_due_jobs(&self, model: &str) -> Result<bool> {
        Ok(self.next_job(model)?.is_some())
    }

    /// The models for which this workspace has jobs.
    pub fn models_with_jobs(&self) -> Result<Vec<String>> {
        self.rows(
            "SELECT DISTINCT model FROM jobs WHERE workspace = ?",
            [&self.workspace],
            |row| row.get(0),
        )
    }

    pub(super) fn next_job(&self, model: &str) -> Result<Option<Job>> {
        let sql = "SELECT id, kind, conversation, turn, failures, due <= unixepoch() FROM jobs \
                   WHERE workspace = ? AND model = ? ORDER BY id";
        let rows = self.rows(sql, [&self.workspace, model], |row| {
            let found = JobRow {
                id: row.get(0)?,
                name: row.get(1)?,
                conversation: row.get(2)?,
                turn: row.get(3)?,
                failures: row.get(4)?,
            };
            Ok((found, row.get::<_, bool>(5)?))
        })?;
        let Some((first, _)) = rows.iter().find(|(_, is_due)| *is_due) else {
            return Ok(None);
        };
        let (kind, conversation) = (first.kind(), first.conversation.clone());
        let rows = rows.into_iter().map(|(row, _)| row);
        let rows = rows
            .filter(|row| row.kind() == kind && row.conversation == conversation)
            .collect();
        Ok(Some(Job {
            kind,
            conversation,
            rows,
        }))
    }

    /// Removes a job that is done or has failed too often. Any other job is tried again later.
    pub(super) fn settle(&self, job: &Job, done: Result<Option<String>>) -> Result<()> {
        let is_last_try = job.rows.iter().all(|row| row.failures + 1 >= TRIES);
        let report = done.as_ref().cloned().unwrap_or_else(|error| {
            let next = if is_last_try {
                "is given up"
            } else {
                "will be tried again"
            };
            Some(format!("{:?} failed, and {next}: {error:#}", job.kind))
        });
        self.transaction(|| {
            for row in &job.rows {
                if done.is_ok() || row.failures + 1 >= TRIES {
                    self.db.execute("DELETE FROM jobs WHERE id = ?", [row.id])?;
                }
                let sql =
                    "UPDATE jobs SET failures = failures + 1, due = unixepoch() + ? WHERE id = ?";
                self.db.execute(sql, [RETRY_SECONDS, row.id])?;
            }
            if let Some(line) = report {
                let line = clip(&lines::one_line(&line), 400);
                self.db
                    .execute("INSERT INTO reports VALUES (?, ?)", (&self.workspace, line))?;
            }
            Ok(())
        })
    }

    /// Returns the reports of this workspace's background work, each only once.
    pub fn take_reports(&self) -> Result<Vec<String>> {
        let read = |sql| self.rows(sql, [&self.workspace], |row| row.get(0));
        // There is seldom a report, so look first with a read, which takes no lock.
        if read("SELECT line FROM reports WHERE workspace = ?")?.is_empty() {
            return Ok(Vec::new());
        }
        read("DELETE FROM reports WHERE workspace = ? RETURNING line")
    }
}

//! With nobody to ask, a question becomes a row, and a stored yes answers exactly that question, once.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use sha2::{Digest, Sha256};

use super::cells::Impact;
use super::ledger::Ledger;
use super::row::{Decision, Row, StoredRequest};
use crate::tasks::{Assignment, checked_text, clock, shorten, store};
use crate::trusted::policy::{Answer, Effect, Question, Subject};
use crate::trusted::sandbox::Approver;

/// A larger body or diff is not filed, since nobody could read it before saying yes.
const LARGEST_SHOWN: usize = 1 << 20;

#[async_trait]
impl Approver for Assignment {
    async fn ask(&self, question: &Question) -> Answer {
        let (own, question) = (self.clone(), question.clone());
        let decide = move || {
            own.store
                .with_actions(|ledger| own.decide(ledger, &question))
        };
        let decided = tokio::task::spawn_blocking(decide).await;
        decided
            .map_err(Into::into)
            .flatten()
            .unwrap_or_else(|error| {
                tracing::warn!("a request for a yes was not filed: {error:#}");
                Answer::Nobody
            })
    }
}

impl Assignment {
    fn decide(&self, ledger: &mut Ledger, question: &Question) -> Result<Answer> {
        let (digest, now) = (digest(question)?, ledger.now);
        for index in 0..ledger.rows.len() {
            let row = &ledger.rows[index];
            if row
                .request
                .as_ref()
                .is_none_or(|request| request.digest != digest)
            {
                continue;
            }
            if row.stands(Decision::Rejected, now) {
                return Ok(Answer::No);
            }
            if row.has_unspent_yes(now)
                && ledger
                    .question(row.id)?
                    .is_some_and(|shown| covers(&shown, question))
            {
                // The yes is used up before the effect, so that a crash cannot let the effect
                // through twice.
                ledger.rows[index]
                    .request
                    .iter_mut()
                    .for_each(|request| request.unspent_yes = false);
                return Ok(Answer::Once);
            }
        }
        let action = question.subject.action();
        let text = shorten(&format!("Allow {} to {action}", question.tool), 200);
        let row = Row {
            action: checked_text("action", &text, 200)?,
            impact: Impact::High,
            marks: question.marks,
            request: Some(StoredRequest {
                digest,
                action,
                unspent_yes: false,
            }),
            ..Row::default()
        };
        let filed = self.file(ledger, row)?;
        if filed.is_new {
            let sql = "INSERT INTO questions VALUES (?, ?)";
            ledger
                .db
                .execute(sql, (filed.id, serde_json::to_string(question)?))?;
        }
        Ok(Answer::Nobody)
    }
}

/// Hashes the tool and all that it would send or write.
fn digest(question: &Question) -> Result<String> {
    let mut subject = question.subject.clone();
    let size = match &mut subject {
        Subject::Request { body, .. } => body.len(),
        Subject::ServerCall { arguments, .. } => arguments.len(),
        Subject::ProtectedChange { diff, .. } => diff.len(),
        Subject::JournalFull { .. } | Subject::Jail { .. } => 0,
        // The list of changed files differs from beat to beat, so `covers` compares it instead.
        Subject::Command { changed, .. } => {
            changed.clear();
            0
        }
    };
    ensure!(
        size <= LARGEST_SHOWN,
        "its {size} bytes are over the limit of {LARGEST_SHOWN}"
    );
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(&(
        &question.tool.name,
        subject,
    ))?)))
}

/// A yes does not pass to another component with the same tool name. A yes to a command does not
/// cover changes to files that the question did not list.
fn covers(shown: &Question, asked: &Question) -> bool {
    if shown.tool.component.is_some() && shown.tool != asked.tool {
        return false;
    }
    match (&shown.subject, &asked.subject) {
        (Subject::Command { changed: shown, .. }, Subject::Command { changed, .. }) => {
            changed.iter().all(|path| shown.contains(path))
        }
        _ => true,
    }
}

impl Ledger<'_> {
    pub fn question(&self, id: u32) -> Result<Option<Question>> {
        Ok(store::select(
            self.db,
            "SELECT question FROM questions WHERE action = ?",
            [id],
        )?
        .pop())
    }

    /// Closes the rows whose request a later grant has allowed.
    pub fn close_granted(&mut self, effects: &[Effect]) {
        let is_granted = |effect: &&Effect| {
            matches!(
                effect.verdict,
                crate::trusted::policy::Verdict::Allowed {
                    by: crate::trusted::policy::Basis::Grant(_)
                }
            )
        };
        let status = format!(
            "Fixed {}: a grant allowed it",
            clock::local(self.now).date()
        );
        for row in &mut self.rows {
            let Some(request) = &mut row.request else {
                continue;
            };
            if effects
                .iter()
                .filter(is_granted)
                .any(|effect| effect.action == request.action)
            {
                request.unspent_yes = false;
                if row.open {
                    row.close(status.clone());
                }
            }
        }
    }
}

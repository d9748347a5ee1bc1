//! One pending action: what the table shows, and what only the host's store holds.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cells::{Column, Impact};
use crate::tasks::clock::{self, DAY};
use crate::trusted::policy::{Action, Marks};

/// How long the agent waits on a CRITICAL row before it is told to work around it.
const PATIENCE: SignedDuration = SignedDuration::from_hours(3 * 24);
/// How long an unused yes, or a no, stands.
const ANSWERS_LAST: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// The ID stays the same when a person renumbers the table.
    pub id: u32,
    pub number: u32,
    pub action: String,
    pub impact: Impact,
    pub urgent: bool,
    pub filed: Timestamp,
    /// This is the cell as it was last read or written, so that an edit can be noticed.
    pub status: String,
    pub open: bool,
    pub place: RowPlace,
    /// These are the marks of the conversations that wrote the row's text.
    pub marks: Marks,
    pub blocker: Option<Blocker>,
    pub request: Option<StoredRequest>,
    pub answer: Option<RowAnswer>,
    pub paged: Option<Timestamp>,
    /// These goals were due when the row was filed. An answer makes them due again.
    pub goals: Vec<String>,
}

/// How far the file has caught up with the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RowPlace {
    #[default]
    Unwritten,
    Changed,
    Written,
    /// A person took the row out of the table.
    Removed,
}

/// What `request_human_action` was told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocker {
    pub category: Category,
    pub tried: Vec<String>,
    pub repro: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Auth,
    Policy,
    Physical,
    Infra,
}

/// An effect that needed a yes. The question itself is stored beside the row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredRequest {
    pub digest: String,
    pub action: Action,
    /// The user said yes, and the effect has not gone through yet.
    pub unspent_yes: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RowAnswer {
    pub verdict: Decision,
    /// The note reaches the agent as the user's words, so it comes only from `--note` and never
    /// from the file.
    pub note: Option<String>,
    pub at: Timestamp,
    /// A beat that was given this answer has finished.
    pub delivered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Approved,
    Rejected,
    Done,
}

impl Row {
    pub fn age(&self, now: Timestamp) -> SignedDuration {
        now.duration_since(self.filed).max(SignedDuration::ZERO)
    }

    pub fn age_days(&self, now: Timestamp) -> i64 {
        self.age(now).as_secs() / DAY.as_secs()
    }

    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.open && self.impact == Impact::Critical && self.age(now) >= PATIENCE
    }

    /// Whether the user's answer is `verdict`, and recent enough to stand.
    pub fn stands(&self, verdict: Decision, now: Timestamp) -> bool {
        let stands = |answer: &RowAnswer| {
            answer.verdict == verdict && now.duration_since(answer.at) < ANSWERS_LAST
        };
        !self.open && self.answer.as_ref().is_some_and(stands)
    }

    pub fn has_unspent_yes(&self, now: Timestamp) -> bool {
        self.stands(Decision::Approved, now)
            && self
                .request
                .as_ref()
                .is_some_and(|request| request.unspent_yes)
    }

    pub fn has_news(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| !answer.delivered)
    }

    pub(super) fn close(&mut self, status: String) {
        (self.open, self.status) = (false, status);
        self.mark_changed();
    }

    pub(super) fn mark_changed(&mut self) {
        if self.place == RowPlace::Written {
            self.place = RowPlace::Changed;
        }
    }

    pub(super) fn cell(&self, column: Column) -> String {
        match column {
            Column::Number => self.number.to_string(),
            Column::Action => self.action.clone(),
            Column::Impact => self.impact.name().to_owned(),
            Column::Urgent => if self.urgent { "Yes" } else { "No" }.to_owned(),
            Column::Filed => clock::local(self.filed).date().to_string(),
            Column::Status => self.status.clone(),
        }
    }

    /// As `hotcell actions --json` prints it.
    pub fn to_json(&self, now: Timestamp) -> Value {
        let blocker = self.blocker.as_ref();
        json!({
            "number": self.number,
            "action": self.action,
            "impact": self.impact,
            "urgent": self.urgent,
            "filed": clock::local(self.filed).date(),
            "age_days": self.age_days(now),
            "status": self.status,
            "open": self.open,
            "needs_approval": self.open && self.request.is_some(),
            "category": blocker.map(|blocker| blocker.category),
            "tried": blocker.map(|blocker| &blocker.tried),
            "repro": blocker.map(|blocker| &blocker.repro),
        })
    }
}

impl RowAnswer {
    pub(super) fn new(verdict: Decision, note: Option<String>, at: Timestamp) -> Self {
        Self {
            verdict,
            note,
            at,
            delivered: false,
        }
    }
}

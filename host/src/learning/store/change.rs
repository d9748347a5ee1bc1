//! The one form in which anything learned is written: a versioned, attributed change.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use similar::{TextDiff, TextMerge};

use super::ItemFiles;
use crate::learning::{Note, lines};
use crate::trusted::policy::Marks;

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub id: i64,
    /// What was changed: `USER.md`, `MEMORY.md`, `behaviour.md`, `skills/NAME` or `store`.
    pub item: String,
    pub action: String,
    pub state: ChangeState,
    /// The change that this one folds in, approves or rolls back.
    pub follows: Option<i64>,
    pub origin: Provenance,
    #[serde(skip)]
    pub(super) edits: Vec<Edit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeState {
    Applied,
    /// The change is a draft. It waits for the user, and the trusted version stays in force.
    Unreviewed,
    /// A later draft of the same item includes this change.
    Folded,
    Approved,
    Rejected,
    /// The curator archived this draft.
    Archived,
    RolledBack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    User,
    Agent,
    Review,
    Extraction,
    Curator,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub actor: Actor,
    pub at: Timestamp,
    pub conversation: Option<String>,
    pub workspace: String,
    /// These are the marks of the context that wrote the text.
    pub marks: Marks,
}

/// A change to one file or one entry of the store. A text of `None` means that it does not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Edit {
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Change {
    pub fn diff(&self) -> String {
        self.edits.iter().map(Edit::diff).collect()
    }

    /// Applies this change to `files`. Where the two conflict, the change wins.
    pub(in crate::learning) fn onto(&self, mut files: ItemFiles) -> ItemFiles {
        for edit in &self.edits {
            let now = files.remove(&edit.path);
            let text = edit
                .carry(now.as_deref())
                .unwrap_or_else(|| edit.after.clone());
            files.extend(text.map(|text| (edit.path.clone(), text)));
        }
        files
    }

    /// Whether this change added `line`.
    pub(in crate::learning) fn brought(&self, line: &str) -> bool {
        let has = |text: &Option<String>| text.as_ref().is_some_and(|text| text.contains(line));
        self.edits
            .iter()
            .any(|edit| has(&edit.after) && !has(&edit.before))
    }

    /// Yields each path at which this change leaves a text, with that text.
    pub(in crate::learning) fn written(&self) -> impl Iterator<Item = (&str, &str)> {
        let edits = self.edits.iter();
        edits.filter_map(|edit| Some((edit.path.as_str(), edit.after.as_deref()?)))
    }

    /// Whether this change is in force or waits for review, and no later change has settled it.
    pub fn stands(&self) -> bool {
        matches!(self.state, ChangeState::Applied | ChangeState::Unreviewed)
            || self.empties_a_draft()
    }

    pub(super) fn empties_a_draft(&self) -> bool {
        self.state == ChangeState::Folded && self.edits.is_empty()
    }

    /// The text at `path` before and after, if it changed.
    pub(in crate::learning) fn at(&self, path: &str) -> Option<(Option<&str>, Option<&str>)> {
        let edit = self.edits.iter().find(|edit| edit.path == path)?;
        Some((edit.before.as_deref(), edit.after.as_deref()))
    }
}

impl Edit {
    pub fn between(before: &ItemFiles, after: &ItemFiles) -> Vec<Self> {
        let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let edits = paths.into_iter().map(|path| Self {
            path: path.clone(),
            before: before.get(path).cloned(),
            after: after.get(path).cloned(),
        });
        edits.filter(|edit| edit.before != edit.after).collect()
    }

    pub fn reversed(&self) -> Self {
        Self {
            path: self.path.clone(),
            before: self.after.clone(),
            after: self.before.clone(),
        }
    }

    /// Applies this edit to a text that may have changed since. Returns `None` on a conflict.
    pub fn carry(&self, now: Option<&str>) -> Option<Option<String>> {
        let (before, after) = (self.before.as_deref(), self.after.as_deref());
        if now == before {
            return Some(self.after.clone());
        }
        if Note::ALL.iter().any(|note| note.file() == self.path) {
            let [before, after, now] = [before, after, now].map(Option::unwrap_or_default);
            return Some(Some(lines::merge(before, after, now)));
        }
        let merge = TextMerge::from_lines(before?, now?, after?);
        (!merge.is_conflicted()).then(|| Some(merge.to_string()))
    }

    fn diff(&self) -> String {
        let texts = [&self.before, &self.after];
        let [old, new] = texts.map(|text| text.as_ref().map_or("/dev/null", |_| &self.path));
        let [before, after] = texts.map(|text| text.as_deref().unwrap_or_default());
        let diff = TextDiff::from_lines(before, after);
        diff.unified_diff()
            .missing_newline_hint(false)
            .header(old, new)
            .to_string()
    }
}

impl Provenance {
    pub fn date(&self) -> String {
        self.at
            .to_zoned_datetime(TimeZone::system())
            .date()
            .to_string()
    }

    pub fn source(&self) -> String {
        let actor = format!("{:?}", self.actor).to_lowercase();
        match &self.conversation {
            Some(id) => format!("{actor}, conversation {id}"),
            None => actor,
        }
    }
}

impl fmt::Display for ChangeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

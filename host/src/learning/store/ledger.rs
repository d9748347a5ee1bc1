//! Makes changes, and decides which take effect: those from an untrusted context become drafts.

use anyhow::Result;
use jiff::Timestamp;

use super::change::Edit;
use super::{Actor, Change, ChangeState, ItemFiles, LearningStore, Provenance, STORE};
use crate::learning::mistake;
use crate::trusted::policy::Marks;

/// The queue is kept this short because nobody would read a long one.
const DRAFTS: usize = 20;

impl LearningStore {
    pub fn origin(&self, actor: Actor, conversation: Option<&str>, marks: Marks) -> Provenance {
        Provenance {
            actor,
            at: Timestamp::now(),
            conversation: conversation.map(str::to_owned),
            workspace: self.workspace.clone(),
            marks,
        }
    }

    pub fn by_user(&self) -> Provenance {
        self.origin(Actor::User, None, Marks::NONE)
    }

    /// The version that a context with these marks works on.
    pub(in crate::learning) fn working_copy(&self, item: &str, marks: Marks) -> Result<ItemFiles> {
        let trusted = self.files(item)?;
        Ok(match self.draft(item)? {
            Some(draft) if marks.untrusted => draft.onto(trusted),
            _ => trusted,
        })
    }

    /// Records what `edit` does to an item's files. Returns `None` if it changed nothing.
    pub(in crate::learning) fn edit(
        &self,
        item: &str,
        action: &str,
        origin: &Provenance,
        edit: impl FnOnce(&mut ItemFiles) -> Result<()>,
    ) -> Result<Option<Change>> {
        let _lock = self.lock()?;
        self.fold_spent_draft(item)?;
        let start = self.working_copy(item, origin.marks)?;
        let mut files = start.clone();
        edit(&mut files)?;
        if files == start {
            return Ok(None);
        }
        let edits = Edit::between(&self.files(item)?, &files);
        self.check_writable(item, &edits)?;
        let change = Change::new(item, action, origin.clone(), edits);
        match origin.marks.untrusted {
            true => self.queue(change),
            false => self.apply(change, None),
        }
        .map(Some)
    }

    /// Drops a draft whose change the user has since made. Otherwise it would return when they
    /// undid their change.
    fn fold_spent_draft(&self, item: &str) -> Result<()> {
        let Some(draft) = self.draft(item)? else {
            return Ok(());
        };
        let trusted = self.files(item)?;
        if draft.onto(trusted.clone()) == trusted {
            self.set_state(draft.id, ChangeState::Folded)?;
        }
        Ok(())
    }

    fn queue(&self, mut draft: Change) -> Result<Change> {
        let earlier = self.draft(&draft.item)?;
        if let Some(earlier) = &earlier {
            draft.origin.marks = draft.origin.marks | earlier.origin.marks;
        } else if self.drafts()?.len() >= DRAFTS {
            return Err(mistake(format!(
                "not saved: {DRAFTS} changes already wait for the user in `hotcell review`"
            )));
        }
        draft.state = match draft.edits.is_empty() {
            true => ChangeState::Folded,
            false => ChangeState::Unreviewed,
        };
        self.transaction(|| {
            self.record(
                draft,
                earlier.map(|earlier| (earlier.id, ChangeState::Folded)),
            )
        })
    }

    /// The record comes first, so that the next process finishes a write that a kill cut off.
    fn apply(&self, change: Change, settles: Option<(i64, ChangeState)>) -> Result<Change> {
        let change = self.transaction(|| {
            let change = self.record(change, settles)?;
            self.db
                .execute("INSERT INTO unwritten VALUES (?)", [change.id])?;
            Ok(change)
        })?;
        self.write_recorded()?;
        Ok(change)
    }

    pub(super) fn write_recorded(&self) -> Result<()> {
        for change in self.unwritten()? {
            // A moved file takes its mode from its old path, so removals come last.
            let mut edits = Vec::from_iter(&change.edits);
            edits.sort_by_key(|edit| edit.after.is_none());
            let written = edits.into_iter().try_for_each(|edit| self.write(edit));
            self.db
                .execute("DELETE FROM unwritten WHERE change = ?", [change.id])?;
            if written.is_err() {
                // A folder that cannot be written must not block every later change.
                for edit in &change.edits {
                    let _ = self.write(&edit.reversed());
                }
                self.set_state(change.id, ChangeState::RolledBack)?;
            }
            written?;
        }
        Ok(())
    }

    /// `settles` is the change that this one follows, and its new state.
    pub(super) fn record(
        &self,
        mut change: Change,
        settles: Option<(i64, ChangeState)>,
    ) -> Result<Change> {
        if let Some((id, state)) = settles {
            self.set_state(id, state)?;
            change.follows = Some(id);
        }
        self.db.execute(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (
                &change.item,
                &change.action,
                change.state.to_string(),
                change.follows,
                serde_json::to_string(&change.origin)?,
                serde_json::to_string(&change.edits)?,
            ),
        )?;
        change.id = self.db.last_insert_rowid();
        Ok(change)
    }

    fn set_state(&self, id: i64, state: ChangeState) -> Result<()> {
        self.db.execute(
            "UPDATE changes SET state = ? WHERE id = ?",
            (state.to_string(), id),
        )?;
        Ok(())
    }

    /// A draft gets a new number each time it grows, so a yes covers only what was shown.
    pub fn waiting(&self, id: i64) -> Result<Change> {
        let draft = self.change(id)?;
        match draft.state {
            ChangeState::Unreviewed => Ok(draft),
            state => Err(mistake(format!(
                "change {id} is {state}; `hotcell review` shows what waits now"
            ))),
        }
    }

    pub fn approve(&self, id: i64) -> Result<Change> {
        let _lock = self.lock()?;
        let draft = self.waiting(id)?;
        let trusted = self.files(&draft.item)?;
        let conflicts = |edit: &&Edit| {
            let now = trusted.get(&edit.path).map(String::as_str);
            now != edit.after.as_deref() && edit.carry(now).is_none()
        };
        if let Some(Edit { path, .. }) = draft.edits.iter().find(conflicts) {
            return Err(mistake(format!(
                "{path} has changed in the same place since change {id} was drafted; reject it, or edit the file yourself"
            )));
        }
        let edits = Edit::between(&trusted, &draft.onto(trusted.clone()));
        self.check_writable(&draft.item, &edits)?;
        let mut origin = draft.origin;
        // The user has read the text, and made it their own.
        origin.marks = Marks::NONE;
        origin.at = Timestamp::now();
        let change = Change::new(&draft.item, "approve", origin, edits);
        self.apply(change, Some((id, ChangeState::Approved)))
    }

    /// Takes a draft out of the queue and out of use, as `Rejected` or `Archived`.
    pub fn set_aside(&self, id: i64, state: ChangeState) -> Result<()> {
        let _lock = self.lock()?;
        self.set_state(self.waiting(id)?.id, state)
    }

    /// Takes one change back and keeps the later ones. Returns a sentence that says what happened.
    pub fn roll_back(&self, id: i64) -> Result<String> {
        let _lock = self.lock()?;
        let change = self.change(id)?;
        let item = &change.item;
        let was_last_draft = change.state == ChangeState::Unreviewed
            || (change.empties_a_draft() && self.draft(item)?.is_none());
        match change.state {
            ChangeState::Applied => {
                let undo = self.undo(&change)?;
                Ok(format!(
                    "Rolled back change {id} of {item} (change {}).",
                    undo.id
                ))
            }
            _ if was_last_draft => self.transaction(|| {
                self.set_state(id, ChangeState::RolledBack)?;
                if let Some(earlier) = change.follows {
                    self.set_state(earlier, ChangeState::Unreviewed)?;
                }
                Ok(format!("Rolled back change {id} of {item}."))
            }),
            ChangeState::Rejected | ChangeState::Archived if self.draft(item)?.is_none() => {
                self.set_state(id, ChangeState::Unreviewed)?;
                Ok(format!("Change {id} of {item} waits for review again."))
            }
            ChangeState::Rejected | ChangeState::Archived => Err(mistake(format!(
                "another change of {item} waits; settle it first, with `hotcell review`"
            ))),
            state => Err(mistake(format!(
                "change {id} is {state}; roll back the later change of {item} that followed it"
            ))),
        }
    }

    fn undo(&self, change: &Change) -> Result<Change> {
        let mut edits = Vec::new();
        for edit in change.edits.iter().map(Edit::reversed) {
            let before = match change.item.as_str() {
                STORE => self.live_text(&edit.path)?,
                _ => self.read(&edit.path)?,
            };
            let after = edit.carry(before.as_deref()).ok_or_else(|| {
                mistake(format!(
                    "{} has changed in the same place since change {}; roll back the later change first",
                    edit.path, change.id
                ))
            })?;
            edits.push(Edit {
                before,
                after,
                ..edit
            });
        }
        let undo = Change::new(&change.item, "rollback", self.by_user(), edits);
        let settles = Some((change.id, ChangeState::RolledBack));
        match change.item.as_str() {
            STORE => self.transaction(|| self.apply_to_entries(undo, settles)),
            _ => self.apply(undo, settles),
        }
    }
}

impl Change {
    pub(super) fn new(item: &str, action: &str, origin: Provenance, edits: Vec<Edit>) -> Self {
        Self {
            id: 0,
            item: item.to_owned(),
            action: action.to_owned(),
            state: ChangeState::Applied,
            follows: None,
            origin,
            edits,
        }
    }
}

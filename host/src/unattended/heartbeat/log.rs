//! The log has one entry for each beat. The oldest entries are pruned, with their conversations.

use std::fmt;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::conversation::{Conversation, Kind};
use crate::tasks::clock;
use crate::tasks::store::{self, TaskStore};
use crate::wording::one_line;

/// Pruning reads every conversation's header, so it is not done at each beat.
const PRUNE_EVERY: u32 = 25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BeatEntry {
    pub beat: u32,
    pub started: Timestamp,
    pub outcome: BeatOutcome,
    pub tokens: u64,
    pub conversation: String,
    pub card: Option<u32>,
    /// The start of the agent's last words, or of the error.
    pub summary: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BeatOutcome {
    /// The beat is still running, or was killed.
    #[default]
    Unfinished,
    Worked,
    /// The beat changed nothing but STATE.md.
    Idle,
    Failed,
    /// A step or token limit ended the beat's turn.
    Limit,
    /// The day's tokens ran out.
    Budget,
    Interrupted,
}

impl std::fmt::Display for BeatOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Returns the latest entries, newest first.
pub fn latest(db: &Connection, count: u32) -> Result<Vec<BeatEntry>> {
    store::select(
        db,
        "SELECT entry FROM beats ORDER BY id DESC LIMIT ?",
        [count],
    )
}

pub fn write(db: &Connection, entry: &BeatEntry) -> Result<()> {
    db.execute(
        "INSERT OR REPLACE INTO beats VALUES (?, ?)",
        (entry.beat, serde_json::to_string(entry)?),
    )?;
    Ok(())
}

pub fn rotate(store: &TaskStore, beat: u32) -> Result<()> {
    let keep = store.settings.log_beats.get();
    if beat <= keep {
        return Ok(());
    }
    store.transact(|db| Ok(db.execute("DELETE FROM beats WHERE id <= ?", [beat - keep])?))?;
    if beat.is_multiple_of(PRUNE_EVERY) {
        Conversation::prune(&store.home, &store.workspace, Kind::Beat, keep as usize)?;
    }
    Ok(())
}

impl fmt::Display for BeatEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (time, summary) = (clock::to_minute(self.started), one_line(&self.summary));
        write!(f, "{time}  beat {} ({}", self.beat, self.outcome)?;
        if let Some(card) = self.card {
            write!(f, ", card {card}")?;
        }
        write!(f, ", {} tokens)  {summary}", self.tokens)
    }
}

//! Cards and their comments, as they are read.

use std::fmt;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use rusqlite::Params;
use serde::{Deserialize, Serialize};

use super::Board;
use crate::config::UsageError;
use crate::tasks::store::select;
use crate::trusted::Origin;
use crate::trusted::policy::Marks;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CardStatus {
    Todo,
    Ready,
    Running,
    Blocked,
    Review,
    Done,
}

impl CardStatus {
    pub const ALL: [Self; 6] = [
        Self::Todo,
        Self::Ready,
        Self::Running,
        Self::Blocked,
        Self::Review,
        Self::Done,
    ];
}

impl fmt::Display for CardStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "by", rename_all = "snake_case")]
pub enum Author {
    User,
    /// The agent wrote the text, in a conversation with these marks.
    Agent(Marks),
    Host,
}

impl Author {
    pub fn origin(self) -> Origin {
        match self {
            Self::User => Origin::Typed,
            Self::Agent(marks) => Origin::Stored(marks),
            Self::Host => Origin::Host,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Agent(_) => "agent",
            Self::Host => "hotcell",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub id: u32,
    pub title: String,
    pub body: String,
    pub status: CardStatus,
    pub priority: i32,
    pub author: Author,
    /// This card waits for the cards with these IDs.
    pub after: Vec<u32>,
    /// This card waits for the open human actions with these numbers.
    pub actions: Vec<u32>,
    pub worker: Option<String>,
    /// Runs that ended without a result.
    pub attempts: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comment {
    pub at: Timestamp,
    pub author: Author,
    pub text: String,
}

impl Card {
    /// Says what the card waits for, as in `after #1, action 3`.
    pub fn waits_for(&self) -> String {
        let after = self.after.iter().map(|id| format!("after #{id}"));
        let actions = self.actions.iter().map(|number| format!("action {number}"));
        after.chain(actions).collect::<Vec<_>>().join(", ")
    }
}

impl Board<'_> {
    /// Lists the cards in the order in which workers take them.
    pub fn cards(&self) -> Result<Vec<Card>> {
        self.cards_where("true", [])
    }

    pub fn card(&self, id: u32) -> Result<Card> {
        let card = self.cards_where("id = ?", [id])?.pop();
        card.ok_or_else(|| anyhow!(UsageError(format!("the board has no card {id}"))))
    }

    pub(super) fn cards_where(&self, condition: &str, params: impl Params) -> Result<Vec<Card>> {
        let sql = format!(
            "SELECT json_object('id', id, 'title', title, 'body', body, 'status', status, 'priority', priority,
                 'author', json(author), 'worker', worker, 'attempts', attempts,
                 'after', json((SELECT json_group_array(after) FROM dependencies WHERE card = cards.id)),
                 'actions', json((SELECT json_group_array(number) FROM blockers JOIN actions ON actions.id = action
                                  WHERE card = cards.id AND open)))
             FROM cards WHERE {condition} ORDER BY priority DESC, id"
        );
        select(self.db, &sql, params)
    }

    pub fn count(&self, status: CardStatus) -> Result<u32> {
        let sql = "SELECT count(*) FROM cards WHERE status = ?";
        Ok(self
            .db
            .query_row(sql, [status.to_string()], |row| row.get(0))?)
    }

    /// Lists a card's comments, oldest first.
    pub fn comments(&self, id: u32) -> Result<Vec<Comment>> {
        select(
            self.db,
            "SELECT comment FROM comments WHERE card = ? ORDER BY id",
            [id],
        )
    }

    /// Lists the human actions that have blocked unfinished cards, as pairs of row ID and card.
    pub fn blockers(&self) -> Result<Vec<(u32, u32)>> {
        let sql = "SELECT json_array(action, card) FROM blockers JOIN cards ON id = card WHERE status != 'done'";
        select(self.db, sql, [])
    }
}

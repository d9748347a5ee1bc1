//! Changes that the user or the agent makes to cards.

use anyhow::{Result, bail, ensure};

use super::{Author, Board, CardStatus, Comment};
use crate::config::UsageError;
use crate::tasks::checked_text;

const TITLE_CHARS: usize = 200;
const BODY_CHARS: usize = 16_000;
pub(super) const COMMENT_CHARS: usize = 4000;

pub struct NewCard {
    pub title: String,
    pub body: String,
    pub author: Author,
    pub after: Vec<u32>,
    pub priority: i32,
    /// The card stays in todo until the user moves it.
    pub parked: bool,
    /// Finished work goes to review, not to done.
    pub wants_review: bool,
}

impl Board<'_> {
    pub fn add(&self, card: NewCard) -> Result<u32> {
        let title = checked_text("title", &card.title, TITLE_CHARS)?;
        ensure!(!title.is_empty(), UsageError("a card needs a title".into()));
        let (body, author) = (
            checked_text("text", &card.body, BODY_CHARS)?,
            serde_json::to_string(&card.author)?,
        );
        let id = self.db.query_row(
            "INSERT INTO cards (title, body, author, status, priority, parked, wants_review)
             VALUES (?, ?, ?, 'todo', ?, ?, ?) RETURNING id",
            (
                title,
                body,
                author,
                card.priority,
                card.parked,
                card.wants_review,
            ),
            |row| row.get(0),
        )?;
        self.link(id, &card.after)?;
        Ok(id)
    }

    /// Makes card `id` wait for each card in `after`.
    pub fn link(&self, id: u32, after: &[u32]) -> Result<()> {
        self.card(id)?;
        for &other in after {
            self.card(other)?;
            let is_circle = self.db.query_row(
                "WITH RECURSIVE needed(id) AS (
                     SELECT ?2 UNION SELECT after FROM dependencies JOIN needed ON card = needed.id)
                 SELECT EXISTS (SELECT 1 FROM needed WHERE id = ?1)",
                (id, other),
                |row| row.get::<_, bool>(0),
            )?;
            ensure!(
                !is_circle,
                UsageError(format!(
                    "card {id} cannot wait for card {other}: it would then wait for itself"
                ))
            );
            self.db.execute(
                "INSERT OR IGNORE INTO dependencies VALUES (?, ?)",
                (id, other),
            )?;
        }
        Ok(())
    }

    pub fn unlink(&self, id: u32, after: &[u32]) -> Result<()> {
        for other in after {
            let removed = self.db.execute(
                "DELETE FROM dependencies WHERE card = ? AND after = ?",
                (id, other),
            )?;
            ensure!(
                removed == 1,
                UsageError(format!("card {id} does not wait for card {other}"))
            );
        }
        Ok(())
    }

    pub fn comment(&self, id: u32, author: Author, text: &str) -> Result<()> {
        self.card(id)?;
        let text = checked_text("comment", text, COMMENT_CHARS)?;
        ensure!(!text.is_empty(), UsageError("the comment is empty".into()));
        let comment = serde_json::to_string(&Comment {
            at: self.now,
            author,
            text,
        })?;
        self.db.execute(
            "INSERT INTO comments (card, comment) VALUES (?, ?)",
            (id, comment),
        )?;
        Ok(())
    }

    /// A worker that holds the card loses it, and stops.
    pub fn move_to(&self, id: u32, status: CardStatus) -> Result<()> {
        self.card(id)?;
        match status {
            CardStatus::Running => bail!(UsageError(
                "only a worker's claim makes a card running; try `hotcell board work`".into()
            )),
            CardStatus::Blocked => bail!(UsageError(format!(
                "a blocked card waits for a human action; try `hotcell board block {id} --action N`"
            ))),
            _ => {}
        }
        self.db.execute(
            "UPDATE cards SET attempts = 0, parked = ? WHERE id = ?",
            (status == CardStatus::Todo, id),
        )?;
        self.set_status(id, status)
    }

    /// `actions` are IDs of rows. The card is freed when the last of them closes.
    pub fn block(&self, id: u32, actions: &[u32]) -> Result<()> {
        ensure!(
            self.card(id)?.status != CardStatus::Done,
            UsageError(format!("card {id} is done already"))
        );
        for action in actions {
            self.db.execute(
                "INSERT OR IGNORE INTO blockers SELECT ?, id FROM actions WHERE id = ?",
                (id, action),
            )?;
        }
        self.set_status(id, CardStatus::Blocked)
    }

    pub fn remove(&self, id: u32) -> Result<()> {
        self.card(id)?;
        let waiting = self.cards_where(
            "status != 'done' AND id IN (SELECT card FROM dependencies WHERE after = ?)",
            [id],
        )?;
        if let Some(other) = waiting.first().filter(|_| {
            self.card(id)
                .is_ok_and(|card| card.status != CardStatus::Done)
        }) {
            bail!(UsageError(format!(
                "card {} waits for card {id}; unlink or remove that one first",
                other.id
            )));
        }
        self.db.execute("DELETE FROM cards WHERE id = ?", [id])?;
        Ok(())
    }

    pub(super) fn set_status(&self, id: u32, status: CardStatus) -> Result<()> {
        let sql = "UPDATE cards SET status = ?, worker = NULL, token = NULL, lease_end = NULL WHERE id = ?";
        self.db.execute(sql, (status.to_string(), id))?;
        Ok(())
    }
}

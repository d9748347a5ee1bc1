//! A worker takes the board's ready cards, one after another.

use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{Runner, TurnReport};
use crate::agent::EndReason;
use crate::tasks::TaskStore;
use crate::tasks::board::CardStatus;

const GLANCE: Duration = Duration::from_millis(500);
const OUTAGE_PAUSE: Duration = Duration::from_secs(300);

pub struct BoardWorker {
    pub store: TaskStore,
    /// Its name on the cards that it holds.
    pub name: String,
    pub until: Until,
    pub cancel: CancellationToken,
}

/// How long a worker goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    OneCard,
    NoCardIsLeft,
    Stopped,
}

/// Why a worker has ended.
pub enum WorkEnd {
    /// Its one card's turn ended so.
    Turn(EndReason),
    NoCard,
    Stopped,
}

impl BoardWorker {
    /// `open` gives the runner for each card, and `report` hears how its turn went.
    pub async fn run(
        &self,
        open: impl AsyncFn() -> Result<Runner>,
        report: impl Fn(&TurnReport) -> Result<()>,
        warn: impl Fn(String),
    ) -> Result<WorkEnd> {
        let mut failures = 0;
        loop {
            if let Some(end) = self.wait_for_a_card(&warn).await? {
                return Ok(end);
            }
            let runner = open().await?;
            let Some(worked) = runner.work_a_card(&self.store, &self.name).await? else {
                continue;
            };
            report(&worked)?;
            let error = match worked.turn {
                Ok(turn) if self.until == Until::OneCard && !self.cancel.is_cancelled() => {
                    return Ok(WorkEnd::Turn(turn.end));
                }
                Ok(_) => {
                    failures = 0;
                    continue;
                }
                Err(error) => error,
            };
            failures += 1;
            let is_outage = failures >= self.store.settings.pause_after.get();
            if self.until == Until::OneCard || (is_outage && self.until != Until::Stopped) {
                return Err(error);
            }
            warn(format!("{error:#}"));
            if is_outage {
                self.pause(OUTAGE_PAUSE).await;
            }
        }
    }

    /// `None` once a card is ready.
    async fn wait_for_a_card(&self, warn: impl Fn(String)) -> Result<Option<WorkEnd>> {
        let mut has_warned = false;
        while !self.cancel.is_cancelled() {
            // Reading the table frees the cards of rows that were closed by hand.
            match self.store.with_actions(|_| Ok(())) {
                Err(error) if self.until == Until::Stopped => {
                    if !std::mem::replace(&mut has_warned, true) {
                        warn(format!("No card is run until this is mended: {error:#}"));
                    }
                    self.pause(GLANCE).await;
                    continue;
                }
                read => read?,
            }
            has_warned = false;
            let (ready, running) = self.store.with_board(|board| {
                Ok((
                    board.count(CardStatus::Ready)?,
                    board.count(CardStatus::Running)?,
                ))
            })?;
            // A running card can become ready again or free others, so the worker waits for it.
            match (ready, running, self.until) {
                (1.., _, _) => return Ok(None),
                (_, _, Until::OneCard) | (_, 0, Until::NoCardIsLeft) => {
                    return Ok(Some(WorkEnd::NoCard));
                }
                _ => self.pause(GLANCE).await,
            }
        }
        Ok(Some(WorkEnd::Stopped))
    }

    async fn pause(&self, length: Duration) {
        let sleep = tokio::time::sleep(length);
        self.cancel.run_until_cancelled(sleep).await;
    }
}

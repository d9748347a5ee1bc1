//! The daily token budget. It wraps the model, so children, summaries and killed beats all count.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use jiff::Timestamp;
use jiff::civil::Date;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::conversation::BYTES_A_TOKEN;
use crate::model::{Completion, Delta, Model, ModelError, OnDelta, Request};
use crate::tasks::clock;
use crate::tasks::store::{self, TaskStore};

const KEY: &str = "budget";
/// This many tokens are set aside for a reply, whose length nobody knows beforehand.
const REPLY_TOKENS: u64 = 1024;

#[derive(Default, Serialize, Deserialize)]
pub struct Day {
    date: Date,
    pub spent: u64,
    /// The last call that was refused would have taken this many tokens.
    refused: u64,
}

impl Day {
    pub fn load(db: &Connection, now: Timestamp) -> Result<Self> {
        let (stored, date): (Self, _) = (store::load(db, KEY)?, clock::local(now).date());
        Ok(if stored.date == date {
            stored
        } else {
            Self {
                date,
                ..Self::default()
            }
        })
    }

    pub fn is_spent(&self, budget: u64) -> bool {
        self.spent.saturating_add(self.refused.max(1)) > budget
    }
}

pub struct Metered {
    model: Arc<dyn Model>,
    store: TaskStore,
    tokens: AtomicU64,
    ran_out: AtomicBool,
}

impl Metered {
    pub fn new(model: Arc<dyn Model>, store: &TaskStore) -> Arc<Self> {
        Arc::new(Self {
            model,
            store: store.clone(),
            tokens: AtomicU64::new(0),
            ran_out: AtomicBool::new(false),
        })
    }

    pub fn tokens(&self) -> u64 {
        self.tokens.load(Ordering::Relaxed)
    }

    pub fn ran_out(&self) -> bool {
        self.ran_out.load(Ordering::Relaxed)
    }

    fn with_today<T>(&self, change: impl FnOnce(&mut Day) -> T) -> Result<T> {
        self.store.transact(|db| {
            let mut day = Day::load(db, clock::now()?)?;
            let result = change(&mut day);
            store::save(db, KEY, &day).map(|()| result)
        })
    }

    /// Charges an estimate before the call, which stays if the call is cancelled or killed.
    fn reserve(&self, request: Request) -> Result<(Date, u64)> {
        let bytes =
            request.system.len() + serde_json::to_vec(&(request.messages, request.tools))?.len();
        let bytes = bytes - request.image_bytes();
        let (estimate, budget) = (
            bytes as u64 / BYTES_A_TOKEN + REPLY_TOKENS,
            self.store.settings.daily_tokens,
        );
        self.with_today(|day| {
            if day.spent.saturating_add(estimate) > budget {
                day.refused = estimate;
                self.ran_out.store(true, Ordering::Relaxed);
                let left = budget.saturating_sub(day.spent);
                return Err(anyhow!("the next call takes about {estimate} tokens, and {left} of the day's {budget} are left"));
            }
            day.spent += estimate;
            Ok((day.date, estimate))
        })?
    }

    /// Charges a try that broke off. Fails if that leaves no room for the next, whose estimate is charged already.
    fn charge_wasted(&self, tokens: u64) -> Result<()> {
        self.tokens.fetch_add(tokens, Ordering::Relaxed);
        let budget = self.store.settings.daily_tokens;
        let spent = self.with_today(|day| {
            day.spent = day.spent.saturating_add(tokens);
            day.spent
        })?;
        if spent > budget {
            self.ran_out.store(true, Ordering::Relaxed);
            bail!("replies that broke off have used up the day's {budget} tokens");
        }
        Ok(())
    }
}

#[async_trait]
impl Model for Metered {
    fn name(&self) -> &str {
        self.model.name()
    }

    fn context_window(&self) -> u64 {
        self.model.context_window()
    }

    fn is_small(&self) -> bool {
        self.model.is_small()
    }

    async fn complete(
        &self,
        request: Request<'_>,
        on_delta: &OnDelta<'_>,
    ) -> Result<Completion, ModelError> {
        let (date, estimate) = self.reserve(request).map_err(ModelError::Failed)?;
        let (stop, mut stopped) = mpsc::unbounded_channel();
        let metered = |delta| {
            if let Delta::Wasted(usage) = &delta
                && let Err(error) = self.charge_wasted(usage.total())
            {
                let _ = stop.send(error);
            }
            on_delta(delta);
        };
        let completed = tokio::select! {
            biased;
            Some(error) = stopped.recv() => Err(ModelError::Failed(error)),
            completed = self.model.complete(request, &metered) => completed,
        };
        let used = match completed
            .as_ref()
            .map(|completion| completion.usage.total())
        {
            // Some servers report no usage.
            Ok(0) => estimate,
            Ok(reported) => reported,
            Err(_) => 0,
        };
        self.tokens.fetch_add(used, Ordering::Relaxed);
        let settle = |day: &mut Day| {
            let reserved = if day.date == date { estimate } else { 0 };
            day.spent = day.spent.saturating_sub(reserved).saturating_add(used);
        };
        self.with_today(settle).map_err(ModelError::Failed)?;
        completed
    }
}

//! What the heartbeat has done and will do, read without disturbing it.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::budget::Day;
use super::log::{self, BeatEntry};
use super::schedule::Schedule;
use super::{SCHEDULE, answered_goals, goals};
use crate::tasks::clock;
use crate::tasks::files::GOALS;
use crate::tasks::store::{self, TaskStore};
use crate::wording::Block;

const BEATS_SHOWN: usize = 10;

#[derive(Serialize)]
pub struct HeartbeatStatus {
    pub tokens_today: u64,
    pub daily_tokens: u64,
    pub paused_until: Option<Timestamp>,
    pub goals: Vec<GoalStatus>,
    /// The newest entry comes first.
    pub log: Vec<BeatEntry>,
}

#[derive(Serialize)]
pub struct GoalStatus {
    pub text: String,
    pub every_seconds: Option<i64>,
    pub last_run: Option<Timestamp>,
    pub due: bool,
}

pub fn status(store: &TaskStore) -> Result<HeartbeatStatus> {
    let goals = goals::parse(&GOALS.read(&store.workspace)?.unwrap_or_default())?;
    let now = clock::now()?;
    let answered = answered_goals(store)?;
    store.transact(|db| {
        let schedule: Schedule = store::load(db, SCHEDULE)?;
        let goals = goals.into_iter().map(|goal| GoalStatus {
            every_seconds: goal.every.map(|every| every.as_secs()),
            last_run: schedule.last_run(&goal),
            due: schedule.is_due(&goal, now) || answered.contains(&goal.key()),
            text: goal.text,
        });
        Ok(HeartbeatStatus {
            tokens_today: Day::load(db, now)?.spent,
            daily_tokens: store.settings.daily_tokens,
            paused_until: schedule.paused_until(now),
            goals: goals.collect(),
            log: log::latest(db, u32::MAX)?,
        })
    })
}

impl HeartbeatStatus {
    pub fn describe(self) -> Vec<Block> {
        let (spent, budget) = (self.tokens_today, self.daily_tokens);
        let mut blocks = vec![Block::Text(format!("Today: {spent} of {budget} tokens."))];
        if let Some(until) = self.paused_until.map(clock::to_minute) {
            blocks.push(Block::Text(format!(
                "Paused until {until}, after failed beats."
            )));
        }
        let goals = self.goals.into_iter().map(|goal| {
            let every = goal.every_seconds.map(SignedDuration::from_secs);
            vec![
                every.map_or("beat".to_owned(), |every| format!("{every:#}")),
                goal.last_run.map_or("never".to_owned(), clock::to_minute),
                if goal.due { "yes" } else { "no" }.to_owned(),
                goal.text,
            ]
        });
        blocks.push(Block::Table(
            &["EVERY", "LAST", "DUE", "GOAL"],
            goals.collect(),
        ));
        let beats = self.log.iter().take(BEATS_SHOWN).rev();
        blocks.extend(beats.map(|entry| Block::Text(entry.to_string())));
        blocks
    }
}

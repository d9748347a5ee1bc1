//! The heartbeat: decide without a model whether there is anything to do, then do one thing.

mod budget;
mod goals;
mod log;
mod run;
mod schedule;
mod status;

use std::fmt;
use std::fs::{File, TryLockError};

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::json;

pub use log::{BeatEntry, BeatOutcome};
pub use run::HeartbeatEvent;
pub use status::status;

use super::briefing::Briefing;
use super::turn::{Runner, TurnReport, Work};
use crate::agent::EndReason;
use crate::config::unattended::QuietHours;
use crate::conversation::{Conversation, Kind};
use crate::message::{Origin, Text};
use crate::tasks::actions::{Ledger, Row};
use crate::tasks::board::CardStatus;
use crate::tasks::files::GOALS;
use crate::tasks::store::{self, TaskStore};
use crate::tasks::{clock, shorten};
use budget::{Day, Metered};
use goals::Goal;
use schedule::Schedule;

const SCHEDULE: &str = "schedule";

/// A lock keeps each workspace to one heartbeat, across all processes.
pub struct Heartbeat {
    store: TaskStore,
    _lock: File,
}

struct Beat {
    started: Timestamp,
    goals_file: String,
    goals: Vec<Goal>,
    due: Vec<Goal>,
}

/// Why no model is called.
pub enum Rest {
    NoGoals,
    NothingDue,
    Idle,
    Quiet(QuietHours),
    Budget { spent: u64, of: u64 },
    Paused { until: Timestamp, failures: u32 },
}

impl Heartbeat {
    pub fn start(store: TaskStore) -> Result<Self> {
        let lock = store.lock_file("heartbeat.lock")?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { store, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!(
                "a heartbeat is already running in {}",
                store.workspace.display()
            ),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn end_pause(&self) -> Result<()> {
        self.store.transact(|db| {
            let mut schedule: Schedule = store::load(db, SCHEDULE)?;
            schedule.end_pause();
            store::save(db, SCHEDULE, &schedule)
        })
    }

    /// When the beat after the one that `started` is due. One that fell in quiet hours is made up
    /// when they end, or a daily one would never come.
    fn next_after(&self, started: Timestamp) -> Result<Timestamp> {
        let (settings, time) = (&self.store.settings, clock::local(started).time());
        let quiet = settings.quiet_hours.and_then(|hours| hours.left_at(time));
        let wait = quiet.map_or(settings.every.0, |left| left.min(settings.every.0));
        Ok(schedule::next_beat(started, clock::now()?, wait))
    }

    fn plan(&self, now: Timestamp, may_back_off: bool) -> Result<Result<Beat, Rest>> {
        let (store, settings) = (&self.store, &self.store.settings);
        let goals_file = GOALS.read(&store.workspace)?.unwrap_or_default();
        let goals = goals::parse(&goals_file)?;
        let answered = answered_goals(store)?;
        let (schedule, day) = store
            .transact(|db| Ok((store::load::<Schedule>(db, SCHEDULE)?, Day::load(db, now)?)))?;
        let has_card = store.with_board(|board| board.count(CardStatus::Ready))? > 0;

        let is_answered = |goal: &Goal| answered.contains(&goal.key());
        let due: Vec<Goal> = goals
            .iter()
            .filter(|goal| schedule.is_due(goal, now) || is_answered(goal))
            .cloned()
            .collect();
        let is_pressing = |goal: &Goal| {
            goal.every.is_some() || is_answered(goal) || schedule.last_run(goal).is_none()
        };
        let can_wait = may_back_off && !has_card && !due.iter().any(is_pressing);

        Ok(Err(if due.is_empty() && !has_card {
            if goals.is_empty() {
                Rest::NoGoals
            } else {
                Rest::NothingDue
            }
        } else if let Some(hours) = settings
            .quiet_hours
            .filter(|hours| hours.contains(clock::local(now).time()))
        {
            Rest::Quiet(hours)
        } else if let Some(until) = schedule.paused_until(now) {
            Rest::Paused {
                until,
                failures: schedule.failures,
            }
        } else if day.is_spent(settings.daily_tokens) {
            Rest::Budget {
                spent: day.spent,
                of: settings.daily_tokens,
            }
        } else if can_wait && schedule.is_backing_off(settings, now) {
            Rest::Idle
        } else {
            return Ok(Ok(Beat {
                started: now,
                goals_file,
                goals,
                due,
            }));
        }))
    }

    /// Returns `None` if a worker took the only card meanwhile.
    async fn beat(&self, beat: Beat, runner: Runner) -> Result<Option<(BeatEntry, TurnReport)>> {
        let store = &self.store;
        let meter = Metered::new(runner.model, store);
        let model = meter.clone();
        let runner = Runner { model, ..runner };
        let claim =
            store.with_board(|board| board.claim("the heartbeat", store.settings.lease.0))?;
        if claim.is_none() && beat.due.is_empty() {
            return Ok(None);
        }
        let conversation = Conversation::create(&store.home, &store.workspace, Kind::Beat);
        // A URL may stand under a heading, or in a goal that is not due.
        let goals_file = Text::new(Origin::Goals, &beat.goals_file);
        conversation.flow().note_typed(goals_file.part());
        let (mut entry, previous) = store.transact(|db| {
            let previous = log::latest(db, 1)?.pop();
            let entry = BeatEntry {
                beat: previous.as_ref().map_or(1, |previous| previous.beat + 1),
                started: beat.started,
                conversation: conversation.id().to_owned(),
                card: claim.as_ref().map(|claim| claim.card.id),
                ..BeatEntry::default()
            };
            log::write(db, &entry).map(|()| (entry, previous))
        })?;

        let goals = beat.due.iter().map(Goal::key).collect();
        let work = Work {
            conversation,
            goals,
            claim,
            hears_all_answers: true,
        };
        let opening =
            |briefing: &mut Briefing, ledger: &Ledger| beat.open(briefing, ledger, previous);
        let worked = runner.run(store, work, opening).await?;

        (entry.outcome, entry.summary) = outcome(&worked, &meter);
        entry.tokens = meter.tokens();
        store.transact(|db| {
            let mut schedule: Schedule = store::load(db, SCHEDULE)?;
            schedule.record(
                &entry,
                &beat.due,
                &beat.goals,
                &store.settings,
                clock::now()?,
            );
            store::save(db, SCHEDULE, &schedule)?;
            log::write(db, &entry)
        })?;
        log::rotate(store, entry.beat)?;
        Ok(Some((entry, worked)))
    }
}

impl Beat {
    fn open(
        &self,
        briefing: &mut Briefing,
        ledger: &Ledger,
        previous: Option<BeatEntry>,
    ) -> Result<()> {
        let previous = previous.map(
            |entry| json!({ "time": clock::to_minute(entry.started), "outcome": entry.outcome }),
        );
        let time = clock::local(self.started)
            .strftime("%a %Y-%m-%d %H:%M %:z")
            .to_string();
        briefing.say("beat", json!({ "time": time, "previous": previous }))?;
        for scheduled in [true, false] {
            let goals = self
                .due
                .iter()
                .filter(|goal| goal.every.is_some() == scheduled);
            let goals: Vec<&str> = goals.map(|goal| goal.text.as_str()).collect();
            if !goals.is_empty() {
                briefing.say("goals", json!({ "scheduled": scheduled }))?;
                briefing
                    .texts
                    .push(Text::new(Origin::Goals, &goals.join("\n")));
            }
        }
        briefing.notes(ledger)?;
        briefing.open_rows(ledger)
    }
}

fn outcome(worked: &TurnReport, meter: &Metered) -> (BeatOutcome, String) {
    let outcome = match worked.turn.as_ref().map(|turn| turn.end) {
        Err(_) if meter.ran_out() => BeatOutcome::Budget,
        Err(_) | Ok(EndReason::Stuck) => BeatOutcome::Failed,
        Ok(EndReason::StepLimit | EndReason::TokenLimit) => BeatOutcome::Limit,
        Ok(EndReason::Interrupted) => BeatOutcome::Interrupted,
        Ok(EndReason::Done) if worked.was_idle => BeatOutcome::Idle,
        Ok(EndReason::Done) => BeatOutcome::Worked,
    };
    let summary = match &worked.turn {
        Ok(turn) => turn.answer.clone(),
        Err(error) if outcome == BeatOutcome::Budget => error.root_cause().to_string(),
        Err(error) => format!("{error:#}"),
    };
    (outcome, shorten(summary.trim(), 1000))
}

impl Rest {
    pub fn name(&self) -> &'static str {
        match self {
            Self::NoGoals => "no_goals",
            Self::NothingDue => "nothing_due",
            Self::Idle => "idle",
            Self::Quiet(_) => "quiet_hours",
            Self::Budget { .. } => "budget",
            Self::Paused { .. } => "paused",
        }
    }
}

impl fmt::Display for Rest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoGoals => f.write_str("no goal in HEARTBEAT.md, and no card is ready"),
            Self::NothingDue => f.write_str("no goal is due, and no card is ready"),
            Self::Idle => f.write_str("backing off, since the last beats were idle"),
            Self::Quiet(hours) => write!(f, "quiet hours ({hours})"),
            Self::Budget { spent, of } => {
                write!(
                    f,
                    "the daily budget has no room for a beat ({spent} of {of} tokens used); --daily-tokens raises it"
                )
            }
            Self::Paused { until, failures } => {
                let until = clock::to_minute(*until);
                write!(
                    f,
                    "paused until {until} after {failures} failed beats; --unpause ends that"
                )
            }
        }
    }
}

/// The keys of the goals that an answer has made due again.
fn answered_goals(store: &TaskStore) -> Result<Vec<String>> {
    let mut news: Vec<Row> = store.with_actions(|ledger| {
        Ok(ledger
            .rows
            .iter()
            .filter(|row| row.has_news())
            .cloned()
            .collect())
    })?;
    // An answer that a card waits for goes to whoever runs that card.
    let blockers = store.with_board(|board| board.blockers())?;
    news.retain(|row| blockers.iter().all(|(blocker, _)| *blocker != row.id));
    Ok(news.into_iter().flat_map(|row| row.goals).collect())
}

//! Decides when goals are due, when idling stretches the wait, and when failures bring a pause. It
//! does no I/O.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::goals::Goal;
use super::log::{BeatEntry, BeatOutcome};
use crate::config::unattended::HeartbeatSettings;
use crate::tasks::clock::DAY;

const FIRST_PAUSE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Default, Serialize, Deserialize)]
pub struct Schedule {
    /// When each goal was last given to a beat that finished, by key.
    runs: BTreeMap<String, Timestamp>,
    last_beat: Timestamp,
    idle_beats: u32,
    pub failures: u32,
    paused_until: Option<Timestamp>,
}

impl Schedule {
    pub fn last_run(&self, goal: &Goal) -> Option<Timestamp> {
        self.runs.get(&goal.key()).copied()
    }

    pub fn is_due(&self, goal: &Goal, now: Timestamp) -> bool {
        let cadence = self.last_run(goal).zip(goal.every);
        cadence.is_none_or(|(last, every)| has_passed(last, every, now))
    }

    /// One idle beat changes nothing. From the second on, each doubles the wait.
    pub fn is_backing_off(&self, settings: &HeartbeatSettings, now: Timestamp) -> bool {
        let factor = doubled(self.idle_beats.saturating_sub(1))
            .min(settings.idle_backoff.get().try_into().unwrap_or(i32::MAX));
        factor > 1 && !has_passed(self.last_beat, settings.every.0.saturating_mul(factor), now)
    }

    pub fn paused_until(&self, now: Timestamp) -> Option<Timestamp> {
        // A pause that ends later than the longest possible one was set by a wrong clock, and is
        // ignored.
        self.paused_until
            .filter(|until| now < *until && until.duration_since(now) <= DAY)
    }

    pub fn end_pause(&mut self) {
        (self.failures, self.paused_until, self.idle_beats) = (0, None, 0);
    }

    pub fn record(
        &mut self,
        entry: &BeatEntry,
        due: &[Goal],
        all: &[Goal],
        settings: &HeartbeatSettings,
        now: Timestamp,
    ) {
        self.last_beat = entry.started;
        match entry.outcome {
            BeatOutcome::Worked | BeatOutcome::Idle => {
                let idle_beats = if entry.outcome == BeatOutcome::Idle {
                    self.idle_beats.saturating_add(1)
                } else {
                    0
                };
                (self.failures, self.paused_until, self.idle_beats) = (0, None, idle_beats);
                let kept = all
                    .iter()
                    .filter_map(|goal| Some((goal.key(), self.last_run(goal)?)));
                self.runs = kept
                    .chain(due.iter().map(|goal| (goal.key(), entry.started)))
                    .collect();
            }
            BeatOutcome::Failed | BeatOutcome::Limit => {
                self.failures += 1;
                let beyond = self.failures.checked_sub(settings.pause_after.get());
                self.paused_until =
                    beyond.map(|beyond| now + (FIRST_PAUSE * doubled(beyond)).min(DAY));
            }
            BeatOutcome::Budget | BeatOutcome::Interrupted | BeatOutcome::Unfinished => {}
        }
    }
}

/// Allows a little slack, or a timer's jitter would push a daily goal one beat later each day.
fn has_passed(since: Timestamp, length: SignedDuration, now: Timestamp) -> bool {
    let slack = (length / 20).min(SignedDuration::from_mins(1));
    let passed = now.duration_since(since);
    passed >= length - slack || passed < -slack
}

fn doubled(times: u32) -> i32 {
    1 << times.min(20)
}

/// Beats keep their rhythm, but those that were missed in a sleep or a long beat are not made up.
pub fn next_beat(started: Timestamp, now: Timestamp, every: SignedDuration) -> Timestamp {
    let on_time = started + every;
    if (started..on_time).contains(&now) {
        on_time
    } else {
        now + every
    }
}

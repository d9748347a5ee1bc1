//! Runs the beats, one or for ever, and tells the front end what happens.

use anyhow::Result;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::{BeatEntry, BeatOutcome, Heartbeat, Rest};
use crate::tasks::clock;
use crate::unattended::{Runner, TurnReport};

pub enum HeartbeatEvent<'a> {
    Beat(&'a BeatEntry, &'a TurnReport),
    Rest(Rest, Timestamp),
    /// A beat could not start. The next one is tried in its time.
    Error(anyhow::Error),
    NotPaged(anyhow::Error),
    SleepUntil(Timestamp),
}

impl Heartbeat {
    /// `open` gives the runner for each beat. It returns when `cancel` is cancelled.
    pub async fn keep_beating(
        &self,
        open: impl AsyncFn() -> Result<Runner>,
        report: impl Fn(HeartbeatEvent) -> Result<()>,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let mut is_first = true;
        while !cancel.is_cancelled() {
            let started = clock::now()?;
            match self.tick(started, true, &open, &report, cancel).await {
                // At the first beat the user is probably still there to mend the fault.
                Err(error) if is_first => return Err(error),
                Err(error) => report(HeartbeatEvent::Error(error))?,
                Ok(_) => {}
            }
            is_first = false;
            let until = self.next_after(started)?;
            if !cancel.is_cancelled() {
                report(HeartbeatEvent::SleepUntil(until))?;
            }
            let sleep = cancel.run_until_cancelled(clock::sleep_until(until));
            sleep.await.transpose()?;
        }
        Ok(())
    }

    /// Takes no notice of the idle back-off. `None` if there was no beat to run.
    pub async fn beat_once(
        &self,
        open: impl AsyncFn() -> Result<Runner>,
        report: impl Fn(HeartbeatEvent) -> Result<()>,
        cancel: &CancellationToken,
    ) -> Result<Option<BeatOutcome>> {
        match self
            .tick(clock::now()?, false, &open, &report, cancel)
            .await?
        {
            Some((
                BeatOutcome::Failed,
                TurnReport {
                    turn: Err(error), ..
                },
            )) => Err(error),
            ended => Ok(ended.map(|(outcome, _)| outcome)),
        }
    }

    /// A beat that fails is only logged. An error means that no beat could start.
    async fn tick(
        &self,
        now: Timestamp,
        may_back_off: bool,
        open: &impl AsyncFn() -> Result<Runner>,
        report: &impl Fn(HeartbeatEvent) -> Result<()>,
        cancel: &CancellationToken,
    ) -> Result<Option<(BeatOutcome, TurnReport)>> {
        let plan = self.plan(now, may_back_off)?;
        if let Some(Err(error)) = cancel.run_until_cancelled(self.store.send_pages()).await {
            report(HeartbeatEvent::NotPaged(error))?;
        }
        let ran = match plan {
            Ok(beat) => (self.beat(beat, open().await?).await?).ok_or(Rest::NothingDue),
            Err(rest) => Err(rest),
        };
        match ran {
            Ok((entry, worked)) => {
                report(HeartbeatEvent::Beat(&entry, &worked))?;
                Ok(Some((entry.outcome, worked)))
            }
            Err(rest) => report(HeartbeatEvent::Rest(rest, now)).map(|()| None),
        }
    }
}

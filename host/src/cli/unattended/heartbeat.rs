//! `hotcell heartbeat`.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::work::{note_waiting, open_runner};
use crate::cli::session::AgentFlags;
use crate::cli::{Context, Exit, interrupt, terminal};
use crate::config::unattended::{Period, QuietHours};
use crate::tasks::{TaskStore, clock};
use crate::unattended::heartbeat::{self, Beat, BeatEntry, BeatOutcome, Heartbeat, Rest};

const BEATS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct HeartbeatArguments {
    /// Run one beat, whatever the idle back-off, and exit: for cron and timers
    #[arg(long)]
    once: bool,
    /// The time between beats [default: 30m]
    #[arg(long, value_name = "LENGTH")]
    every: Option<Period>,
    /// Tokens for all the beats of one day [default: 2000000]
    #[arg(long, value_name = "N")]
    daily_tokens: Option<u64>,
    /// No beats in this part of the day, in local time
    #[arg(long, value_name = "HH:MM-HH:MM")]
    quiet_hours: Option<QuietHours>,
    /// End a pause that failures caused, before the first beat
    #[arg(long)]
    unpause: bool,
    /// Show the goals, the day's tokens and the log, and run nothing
    #[arg(long, conflicts_with_all = ["once", "unpause"])]
    status: bool,
    /// Print JSON: one line for each beat, rest, error and sleep
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

struct Beating<'a> {
    arguments: &'a HeartbeatArguments,
    context: &'a Context,
    store: TaskStore,
    heartbeat: Heartbeat,
}

pub async fn run(arguments: HeartbeatArguments, context: &Context) -> Result<Exit> {
    let mut store = context.tasks();
    let settings = &mut store.settings;
    settings.every = arguments.every.unwrap_or(settings.every);
    settings.daily_tokens = arguments.daily_tokens.unwrap_or(settings.daily_tokens);
    settings.quiet_hours = arguments.quiet_hours.or(settings.quiet_hours);
    if arguments.status {
        return show_status(&store, arguments.json);
    }
    interrupt::listen()?;
    let heartbeat = Heartbeat::start(store.clone())?;
    if arguments.unpause {
        heartbeat.end_pause()?;
    }
    let beating = Beating {
        arguments: &arguments,
        context,
        store,
        heartbeat,
    };
    interrupt::cancellable(async |cancel| match arguments.once {
        true => beating.tick(clock::now()?, &cancel).await,
        false => beating.keep_beating(&cancel).await,
    })
    .await
}

impl Beating<'_> {
    async fn keep_beating(&self, cancel: &CancellationToken) -> Result<Exit> {
        let mut is_first = true;
        while !cancel.is_cancelled() {
            let started = clock::now()?;
            match self.tick(started, cancel).await {
                // At the first beat the user is probably still there to mend the fault.
                Err(error) if is_first => return Err(error),
                Err(error) => self.report_error(&error)?,
                Ok(_) => {}
            }
            is_first = false;
            let until = self.heartbeat.next_after(started)?;
            if self.arguments.json && !cancel.is_cancelled() {
                terminal::print_json_line(&json!({ "type": "sleep", "until": until }))?;
            }
            cancel
                .run_until_cancelled(clock::sleep_until(until))
                .await
                .transpose()?;
        }
        Ok(super::stopped())
    }

    /// A beat that fails is only logged. An error means that no beat could start.
    async fn tick(&self, now: Timestamp, cancel: &CancellationToken) -> Result<Exit> {
        let plan = self.heartbeat.plan(now, !self.arguments.once)?;
        if let Some(Err(error)) = cancel.run_until_cancelled(self.store.send_pages()).await {
            terminal::warn(format!("{error:#}"));
        }
        match plan {
            Ok(beat) => self.beat(beat, now, cancel).await,
            Err(rest) => self.report_rest(&rest, now),
        }
    }

    async fn beat(&self, beat: Beat, now: Timestamp, cancel: &CancellationToken) -> Result<Exit> {
        let (runner, view) = open_runner(self.context, &self.arguments.agent, cancel).await?;
        let finished = self.heartbeat.beat(beat, runner).await;
        view.end_turn();
        let Some((entry, worked)) = finished? else {
            return self.report_rest(&Rest::NothingDue, now);
        };
        if self.arguments.json {
            let mut line = json!(entry);
            (line["type"], line["waiting_on"]) = (json!("beat"), json!(worked.waiting_on));
            terminal::print_json_line(&line)?;
        } else {
            terminal::print(log_line(&entry));
            note_waiting(&worked.waiting_on);
        }
        Ok(match (entry.outcome, worked.turn) {
            (BeatOutcome::Failed, Err(error)) if self.arguments.once => return Err(error),
            (BeatOutcome::Failed, _) => Exit::Failed,
            (BeatOutcome::Limit | BeatOutcome::Budget, _) => Exit::Limit,
            (BeatOutcome::Interrupted, _) if cancel.is_cancelled() => super::stopped(),
            // The beat's card was taken from it.
            (BeatOutcome::Interrupted, _) => Exit::Failed,
            _ => Exit::Done,
        })
    }

    fn report_rest(&self, rest: &Rest, now: Timestamp) -> Result<Exit> {
        match self.arguments.json {
            true => terminal::print_json_line(&json!({ "type": "rest", "reason": rest.name() }))?,
            false => terminal::print(format!("{}  resting: {rest}", clock::to_minute(now))),
        }
        Ok(Exit::Done)
    }

    fn report_error(&self, error: &anyhow::Error) -> Result<()> {
        terminal::warn(format!("This beat could not run: {error:#}"));
        if self.arguments.json {
            terminal::print_json_line(
                &json!({ "type": "error", "message": format!("{error:#}") }),
            )?;
        }
        Ok(())
    }
}

fn log_line(entry: &BeatEntry) -> String {
    let BeatEntry {
        beat,
        outcome,
        tokens,
        ..
    } = entry;
    let (time, summary) = (
        clock::to_minute(entry.started),
        terminal::one_line(&entry.summary),
    );
    let card = entry
        .card
        .map(|id| format!(", card {id}"))
        .unwrap_or_default();
    format!("{time}  beat {beat} ({outcome}{card}, {tokens} tokens)  {summary}")
}

fn show_status(store: &TaskStore, as_json: bool) -> Result<Exit> {
    let status = heartbeat::status(store)?;
    if as_json {
        return terminal::print_json(&status).map(|()| Exit::Done);
    }
    terminal::print(format!(
        "Today: {} of {} tokens.",
        status.tokens_today, status.daily_tokens
    ));
    if let Some(until) = status.paused_until {
        terminal::print(format!(
            "Paused until {}, after failed beats.",
            clock::to_minute(until)
        ));
    }
    let goals = status.goals.into_iter().map(|goal| {
        let every = goal
            .every_seconds
            .map(|seconds| format!("{:#}", SignedDuration::from_secs(seconds)));
        let last = goal.last_run.map_or("never".to_owned(), clock::to_minute);
        let due = if goal.due { "yes" } else { "no" };
        vec![
            every.unwrap_or("beat".to_owned()),
            last,
            due.to_owned(),
            goal.text,
        ]
    });
    terminal::table(&["EVERY", "LAST", "DUE", "GOAL"], goals);
    for entry in status.log.iter().take(BEATS_SHOWN).rev() {
        terminal::print(log_line(entry));
    }
    Ok(Exit::Done)
}

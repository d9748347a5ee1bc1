//! `hotcell heartbeat`.

use anyhow::Result;
use serde_json::json;

use super::work::{note_waiting, open_runner};
use crate::cli::session::AgentFlags;
use crate::cli::{Context, Exit, interrupt, terminal};
use crate::config::unattended::{Period, QuietHours};
use crate::tasks::clock;
use crate::unattended::heartbeat::{self, BeatOutcome, Heartbeat, HeartbeatEvent};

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

pub async fn run(arguments: HeartbeatArguments, context: &Context) -> Result<Exit> {
    let mut store = context.tasks();
    let settings = &mut store.settings;
    settings.every = arguments.every.unwrap_or(settings.every);
    settings.daily_tokens = arguments.daily_tokens.unwrap_or(settings.daily_tokens);
    settings.quiet_hours = arguments.quiet_hours.or(settings.quiet_hours);
    if arguments.status {
        let status = heartbeat::status(&store)?;
        match arguments.json {
            true => terminal::print_json(&status)?,
            false => terminal::show(status.describe()),
        }
        return Ok(Exit::Done);
    }
    interrupt::listen()?;
    let heartbeat = Heartbeat::start(store)?;
    if arguments.unpause {
        heartbeat.end_pause()?;
    }
    interrupt::cancellable(async |cancel| {
        let open = async || open_runner(context, &arguments.agent, &cancel).await;
        let report = |event: HeartbeatEvent| report(event, arguments.json);
        if !arguments.once {
            heartbeat.keep_beating(open, report, &cancel).await?;
            return Ok(super::stopped());
        }
        Ok(match heartbeat.beat_once(open, report, &cancel).await? {
            Some(BeatOutcome::Interrupted) if cancel.is_cancelled() => super::stopped(),
            // With no signal, the beat's card was taken from it.
            Some(BeatOutcome::Failed | BeatOutcome::Interrupted) => Exit::Failed,
            Some(BeatOutcome::Limit | BeatOutcome::Budget) => Exit::Limit,
            _ => Exit::Done,
        })
    })
    .await
}

fn report(event: HeartbeatEvent, as_json: bool) -> Result<()> {
    terminal::clear_status();
    let line = match &event {
        HeartbeatEvent::Beat(entry, worked) => {
            let mut line = json!(entry);
            (line["type"], line["waiting_on"]) = (json!("beat"), json!(worked.waiting_on));
            line
        }
        HeartbeatEvent::Rest(rest, _) => json!({ "type": "rest", "reason": rest.name() }),
        HeartbeatEvent::SleepUntil(until) => json!({ "type": "sleep", "until": until }),
        HeartbeatEvent::Error(error) => {
            terminal::warn(format!("This beat could not run: {error:#}"));
            json!({ "type": "error", "message": format!("{error:#}") })
        }
        HeartbeatEvent::NotPaged(error) => {
            terminal::warn(format!("{error:#}"));
            return Ok(());
        }
    };
    match event {
        _ if as_json => terminal::print_json_line(&line)?,
        HeartbeatEvent::Beat(entry, worked) => {
            terminal::print(entry);
            note_waiting(&worked.waiting_on);
        }
        HeartbeatEvent::Rest(rest, now) => {
            terminal::print(format!("{}  resting: {rest}", clock::to_minute(now)))
        }
        _ => {}
    }
    Ok(())
}

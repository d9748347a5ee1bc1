//! `hotcell board work`: one worker process.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::agent::End;
use crate::cli::session::{self, AgentFlags};
use crate::cli::view::{Mode, View};
use crate::cli::{Context, Exit, interrupt, terminal};
use crate::config::unattended::Period;
use crate::tasks::Store;
use crate::tasks::board::Status;
use crate::unattended::{Runner, TurnReport};

const GLANCE: Duration = Duration::from_millis(500);
const OUTAGE_PAUSE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Arguments {
    /// Take one card at most
    #[arg(long)]
    once: bool,
    /// Wait for new cards when none is left
    #[arg(long, conflicts_with = "once")]
    watch: bool,
    /// How long the card stays this worker's if it dies [default: 1m]
    #[arg(long, value_name = "LENGTH")]
    lease: Option<Period>,
    /// The name on its cards [default: worker PID]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    agent: AgentFlags,
}

pub async fn run(arguments: Arguments, as_json: bool, context: &Context) -> Result<Exit> {
    let mut store = context.tasks();
    store.settings.lease = arguments.lease.unwrap_or(store.settings.lease);
    interrupt::listen()?;
    interrupt::cancellable(async |cancel| work(&arguments, as_json, context, &store, cancel).await)
        .await
}

async fn work(
    arguments: &Arguments,
    as_json: bool,
    context: &Context,
    store: &Store,
    cancel: CancellationToken,
) -> Result<Exit> {
    let name = arguments
        .name
        .clone()
        .unwrap_or_else(|| format!("worker {}", std::process::id()));
    let (mut failures, mut has_warned) = (0, false);
    while !cancel.is_cancelled() {
        // Reading the table frees the cards of rows that were closed by hand.
        match store.with_actions(|_| Ok(())) {
            Err(error) if arguments.watch => {
                if !std::mem::replace(&mut has_warned, true) {
                    terminal::warn(format!("No card is run until this is mended: {error:#}"));
                }
                cancel.run_until_cancelled(tokio::time::sleep(GLANCE)).await;
                continue;
            }
            read => read?,
        }
        has_warned = false;
        let (ready, running) = store
            .with_board(|board| Ok((board.count(Status::Ready)?, board.count(Status::Running)?)))?;
        if ready == 0 {
            // A running card can become ready again or free others, so the worker waits for it.
            if arguments.once || (running == 0 && !arguments.watch) {
                terminal::note("No card is ready.");
                return Ok(Exit::Done);
            }
            cancel.run_until_cancelled(tokio::time::sleep(GLANCE)).await;
            continue;
        }
        let (runner, view) = open_runner(context, &arguments.agent, &cancel).await?;
        let worked = runner.work_a_card(store, &name).await;
        view.end_turn();
        let Some(worked) = worked? else { continue };
        report(&worked, as_json)?;
        let error = match worked.turn {
            Ok(turn) if arguments.once && !cancel.is_cancelled() => {
                return Ok(match turn.end {
                    End::Done => Exit::Done,
                    End::StepLimit | End::TokenLimit => Exit::Limit,
                    End::Stuck | End::Interrupted => Exit::Failed,
                });
            }
            Ok(_) => {
                failures = 0;
                continue;
            }
            Err(error) => error,
        };
        failures += 1;
        let is_outage = failures >= store.settings.pause_after.get();
        if arguments.once || (is_outage && !arguments.watch) {
            return Err(error);
        }
        terminal::warn(format!("{error:#}"));
        if is_outage {
            cancel
                .run_until_cancelled(tokio::time::sleep(OUTAGE_PAUSE))
                .await;
        }
    }
    Ok(super::stopped())
}

pub async fn open_runner(
    context: &Context,
    flags: &AgentFlags,
    cancel: &CancellationToken,
) -> Result<(Runner, View)> {
    let host = flags.host(context)?;
    let view = View::new(&host, Mode::Progress);
    let runner = Runner {
        model: session::open_model(context, &flags.model).await?,
        memory_only: flags.memory.memory_only,
        events: view.events(),
        cancel: cancel.clone(),
        host,
    };
    Ok((runner, view))
}

fn report(worked: &TurnReport, as_json: bool) -> Result<()> {
    let Some((id, status)) = worked.card else {
        return Ok(());
    };
    let answer = worked.turn.as_ref().map_or("", |turn| &turn.answer);
    if as_json {
        return terminal::print_json_line(&json!({
            "type": "card",
            "id": id,
            "status": status,
            "answer": answer,
            "conversation": worked.conversation,
            "waiting_on": worked.waiting_on,
        }));
    }
    let went = status.map_or("taken from this worker".to_owned(), |status| {
        status.to_string()
    });
    terminal::print(format!(
        "card {id} ({went})  {}",
        terminal::one_line(answer)
    ));
    note_waiting(&worked.waiting_on);
    Ok(())
}

pub fn note_waiting(rows: &[u32]) {
    for number in rows {
        terminal::note(format!(
            "Row {number} of Pending Human Actions waits for you: hotcell actions show {number}"
        ));
    }
}

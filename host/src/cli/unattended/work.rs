//! `hotcell board work`: one worker process.

use anyhow::Result;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::agent::EndReason;
use crate::cli::session::{self, AgentFlags};
use crate::cli::view::{View, ViewMode};
use crate::cli::{Context, Exit, interrupt, terminal};
use crate::config::unattended::Period;
use crate::unattended::{BoardWorker, Runner, TurnReport, Until, WorkEnd};

#[derive(clap::Args)]
pub struct WorkArguments {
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

pub async fn run(arguments: WorkArguments, as_json: bool, context: &Context) -> Result<Exit> {
    let mut store = context.tasks();
    store.settings.lease = arguments.lease.unwrap_or(store.settings.lease);
    interrupt::listen()?;
    let name = (arguments.name).unwrap_or_else(|| format!("worker {}", std::process::id()));
    let until = match (arguments.once, arguments.watch) {
        (true, _) => Until::OneCard,
        (_, true) => Until::Stopped,
        _ => Until::NoCardIsLeft,
    };
    let ended = interrupt::cancellable(async |cancel| {
        let worker = BoardWorker {
            store,
            name,
            until,
            cancel: cancel.clone(),
        };
        let open = async || open_runner(context, &arguments.agent, &cancel).await;
        let report = |worked: &TurnReport| report(worked, as_json);
        worker.run(open, report, terminal::warn).await
    });
    Ok(match ended.await? {
        WorkEnd::Turn(EndReason::Done) => Exit::Done,
        WorkEnd::Turn(EndReason::StepLimit | EndReason::TokenLimit) => Exit::Limit,
        WorkEnd::Turn(EndReason::Stuck | EndReason::Interrupted) => Exit::Failed,
        WorkEnd::Stopped => super::stopped(),
        WorkEnd::NoCard => {
            terminal::note("No card is ready.");
            Exit::Done
        }
    })
}

pub async fn open_runner(
    context: &Context,
    flags: &AgentFlags,
    cancel: &CancellationToken,
) -> Result<Runner> {
    let host = flags.host(context)?;
    let view = View::new(&host, ViewMode::Progress);
    Ok(Runner {
        model: session::open_model(context, &flags.model).await?,
        memory_only: flags.memory.memory_only,
        events: view.events(),
        cancel: cancel.clone(),
        host,
    })
}

fn report(worked: &TurnReport, as_json: bool) -> Result<()> {
    terminal::clear_status();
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

//! The command line: the only code that prints, prompts or reads arguments.

mod acp;
mod ask;
mod authoring;
mod call;
mod chat;
mod doctor;
mod first_run;
mod flags;
mod history;
mod interrupt;
mod learning;
mod logging;
mod mcp;
mod models;
mod record;
mod run;
mod session;
mod setup;
mod stdin;
mod terminal;
mod tool;
mod unattended;
mod view;

use std::cell::OnceCell;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser};
use console::style;

use crate::config::UsageError;
pub use crate::session::Context;
use crate::trusted::policy::Effect;
use crate::upkeep::{Upkeep, database};
use crate::wording::refusals::is_unanswered;
use flags::GlobalFlags;
pub use flags::{GrantFlags, ModelFlags};
use session::{AgentFlags, ResumeFlags};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    NeededYes = 3,
    Limit = 4,
    Interrupted = 130,
}

impl Exit {
    /// Returns `NeededYes` if any of these effects needed a yes and got no answer.
    fn for_unanswered(effects: &[Effect]) -> Option<Self> {
        effects.iter().any(is_unanswered).then_some(Self::NeededYes)
    }
}

/// A local AI agent whose every tool runs in a WebAssembly sandbox.
/// With no command, it chats in the current folder.
#[derive(Parser)]
#[command(
    name = "hotcell",
    version,
    after_help = "Examples:
  hotcell
  hotcell --model ollama/NAME --allow-net docs.rs
  hotcell run 'Summarise NOTES.md'"
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    resume: ResumeFlags,
    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    global: GlobalFlags,
}

#[derive(clap::Subcommand)]
enum Command {
    Run(run::Run),
    Call(call::CallArguments),
    History(history::History),
    #[command(flatten)]
    Record(record::RecordCommand),
    #[command(flatten)]
    Tool(tool::ToolOrAudit),
    #[command(flatten)]
    Learning(learning::LearningCommand),
    #[command(flatten)]
    Unattended(unattended::UnattendedCommand),
    #[command(flatten)]
    Mcp(mcp::McpCommand),
    Acp(acp::Acp),
    Models(models::Models),
    Setup(setup::Setup),
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    #[command(after_help = "Examples:
  source <(hotcell completions bash)
  hotcell completions fish > ~/.config/fish/completions/hotcell.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    if let Some(exit) = crate::trusted::sandbox::jail::run_init_if_asked() {
        return exit;
    }
    let finished =
        start(Arguments::parse()).and_then(|exit| terminal::check_output().map(|()| exit));
    let exit = finished.unwrap_or_else(|error| report(&error));
    ExitCode::from(exit as u8)
}

fn start(arguments: Arguments) -> Result<Exit> {
    logging::start()?;
    // What is slow to start, and sure to be needed, starts beside the rest.
    match arguments.command {
        Some(Command::Call(_)) => crate::trusted::sandbox::start_engine_early(),
        Some(Command::Run(_)) => drop(std::thread::spawn(jiff::tz::TimeZone::system)),
        _ => {}
    }
    // Calls have threads of their own, so a second worker would only add wake-ups.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let exit = runtime.block_on(dispatch(arguments));
    terminal::restore();
    // A thread that still waits for input must not keep the process alive.
    runtime.shutdown_background();
    exit
}

async fn dispatch(arguments: Arguments) -> Result<Exit> {
    let Arguments {
        mut command,
        resume,
        agent,
        global,
    } = arguments;
    if let Some(command) = &mut command {
        place_leading_flags(command, &resume, &agent)?;
    }
    let looks_back = resume != ResumeFlags::default()
        || matches!(
            command,
            Some(Command::History(_) | Command::Record(_) | Command::Unattended(_))
        );
    let upkeep = OnceCell::new();
    let open = || {
        let context = agent.model.apply(&global.open()?);
        let limits = &context.settings.limits;
        upkeep.get_or_init(|| {
            let upkeep = Upkeep::start(&context.home, &context.workspace, limits, looks_back);
            upkeep.renamed.iter().for_each(terminal::warn);
            upkeep
        });
        anyhow::Ok(context)
    };
    // A `Host` rolls back killed calls when it opens. Commands that open none do it here.
    let context = || open().and_then(recovered);
    match command {
        None => chat::run(open()?, agent.clone(), &resume).await,
        Some(Command::Run(command)) => command.run(&open()?).await,
        Some(Command::Call(command)) => command.run(&open()?).await,
        Some(Command::History(command)) => command.run(&context()?),
        Some(Command::Record(command)) => record::run(command, &context()?).await,
        Some(Command::Tool(command)) => tool::run(command, &context()?).await,
        Some(Command::Learning(command)) => learning::run(command, &context()?).await,
        Some(Command::Unattended(command)) => unattended::run(command, &context()?).await,
        Some(Command::Mcp(command)) => mcp::run(command, &open()?).await,
        Some(Command::Acp(command)) => command.run(global.clone(), agent.clone()).await,
        Some(Command::Models(command)) => command.run(&open()?).await,
        Some(Command::Setup(command)) => command.run(&context()?).await,
        Some(Command::Doctor(command)) => command.run(open()).await,
        Some(Command::Completions { shell }) => print_completions(shell),
    }
}

/// Passes options that stand before a subcommand on to it, or refuses them. None is silently
/// dropped.
fn place_leading_flags(
    command: &mut Command,
    resume: &ResumeFlags,
    agent: &AgentFlags,
) -> Result<()> {
    if agent.grants != GrantFlags::default() || agent.memory.memory_only {
        bail!(UsageError("grant flags and --memory-only go after the subcommand, as in `hotcell run --read-only TASK`".to_owned()));
    }
    match command {
        _ if *resume == ResumeFlags::default() => {}
        Command::Run(run) if run.resume == ResumeFlags::default() => run.resume = resume.clone(),
        _ => bail!(UsageError(
            "give --continue or --resume once, to chat or `run`".to_owned()
        )),
    }
    Ok(())
}

/// Rolls back the changes of any call that was killed.
fn recovered(context: Context) -> Result<Context> {
    for notice in context.journals().recover()? {
        terminal::warn(notice);
    }
    Ok(context)
}

fn print_completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "hotcell", &mut script);
    terminal::write_stdout(&String::from_utf8(script)?);
    Ok(Exit::Done)
}

/// Shows an error with its causes, and gives the exit status that it means.
fn report(error: &anyhow::Error) -> Exit {
    let label = style("error:").red().bold().for_stderr();
    terminal::note_styled(format!(
        "{label} {}",
        terminal::clean(&format!("{error:#}"))
    ));
    if database::is_damage(error) {
        terminal::note("`hotcell doctor` replaces a damaged database, and keeps what can be read.");
    }
    // `is` sees a UsageError given as context; the chain sees one that is a source.
    if error.is::<UsageError>() || error.chain().any(|cause| cause.is::<UsageError>()) {
        Exit::Usage
    } else {
        Exit::Failed
    }
}

//! `hotcell call`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use serde_json::Value;

use super::ask::Person;
use super::learning::{Hooks, LearningFlags};
use super::view::refusals::{self, Remedy};
use super::{Context, Exit, GrantFlags, interrupt, session, stdin, terminal};
use crate::config::UsageError;
use crate::conversation::{CallLog, Kind};
use crate::message::Status;
use crate::tools::command::Commands;
use crate::tools::{Outcome, Toolbox};
use crate::trusted::sandbox::{Approver, Nobody, Scope};

/// Call one tool, with no model
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  hotcell call read_file '{"path": "README.md", "limit": 5}'
  hotcell call --component weather.wasm forecast '{"city": "Oslo"}' --allow-net api.met.no"#)]
pub struct Call {
    /// A name from `hotcell tool list`
    tool: String,
    /// The arguments, as a JSON object; `-` reads them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// Call a tool of this component, without installing it
    #[arg(long, value_name = "FILE")]
    component: Option<PathBuf>,
    /// Print the status, output and effects as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    grants: GrantFlags,
}

impl Call {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        interrupt::listen()?;
        let arguments = self.read_arguments(context).await?;
        let toolbox =
            Arc::new(session::toolbox(context, &self.grants)?.for_call(self.component.as_deref())?);
        let tool = toolbox.tool(&self.tool)?;
        let name = tool.name().to_owned();
        let log = CallLog::create(&context.home, &context.workspace, Kind::Call);
        let started = Instant::now();
        let (outcome, was_interrupted) = interrupt::cancellable(async |cancel| {
            let mut scope = Scope {
                cancel: cancel.clone(),
                ..scope(context, &log, &toolbox)
            };
            scope
                .interfaces
                .extend(session::filing_interfaces(context, &self.grants));
            let outcome = toolbox.call(tool, &arguments, scope).await;
            (outcome, cancel.is_cancelled())
        })
        .await;
        let outcome = outcome?;
        self.show(&outcome)?;
        refusals::show(&outcome.effects, &context.workspace, Remedy::Flag);
        log.record(&name, &arguments, outcome.status, &outcome.effects, started)?;
        Ok(match refusals::exit(&outcome.effects) {
            _ if was_interrupted => Exit::Interrupted,
            Some(exit) => exit,
            None if outcome.status == Status::Ok => Exit::Done,
            None => Exit::Failed,
        })
    }

    async fn read_arguments(&self, context: &Context) -> Result<Value> {
        let text = match self.arguments.as_str() {
            "-" => &stdin::read_all(&context.settings.limits).await?,
            text => text,
        };
        let example = r#"'{"path": "README.md"}'"#;
        serde_json::from_str(text).map_err(|error| {
            UsageError(format!(
                "the arguments are not JSON ({error}); write an object such as {example}"
            ))
            .into()
        })
    }

    fn show(&self, outcome: &Outcome) -> Result<()> {
        if self.json {
            return terminal::print_json(outcome);
        }
        if !outcome.printed.is_empty() {
            terminal::note(&outcome.printed);
        }
        let text = outcome.output_text();
        match outcome.status {
            Status::Ok if text.is_empty() => {}
            Status::Ok if !outcome.output.is_string() => terminal::print_json(&outcome.output)?,
            Status::Ok if stdout().is_terminal() => terminal::print(text),
            Status::Ok => terminal::write_stdout(&text),
            status => terminal::note(format!("{status}: {text}")),
        }
        Ok(())
    }
}

pub(super) fn scope(context: &Context, log: &CallLog, toolbox: &Arc<Toolbox>) -> Scope {
    let mut interfaces = Hooks::new(context, LearningFlags::default()).interfaces(None);
    let commands = Commands::new(Arc::new(context.journals()), &context.settings.limits);
    interfaces.insert("command".to_owned(), Arc::new(commands));
    let approver: Arc<dyn Approver> = match terminal::is_interactive() {
        true => Arc::new(Person {
            toolbox: toolbox.clone(),
            workspace: context.workspace.clone(),
        }),
        false => Arc::new(Nobody),
    };
    Scope {
        approver,
        interfaces,
        ..log.scope()
    }
}

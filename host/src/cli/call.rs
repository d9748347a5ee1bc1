//! `hotcell call`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::ask::Person;
use super::{Context, Exit, GrantFlags, interrupt, session, stdin, terminal};
use crate::config::UsageError;
use crate::message::Status;
use crate::session::{Calls, Chooser};
use crate::tools::CallOutcome;
use crate::wording::refusals::{self, Remedy};

/// Call one tool, with no model
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  hotcell call read_file '{"path": "README.md", "limit": 5}'
  hotcell call --component weather.wasm forecast '{"city": "Oslo"}' --allow-net api.met.no"#)]
pub struct CallArguments {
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

impl CallArguments {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        interrupt::listen()?;
        let arguments = self.read_arguments(context).await?;
        let chooser = (self.component.clone()).map_or(Chooser::User, Chooser::UserFromFile);
        let calls = Calls::by_user(session::host(context, &self.grants, chooser)?);
        // The process is about to end, which frees the engine sooner than dropping it would.
        std::mem::forget(calls.host.clone());
        let (tool, person) = (calls.tool(&self.tool)?, Person(context.workspace.clone()));
        let (called, was_interrupted) = interrupt::cancellable(async |cancel| {
            let called = calls.call(tool, &arguments, Arc::new(person), cancel.clone());
            (called.await, cancel.is_cancelled())
        })
        .await;
        let outcome = called?.outcome;
        self.show(&outcome)?;
        terminal::show(refusals::describe(
            &outcome.effects,
            &context.workspace,
            Remedy::Flag,
        ));
        Ok(match Exit::for_unanswered(&outcome.effects) {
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

    fn show(&self, outcome: &CallOutcome) -> Result<()> {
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

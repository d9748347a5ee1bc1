//! The options of a session, and what the terminal shows while one opens.

use std::io::{IsTerminal, stderr};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::view::View;
use super::{Context, GrantFlags, ModelFlags, terminal};
use crate::config::UsageError;
use crate::conversation::{Conversation, Kind};
use crate::model::{Choice, Model, OnProgress};
use crate::session::{Chooser, Host, Purpose, Reporter, Session, SessionOptions};
use crate::tools::Toolbox;
use crate::trusted::sync::lock;

// The options of every command that runs the agent. A doc comment would become their help.
#[derive(Clone, Default, clap::Args)]
pub struct AgentFlags {
    #[command(flatten)]
    pub memory: MemoryFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub grants: GrantFlags,
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Memory")]
pub struct MemoryFlags {
    /// Answer from memory: no tool runs but `memory`
    #[arg(long)]
    pub memory_only: bool,
}

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Conversation")]
pub struct ResumeFlags {
    /// Go on with the latest conversation in this workspace
    #[arg(long = "continue", short = 'c', conflicts_with = "resume")]
    latest: bool,
    /// Go on with this conversation; the start of its ID is enough
    #[arg(long, value_name = "ID")]
    resume: Option<String>,
}

impl ResumeFlags {
    /// Opens the conversation that the flags ask for, or else makes a new one.
    pub fn conversation(&self, context: &Context, kind: Kind) -> Result<Conversation> {
        let Context {
            home, workspace, ..
        } = context;
        let id = match &self.resume {
            Some(id) => id.clone(),
            None if self.latest => Conversation::latest(home, workspace)?.ok_or_else(|| {
                UsageError(format!(
                    "there is no conversation to continue in {}",
                    workspace.display()
                ))
            })?,
            None => return Ok(Conversation::create(home, workspace, kind)),
        };
        Conversation::open(home, workspace, &id)
    }
}

impl AgentFlags {
    pub fn host(&self, context: &Context) -> Result<Arc<Host>> {
        host(&self.model.apply(context), &self.grants, Chooser::Model)
    }

    pub async fn start(
        &self,
        host: Arc<Host>,
        conversation: Conversation,
        purpose: Purpose,
        view: &View,
    ) -> Result<Session> {
        let model = open_model(&host.context, &self.model).await?;
        let options = SessionOptions {
            purpose,
            memory_only: self.memory.memory_only,
            events: view.events(),
        };
        Ok(Session::start(host, model, conversation, options))
    }
}

pub fn host(context: &Context, flags: &GrantFlags, chooser: Chooser) -> Result<Arc<Host>> {
    let options = flags.options(context)?;
    Host::open(context, options, chooser, Arc::new(OnTerminal))
}

pub fn toolbox(context: &Context, flags: &GrantFlags) -> Result<Arc<Toolbox>> {
    Ok(host(context, flags, Chooser::Model)?.toolbox().clone())
}

pub struct OnTerminal;

impl Reporter for OnTerminal {
    fn warn(&self, text: &str) {
        terminal::warn(text);
    }

    fn inform(&self, text: &str) {
        terminal::aside(terminal::one_line(text));
    }

    fn compiling(&self, component: Option<&str>) {
        match component {
            Some(component) => show_step(&format!("Compiling {component}, this once")),
            None => terminal::clear_status(),
        }
    }

    fn model_progress(&self) -> OnProgress {
        model_progress()
    }
}

/// Says that something slow has begun, with a spinner on a terminal and a plain line elsewhere.
pub fn show_step(step: &str) {
    match stderr().is_terminal() {
        true => terminal::status(step),
        false => terminal::note(terminal::one_line(step)),
    }
}

pub fn model_choice(context: &Context, flags: &ModelFlags) -> Choice {
    flags.apply(context).model
}

pub async fn open_model(context: &Context, flags: &ModelFlags) -> Result<Arc<dyn Model>> {
    let model = flags.apply(context).open_model(model_progress()).await;
    terminal::clear_status();
    model
}

pub fn model_progress() -> OnProgress {
    let last_step = Mutex::new(String::new());
    Arc::new(move |progress| {
        let mut last_step = lock(&last_step);
        match progress.total {
            Some(total) if stderr().is_terminal() => {
                terminal::status_in_bytes(progress.step, progress.done, total)
            }
            _ if *last_step != progress.step => show_step(progress.step),
            _ => {}
        }
        progress.step.clone_into(&mut last_step);
    })
}

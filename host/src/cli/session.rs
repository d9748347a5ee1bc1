//! Puts together what an agent needs: the tools, the model, and what it has learned.

use std::io::{IsTerminal, stderr};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::learning::{Hooks, LearningFlags};
use super::{Context, GrantFlags, ModelFlags, terminal, unattended};
use crate::agent::{Agent, Input, Learned, Setup, TurnEnd};
use crate::config::{Prompts, UsageError};
use crate::conversation::{Conversation, Kind};
use crate::message::{Event, Events, Part};
use crate::model::{self, Choice, EMBEDDED_MODEL, Model, OnProgress};
use crate::tools::{BuiltinGrants, Toolbox};
use crate::trusted::policy::Marks;
use crate::trusted::sandbox::{Interfaces, Nobody};
use crate::trusted::sync::lock;

/// The options of every command that runs the agent.
#[derive(Clone, Default, clap::Args)]
pub struct AgentFlags {
    #[command(flatten)]
    pub learning: LearningFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub grants: GrantFlags,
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
    /// The conversation that was asked for, or else a new one.
    pub fn conversation(&self, context: &Context, kind: Kind) -> Result<Conversation> {
        let Context {
            home, workspace, ..
        } = context;
        let id = match &self.resume {
            Some(id) => id.clone(),
            None if self.latest => Conversation::latest(home, workspace, Kind::is_attended)?
                .ok_or_else(|| {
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

pub struct Session {
    /// As opened, it has nobody to ask.
    pub setup: Setup,
    pub learning: Hooks,
    context: Context,
    /// Those that it was opened with.
    first_flags: ModelFlags,
    model_flags: ModelFlags,
}

impl Session {
    pub async fn open(context: &Context, flags: &AgentFlags, events: Events) -> Result<Self> {
        let toolbox = Arc::new(toolbox(context, &flags.grants)?);
        let model = open_model(context, &flags.model).await?;
        let learning = Hooks::new(context, flags.learning.clone());
        let mut interfaces = learning.interfaces(Some(model.clone()));
        interfaces.extend(filing_interfaces(context, &flags.grants));
        let setup = Setup {
            interfaces,
            model,
            toolbox,
            prompts: Prompts::new(&context.home),
            limits: flags.model.limits(context),
            approver: Arc::new(Nobody),
            events,
            journals: Arc::new(context.journals()),
            only_tools: learning.only_tools(),
            runnable: None,
        };
        let mut model_flags = flags.model.merged(context);
        model_flags.model = Some(setup.model.name().to_owned());
        Ok(Self {
            setup,
            learning,
            context: Context {
                leading_flags: ModelFlags::default(),
                ..context.clone()
            },
            first_flags: model_flags.clone(),
            model_flags,
        })
    }

    pub fn agent(&self, conversation: Conversation) -> Agent {
        Agent::new(self.setup.clone(), conversation)
    }

    /// A message, with the rules and memories that bear on it.
    pub fn input(
        &self,
        conversation: &Conversation,
        parts: Vec<Part>,
        marks: Marks,
    ) -> Result<Input> {
        let mut input = Input {
            parts,
            marks,
            learned: Learned::default(),
            runnable: None,
        };
        for text in self
            .learning
            .before_turn(conversation, &*self.setup.model, &mut input)?
        {
            (self.setup.events)(Event::Notice { text });
        }
        Ok(input)
    }

    pub async fn turn(
        &self,
        agent: &mut Agent,
        parts: Vec<Part>,
        marks: Marks,
        cancel: CancellationToken,
    ) -> Result<TurnEnd> {
        let input = self.input(agent.conversation(), parts, marks)?;
        agent.turn(input, cancel).await
    }

    /// Starts any background learning that is due. Call it once the reply has been shown.
    pub fn after_turn(&self, agent: &Agent) {
        warn_of(self.learning.after_turn(
            agent.conversation(),
            &*self.setup.model,
            &self.model_flags,
        ));
    }

    pub fn end(&self, agent: &Agent) {
        warn_of(
            self.learning
                .at_end(agent.conversation(), &*self.setup.model, &self.model_flags),
        );
    }

    pub async fn switch_model(&mut self, name: &str) -> Result<()> {
        let provider = |name: &str| name.split('/').next().map(str::to_owned);
        let mut flags = self.first_flags.clone();
        // The server that the user named is for that provider alone, and still is on the way back.
        if provider(name) != flags.model.as_deref().and_then(provider) {
            (flags.base_url, flags.context_window) = (None, None);
        }
        flags.model = Some(name.to_owned());
        let model = open_model(&self.context, &flags).await?;
        self.setup
            .interfaces
            .extend(self.learning.interfaces(Some(model.clone())));
        (self.setup.model, self.model_flags) = (model, flags);
        Ok(())
    }
}

fn warn_of(learned: Result<()>) {
    if let Err(error) = learned {
        terminal::warn(format!("Nothing was learned from this: {error:#}"));
    }
}

/// None when read-only: a human action is written to STATE.md, and a card's worker can write.
pub fn filing_interfaces(context: &Context, flags: &GrantFlags) -> Interfaces {
    match flags.read_only {
        true => Interfaces::new(),
        false => unattended::interfaces(context),
    }
}

/// The tools of this workspace. Compiling one shows progress.
pub fn toolbox(context: &Context, flags: &GrantFlags) -> Result<Toolbox> {
    let grants = BuiltinGrants {
        grants: flags.grants(context)?,
        read_only: flags.read_only,
    };
    let toolbox = Toolbox::open(&context.home, &context.settings, &context.workspace, grants)?;
    toolbox.watch(unattended::watcher(context));
    toolbox.on_compile(|component, is_done| match is_done {
        true => terminal::clear_status(),
        false => show_step(&format!("Compiling {component}, this once")),
    });
    Ok(toolbox)
}

/// Something slow has begun: a spinner on a terminal, and a line in a log.
pub fn show_step(step: &str) {
    match stderr().is_terminal() {
        true => terminal::status(step),
        false => terminal::note(terminal::one_line(step)),
    }
}

pub fn model_choice(context: &Context, flags: &ModelFlags) -> Choice {
    let ModelFlags {
        model,
        base_url,
        context_window,
        or_embedded,
        ..
    } = flags.merged(context);
    let mut choice = Choice {
        model,
        base_url,
        context_window,
    };
    if or_embedded && choice.name(&context.settings).is_none() {
        choice.model = Some(EMBEDDED_MODEL.to_owned());
    }
    choice
}

pub async fn open_model(context: &Context, flags: &ModelFlags) -> Result<Arc<dyn Model>> {
    let choice = model_choice(context, flags);
    let model = model::open(&choice, &context.settings, &context.home, model_progress()).await;
    terminal::clear_status();
    model
}

fn model_progress() -> OnProgress {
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

pub fn warn_if_for_trying_out(model: &dyn Model) {
    if model.is_small() && model.name().starts_with("local/") {
        terminal::aside(
            "This small model is for trying hotcell out. Real work wants Ollama or an API: see --model.",
        );
    }
}

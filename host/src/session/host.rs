//! The only way to run a tool, for every front end.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::Context;
use super::questions::StoresAlways;
use super::seen_files::SeenFiles;
use crate::agent::{self, Called, ToolHost};
use crate::config::Prompts;
use crate::conversation::CallRecord;
use crate::learning::Actor;
use crate::message::{Status, ToolSpec};
use crate::model::{Model, OnProgress};
use crate::tasks::Assignment;
use crate::tools::servers::{FIND_TOOLS, SERVER_INTERFACE, TOOL_SEARCH};
use crate::tools::{CallOutcome, GrantOptions, Tool, Toolbox};
use crate::trusted::command::Commands;
use crate::trusted::policy::granted::COMMAND;
use crate::trusted::policy::{Effect, Grants, PageLinks, Refusal};
use crate::trusted::sandbox::{Call, Interfaces, Sandbox, Scope};
use crate::wording::Block;
use crate::wording::refusals::{self, Remedy};

/// How a front end hears of what happens outside a turn's events.
pub trait Reporter: Send + Sync {
    fn warn(&self, text: &str) {
        tracing::warn!("{text}");
    }

    fn inform(&self, _text: &str) {}

    /// Reports that a component is being compiled. `None` means that the compiling has ended.
    fn compiling(&self, _component: Option<&str>) {}

    /// Hears how the download or the loading of a model goes.
    fn model_progress(&self) -> OnProgress {
        Arc::new(|_| {})
    }
}

/// Who chooses the tools that are called.
#[derive(Clone, Debug, Default)]
pub enum Chooser {
    #[default]
    Model,
    User,
    /// The user chooses among the tools of this component, which is not installed.
    UserFromFile(PathBuf),
}

pub struct Host {
    pub context: Context,
    pub(super) prompts: Prompts,
    pub(super) reporter: Arc<dyn Reporter>,
    toolbox: Arc<Toolbox>,
    sandbox: Sandbox,
    read_only: bool,
    seen_files: SeenFiles,
}

impl Host {
    /// Opening rolls back any call that was killed, before another call can build on its changes.
    pub fn open(
        context: &Context,
        flags: GrantOptions,
        chooser: Chooser,
        reporter: Arc<dyn Reporter>,
    ) -> Result<Arc<Self>> {
        let Context { home, settings, .. } = context;
        for notice in context.journals().recover()? {
            reporter.warn(&notice.to_string());
        }
        let sandbox = Sandbox::new(home, settings.limits.clone(), settings.secrets.clone())?;
        if let Some(proxy) = &settings.network.proxy {
            sandbox.use_proxy(proxy.clone());
        }
        sandbox.watch(Arc::new(context.tasks()));
        let file = match &chooser {
            Chooser::UserFromFile(file) => Some(file.as_path()),
            Chooser::Model | Chooser::User => None,
        };
        let (read_only, progress) = (flags.read_only, reporter.clone());
        let toolbox = Toolbox::open(
            context.catalog(flags, !matches!(chooser, Chooser::Model))?,
            sandbox.clone(),
            &settings.limits,
            file,
            Box::new(move |component| progress.compiling(component)),
        )?;
        Ok(Arc::new(Self {
            context: context.clone(),
            prompts: Prompts::new(home),
            reporter,
            toolbox: Arc::new(toolbox),
            sandbox,
            read_only,
            seen_files: SeenFiles::default(),
        }))
    }

    /// The toolbox lists, installs and grants. It cannot run a tool.
    pub fn toolbox(&self) -> &Arc<Toolbox> {
        &self.toolbox
    }

    /// Says what a model's call was refused, and how to allow it. `remedy` is for a built-in tool.
    pub fn refusals(&self, tool: &str, effects: &[Effect], remedy: Remedy) -> Vec<Block> {
        // The effects of `delegate` are its child's, which have been told already.
        if tool == "delegate" || effects.iter().all(Effect::is_allowed) {
            return Vec::new();
        }
        let remedy = match self.toolbox.is_installed(tool) {
            true => Remedy::GrantTo(tool),
            false => remedy,
        };
        refusals::describe(effects, &self.context.workspace, remedy)
    }

    /// Builds the host interfaces that calls are served. `model` is set when a model of hotcell's
    /// makes the calls.
    pub(super) fn interfaces(
        &self,
        model: Option<Arc<dyn Model>>,
        actor: Actor,
        assignment: Option<&Assignment>,
    ) -> Interfaces {
        // Another program's model is given every tool, and so has none to look up.
        let search = (model.as_ref()).map(|_| self.toolbox.search_interface(&self.prompts));
        let mut interfaces = self.context.learning().interfaces(model, actor);
        interfaces.extend(search.map(|search| (TOOL_SEARCH.into(), search)));
        interfaces.insert(COMMAND.into(), Arc::new(Commands(self.context.journals())));
        match assignment {
            Some(assignment) => interfaces.extend(assignment.interfaces()),
            // A read-only host serves neither: a human action writes STATE.md, and a card's worker
            // could write anything.
            None if self.read_only => {}
            None => interfaces.extend(Assignment::none(self.context.tasks()).interfaces()),
        }
        interfaces
    }

    pub(super) fn refusal_to_read(&self, file: &Path) -> Result<Option<Refusal>> {
        let (grants, workspace) = (
            self.toolbox.tool("read_file")?.grants,
            &self.context.workspace,
        );
        Ok(self.sandbox.refusal_to_read(&grants, workspace, file))
    }

    /// Takes every declared secret out of what a native command printed.
    pub(super) fn without_secrets(&self, text: String) -> Result<String> {
        self.declare_secrets()?;
        Ok(self.sandbox.without_secrets(text))
    }

    fn declare_secrets(&self) -> Result<()> {
        let granted = self.toolbox.catalog.secrets()?.into_iter();
        let model_key = self.context.settings.model.api_key_env.clone();
        let names = granted.map(|secret| secret.name).chain(model_key);
        self.sandbox.declare_secrets(names);
        Ok(())
    }

    /// Runs a tool under its grants, with policy, questions and the journal, and returns its record
    /// and envelope. If a model reads the result, it is shown at most `room` bytes. An error means
    /// that the call never started.
    pub(super) async fn call(
        &self,
        tool: Tool,
        arguments: &Value,
        mut scope: Scope,
        room: Option<usize>,
    ) -> Result<Called> {
        let (started, id) = (Instant::now(), tool.id());
        let (flow, turn) = (scope.flow.clone(), scope.turn.turn);
        let (conversation, is_built_in) = (scope.turn.conversation.clone(), id.component.is_none());
        let has_model = room.is_some();
        let is_stale =
            has_model && is_built_in && self.seen_files.is_stale(&id.name, arguments, &scope);
        if is_stale && id.name == "write_file" {
            bail!(
                self.prompts
                    .render("agent/stale.md", json!({ "path": arguments["path"] }))?
            );
        }
        if tool.grants.runs_commands() {
            self.declare_secrets()?;
        }
        if let Some(bridge) = tool.bridge.clone() {
            self.declare_secrets()?;
            scope.interfaces.insert(SERVER_INTERFACE.into(), bridge);
        }
        scope.approver = Arc::new(StoresAlways {
            approver: scope.approver,
            toolbox: self.toolbox.clone(),
            reporter: self.reporter.clone(),
        });
        let loading = self.toolbox.invocation(&tool, arguments);
        let (outcome, links) = match scope.cancel.run_until_cancelled(loading).await {
            Some(invocation) => {
                let is_command = tool.export().is_command();
                let mut invocation = invocation?;
                // write_file then keeps a byte-order mark. Otherwise its look would make the conversation private.
                if is_built_in && id.name == "write_file" && (!has_model || flow.marks().private) {
                    invocation.args.push("--may-read".to_owned());
                }
                let call = Call {
                    tool: id.clone(),
                    grants: tool.grants,
                    scope,
                    invocation,
                };
                let (finished, links, images) = self.sandbox.call(call).await?;
                (
                    CallOutcome {
                        images,
                        ..CallOutcome::of(finished, is_command, &self.prompts)?
                    },
                    links,
                )
            }
            None => {
                let outcome = CallOutcome::error("the call was interrupted before it started");
                let status = Status::Trap;
                (CallOutcome { status, ..outcome }, PageLinks::default())
            }
        };
        // An edit does not show the model what else has changed in the file.
        if has_model && !is_stale {
            self.seen_files.note(conversation, &id.name, &outcome);
        }
        let show = |room| {
            let mut text = outcome.text(&self.prompts)?;
            // Colours mean nothing to a model. A file's own escapes stay, since an edit must match them.
            if is_built_in && id.name.starts_with("run_") {
                text = console::strip_ansi_codes(&text).into_owned();
            }
            if is_built_in && id.name == "run_command" {
                let hints = self
                    .prompts
                    .render("tools/jail-hints.md", json!({ "output": text }))?;
                text.extend((!hints.is_empty()).then(|| format!("\n{hints}")));
            }
            let envelope = agent::show(
                &self.prompts,
                room,
                (&id.name, arguments),
                outcome.status,
                &text,
            )?;
            anyhow::Ok(envelope.with_images(outcome.images.clone()))
        };
        let envelope = room.map(show).transpose()?;
        let shown = envelope.as_ref().filter(|_| !flow.marks().private);
        let record = CallRecord {
            turn,
            arguments: arguments.to_string(),
            status: outcome.status,
            effects: outcome.effects.clone(),
            marks: flow.marks(),
            millis: started.elapsed().as_millis() as u64,
            links: shown.map_or_else(Vec::new, |shown| links.vouched_in(shown.text())),
            shown: None,
            tool: id.name,
            component: id.component,
        };
        Ok(Called {
            outcome,
            record,
            envelope,
        })
    }
}

#[async_trait]
impl ToolHost for Host {
    fn specs(&self, interfaces: &Interfaces) -> Result<Vec<ToolSpec>> {
        let mut specs = self.toolbox.specs(interfaces)?;
        if let Some(search) = specs.iter_mut().find(|spec| spec.name == FIND_TOOLS) {
            let servers = self.toolbox.describe_unlisted(&self.prompts)?;
            search.description = format!("{}\n{servers}", search.description);
        }
        Ok(specs)
    }

    fn unlisted(&self) -> Result<BTreeSet<String>> {
        let servers = self.toolbox.catalog.unlisted_servers()?;
        let tools = servers.iter().flat_map(|server| server.offered());
        Ok(tools.map(|tool| tool.name.clone()).collect())
    }

    fn grants(&self, tool: &str) -> Result<Grants> {
        Ok(self.toolbox.tool(tool)?.grants)
    }

    fn has_installed(&self) -> bool {
        self.toolbox.has_installed()
    }

    async fn call(
        &self,
        tool: &str,
        arguments: &Value,
        scope: Scope,
        room: usize,
    ) -> Result<Called> {
        Host::call(self, self.toolbox.tool(tool)?, arguments, scope, Some(room)).await
    }
}

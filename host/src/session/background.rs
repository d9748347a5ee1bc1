//! Starts the processes that work in the background: the compiler, and learning after a turn.
//! Unattended work gets no learning, since it has a budget to keep.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use tokio_util::sync::CancellationToken;

use super::{Context, Host, Purpose, Session, SessionOptions};
use crate::config::is_switched_off;
use crate::learning::{LearningStore, Worker};
use crate::model::{Choice, Model};

impl Session {
    /// Starts the jobs that are due. Call this once the reply has been shown.
    pub fn learn_from_turn(&self) {
        self.start_worker_if(|store| self.after_turn(store));
    }

    /// The user has left the conversation, so its jobs need not wait for more turns.
    pub fn end(&self) {
        if self.conversation.turn() > 0 {
            self.start_worker_if(|store| self.at_end(store));
        }
    }

    /// Does both, with one opening of the store.
    pub fn learn_from_last_turn(&self) {
        self.start_worker_if(|store| {
            // The second runs even if the first fails.
            let (turn, end) = (self.after_turn(store), self.at_end(store));
            Ok(turn? | end?)
        });
    }

    /// Tells the user what background work has saved since they were last told.
    pub fn report_learning(&self) -> Result<()> {
        self.report_from(&self.host.context.learning().store()?)
    }

    fn report_from(&self, store: &LearningStore) -> Result<()> {
        for report in store.take_reports()? {
            self.host.reporter.inform(&report);
        }
        Ok(())
    }

    fn after_turn(&self, store: &LearningStore) -> Result<bool> {
        let context = &self.host.context;
        let is_due = (context.learning()).after_turn(store, &self.conversation, self.model());
        context.embed_in_background().and(is_due)
    }

    fn at_end(&self, store: &LearningStore) -> Result<bool> {
        self.report_from(store)?;
        (self.host.context.learning()).at_end(store, &self.conversation, self.model())
    }

    fn start_worker_if(&self, is_due: impl FnOnce(&LearningStore) -> Result<bool>) {
        let is_due = (self.host.context.learning().store()).and_then(|store| is_due(&store));
        let started = is_due.and_then(|is_due| if is_due { self.start_worker() } else { Ok(()) });
        if let Err(error) = started {
            let warning = format!("Nothing was learned from this: {error:#}");
            self.host.reporter.warn(&warning);
        }
    }

    /// The worker is a process of its own, so that it neither delays this process nor ends with it.
    fn start_worker(&self) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("-C").arg(&self.host.context.workspace);
        command.args(["review", "run", "--due", "--model", self.model.name()]);
        command.args(["--context-window", &self.model.context_window().to_string()]);
        let Choice {
            base_url, effort, ..
        } = &self.choice;
        command.args(base_url.iter().flat_map(|url| ["--base-url", url]));
        command.args(effort.iter().flat_map(|level| ["--effort", level]));
        detach(command)
    }
}

impl Context {
    /// Starts a process that gives new entries their vectors, if there is an embedding model.
    pub fn embed_in_background(&self) -> Result<()> {
        if self.settings.learning.embedding_model.is_none() {
            return Ok(());
        }
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("-C").arg(&self.workspace);
        command.args(["memory", "embed", "--in-background"]);
        command.env("RAYON_NUM_THREADS", "1");
        detach(command)
    }
}

fn detach(mut command: Command) -> Result<()> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut worker = command
        .process_group(0)
        .spawn()
        .context("cannot start background learning")?;
    std::thread::spawn(move || worker.wait());
    Ok(())
}

impl Host {
    /// Runs `hotcell setup` beside a command that stays open, so that no first call waits for the
    /// compiler. In this process it would hold up a tool that is needed at once, and end unfinished.
    pub fn compile_in_background(self: &Arc<Self>) {
        if is_switched_off("HOTCELL_PRECOMPILE") {
            return;
        }
        let host = self.clone();
        let compile = move || {
            if host.toolbox().uncompiled_builtins()?.is_empty() {
                return Ok(());
            }
            let mut command = Command::new(std::env::current_exe()?);
            command.arg("-C").arg(&host.context.workspace).arg("setup");
            detach(command)
        };
        // If it fails, each tool is compiled at its first call, which names the cause.
        std::thread::spawn(move || compile().inspect_err(|error| tracing::debug!("{error:#}")));
    }

    /// Makes the worker that the background process runs. Each of its reviews is a session of its
    /// own.
    pub fn learning_worker(self: Arc<Self>, model: Arc<dyn Model>) -> Worker {
        Worker {
            learning: self.context.learning(),
            model: model.clone(),
            reread: Box::new(move |fork, request| {
                let options = SessionOptions {
                    purpose: Purpose::Review,
                    memory_only: false,
                    events: Arc::new(|_| {}),
                };
                let mut session = Session::start(self.clone(), model.clone(), fork, options);
                Box::pin(async move {
                    let turn = session.message(vec![request], CancellationToken::new());
                    turn.await.map(drop)
                })
            }),
        }
    }
}

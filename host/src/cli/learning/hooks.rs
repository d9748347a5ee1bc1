//! Learning's part in a chat or a run.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result};
use jiff::Timestamp;

use super::{memory, review};
use crate::agent::Input;
use crate::cli::{Context, ModelFlags, terminal};
use crate::conversation::Conversation;
use crate::learning::{Actor, Change, Learning, Note};
use crate::model::Model;
use crate::trusted::sandbox::Interfaces;
use crate::trusted::sync::lock;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Memory")]
pub struct LearningFlags {
    /// Answer from memory: no tool runs but `memory`
    #[arg(long)]
    pub memory_only: bool,
}

pub struct Hooks {
    learning: Learning,
    context: Context,
    flags: LearningFlags,
    started: Timestamp,
    offered: Mutex<HashSet<i64>>,
}

impl Hooks {
    pub fn new(context: &Context, flags: LearningFlags) -> Self {
        Self {
            learning: super::learning(context),
            context: context.clone(),
            flags,
            started: Timestamp::now(),
            offered: Mutex::default(),
        }
    }

    /// `model` is the agent's, or `None` when no agent makes the calls.
    pub fn interfaces(&self, model: Option<Arc<dyn Model>>) -> Interfaces {
        self.learning.interfaces(model, Actor::Agent)
    }

    pub fn only_tools(&self) -> Option<BTreeSet<String>> {
        self.flags.memory_only.then(|| ["memory".to_owned()].into())
    }

    /// Adds what is learned to `input`. Gives the lines to show the user.
    pub fn before_turn(
        &self,
        conversation: &Conversation,
        model: &dyn Model,
        input: &mut Input,
    ) -> Result<Vec<String>> {
        self.learning
            .brief(conversation, model, self.flags.memory_only, input)
    }

    /// Only for conversations that the user attends: unattended work has a budget to keep.
    pub fn after_turn(
        &self,
        conversation: &Conversation,
        model: &dyn Model,
        flags: &ModelFlags,
    ) -> Result<()> {
        if self.learning.after_turn(conversation, model)? {
            self.start_worker(model, flags)?;
        }
        Ok(())
    }

    pub fn at_end(
        &self,
        conversation: &Conversation,
        model: &dyn Model,
        flags: &ModelFlags,
    ) -> Result<()> {
        if conversation.turn() > 0 {
            self.report()?;
        }
        if self.learning.at_end(conversation, model)? {
            self.start_worker(model, flags)?;
        }
        Ok(())
    }

    /// Reports on background work, and offers the rules and skills that this chat has proposed.
    pub fn before_prompt(&self) -> Result<()> {
        self.report()?;
        let store = self.learning.store()?;
        let mut offered = lock(&self.offered);
        let is_offered = |Change { item, origin, .. }: &Change| {
            let is_new = origin.at >= self.started
                && *origin.workspace == *self.context.workspace.as_os_str();
            is_new && (item == Note::Rules.file() || item.starts_with("skills/"))
        };
        for draft in store.drafts()? {
            if terminal::is_interactive() && is_offered(&draft) && offered.insert(draft.id) {
                review::offer(&self.learning, &store, &draft)?;
            }
        }
        Ok(())
    }

    pub fn slash_memory(&self, words: &str) -> Result<()> {
        match words.trim() {
            "" => memory::list(&self.learning, &memory::Listing::default(), false),
            words => memory::search(&self.learning, words, memory::SHOWN, false),
        }
    }

    fn report(&self) -> Result<()> {
        self.learning
            .store()?
            .take_reports()?
            .into_iter()
            .for_each(terminal::aside);
        Ok(())
    }

    /// A process of its own neither delays this one nor ends with it.
    fn start_worker(&self, model: &dyn Model, flags: &ModelFlags) -> Result<()> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("-C").arg(&self.context.workspace);
        command.args(["review", "run", "--due", "--model", model.name()]);
        command.args(["--context-window", &model.context_window().to_string()]);
        command.args(flags.base_url.iter().flat_map(|url| ["--base-url", url]));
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
}

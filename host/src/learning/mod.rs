//! What the agent keeps from one conversation to the next: memory, rules and skills.
//!
//! Every write is a `Change` with a `Provenance`. Trusted text lives in plain files and is
//! delivered as an instruction. Unreviewed text lives only in the database, and only `briefing` and
//! `interfaces` let it out, inside an envelope.

mod background;
mod briefing;
mod by_hand;
mod commands;
mod front_matter;
mod interfaces;
mod lines;
mod notes;
mod recall;
mod rules;
mod search;
mod skills;
mod store;
mod strategy;
mod utility;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use background::Worker;
pub use by_hand::Forgotten;
pub use commands::WorkspaceCommand;
pub use notes::{Note, NoteLine};
pub use search::{Query, SearchBy};
pub use skills::{ListedSkill, Operation, Skill, SkillPlace};
pub use store::{
    Actor, Change, ChangeState, LearningStore, MemoryEntry, NewEntry, Provenance, STORE,
};

use crate::config::{Home, Prompts, Settings, UsageError};
use crate::message::defuse;

#[derive(Clone)]
pub struct Learning {
    home: Home,
    settings: Settings,
    workspace: PathBuf,
    prompts: Prompts,
}

impl Learning {
    /// No file is opened until it is needed.
    pub fn new(home: &Home, settings: &Settings, workspace: &Path) -> Self {
        Self {
            home: home.clone(),
            settings: settings.clone(),
            workspace: workspace.to_owned(),
            prompts: Prompts::new(home),
        }
    }

    pub fn store(&self) -> Result<LearningStore> {
        LearningStore::open(&self.home, &self.workspace)
    }

    fn render(&self, name: &str, values: impl serde::Serialize) -> Result<String> {
        let text = self
            .prompts
            .render(&format!("learning/{name}.md"), values)?;
        Ok(defuse(text.trim()))
    }
}

/// A mistake that whoever asked, the user or the model, can correct.
fn mistake(message: impl Into<String>) -> anyhow::Error {
    UsageError(message.into()).into()
}

/// The start of `text`, with an ellipsis if there was more.
fn clip(text: &str, bytes: usize) -> String {
    match text.split_at(text.floor_char_boundary(bytes)) {
        (whole, "") => whole.to_owned(),
        (start, _) => format!("{start}…"),
    }
}

//! Stands in for the hooks of learning and unattended work until they exist.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{Context, ModelFlags};
use crate::agent::Input;
use crate::conversation::Conversation;
use crate::model::Model;
use crate::sandbox::Interfaces;

#[derive(Clone, Default, clap::Args)]
pub struct LearningFlags {
    #[arg(skip)]
    pub memory_only: bool,
}

pub struct Hooks;

impl Hooks {
    pub fn new(_: &Context, _: LearningFlags) -> Self {
        Self
    }
    pub fn interfaces(&self, _: Option<Arc<dyn Model>>) -> Interfaces {
        Interfaces::new()
    }
    pub fn only_tools(&self) -> Option<BTreeSet<String>> {
        None
    }
    pub fn before_turn(
        &self,
        _: &Conversation,
        _: &dyn Model,
        _: &mut Input,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    pub fn after_turn(&self, _: &Conversation, _: &dyn Model, _: &ModelFlags) -> Result<()> {
        Ok(())
    }
    pub fn at_end(&self, _: &Conversation, _: &dyn Model, _: &ModelFlags) -> Result<()> {
        Ok(())
    }
    pub fn before_prompt(&self) -> Result<()> {
        Ok(())
    }
    pub fn slash_memory(&self, _: &str) -> Result<()> {
        bail!("there is no memory yet")
    }
}

pub fn interfaces(_: &Context) -> Interfaces {
    Interfaces::new()
}
pub fn open_actions_notice(_: &Context) -> Option<String> {
    None
}
pub fn check_toolchains() -> Vec<(&'static str, Result<()>)> {
    Vec::new()
}

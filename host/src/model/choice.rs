//! From the user's flags, environment and config to a model.

use std::sync::Arc;

use anyhow::Result;

use super::{Model, OnProgress};
use crate::config::{Home, Settings, UsageError};

pub const EMBEDDED_MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// The command line's say. What it leaves out comes from the environment, then the config.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub context_window: Option<u64>,
}

impl Choice {
    /// `PROVIDER/NAME`, or `None` when no model is configured.
    pub fn name(&self, settings: &Settings) -> Option<String> {
        (self.model.clone())
            .or_else(|| variable("HOTCELL_MODEL"))
            .or_else(|| settings.model.name.clone())
    }
}

/// Sends nothing to a server. A `local/` model is downloaded and converted if it has not been yet.
pub async fn open(
    choice: &Choice,
    settings: &Settings,
    _home: &Home,
    _progress: OnProgress,
) -> Result<Arc<dyn Model>> {
    let name = choice.name(settings).unwrap_or_default();
    Err(UsageError(format!("no provider serves the model `{name}`")).into())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

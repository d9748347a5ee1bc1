//! From the user's flags, environment and config to a model.

use std::sync::Arc;

use anyhow::Result;

#[cfg(feature = "local-model")]
use super::local;
use super::remote::{Endpoint, PROVIDERS, Remote};
use super::{Model, OnProgress};
use crate::config::models::ModelSettings;
use crate::config::{Home, Prompts, Settings, UsageError};

pub const EMBEDDED_MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// The command line's say. What it leaves out comes from the environment, then the config.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub context_window: Option<u64>,
}

/// A model's name, and the settings that hold for it.
pub(super) struct Chosen {
    /// `PROVIDER/NAME`.
    pub name: String,
    pub provider: String,
    /// The name as the provider knows it.
    pub model: String,
    pub base_url_flag: Option<String>,
    pub settings: ModelSettings,
}

impl Choice {
    /// `PROVIDER/NAME`, or `None` when no model is configured.
    pub fn name(&self, settings: &Settings) -> Option<String> {
        (self.model.clone())
            .or_else(|| variable("HOTCELL_MODEL"))
            .or_else(|| settings.model.name.clone())
    }

    fn resolve(&self, settings: &Settings) -> Result<Chosen> {
        let name = self.name(settings).ok_or_else(no_model)?;
        let is_provider = |word| word == "local" || PROVIDERS.iter().any(|p| p.name == word);
        let (provider, model) = (name.split_once('/'))
            .filter(|(provider, model)| is_provider(*provider) && !model.is_empty())
            .ok_or_else(|| bad_name(&name))?;
        let mut settings = settings.model.for_provider(provider);
        settings.context_window = self.context_window.or(settings.context_window);
        Ok(Chosen {
            provider: provider.into(),
            model: model.into(),
            base_url_flag: self.base_url.clone(),
            settings,
            name,
        })
    }
}

/// Sends nothing to a server. A `local/` model is downloaded and converted if it has not been yet.
pub async fn open(
    choice: &Choice,
    settings: &Settings,
    home: &Home,
    progress: OnProgress,
) -> Result<Arc<dyn Model>> {
    let chosen = choice.resolve(settings)?;
    if chosen.provider == "local" {
        return local::open(chosen, home, progress).await;
    }
    Ok(Arc::new(Remote::new(chosen, &Prompts::new(home))?))
}

/// Finds what can be found wrong without the network. `Ok` holds a line that describes the model.
pub fn check(choice: &Choice, settings: &Settings, home: &Home) -> Result<String> {
    let chosen = choice.resolve(settings)?;
    let place = match chosen.provider.as_str() {
        "local" => local::check(&chosen, home)?,
        _ => format!("at {}", Endpoint::new(&chosen)?),
    };
    Ok(format!("{} {place}", chosen.name))
}

/// The models that the chosen one's server has, each as `PROVIDER/NAME`.
pub async fn served_beside(choice: &Choice, settings: &Settings) -> Result<Vec<String>> {
    let chosen = choice.resolve(settings)?;
    let served = Endpoint::new(&chosen)?.served_models().await?;
    let named = |model| format!("{}/{model}", chosen.provider);
    Ok(served.iter().map(named).collect())
}

pub(super) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn no_model() -> UsageError {
    UsageError(format!(
        "no model is configured. Choose one with --model, with HOTCELL_MODEL, \
         or with `name` under [model] in config.toml:\n  \
         ollama/NAME      a model that Ollama serves on this machine\n  \
         anthropic/NAME   with ANTHROPIC_API_KEY\n  \
         openai/NAME      with OPENAI_API_KEY, or with --base-url for any compatible server\n  \
         {EMBEDDED_MODEL}\n                   \
         no key and no server, a 3.4 GB download; only for trying hotcell out"
    ))
}

fn bad_name(name: &str) -> UsageError {
    let providers = PROVIDERS.map(|provider| provider.name).join(", ");
    UsageError(format!(
        "{name:?} does not name a model. Write PROVIDER/NAME, where PROVIDER is {providers} or local"
    ))
}

#[cfg(not(feature = "local-model"))]
mod local {
    use super::{Arc, Chosen, Home, Model, OnProgress, Result, UsageError};

    pub async fn open(_: Chosen, _: &Home, _: OnProgress) -> Result<Arc<dyn Model>> {
        Err(left_out().into())
    }

    pub fn check(_: &Chosen, _: &Home) -> Result<String> {
        Err(left_out().into())
    }

    fn left_out() -> UsageError {
        UsageError("this hotcell was built without the `local-model` feature".into())
    }
}

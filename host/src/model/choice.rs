//! From the user's flags, environment and config to a model.

use std::sync::Arc;

use anyhow::{Result, bail};

#[cfg(feature = "local-model")]
use super::local;
use super::remote::{Endpoint, PROVIDERS, Provider, Remote, Served, shown};
use super::{Model, ModelError, OnProgress};
use crate::config::models::ModelSettings;
use crate::config::{Home, Prompts, Settings, UsageError};
use crate::trusted::sandbox::Vault;

pub const EMBEDDED_MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";

/// The levels that any provider has. Which of them a model takes is for its server to say.
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// The command line's say. What it leaves out comes from the environment, then the config.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub context_window: Option<u64>,
    pub effort: Option<String>,
}

/// A model's name, and the settings that hold for it.
pub(super) struct Chosen {
    /// `PROVIDER/NAME`.
    pub name: String,
    pub provider: String,
    /// The name as the provider knows it. Empty when the provider is only asked for its list.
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
        let is_provider = |word| word == "local" || Provider::named(word).is_some();
        let (provider, model) = (name.split_once('/'))
            .filter(|(provider, model)| is_provider(*provider) && !model.is_empty())
            .ok_or_else(|| bad_name(&name))?;
        self.choose(provider, model, settings)
    }

    fn choose(&self, provider: &str, model: &str, settings: &Settings) -> Result<Chosen> {
        let mut settings = settings.model.for_provider(provider);
        settings.context_window = self.context_window.or(settings.context_window);
        let effort = self.effort.as_ref().or(settings.effort.as_ref());
        settings.effort = effort.map(|effort| effort.trim().to_lowercase());
        if let Some(effort) = (settings.effort.as_deref()).filter(|level| !EFFORTS.contains(level))
        {
            bail!(UsageError(format!(
                "{effort:?} is not an effort. Give --effort, or `effort` under [model], one of {}",
                EFFORTS.join(", ")
            )));
        }
        Ok(Chosen {
            name: format!("{provider}/{model}"),
            provider: provider.into(),
            model: model.into(),
            base_url_flag: self.base_url.clone(),
            settings,
        })
    }
}

/// A server is asked for the model's limits, and need not be up yet.
/// A `local/` model is downloaded and converted if it has not been yet.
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
    let endpoint = endpoint(&chosen, settings, home)?;
    let remote = Remote::open(chosen, endpoint, &Prompts::new(home)).await?;
    Ok(Arc::new(remote))
}

/// Finds what can be found wrong without the network. `Ok` holds a line that describes the model.
pub fn check(choice: &Choice, settings: &Settings, home: &Home) -> Result<String> {
    let chosen = choice.resolve(settings)?;
    let place = match chosen.provider.as_str() {
        "local" => local::check(&chosen, home)?,
        _ => {
            let endpoint = endpoint(&chosen, settings, home)?;
            format!(
                "at {}",
                shown(&endpoint.url(endpoint.provider.protocol.path()))
            )
        }
    };
    Ok(format!("{} {place}", chosen.name))
}

/// The models that `provider` lists today. The one to suggest comes first.
pub async fn served(
    provider: &str,
    choice: &Choice,
    settings: &Settings,
    home: &Home,
) -> Result<Vec<Served>> {
    let provider = provider.trim_end_matches('/');
    if Provider::named(provider).is_none() {
        bail!(UsageError(format!(
            "{provider:?} is not a provider that lists its models. Those are {}. A model is written PROVIDER/NAME",
            provider_names()
        )));
    }
    let mut chosen = choice.choose(provider, "", settings)?;
    chosen.settings.retries = 0;
    let endpoint = endpoint(&chosen, settings, home)?;
    endpoint.served_models().await.map_err(|failure| {
        match endpoint.explain(&failure, &chosen, &endpoint.url("")) {
            ModelError::Failed(error) | ModelError::Refused(error) => error,
            overflow => overflow.into(),
        }
    })
}

/// The hosted providers whose key is in the environment, each with that key's variable.
pub fn providers_with_keys() -> impl Iterator<Item = (&'static str, &'static str)> {
    let hosted = PROVIDERS
        .into_iter()
        .filter(|provider| provider.name != "ollama");
    hosted.filter_map(|provider| {
        let mut names = provider.key_variables.iter();
        Some((provider.name, *names.find(|name| variable(name).is_some())?))
    })
}

fn endpoint(chosen: &Chosen, settings: &Settings, home: &Home) -> Result<Endpoint> {
    Endpoint::new(chosen, &Vault::new(home, settings.secrets.clone()))
}

fn provider_names() -> String {
    PROVIDERS.map(|provider| provider.name).join(", ")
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
         no key and no server, a 3.4 GB download; only for trying hotcell out\n\
         `hotcell models PROVIDER` lists the names."
    ))
}

fn bad_name(name: &str) -> UsageError {
    let providers = provider_names();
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

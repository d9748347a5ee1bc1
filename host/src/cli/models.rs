//! `hotcell models`.

use anyhow::{Context as _, Result};

use super::{Context, Exit, ModelFlags, terminal};
use crate::config::UsageError;
use crate::model;
use crate::wording::models;

/// List the models that a provider has today
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotcell models anthropic
  hotcell models openai --base-url http://127.0.0.1:8080/v1 --json")]
pub struct Models {
    /// anthropic, openai, openai-responses, gemini, openrouter or ollama [default: that of your model, or of your key]
    provider: Option<String>,
    /// Any compatible server, written as the provider's own SDK takes it
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

impl Models {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let flags = ModelFlags {
            base_url: self.base_url,
            ..ModelFlags::default()
        };
        let context = flags.apply(context);
        let configured = context.model.name(&context.settings);
        let provider = (self.provider.as_deref())
            .or_else(|| Some(configured.as_ref()?.split_once('/')?.0))
            .or_else(|| Some(model::providers_with_keys().next()?.0))
            .context(UsageError(
                "no model or key is configured, so name a provider, as in `hotcell models ollama`"
                    .into(),
            ))?;
        let served = context.served_models(provider).await?;
        if self.json {
            terminal::print_json(&served)?;
        } else if served.is_empty() {
            terminal::note(format!("{provider} lists no models."));
        } else {
            terminal::show([models::table(&served)]);
        }
        Ok(Exit::Done)
    }
}

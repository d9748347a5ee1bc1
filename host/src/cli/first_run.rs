//! Leads a newcomer at a terminal to a working model.

use anyhow::{Context as _, Result};
use rustyline::DefaultEditor;

use super::{Context, ModelFlags, session, terminal};
use crate::config::search::DOCUMENTATION_HOSTS;
use crate::config::{Settings, UsageError};
use crate::model::{self, Choice, EMBEDDED_MODEL};
use crate::session::Offer;
use crate::wording::models;

/// With no model configured and somebody there, asks for one and stores it.
pub async fn offer_model(context: &Context, flags: &mut ModelFlags) -> Result<()> {
    let mut choice = session::model_choice(context, flags);
    if choice.name(&context.settings).is_some() || !terminal::is_interactive() {
        return Ok(());
    }
    let found = model::providers_with_keys().next();
    let api = match found {
        Some((_, key)) => format!("{key} is set"),
        None => "Anthropic, OpenAI, Gemini or OpenRouter; needs a key".to_owned(),
    };
    terminal::note(format!(
        "No model is configured yet.\n  \
         An API      {api}\n  \
         Ollama      a model that it serves on this machine\n  \
         Embedded    a 3.4 GB download, no key; small, and only for trying hotcell out"
    ));
    let choices = [
        ('a', "an API"),
        ('o', "Ollama"),
        ('e', "download the embedded one"),
        ('q', "quit"),
    ];
    choice.model = match terminal::choose("Which do you want?", &choices) {
        Some('a') => {
            let provider = found.map(|(provider, _)| provider);
            edit_name(&suggest_from_api(provider, &choice, context).await?)
        }
        Some('o') => edit_name(&suggest_from_ollama(&choice, context).await?),
        Some('e') => Some(EMBEDDED_MODEL.to_owned()),
        _ => None,
    };
    if let Some(name) = &choice.model {
        if name != EMBEDDED_MODEL {
            model::check(&choice, &context.settings, &context.home)?;
        }
        store_model(context, name)?;
    }
    flags.model = choice.model;
    Ok(())
}

/// A server that lists nothing may still have models, so the user is left to name one.
async fn suggest_from_api(
    provider: Option<&str>,
    choice: &Choice,
    context: &Context,
) -> Result<String> {
    let provider = provider.or(choice.base_url.as_ref().map(|_| "openai"));
    let provider = provider.context(UsageError(
        "set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, and start hotcell again".into(),
    ))?;
    let listed = first_served(provider, choice, context).await;
    let first = listed.unwrap_or_else(|error| {
        terminal::warn(format!("{error:#}"));
        None
    });
    Ok(first.unwrap_or_else(|| format!("{provider}/")))
}

/// Nothing is stored for a server that could not answer.
async fn suggest_from_ollama(choice: &Choice, context: &Context) -> Result<String> {
    let first = first_served("ollama", choice, context).await;
    let first = first.context(UsageError(
        "Ollama does not answer. Start it with `ollama serve`, or set OLLAMA_HOST".to_owned(),
    ))?;
    first.context(UsageError(
        "Ollama has no model yet. Choose one at https://ollama.com/search?c=tools, and get it with `ollama pull NAME`".to_owned(),
    ))
}

/// Shows what the provider has, and gives the one to suggest.
async fn first_served(
    provider: &str,
    choice: &Choice,
    context: &Context,
) -> Result<Option<String>> {
    let served = model::served(provider, choice, &context.settings, &context.home).await?;
    if !served.is_empty() {
        terminal::show(models::first_few(&served, provider));
    }
    Ok(served.first().map(|first| terminal::one_line(&first.name)))
}

fn edit_name(suggestion: &str) -> Option<String> {
    let mut editor = DefaultEditor::new().ok()?;
    let name = terminal::exclusively(|| {
        editor.readline_with_initial("Model (edit, or press Enter): ", (suggestion, ""))
    });
    Some(name.ok()?.trim().to_owned())
}

pub fn store_model(context: &Context, name: &str) -> Result<()> {
    Settings::store_model(&context.home, name)?;
    terminal::note(format!(
        "{name} is now the model in {}.",
        Settings::path(&context.home).display()
    ));
    Ok(())
}

/// The offers that the first chat makes.
pub fn welcome(context: &mut Context) -> Result<()> {
    if !terminal::is_interactive() || !context.is_due(Offer::DocumentationSites)? {
        return Ok(());
    }
    terminal::explain(&format!(
        "
Once the agent has read your files, it needs your yes to fetch a page. \
         These documentation sites can be an exception, for reading only:
> {}",
        DOCUMENTATION_HOSTS.join(", ")
    ));
    if terminal::confirm("Let it read them without asking?") {
        context.allow_documentation_sites()?;
        terminal::aside(format!(
            "They are under [grants] in {}.",
            Settings::path(&context.home).display()
        ));
    }
    terminal::show(context.how_to_get_python());
    terminal::write_stderr("\n");
    context.note_made(Offer::DocumentationSites)
}

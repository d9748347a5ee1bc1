//! Leads a newcomer at a terminal to a working model.

use anyhow::{Context as _, Result, bail};
use rustyline::DefaultEditor;
use toml_edit::{Array, Item, table, value};

use super::{Context, ModelFlags, session, terminal};
use crate::config::search::DOCUMENTATION_HOSTS;
use crate::config::{Settings, UsageError, write_atomically};
use crate::model::{self, Choice, EMBEDDED_MODEL};
use crate::tools::python;

/// A key's variable, and a model to start from.
const APIS: [(&str, &str); 4] = [
    ("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-5"),
    ("OPENAI_API_KEY", "openai/gpt-5"),
    ("GEMINI_API_KEY", "gemini/gemini-2.5-flash"),
    ("OPENROUTER_API_KEY", "openrouter/openrouter/auto"),
];

const OLLAMA_MODEL: &str = "qwen3";

/// With no model configured and somebody there, asks for one and stores it.
pub async fn offer_model(context: &Context, flags: &mut ModelFlags) -> Result<()> {
    let mut choice = session::model_choice(context, flags);
    if choice.name(&context.settings).is_some() || !terminal::is_interactive() {
        return Ok(());
    }
    let found = APIS
        .iter()
        .find(|(key, _)| std::env::var_os(key).is_some_and(|key| !key.is_empty()));
    let api = match found {
        Some((key, _)) => format!("{key} is set"),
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
        Some('a') => edit_name(found.unwrap_or(&APIS[0]).1),
        Some('o') => edit_name(&suggest_from_ollama(&choice, &context.settings).await?),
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

/// Lists what Ollama has. Nothing is stored for a server that could not answer.
async fn suggest_from_ollama(choice: &Choice, settings: &Settings) -> Result<String> {
    let choice = Choice {
        model: Some(format!("ollama/{OLLAMA_MODEL}")),
        ..choice.clone()
    };
    let served = model::served_beside(&choice, settings)
        .await
        .context(UsageError(
            "Ollama does not answer. Start it with `ollama serve`, or set OLLAMA_HOST".to_owned(),
        ))?;
    let served: Vec<_> = served.iter().map(|name| terminal::one_line(name)).collect();
    let Some(first) = served.first() else {
        bail!(UsageError(format!(
            "Ollama has no model yet. Get one with `ollama pull {OLLAMA_MODEL}`"
        )));
    };
    terminal::note(format!("Ollama has:\n  {}", served.join("\n  ")));
    Ok(first.clone())
}

fn edit_name(suggestion: &str) -> Option<String> {
    let mut editor = DefaultEditor::new().ok()?;
    let name = terminal::exclusively(|| {
        editor.readline_with_initial("Model (edit, or press Enter): ", (suggestion, ""))
    });
    Some(name.ok()?.trim().to_owned())
}

pub fn store_model(context: &Context, name: &str) -> Result<()> {
    Settings::edit(&context.home, |config| {
        config["model"].or_insert(table())["name"] = value(name)
    })?;
    terminal::note(format!(
        "{name} is now the model in {}.",
        Settings::path(&context.home).display()
    ));
    Ok(())
}

/// The offers that the first chat makes, once. True if the config has changed.
pub fn welcome(context: &Context) -> Result<bool> {
    let marker = context.home.data.join("welcomed");
    if marker.exists() || !terminal::is_interactive() {
        return Ok(false);
    }
    terminal::explain(&format!(
        "
Once the agent has read your files, it needs your yes to fetch a page. \
         These documentation sites can be an exception, for reading only:
> {}",
        DOCUMENTATION_HOSTS.join(", ")
    ));
    let is_wanted = terminal::confirm("Let it read them without asking?");
    if is_wanted {
        Settings::edit(&context.home, |config| {
            add_hosts(&mut config["grants"].or_insert(table())["allow_net"])
        })?;
        terminal::aside(format!(
            "They are under [grants] in {}.",
            Settings::path(&context.home).display()
        ));
    }
    mention_python(context);
    terminal::write_stderr("\n");
    write_atomically(&marker, b"")?;
    Ok(is_wanted)
}

fn add_hosts(rules: &mut Item) {
    if let Some(rules) = rules.or_insert(value(Array::new())).as_array_mut() {
        for &host in DOCUMENTATION_HOSTS {
            if !rules.iter().any(|rule| rule.as_str() == Some(host)) {
                rules.push_formatted(toml_edit::Value::from(host).decorated("\n    ", ""));
            }
        }
        rules.set_trailing_comma(true);
        rules.set_trailing("\n");
    }
}

pub fn mention_python(context: &Context) {
    if python::find(&context.home).is_none() {
        terminal::aside(python::HOW_TO_GET);
    }
}

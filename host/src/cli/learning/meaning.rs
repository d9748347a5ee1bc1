//! `hotcell setup recall`, and chat's offer of it.

use anyhow::Result;
use toml_edit::{table, value};

use crate::cli::{Context, interrupt, session, terminal};
use crate::config::{Settings, write_atomically};
use crate::model::embedding::{EMBEDDING_MODEL, prepare_embedder};

/// Among fewer entries, a shared word is seldom what is missing.
const ENTRIES_THAT_MATTER: u32 = 50;

/// Gets the configured model ready, or the default one, and starts on the vectors.
pub async fn set_up_recall(context: &mut Context) -> Result<()> {
    let configured = context.settings.learning.embedding_model.clone();
    let name = configured.as_deref().unwrap_or(EMBEDDING_MODEL);
    let preparing = prepare_embedder(name, &context.home, session::model_progress());
    let prepared =
        interrupt::cancellable(async |cancel| cancel.run_until_cancelled(preparing).await).await;
    terminal::clear_status();
    let Some(prepared) = prepared else {
        anyhow::bail!("interrupted; `hotcell setup recall` goes on from here");
    };
    prepared?;
    if configured.is_none() {
        Settings::edit(&context.home, |config| {
            config["learning"].or_insert(table())["embedding_model"] = value(name)
        })?;
    }
    context.settings.learning.embedding_model = Some(name.to_owned());
    context.embed_in_background()?;
    terminal::print(terminal::one_line(&format!(
        "Recall now goes by meaning too, with {name}. What is stored already is read in the background."
    )));
    Ok(())
}

/// Asks once, whatever the answer.
pub async fn offer_recall(context: &mut Context) -> Result<()> {
    let marker = context.home.data.join("offered-recall");
    let is_open = cfg!(feature = "local-model")
        && context.settings.learning.embedding_model.is_none()
        && terminal::is_interactive()
        && !marker.exists();
    let count = || {
        let entries = context
            .learning()
            .store()?
            .entries(None, true, ENTRIES_THAT_MATTER);
        entries.map(|entries| entries.len() as u32)
    };
    if !is_open || count()? < ENTRIES_THAT_MATTER {
        return Ok(());
    }
    terminal::explain(&format!(
        "hotcell has {ENTRIES_THAT_MATTER} memories or more, and finds one only by its words. \
         With a model that runs on this machine, it finds them by meaning too."
    ));
    let is_wanted = terminal::confirm("Download it now (230 MB)?");
    write_atomically(&marker, b"")?;
    if is_wanted {
        return set_up_recall(context).await;
    }
    terminal::aside("`hotcell setup recall` does it at any time.");
    Ok(())
}

//! `hotcell setup recall`, and chat's offer of it.

use anyhow::{Context as _, Result};

use crate::cli::{Context, interrupt, session, terminal};
use crate::session::{ENTRIES_THAT_MATTER, Offer};

pub async fn set_up_recall(context: &mut Context) -> Result<()> {
    let work = context.set_up_recall(session::model_progress());
    let ended = interrupt::cancellable(async |cancel| cancel.run_until_cancelled(work).await).await;
    terminal::clear_status();
    let name = ended.context("interrupted; `hotcell setup recall` goes on from here")??;
    terminal::print(terminal::one_line(&format!(
        "Recall now goes by meaning too, with {name}. What is stored already is read in the background."
    )));
    Ok(())
}

/// Asks once, whatever the answer.
pub async fn offer_recall(context: &mut Context) -> Result<()> {
    if !terminal::is_interactive() || !context.is_due(Offer::RecallByMeaning)? {
        return Ok(());
    }
    terminal::explain(&format!(
        "hotcell has {ENTRIES_THAT_MATTER} memories or more, and finds one only by its words. \
         With a model that runs on this machine, it finds them by meaning too."
    ));
    let is_wanted = terminal::confirm("Download it now (230 MB)?");
    context.note_made(Offer::RecallByMeaning)?;
    if is_wanted {
        return set_up_recall(context).await;
    }
    terminal::aside("`hotcell setup recall` does it at any time.");
    Ok(())
}

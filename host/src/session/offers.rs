//! What chat offers once, and what a yes then stores.

use anyhow::Result;
use toml_edit::{table, value};

use super::Context;
use crate::config::search::DOCUMENTATION_HOSTS;
use crate::config::{Settings, write_atomically};
use crate::model::OnProgress;
use crate::model::embedding::{EMBEDDING_MODEL, prepare_embedder};

/// Among fewer entries, a shared word is seldom what is missing.
pub const ENTRIES_THAT_MATTER: u32 = 50;

#[derive(Clone, Copy)]
pub enum Offer {
    DocumentationSites,
    RecallByMeaning,
}

impl Offer {
    /// The file in the data folder that says it has been made.
    fn marker(self) -> &'static str {
        match self {
            Self::DocumentationSites => "welcomed",
            Self::RecallByMeaning => "offered-recall",
        }
    }
}

impl Context {
    pub fn is_due(&self, offer: Offer) -> Result<bool> {
        let has_many_entries = || {
            let entries = (self.learning().store()?).entries(None, true, ENTRIES_THAT_MATTER);
            entries.map(|entries| entries.len() == ENTRIES_THAT_MATTER as usize)
        };
        Ok(match offer {
            _ if self.home.data.join(offer.marker()).exists() => false,
            Offer::DocumentationSites => true,
            Offer::RecallByMeaning => {
                cfg!(feature = "local-model")
                    && self.settings.learning.embedding_model.is_none()
                    && has_many_entries()?
            }
        })
    }

    pub fn note_made(&self, offer: Offer) -> Result<()> {
        write_atomically(&self.home.data.join(offer.marker()), b"")
    }

    pub fn allow_documentation_sites(&mut self) -> Result<()> {
        Settings::allow_hosts(&self.home, DOCUMENTATION_HOSTS)?;
        self.settings.grants = Settings::load(&self.home)?.grants;
        Ok(())
    }

    /// Gets the configured model ready, or the default one, and starts on the vectors. Returns its name.
    pub async fn set_up_recall(&mut self, progress: OnProgress) -> Result<String> {
        let configured = self.settings.learning.embedding_model.clone();
        let name = configured.as_deref().unwrap_or(EMBEDDING_MODEL);
        prepare_embedder(name, &self.home, progress).await?;
        if configured.is_none() {
            Settings::edit(&self.home, |config| {
                config["learning"].or_insert(table())["embedding_model"] = value(name)
            })?;
        }
        self.settings.learning.embedding_model = Some(name.to_owned());
        self.embed_in_background()?;
        Ok(name.to_owned())
    }
}

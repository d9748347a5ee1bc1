//! What every command starts from: hotcell's folders, the settings and a workspace.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::config::{Home, Settings, UsageError};
use crate::learning::Learning;
use crate::model::{self, Choice, Model, OnProgress, Served};
use crate::tasks::TaskStore;
use crate::tools::{Catalog, GrantOptions};
use crate::trusted::sandbox::Journals;

#[derive(Clone)]
pub struct Context {
    pub home: Home,
    /// The command line's limits have replaced those of config.toml here.
    pub settings: Settings,
    /// The path is absolute, and has no symlink in it.
    pub workspace: PathBuf,
    /// What the command line says of the model.
    pub model: Choice,
}

impl Context {
    pub fn open(workspace: &Path) -> Result<Self> {
        let home = Home::locate()?;
        Ok(Self {
            workspace: find_workspace(workspace)?,
            settings: Settings::load(&home)?,
            home,
            model: Choice::default(),
        })
    }

    pub fn journals(&self) -> Journals {
        Journals::new(&self.home, &self.workspace, &self.settings.limits)
    }

    pub fn learning(&self) -> Learning {
        Learning::new(&self.home, &self.settings, &self.workspace)
    }

    /// Returns the store of the board and the Pending Human Actions.
    pub fn tasks(&self) -> TaskStore {
        TaskStore::new(&self.home, &self.workspace, &self.settings.heartbeat)
    }

    /// `user_calls` says that the user, and not a model, chooses the tools.
    pub fn catalog(&self, flags: GrantOptions, user_calls: bool) -> Result<Catalog> {
        Catalog::open(
            &self.home,
            &self.settings,
            &self.workspace,
            flags,
            user_calls,
        )
    }

    pub async fn served_models(&self, provider: &str) -> Result<Vec<Served>> {
        model::served(provider, &self.model, &self.settings, &self.home).await
    }

    pub async fn open_model(&self, progress: OnProgress) -> Result<Arc<dyn Model>> {
        model::open(&self.model, &self.settings, &self.home, progress).await
    }
}

impl super::Session {
    /// The user's base URL and effort are for the first provider alone.
    pub(super) fn context_for(&self, provider: &str) -> Context {
        let mut context = self.host.context.clone();
        let first = context.model.name(&context.settings).unwrap_or_default();
        if first.split('/').next() != Some(provider) {
            context.model = Choice::default();
        }
        context
    }
}

fn find_workspace(folder: &Path) -> Result<PathBuf, UsageError> {
    let cause = match folder.canonicalize() {
        Ok(workspace) if workspace.is_dir() => return Ok(workspace),
        Ok(_) => "it is not a folder".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(UsageError(format!(
        "cannot work in {}: {cause}",
        folder.display()
    )))
}

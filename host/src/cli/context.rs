//! What every command starts from.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::flags::ModelFlags;
use crate::config::{Home, Settings, UsageError};
use crate::trusted::sandbox::Journals;

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalFlags {
    /// The workspace [default: the current folder]
    #[arg(short = 'C', value_name = "DIR", global = true)]
    workspace: Option<PathBuf>,
    /// Wall clock for one tool call
    #[arg(long, value_name = "SECONDS", global = true)]
    timeout: Option<f64>,
}

#[derive(Clone)]
pub struct Context {
    pub home: Home,
    pub settings: Settings,
    /// Absolute, with no symlink in it.
    pub workspace: PathBuf,
    /// Those given before the subcommand: see `ModelFlags::merged`.
    pub(super) leading_flags: ModelFlags,
}

impl Context {
    pub(super) fn open(flags: &GlobalFlags, leading_flags: ModelFlags) -> Result<Self> {
        let home = Home::locate()?;
        let workspace = find_workspace(flags.workspace.as_deref().unwrap_or(Path::new(".")))?;
        let mut settings = Settings::load(&home)?;
        if let Some(seconds) = flags.timeout {
            settings.limits.timeout_seconds = seconds;
            settings.limits.check()?;
        }
        Ok(Self {
            home,
            settings,
            workspace,
            leading_flags,
        })
    }

    pub fn journals(&self) -> Journals {
        Journals::new(&self.home, &self.workspace, &self.settings.limits)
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

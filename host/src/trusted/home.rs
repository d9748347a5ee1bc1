//! The three folders that are hotcell's own. No tool can reach them.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs, path};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

#[derive(Clone, Debug)]
pub struct Home {
    /// What the user edits: config.toml, prompts, skills.
    pub config: PathBuf,
    /// What must not be lost: conversations, journals, memory, installed tools.
    pub data: PathBuf,
    /// What can be made again: compiled code, models, the Python runtime.
    pub cache: PathBuf,
    /// `HOTCELL_HOME`, when it holds the others.
    pub root: Option<PathBuf>,
}

impl Home {
    pub fn locate() -> Result<Self> {
        let mut home = match folder_from_env("HOTCELL_HOME")? {
            Some(root) => Self::under(root),
            None => {
                let base = etcetera::choose_base_strategy()
                    .context("there is no home folder; set HOTCELL_HOME")?;
                Self {
                    config: base.config_dir().join("hotcell"),
                    data: base.data_dir().join("hotcell"),
                    cache: base.cache_dir().join("hotcell"),
                    root: None,
                }
            }
        };
        if let Some(cache) = folder_from_env("HOTCELL_CACHE")? {
            home.cache = cache;
        }
        // A command that stores nothing must still run, and one that does will name the fault.
        if let Err(error) = home.close_data_to_others() {
            tracing::warn!("cannot make {} private: {error}", home.data.display());
        }
        Ok(home)
    }

    /// One closed folder covers all that is under it, whichever version wrote it with whatever mode.
    fn close_data_to_others(&self) -> std::io::Result<()> {
        let found = fs::metadata(&self.data)
            .or_else(|_| fs::create_dir_all(&self.data).and_then(|()| fs::metadata(&self.data)))?;
        match found.permissions().mode() {
            mode if mode & 0o077 == 0 => Ok(()),
            mode => fs::set_permissions(&self.data, fs::Permissions::from_mode(mode & !0o077)),
        }
    }

    pub fn under(root: PathBuf) -> Self {
        Self {
            config: root.clone(),
            data: root.join("data"),
            cache: root.join("cache"),
            root: Some(root),
        }
    }

    /// A path written in the config: `~` is the user's home, and a relative one starts at the config.
    pub fn expand(&self, path: &Path) -> PathBuf {
        self.config.join(expand_tilde(path))
    }

    /// Where everything about one workspace is kept.
    pub fn workspace_data(&self, workspace: &Path) -> PathBuf {
        let digest = Sha256::digest(workspace.as_os_str().as_encoded_bytes());
        self.data
            .join("workspaces")
            .join(hex::encode(&digest[..12]))
    }
}

pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

fn folder_from_env(name: &str) -> Result<Option<PathBuf>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    Ok(value.map(path::absolute).transpose()?)
}

/// Replaces one of hotcell's own files, so that a crash leaves the old one or the new one.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

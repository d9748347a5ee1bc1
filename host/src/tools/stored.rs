//! The JSON that this module stores, which always carries the version of its format.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::write_atomically;

pub const VERSION: u32 = 1;

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    content: &'a T,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

pub fn encode(content: &impl Serialize) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&Versioned {
        version: VERSION,
        content,
    })?)
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    let Version { version } = serde_json::from_slice(json)?;
    ensure!(
        version <= VERSION,
        "its format is version {version}, and this hotcell reads only version {VERSION}; update hotcell"
    );
    Ok(serde_json::from_slice(json)?)
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Ok(json) => decode(&json).map(Some),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
    .with_context(|| format!("cannot read {}", path.display()))
}

/// Changes a file under a lock, so that two processes lose neither's change.
pub fn change<T, R>(path: &Path, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R>
where
    T: Default + Serialize + DeserializeOwned,
{
    let _lock = lock(&path.with_extension("lock"))
        .with_context(|| format!("cannot lock {}", path.display()))?;
    let mut content = read(path)?.unwrap_or_default();
    let result = change(&mut content)?;
    write_atomically(path, &encode(&content)?)?;
    Ok(result)
}

fn lock(path: &Path) -> Result<File> {
    fs::create_dir_all(path.parent().context("it has no folder")?)?;
    let file = File::create(path)?;
    file.lock()?;
    Ok(file)
}

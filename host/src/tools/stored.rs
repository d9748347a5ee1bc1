//! The JSON that this module stores, which always carries the version of its format.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::write_atomically;
use crate::trusted::damage::{notify, set_aside};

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

/// Reads a file that holds grants. One that is damaged is set aside, and then grants nothing.
pub fn read_or_start_anew<T: Default + DeserializeOwned>(path: &Path) -> Result<T> {
    let content = read(path).or_else(|_| {
        set_aside_if_damaged::<T>(path)?.inspect(|notice| notify(notice));
        read(path)
    });
    Ok(content?.unwrap_or_default())
}

/// Gives what to tell the user. A newer format is no damage.
pub fn set_aside_if_damaged<T: DeserializeOwned>(path: &Path) -> Result<Option<String>> {
    let is_damaged = || read::<T>(path).is_err_and(|error| error.is::<serde_json::Error>());
    if !is_damaged() {
        return Ok(None);
    }
    let _lock = lock(&path.with_extension("lock"))?;
    // Another hotcell may have replaced it meanwhile.
    if !is_damaged() {
        return Ok(None);
    }
    let kept = set_aside(path, path.ancestors().nth(2).unwrap_or(path))?;
    Ok(Some(format!(
        "A list of tools or their grants was damaged, and is now in {}. Add or grant again what \
         `hotcell tool list` lacks.",
        kept.display()
    )))
}

/// Changes a file under a lock, so that two processes lose neither's change.
pub fn change<T, R>(path: &Path, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R>
where
    T: Default + Serialize + DeserializeOwned,
{
    read_or_start_anew::<T>(path)?;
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

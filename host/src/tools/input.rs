//! Reads the files that a user names, up to a limit.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::config::UsageError;
use crate::config::limits::mib;

/// This limits WIT, policies and a binary's custom sections.
pub const TEXT_MIB: u64 = 4;

pub fn read_bytes(path: &Path, limit_mib: u64) -> Result<Vec<u8>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a regular file");
        check_size(metadata.len(), limit_mib)?;
        Ok(fs::read(path)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &Path) -> Result<String> {
    let text = String::from_utf8(read_bytes(path, TEXT_MIB)?)
        .with_context(|| format!("{} is not UTF-8 text", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub fn check_size(bytes: u64, limit_mib: u64) -> Result<()> {
    ensure!(
        bytes <= mib(limit_mib),
        "it is too large: {bytes} bytes, over the limit of {limit_mib} MiB"
    );
    Ok(())
}

/// Blames the user's input, which makes it exit 2.
pub fn wrong_input(error: impl std::fmt::Display) -> anyhow::Error {
    UsageError(format!("{error:#}")).into()
}

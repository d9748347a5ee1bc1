//! Piped input.

use std::io::{Read, stdin};
use std::time::Duration;

use anyhow::{Result, bail};

use super::terminal;
use crate::config::limits::mib;
use crate::config::{Limits, UsageError};

/// Some callers leave a pipe open that they never write to. Say why nothing happens.
const SILENT_WAIT: Duration = Duration::from_secs(2);

pub async fn read_all(limits: &Limits) -> Result<String> {
    let most = mib(limits.result_mib);
    let mut reading = tokio::task::spawn_blocking(move || {
        let mut bytes = Vec::new();
        stdin()
            .take(most.saturating_add(1))
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    });
    let read = match tokio::time::timeout(SILENT_WAIT, &mut reading).await {
        Ok(read) => read?,
        Err(_) => {
            terminal::aside("Waiting for stdin to end. If there is no input, add </dev/null.");
            reading.await?
        }
    };
    let bytes = read.map_err(|error| UsageError(format!("cannot read stdin: {error}")))?;
    if bytes.len() as u64 > most {
        bail!(UsageError(format!(
            "stdin holds more than {} MiB (limits.result_mib); save it in the workspace and name the file",
            limits.result_mib
        )));
    }
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

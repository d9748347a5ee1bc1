//! Piped input.

use std::io::{Read, stdin};
use std::time::Duration;

use anyhow::{Result, bail};

use super::terminal;
use crate::config::limits::mib;
use crate::config::{Limits, UsageError};

/// Some callers leave a pipe open and never write to it. After this long, the user is told why
/// nothing happens.
const SILENT_WAIT: Duration = Duration::from_secs(2);
const CONVERT: &str = "`iconv -f ENCODING -t UTF-8` converts it";

/// For a task or a tool's arguments, where no byte may be guessed at.
pub async fn read_all(limits: &Limits) -> Result<String> {
    String::from_utf8(read_bytes(limits).await?).map_err(|error| {
        let offset = error.utf8_error().valid_up_to();
        UsageError(format!(
            "stdin is not UTF-8 text, from byte {offset}; {CONVERT}"
        ))
        .into()
    })
}

/// For data, where one stray byte in a log must not cost the rest.
pub async fn read_data(limits: &Limits) -> Result<String> {
    let bytes = read_bytes(limits).await?;
    if let Err(error) = str::from_utf8(&bytes) {
        terminal::warn(format!(
            "stdin is not UTF-8 text, from byte {}, so the model gets \u{fffd} for such bytes; {CONVERT}",
            error.valid_up_to()
        ));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

async fn read_bytes(limits: &Limits) -> Result<Vec<u8>> {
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
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = bytes[..] {
        bail!(UsageError(format!(
            "stdin is UTF-16, not UTF-8 text; {CONVERT}"
        )));
    }
    if let Some(offset) = memchr::memchr(0, &bytes) {
        bail!(UsageError(format!(
            "stdin is not text: byte {offset} is a NUL; save it in the workspace and name the file"
        )));
    }
    let without_mark = bytes.strip_prefix("\u{feff}".as_bytes());
    Ok(without_mark.unwrap_or(&bytes).to_vec())
}

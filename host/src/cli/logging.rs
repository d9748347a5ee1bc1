//! Notices of repairs on stderr, and `tracing` logs too when `HOTCELL_LOG` asks for them.

use std::io::{self, Write};

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::terminal;
use crate::config::UsageError;
use crate::trusted::damage;

pub fn start() -> Result<(), UsageError> {
    damage::set_notifier(|text| terminal::warn(text));
    let Some(wanted) = std::env::var("HOTCELL_LOG")
        .ok()
        .filter(|wanted| !wanted.is_empty())
    else {
        return Ok(());
    };
    // A bare level is for hotcell alone: libraries say a great deal.
    let targets = match wanted.parse::<LevelFilter>() {
        Ok(level) => Some(Targets::new().with_target("hotcell", level)),
        Err(_) => wanted.parse().ok().filter(|_| wanted.contains('=')),
    };
    let targets = targets.ok_or_else(|| {
        UsageError(format!(
            "HOTCELL_LOG is `{wanted}`; write a level such as `debug`, or `hotcell::model=trace`"
        ))
    })?;
    let lines = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .with_writer(|| CleanStderr);
    tracing_subscriber::registry()
        .with(lines)
        .with(targets)
        .init();
    Ok(())
}

/// Spells out control characters, since a logged value may come from a model or a tool.
struct CleanStderr;

impl Write for CleanStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        terminal::note(String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

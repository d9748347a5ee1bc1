//! The time, which `HOTCELL_CLOCK` can take from a file so that a month is simulated in minutes.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::config::UsageError;

pub const DAY: SignedDuration = SignedDuration::from_hours(24);

fn injected() -> Option<PathBuf> {
    env::var_os("HOTCELL_CLOCK")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

pub fn now() -> Result<Timestamp> {
    let Some(path) = injected() else {
        return Ok(Timestamp::now());
    };
    let read = || -> Result<Timestamp> { Ok(fs::read_to_string(&path)?.trim().parse()?) };
    read().map_err(|error| {
        let path = path.display();
        UsageError(format!(
            "HOTCELL_CLOCK names {path}, which holds no time: {error}"
        ))
        .into()
    })
}

pub fn local(time: Timestamp) -> ZonedDateTime {
    time.to_zoned_datetime(TimeZone::system())
}

/// Follows the wall clock, because a timer stands still while the machine sleeps.
/// Ends early if the clock is set back, which would otherwise stretch the wait.
pub async fn sleep_until(end: Timestamp) -> Result<()> {
    let glance = Duration::from_millis(if injected().is_some() { 2 } else { 1000 });
    let start = now()?;
    loop {
        let now = now()?;
        if now >= end || now < start - SignedDuration::from_mins(1) {
            return Ok(());
        }
        tokio::time::sleep(glance.min(end.duration_since(now).unsigned_abs())).await;
    }
}

/// Words a length in its largest whole unit, as in `40m`, `5h` or `3d`.
pub fn roughly(length: SignedDuration) -> String {
    match length.as_secs().max(0) {
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn to_minute(time: Timestamp) -> String {
    local(time).strftime("%Y-%m-%d %H:%M").to_string()
}

//! Ctrl-C, SIGTERM and SIGHUP. The first stops the work under way in good order. Another, or one
//! with no such work, ends the process: the next start rolls back a call that was cut off.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Exit, terminal};
use crate::trusted::sync::lock;

const SLOW_STOP: Duration = Duration::from_secs(1);

static CURRENT: Mutex<Option<CancellationToken>> = Mutex::new(None);
static TERMINATED: AtomicBool = AtomicBool::new(false);

fn current() -> MutexGuard<'static, Option<CancellationToken>> {
    lock(&CURRENT)
}

/// Takes over the signals, for the rest of the process.
pub fn listen() -> Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => TERMINATED.store(true, Ordering::Relaxed),
                _ = hangup.recv() => TERMINATED.store(true, Ordering::Relaxed),
            }
            raise();
        }
    });
    Ok(())
}

/// Runs `work` to its end, with a token that a signal cancels.
pub async fn cancellable<T>(work: impl AsyncFnOnce(CancellationToken) -> T) -> T {
    let token = CancellationToken::new();
    *current() = Some(token.clone());
    let result = tokio::select! {
        result = work(token.clone()) => result,
        never = explain_slow_stop(&token) => match never {},
    };
    *current() = None;
    result
}

async fn explain_slow_stop(token: &CancellationToken) -> Infallible {
    token.cancelled().await;
    tokio::time::sleep(SLOW_STOP).await;
    terminal::status("Stopping; Ctrl-C again leaves at once");
    std::future::pending().await
}

/// Does what Ctrl-C does.
pub fn raise() {
    match &*current() {
        Some(token) if !token.is_cancelled() => token.cancel(),
        _ => {
            terminal::restore();
            std::process::exit(Exit::Interrupted as i32)
        }
    }
}

/// Whether the work under way has been told to stop.
pub fn is_pending() -> bool {
    current()
        .as_ref()
        .is_some_and(CancellationToken::is_cancelled)
}

/// Whether the whole process has been told to stop, and not just one turn.
pub fn is_terminated() -> bool {
    TERMINATED.load(Ordering::Relaxed)
}

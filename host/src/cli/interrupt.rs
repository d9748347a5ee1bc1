//! Handles Ctrl-C, SIGTERM and SIGHUP. The first signal cancels the work under way. A second
//! signal, or one that finds no work, ends the process, and the next start rolls back any call that
//! was cut off.

use std::convert::Infallible;
use std::io::{stderr, stdout};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use futures::future::OptionFuture;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::runtime::Builder;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{Exit, terminal};
use crate::trusted::sync::lock;

const SLOW_STOP: Duration = Duration::from_secs(1);
const STUCK_AFTER: Timespec = Timespec {
    tv_sec: 2,
    tv_nsec: 0,
};

static CURRENT: Mutex<Option<CancellationToken>> = Mutex::new(None);
static TERMINATED: AtomicBool = AtomicBool::new(false);
static EXCUSES_CTRL_C: AtomicBool = AtomicBool::new(false);

fn current() -> MutexGuard<'static, Option<CancellationToken>> {
    lock(&CURRENT)
}

/// Takes over the signals, for the rest of the process. They get a thread of their own, since any
/// other may be stuck in a write that nobody reads.
pub fn listen() -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let entered = runtime.enter();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = (!is_hangup_ignored())
        .then(|| signal(SignalKind::hangup()))
        .transpose()?;
    drop(entered);
    let listen = async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => TERMINATED.store(true, Ordering::Relaxed),
                Some(_) = OptionFuture::from(hangup.as_mut().map(Signal::recv)) => {
                    TERMINATED.store(true, Ordering::Relaxed);
                }
            }
            let work = current().clone();
            if work.is_none() && !is_terminated() && EXCUSES_CTRL_C.swap(false, Ordering::Relaxed) {
                continue;
            }
            thread::spawn(|| stop(work));
            thread::spawn(leave_if_output_is_stuck);
        }
    };
    thread::spawn(move || runtime.block_on(listen));
    Ok(())
}

/// Lets one Ctrl-C that finds no work pass. It was meant for work that has just ended, or that it
/// ended itself: a `!COMMAND` gets the signal too, and may die of it first.
pub fn excuse_a_late_ctrl_c() {
    EXCUSES_CTRL_C.store(true, Ordering::Relaxed);
}

/// As it is under `nohup`.
#[allow(unsafe_code)]
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// A stop in good order has things to print, so it would wait for ever for a reader.
fn leave_if_output_is_stuck() {
    let is_stuck = |stream: BorrowedFd<'_>| {
        poll(
            &mut [PollFd::new(&stream, PollFlags::OUT)],
            Some(&STUCK_AFTER),
        ) == Ok(0)
    };
    loop {
        if is_stuck(stdout().as_fd()) || is_stuck(stderr().as_fd()) {
            std::process::exit(Exit::Interrupted as i32);
        }
        thread::sleep(Duration::from_millis(100));
        if !is_terminated() && !is_pending() {
            return;
        }
    }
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

/// Runs a server until it ends by itself or a signal stops it.
pub async fn serve(server: impl AsyncFnOnce(CancellationToken) -> Result<()>) -> Result<Exit> {
    cancellable(async |signal| {
        server(signal.child_token()).await?;
        Ok(match signal.is_cancelled() {
            true => Exit::Interrupted,
            false => Exit::Done,
        })
    })
    .await
}

async fn explain_slow_stop(token: &CancellationToken) -> Infallible {
    token.cancelled().await;
    tokio::time::sleep(SLOW_STOP).await;
    terminal::status("Stopping; Ctrl-C again leaves at once");
    std::future::pending().await
}

/// Does what Ctrl-C does.
pub fn raise() {
    let work = current().clone();
    stop(work);
}

fn stop(work: Option<CancellationToken>) {
    match work {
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

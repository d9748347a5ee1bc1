//! Runs the command that gives a secret, such as a password manager's.

use std::io;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

/// Enough for a person to unlock what holds the secret.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(5);

pub fn output_of(words: &[String], stop: &CancellationToken) -> Result<String> {
    let (program, arguments) = words.split_first().context("its command is empty")?;
    let mut child = Command::new(program)
        .args(arguments)
        // Not the workspace, where a tool could plant what the command runs.
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .with_context(|| format!("cannot run {program}"))?;
    let stdout = child.stdout.take().context("it has no output")?;
    let reader = thread::Builder::new().spawn(|| io::read_to_string(stdout))?;
    let started = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()?.filter(|_| reader.is_finished()) {
            break status;
        }
        if stop.is_cancelled() || started.elapsed() > PATIENCE {
            child.kill().and_then(|()| child.wait())?;
            ensure!(!stop.is_cancelled(), "{program} was stopped");
            bail!("{program} gave no answer in {} s", PATIENCE.as_secs());
        }
        thread::sleep(POLL);
    };
    ensure!(status.success(), "{program} failed ({status})");
    Ok(reader.join().ok().context("its output was lost")??)
}

//! Runs a command with all of the user's rights, after a yes.

use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal};
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::output::{CommandOutput, LAST_OUTPUT};
use super::{INHERITED, out_of_time, read_live, result, text_of};
use crate::trusted::policy::Subject;
use crate::trusted::sandbox::Gate;
use crate::trusted::{Origin, Status};

pub async fn run(
    gate: &Gate,
    question: Subject,
    words: &[String],
    limit: Duration,
) -> Result<String> {
    if !gate.ask(question).await {
        bail!("the command was not run");
    }
    // It can print any file of the user's.
    gate.scope().flow.take_in(Origin::Piped);
    let _paused = gate.pause_clock();
    let (mut group, mut pipe) =
        spawn(words, gate).with_context(|| format!("cannot start `{}`", words.join(" ")))?;
    let mut output = CommandOutput::default();
    let ended = tokio::select! {
        status = group.leader.wait() => Some(status?),
        () = tokio::time::sleep(limit) => None,
        () = gate.stop_token().cancelled() => bail!("the command was interrupted"),
        never = read_live(gate, &mut output, &mut pipe) => match never {},
    };
    drop(group);
    let _ = tokio::time::timeout(LAST_OUTPUT, output.read(&mut pipe, |_| ())).await;
    let output = text_of(gate, output);
    let Some(status) = ended else {
        let reason = format!(
            "the command {}. It was killed, and what it changed stays changed. Its output, which is partial:\n{output}",
            out_of_time(gate, limit)
        );
        bail!(gate.cut_off(Status::Timeout, reason))
    };
    result(status, &output)
}

/// Its stdout and stderr share the pipe, which keeps their order.
fn spawn(words: &[String], gate: &Gate) -> Result<(Group, pipe::Receiver)> {
    // Otherwise it could read the keys from /proc/$PPID/environ.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    let (reader, writer) = io::pipe()?;
    let pipe = pipe::Receiver::from_owned_fd(reader.into())?;
    let leader = Command::new(&words[0])
        .args(&words[1..])
        .current_dir(&gate.scope().workspace)
        .env_clear()
        .envs(
            INHERITED
                .iter()
                .filter_map(|name| Some((name, env::var_os(name)?))),
        )
        .envs(&gate.grants().env)
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .process_group(0)
        .spawn()?;
    let id = leader
        .id()
        .and_then(|id| Pid::from_raw(id.try_into().ok()?));
    Ok((Group { leader, id }, pipe))
}

/// A command and all that it started. Dropping it kills them.
struct Group {
    leader: Child,
    id: Option<Pid>,
}

impl Drop for Group {
    fn drop(&mut self) {
        // It fails when none of them is left.
        let _ = self
            .id
            .map(|id| rustix::process::kill_process_group(id, Signal::KILL));
    }
}

//! The `command` host interface: the one way out of the sandbox, and only by the user's hand.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use rustix::process::{Pid, Signal};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use wasmtime::component::Val;

use super::{Origin, Status};
use crate::trusted::policy::{Action, Effect, Subject, Verdict, flag};
use crate::trusted::sandbox::{Gate, HostCall, HostInterface, Journals};

/// All that a command inherits. Keys go by too many names to be listed instead.
const INHERITED: [&str; 27] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TMPDIR",
    "TZ",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "CC",
    "CXX",
    "SDKROOT",
    "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH",
    "CARGO_HOME",
    "CARGO_TARGET_DIR",
    "RUSTUP_HOME",
    "RUSTUP_TOOLCHAIN",
    "GOPATH",
    "GOROOT",
    "JAVA_HOME",
    "NODE_PATH",
    "PYTHONPATH",
    "PYENV_ROOT",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
];
/// Of the output's start, and again of its end.
const KEPT_BYTES: usize = 256 << 10;
/// A process that has left the group may hold the pipe open for ever.
pub const LAST_OUTPUT: Duration = Duration::from_millis(500);

pub struct Commands(pub Journals);

#[async_trait]
impl HostInterface for Commands {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let [(_, Val::String(command))] = &call.arguments[..] else {
            return Err(format!("{} takes one string, the command", call.function));
        };
        let output = self.run(command.trim(), &call.gate).await;
        output.map_err(|error| format!("{error:#}"))
    }
}

impl Commands {
    async fn run(&self, command: &str, gate: &Gate) -> Result<String> {
        let words = declared_words(command, gate)?;
        let subject = Subject::Command {
            command: command.to_owned(),
            changed: self.0.changed_by_anyone()?,
        };
        if !gate.ask(subject).await {
            bail!("the command was not run");
        }
        // It can print any file of the user's.
        gate.scope().flow.take_in(Origin::Piped);
        let time_limit = Duration::from_secs(gate.limits().command_seconds);
        let _paused = gate.pause_clock();
        let (mut group, mut pipe) =
            spawn(&words, gate).with_context(|| format!("cannot start `{command}`"))?;
        let mut output = CommandOutput::default();
        let ended = tokio::select! {
            status = group.leader.wait() => Some(status?),
            () = tokio::time::sleep(time_limit) => None,
            () = gate.stop_token().cancelled() => bail!("the command was interrupted"),
            () = async { output.read(&mut pipe, |_| ()).await; std::future::pending().await } => None,
        };
        drop(group);
        let _ = tokio::time::timeout(LAST_OUTPUT, output.read(&mut pipe, |_| ())).await;
        let output = gate.without_secrets(output.into_text());
        match ended {
            Some(status) if status.success() => Ok(format!("{output}[exit status 0]")),
            Some(status) => bail!("{output}[{}]", describe(status)),
            None => {
                let reason = format!(
                    "the command passed its time limit of {} s (limits.command_seconds) and was killed; \
                     what it changed stays changed. Its output, which is partial:\n{output}",
                    time_limit.as_secs()
                );
                gate.cut_off(Status::Timeout, reason.clone());
                bail!(reason)
            }
        }
    }
}

/// The program and its arguments, if the user declared exactly this command.
fn declared_words(command: &str, gate: &Gate) -> Result<Vec<String>> {
    let declared = &gate.grants().commands;
    if !declared.iter().any(|known| known.trim() == command) {
        gate.record(Effect {
            action: Action::Command {
                command: command.to_owned(),
            },
            verdict: Verdict::Refused {
                reason: "the user has not declared exactly this command".into(),
                flag: Some(flag("ask-command", command)),
            },
        });
        bail!("the declared commands are {declared:?}");
    }
    shlex::split(command)
        .filter(|words| !words.is_empty())
        .with_context(|| {
            format!("the declared command `{command}` is empty or has an unclosed quote")
        })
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

pub fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exit status {code}"),
        (_, signal) => format!("killed by signal {}", signal.unwrap_or_default()),
    }
}

/// The start and the end of an output of any length.
#[derive(Default)]
pub struct CommandOutput {
    head: Vec<u8>,
    dropped: usize,
    tail: VecDeque<u8>,
}

impl CommandOutput {
    /// Until the pipe closes. It loses nothing when it is cancelled.
    pub async fn read(&mut self, pipe: &mut pipe::Receiver, mut echo: impl FnMut(&[u8])) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = pipe.read(&mut buffer).await {
            echo(&buffer[..count]);
            let (head, tail) = buffer[..count].split_at(count.min(KEPT_BYTES - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            let excess = self.tail.len().saturating_sub(KEPT_BYTES);
            self.tail.drain(..excess);
            self.dropped += excess;
        }
    }

    /// It ends with a line end, unless it is empty.
    pub fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.head
                .extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        if self.head.last().is_some_and(|&last| last != b'\n') {
            self.head.push(b'\n');
        }
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

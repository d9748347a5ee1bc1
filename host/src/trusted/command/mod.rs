//! The `command` host interface. A native command runs in the jail, or outside it with a yes each time.

mod jailed;
mod output;
mod outside;

use std::convert::Infallible;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use tokio::net::unix::pipe;
use wasmtime::component::Val;

pub use output::{CommandOutput, LAST_OUTPUT, as_on_a_screen, describe};

use crate::trusted::policy::{ALLOW_NATIVE, Action, Effect, Subject, Verdict, flag};
use crate::trusted::sandbox::jail::NoJail;
use crate::trusted::sandbox::{Gate, HostCall, HostInterface, Journals};

/// All that a command inherits. Keys go by too many names to be listed instead.
pub const INHERITED: [&str; 27] = [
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
/// A jailed command's time, unless the model asks for another.
const USUAL_SECONDS: u64 = 300;
const LIVE_EVERY: Duration = Duration::from_millis(100);

pub struct Commands(pub Journals);

#[async_trait]
impl HostInterface for Commands {
    async fn call(&self, call: HostCall) -> Result<String, String> {
        let (command, seconds) = match &call.arguments[..] {
            [(_, Val::String(command))] => (command, None),
            [(_, Val::String(command)), (_, Val::U32(seconds))] => (command, Some(*seconds)),
            _ => {
                return Err(format!(
                    "{} takes the command, and perhaps its seconds",
                    call.function
                ));
            }
        };
        let seconds = seconds.filter(|seconds| *seconds > 0).map(u64::from);
        let output = self.run(command.trim(), seconds, &call).await;
        output.map_err(|error| format!("{error:#}"))
    }
}

impl Commands {
    async fn run(&self, command: &str, seconds: Option<u64>, call: &HostCall) -> Result<String> {
        let (gate, grants) = (&call.gate, call.gate.grants());
        let limit = |usual| {
            Duration::from_secs(seconds.unwrap_or(usual).min(gate.limits().command_seconds))
        };
        if grants.commands.iter().any(|known| known.trim() == command) {
            let words = shlex::split(command).filter(|words| !words.is_empty());
            let words = words.with_context(|| {
                format!("the declared command `{command}` is empty or has an unclosed quote")
            })?;
            return outside::run(gate, self.question(command, None)?, &words, limit(u64::MAX))
                .await;
        }
        if !grants.native && !grants.offers_native {
            let reason = "the user has neither declared exactly this command nor granted the jail";
            refuse(gate, command, reason, grants.commands.is_empty());
            bail!("the declared commands are {:?}", grants.commands);
        }
        let limit = limit(USUAL_SECONDS);
        match jailed::run(call, command, limit).await {
            Err(error) if error.is::<NoJail>() && grants.offers_native => {
                let question = self.question(command, Some(error.to_string()))?;
                outside::run(gate, question, &in_a_shell(command), limit).await
            }
            Err(error) if error.is::<NoJail>() => {
                refuse(gate, command, &error.to_string(), false);
                bail!("the command was not run")
            }
            ran => ran,
        }
    }

    fn question(&self, command: &str, no_jail: Option<String>) -> Result<Subject> {
        Ok(Subject::Command {
            command: command.to_owned(),
            changed: self.0.changed_by_anyone()?,
            no_jail,
        })
    }
}

fn refuse(gate: &Gate, command: &str, reason: &str, suggests_jail: bool) {
    // A pattern cannot be declared.
    let flag = match suggests_jail || command.contains('*') {
        true => ALLOW_NATIVE.to_owned(),
        false => flag("ask-command", command),
    };
    gate.record(Effect {
        action: Action::Command {
            command: command.to_owned(),
            jailed: false,
        },
        verdict: Verdict::Refused {
            reason: reason.to_owned(),
            flag: Some(flag),
        },
    });
}

fn in_a_shell(command: &str) -> Vec<String> {
    let bash = Some("/bin/bash").filter(|bash| Path::new(bash).exists());
    [bash.unwrap_or("/bin/sh"), "-c", command]
        .map(String::from)
        .into()
}

/// Reads for ever, and shows the last lines as they change.
async fn read_live(
    gate: &Gate,
    output: &mut CommandOutput,
    pipe: &mut pipe::Receiver,
) -> Infallible {
    loop {
        let (before, next) = (output.size(), tokio::time::Instant::now() + LIVE_EVERY);
        let _ = tokio::time::timeout_at(next, output.read(pipe, |_| ())).await;
        tokio::time::sleep_until(next).await;
        if output.size() != before {
            gate.scope()
                .approver
                .show_output(&gate.without_secrets(output.last_lines()));
        }
    }
}

fn text_of(gate: &Gate, output: CommandOutput) -> String {
    gate.without_secrets(as_on_a_screen(&output.into_text()))
}

fn result(status: ExitStatus, output: &str) -> Result<String> {
    let text = format!("{output}[{}]", describe(status));
    if status.success() {
        Ok(text)
    } else {
        bail!(text)
    }
}

/// Says what to raise, to follow "the command".
fn out_of_time(gate: &Gate, limit: Duration) -> String {
    let (seconds, most) = (limit.as_secs(), gate.limits().command_seconds);
    match seconds < most {
        true => format!("passed its {seconds} s (timeout_seconds, which can be up to {most})"),
        false => format!(
            "passed the time limit of {seconds} s (limits.command_seconds, which the user can raise)"
        ),
    }
}

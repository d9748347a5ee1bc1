//! Runs a command in the jail, and keeps its changes if it ends by itself.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::net::unix::pipe;

use super::output::{CommandOutput, LAST_OUTPUT, describe};
use super::{in_a_shell, out_of_time, read_live, result, text_of};
use crate::trusted::Status;
use crate::trusted::policy::{ALLOW_NATIVE, Basis, Effect, Subject, Verdict};
use crate::trusted::sandbox::HostCall;
use crate::trusted::sandbox::jail::{Jail, JailEnd, Program};

async fn start(call: &HostCall, command: &str) -> Result<(Jail, pipe::Receiver)> {
    let gate = &call.gate;
    let subject = Subject::Jail {
        command: command.to_owned(),
    };
    if !gate.grants().native {
        // Nobody is offered a jail that cannot be had.
        Jail::try_out(gate)?;
        ensure!(gate.ask(subject.clone()).await, "the command was not run");
    }
    let program = Program {
        words: in_a_shell(command),
        home: gate.scope().workspace.to_string_lossy().into_owned(),
        ..Program::default()
    };
    call.see_grants()?;
    let (jail, pipes) = Jail::start(gate, program).await?;
    if gate.grants().native {
        let (action, by) = (subject.action(), Basis::Grant(ALLOW_NATIVE.to_owned()));
        let verdict = Verdict::Allowed { by };
        gate.record(Effect { action, verdict });
    }
    // It reads nothing, and its stderr goes with its stdout.
    drop((pipes.stdin, pipes.stderr));
    Ok((jail, pipes.stdout))
}

pub async fn run(call: &HostCall, command: &str, limit: Duration) -> Result<String> {
    let gate = &call.gate;
    let (mut jail, mut stdout) = start(call, command).await?;
    let _paused = gate.pause_clock();
    let serving = jail.serve(gate);
    let mut output = CommandOutput::default();
    let end = tokio::select! {
        end = jail.wait(gate, limit) => end,
        never = read_live(gate, &mut output, &mut stdout) => match never {},
    };
    drop(serving);
    let _ = tokio::time::timeout(LAST_OUTPUT, output.read(&mut stdout, |_| ())).await;
    if let Err(error) = jail.check_nothing_was_revealed() {
        bail!(gate.cut_off(
            Status::Trap,
            format!("the command changed nothing: {error}")
        ));
    }
    let output = text_of(gate, output);
    let (status, cause) = match end {
        Some(JailEnd::Exited(status)) => {
            return match jail.finish(call) {
                Ok(remarks) => result(
                    status,
                    &(output + &String::from_iter(remarks.iter().map(|it| format!("[{it}]\n")))),
                ),
                Err(error) => bail!(
                    "{output}[{}; none of its changes were kept: {error:#}]",
                    describe(status)
                ),
            };
        }
        Some(JailEnd::OverLimit(cause)) => (Status::Limit, cause),
        Some(JailEnd::Stopped) => (Status::Trap, "was interrupted".to_owned()),
        None => (Status::Timeout, out_of_time(gate, limit)),
    };
    let reason = format!(
        "the command {cause}. It was killed, and changed nothing. Its output, which is partial:\n{output}"
    );
    bail!(gate.cut_off(status, reason))
}

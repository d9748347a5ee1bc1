//! `!COMMAND`: the user's own command, in their own shell.

use std::env;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::message::{Envelope, Origin, Status, Text};
use crate::trusted::command::{CommandOutput, LAST_OUTPUT, describe};

impl Session {
    /// `echo` gets the output as it comes, and the model gets it less every secret. Says how it ended.
    pub async fn run_users_command(
        &mut self,
        command: &str,
        echo: impl FnMut(&[u8]),
        cancel: CancellationToken,
    ) -> Result<String> {
        let (status, output) = self.capture(command, echo, cancel).await?;
        let ending = describe(status);
        let output = console::strip_ansi_codes(&output);
        let printed = format!("$ {command}\n{output}[{ending}]");
        let status = match status.success() {
            true => Status::Ok,
            false => Status::Error,
        };
        let envelope = Envelope::new("user_command", status, &self.host.without_secrets(printed)?);
        let text = Text::enveloped(Origin::Piped, envelope);
        self.agent().note(&mut self.conversation, vec![text])?;
        Ok(ending)
    }

    async fn capture(
        &self,
        command: &str,
        mut echo: impl FnMut(&[u8]),
        cancel: CancellationToken,
    ) -> Result<(ExitStatus, String)> {
        let shell = env::var_os("SHELL")
            .filter(|shell| !shell.is_empty())
            .unwrap_or("/bin/sh".into());
        let (reader, writer) = std::io::pipe()?;
        let mut pipe = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut child = Command::new(&shell)
            .args(["-c", command])
            .current_dir(&self.host.context.workspace)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()
            .with_context(|| format!("cannot start {}", shell.display()))?;
        let mut output = CommandOutput::default();
        // Ctrl-C reaches the command too, from the terminal. Give it a moment to clean up.
        let stopped = async {
            cancel.cancelled().await;
            tokio::time::sleep(LAST_OUTPUT).await;
        };
        let reading = async {
            output.read(&mut pipe, &mut echo).await;
            std::future::pending::<()>().await;
        };
        tokio::select! {
            _ = child.wait() => {}
            () = reading => {}
            () = stopped => child.start_kill()?,
        }
        let status = child.wait().await?;
        let _ = tokio::time::timeout(LAST_OUTPUT, output.read(&mut pipe, &mut echo)).await;
        Ok((status, output.into_text()))
    }
}

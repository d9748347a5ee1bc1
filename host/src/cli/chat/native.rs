//! `!COMMAND`: the user's own command, in their own shell.

use std::env;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::net::unix::pipe;
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use super::Chat;
use crate::cli::{interrupt, terminal};
use crate::message::Status;
use crate::trusted::command::{LAST_OUTPUT, Output, describe};

const LONGEST_LINE: usize = 16 << 10;

impl Chat {
    pub(super) async fn run_native(&mut self, command: &str) -> Result<()> {
        ensure!(
            !command.is_empty(),
            "write a command after the !, as in !git status"
        );
        let (status, output) =
            interrupt::cancellable(async |cancel| self.capture(command, cancel).await).await?;
        let ending = describe(status);
        let text = format!("$ {command}\n{output}[{ending}]");
        let status = if status.success() {
            Status::Ok
        } else {
            Status::Error
        };
        self.session.note_command(status, text)?;
        terminal::aside(format!(
            "{ending} · the model will see this with your next message"
        ));
        Ok(())
    }

    async fn capture(
        &self,
        command: &str,
        cancel: CancellationToken,
    ) -> Result<(std::process::ExitStatus, String)> {
        let shell = env::var_os("SHELL")
            .filter(|shell| !shell.is_empty())
            .unwrap_or("/bin/sh".into());
        let (reader, writer) = std::io::pipe()?;
        let mut pipe = pipe::Receiver::from_owned_fd(reader.into())?;
        let mut child = Command::new(&shell)
            .args(["-c", command])
            .current_dir(&self.context.workspace)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()
            .with_context(|| format!("cannot start {}", shell.display()))?;
        let (mut output, mut echo) = (Output::default(), Echo::default());
        // Ctrl-C reaches the command too, from the terminal. Give it a moment to clean up.
        let stopped = async {
            cancel.cancelled().await;
            tokio::time::sleep(LAST_OUTPUT).await;
        };
        let reading = async {
            output.read(&mut pipe, |bytes| echo.push(bytes)).await;
            std::future::pending::<()>().await;
        };
        tokio::select! {
            _ = child.wait() => {}
            () = reading => {}
            () = stopped => child.start_kill()?,
        }
        let status = child.wait().await?;
        let _ = tokio::time::timeout(
            LAST_OUTPUT,
            output.read(&mut pipe, |bytes| echo.push(bytes)),
        )
        .await;
        echo.show(echo.0.len());
        Ok((status, output.into_text()))
    }
}

/// Shows output a line at a time, so that no character is cut in two.
#[derive(Default)]
struct Echo(Vec<u8>);

impl Echo {
    fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        match self.0.iter().rposition(|&byte| byte == b'\n') {
            Some(end) => self.show(end + 1),
            None if self.0.len() > LONGEST_LINE => self.show(self.0.len()),
            None => {}
        }
    }

    fn show(&mut self, length: usize) {
        if length > 0 {
            let lines: Vec<u8> = self.0.drain(..length).collect();
            terminal::print(console::strip_ansi_codes(&String::from_utf8_lossy(&lines)));
        }
    }
}

//! Shows `!COMMAND` as it runs.

use anyhow::{Result, ensure};

use super::Chat;
use crate::cli::{interrupt, terminal};

const LONGEST_LINE: usize = 16 << 10;

impl Chat {
    pub(super) async fn run_native(&mut self, command: &str) -> Result<()> {
        ensure!(
            !command.is_empty(),
            "write a command after the !, as in !git status"
        );
        let mut echo = Echo::default();
        let ending = interrupt::cancellable(async |cancel| {
            let echo = |bytes: &[u8]| echo.push(bytes);
            self.session.run_users_command(command, echo, cancel).await
        });
        let ending = ending.await;
        echo.show(echo.0.len());
        let ending = ending?;
        terminal::aside(format!(
            "{ending} · the model will see this with your next message"
        ));
        Ok(())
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

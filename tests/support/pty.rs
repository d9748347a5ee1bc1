//! The binary on a pseudo-terminal, driven as a person would drive it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Instant;

use nix::pty::{Winsize, openpty};
use rustix::io::{FdFlags, fcntl_setfd};

use super::time::PATIENCE;

const PROMPT: &str = "❯ ";
const CHOICES_END: &str = " › ";
/// Each time that the line editor starts to read, it turns on bracketed paste and draws.
const EDITOR_READY: &str = "\x1b[?2004h\x1b[?2026h";

pub struct Pty {
    child: Child,
    keyboard: File,
    chunks: Receiver<Vec<u8>>,
    output: Vec<u8>,
    /// How much of the output `expect` has passed.
    seen: usize,
    is_at_prompt: bool,
}

impl Pty {
    pub fn start(mut command: Command, columns: u16) -> Self {
        let size = Winsize {
            ws_row: 40,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None).unwrap();
        fcntl_setfd(&pty.master, FdFlags::CLOEXEC).unwrap();
        fcntl_setfd(&pty.slave, FdFlags::CLOEXEC).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        command
            .env("TERM", "xterm")
            .stdin(end())
            .stdout(end())
            .stderr(end());
        // SAFETY: two system calls, which neither allocate nor lock. They make Ctrl-C a signal.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(
                    std::os::fd::BorrowedFd::borrow_raw(0),
                )?)
            });
        }
        let child = command.spawn().unwrap();
        let keyboard = File::from(pty.master);
        let mut screen = keyboard.try_clone().unwrap();
        let (sender, chunks) = channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self {
            child,
            keyboard,
            chunks,
            output: Vec::new(),
            seen: 0,
            is_at_prompt: false,
        }
    }

    /// Waits for `text`, and gives what was shown from the last wait up to and with it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let unseen = &self.output[self.seen..];
            if let Some(at) = unseen
                .windows(text.len())
                .position(|window| window == text.as_bytes())
            {
                let shown = plain(&unseen[..at + text.len()]);
                self.seen += at + text.len();
                return shown;
            }
            match self
                .chunks
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(chunk) => self.output.extend(chunk),
                Err(error) => panic!("no {text:?} ({error}) in:\n{}", self.screen()),
            }
        }
    }

    /// Waits for chat's prompt, and gives what was shown since the last wait.
    #[track_caller]
    pub fn prompt(&mut self) -> String {
        if std::mem::replace(&mut self.is_at_prompt, true) {
            return String::new();
        }
        let shown = self.expect(EDITOR_READY);
        self.expect(PROMPT);
        shown
    }

    /// Types a line at chat's next prompt.
    #[track_caller]
    pub fn line(&mut self, text: &str) {
        self.prompt();
        self.press(&format!("{text}\r"));
        self.expect("\x1b[?2004l");
    }

    /// Types a line, and gives all that is shown before the next prompt.
    #[track_caller]
    pub fn say(&mut self, text: &str) -> String {
        self.line(text);
        self.prompt()
    }

    /// Waits for a question's choices, presses `key`, and gives what was shown since the last wait.
    #[track_caller]
    pub fn answer(&mut self, key: char) -> String {
        let shown = self.expect(CHOICES_END);
        self.press(&key.to_string());
        shown
    }

    /// Presses `key` at every question that comes before the next prompt.
    #[track_caller]
    pub fn answer_all(&mut self, key: char) {
        loop {
            let unseen = String::from_utf8_lossy(&self.output[self.seen..]);
            if unseen.contains(CHOICES_END) {
                self.answer(key);
            } else if unseen.contains(EDITOR_READY) {
                return;
            } else {
                self.output
                    .extend(self.chunks.recv_timeout(PATIENCE).unwrap());
            }
        }
    }

    /// Sends keys at once.
    pub fn press(&mut self, keys: &str) {
        self.is_at_prompt = false;
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Every byte so far.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }

    /// All that was shown so far, less styles and cursor movement.
    pub fn screen(&self) -> String {
        plain(&self.output)
    }

    /// Leaves chat with Ctrl-D, and gives the exit status.
    #[track_caller]
    pub fn finish(&mut self) -> i32 {
        self.prompt();
        self.press("\x04");
        self.wait()
    }

    /// Waits for the process to end by itself. -1 when a signal ended it.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        loop {
            match self.chunks.recv_timeout(PATIENCE) {
                Ok(chunk) => self.output.extend(chunk),
                Err(RecvTimeoutError::Disconnected) => {
                    return self.child.wait().unwrap().code().unwrap_or(-1);
                }
                Err(RecvTimeoutError::Timeout) => panic!("it did not end:\n{}", self.screen()),
            }
        }
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn plain(output: &[u8]) -> String {
    console::strip_ansi_codes(&String::from_utf8_lossy(output)).replace("\r\n", "\n")
}

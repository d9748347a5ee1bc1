//! What a native command prints, and how it ends.

use std::collections::VecDeque;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

/// Of the output's start, and again of its end.
const KEPT_BYTES: usize = 256 << 10;
/// A process that has left the group may hold the pipe open for ever.
pub const LAST_OUTPUT: Duration = Duration::from_millis(500);
const LIVE_LINES: usize = 5;
const LIVE_BYTES: usize = 2048;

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

    pub fn size(&self) -> usize {
        self.head.len() + self.dropped + self.tail.len()
    }

    pub fn last_lines(&self) -> String {
        let mut end = Vec::from_iter(
            self.head
                .iter()
                .chain(&self.tail)
                .rev()
                .take(LIVE_BYTES)
                .copied(),
        );
        end.reverse();
        let text = as_on_a_screen(&String::from_utf8_lossy(&end));
        let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
        lines[lines.len().saturating_sub(LIVE_LINES)..].join("\n")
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

/// Without colours, and with only the last state of a line that was drawn again and again.
pub fn as_on_a_screen(text: &str) -> String {
    // Going to the start of the line is another way to write a carriage return.
    let text = text
        .replace("\x1b[1G", "\r")
        .replace("\x1b[0G", "\r")
        .replace("\x1b[G", "\r");
    let mut screen = String::new();
    for line in console::strip_ansi_codes(&text).split_inclusive('\n') {
        let (start, mut states) = (screen.len(), line.trim_end_matches('\n').rsplit('\r'));
        for c in states
            .find(|state| !state.is_empty())
            .unwrap_or_default()
            .chars()
        {
            match c {
                '\x08' => drop((screen.len() > start).then(|| screen.pop())),
                c => screen.push(c),
            }
        }
        screen.extend(line.ends_with('\n').then_some('\n'));
    }
    screen
}

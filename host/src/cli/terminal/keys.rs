//! Questions that one key answers, and that text typed for something else cannot.

use std::io::{self, stdin};
use std::time::Duration;

use console::style;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::screen::is_typing;
use super::{KeyboardMode, aside, exclusively, is_interactive, one_line, write_stderr};
use crate::cli::interrupt;

/// The choices appear only once the keyboard has been still for this long.
const STILL_BEFORE: Duration = Duration::from_millis(400);
/// A key with another close behind it is the start of a word.
const STILL_AFTER: Duration = Duration::from_millis(250);
/// Somebody who is writing a message may be a slow typist.
const STILL_AFTER_TYPING: Duration = Duration::from_millis(700);
const CTRL_C: u8 = 3;
const CTRL_D: u8 = 4;
const ESCAPE: u8 = 27;

/// Asks for a yes or a no. Without a terminal, the answer is no.
pub fn confirm(question: &str) -> bool {
    choose(question, &[('y', "yes"), ('n', "no")]) == Some('y')
}

/// Blocks until one of the lower-case keys is pressed. Returns `None` without a terminal, and on
/// Esc, Ctrl-D or Ctrl-C. Ctrl-C also interrupts the process, as it would at any other time.
pub fn choose(question: &str, choices: &[(char, &str)]) -> Option<char> {
    if !is_interactive() {
        return None;
    }
    let chosen = exclusively(|| {
        let chosen = ask(question, choices);
        let label = chosen
            .as_ref()
            .map_or("", |chosen| chosen.map_or("", |(_, label)| label));
        write_stderr(&format!("{}\n", one_line(label)));
        chosen
    });
    if chosen
        .as_ref()
        .is_err_and(|error| error.kind() == io::ErrorKind::Interrupted)
    {
        interrupt::raise();
    }
    chosen.ok().flatten().map(|(key, _)| key)
}

fn ask<'a>(question: &str, choices: &[(char, &'a str)]) -> io::Result<Option<(char, &'a str)>> {
    let _mode = KeyboardMode::single_keys()?;
    let mut still = if is_typing() {
        STILL_AFTER_TYPING
    } else {
        STILL_AFTER
    };
    if !keys_until_still(STILL_BEFORE)?.trim_ascii().is_empty() {
        aside("What you had typed ahead was dropped, so that it cannot answer this.");
        still = STILL_AFTER_TYPING;
    }
    let keys = choices.iter().map(|(key, label)| {
        let key = style(format!("[{key}]")).bold().for_stderr();
        format!("{key} {}", one_line(label))
    });
    let keys = keys.collect::<Vec<_>>().join("  ");
    let question = style(one_line(question)).bold().for_stderr();
    let gap = if choices.len() > 2 { "\n" } else { " " };
    write_stderr(&format!("{question}{gap}{keys} › "));
    let mut has_hinted = false;
    while !interrupt::is_pending() {
        let key = match keys_until_still(still)?[..] {
            [] => continue,
            [ESCAPE | CTRL_D] => return Ok(None),
            [key] | [key, b'\n'] => Some(char::from(key.to_ascii_lowercase())),
            _ => None,
        };
        match choices.iter().find(|(choice, _)| Some(*choice) == key) {
            Some(&chosen) => return Ok(Some(chosen)),
            None => {
                if !std::mem::replace(&mut has_hinted, true) {
                    write_stderr("(one key alone answers) ");
                }
                still = STILL_AFTER_TYPING;
            }
        }
    }
    Ok(None)
}

fn keys_until_still(still: Duration) -> io::Result<Vec<u8>> {
    let mut keys = Vec::new();
    while has_key_within(still)? {
        keys.extend(read_keys()?);
    }
    Ok(keys)
}

pub(super) fn has_key_within(wait: Duration) -> io::Result<bool> {
    let (wait, input) = (Timespec::try_from(wait).map_err(io::Error::other)?, stdin());
    let poll = || poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&wait));
    Ok(rustix::io::retry_on_intr(poll)? > 0)
}

/// Reads without a buffer, so that no key is held back from the next reader.
pub(super) fn read_keys() -> io::Result<Vec<u8>> {
    let mut buffer = [0; 1024];
    let count = rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut buffer))?;
    match &buffer[..count] {
        [] => Err(io::ErrorKind::UnexpectedEof.into()),
        keys if keys.contains(&CTRL_C) => Err(io::ErrorKind::Interrupted.into()),
        keys => Ok(keys.to_vec()),
    }
}

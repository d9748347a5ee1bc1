//! Questions that one key answers, and that text typed for something else cannot.

use std::io::{self, stdin};
use std::time::Duration;

use console::style;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, getpid, kill_process};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use super::{is_interactive, one_line, write_stderr};

/// The choices appear only once the keyboard has been still for this long.
const STILL_BEFORE: Duration = Duration::from_millis(400);
/// A key with another close behind it is the start of a word.
const STILL_AFTER: Duration = Duration::from_millis(250);
const CTRL_C: u8 = 3;
const CTRL_D: u8 = 4;
const ESCAPE: u8 = 27;

/// Yes or no. With nobody there, no.
pub fn confirm(question: &str) -> bool {
    choose(question, &[('y', "yes"), ('n', "no")]) == Some('y')
}

/// Blocks until one of the lower-case keys is pressed. `None`: no terminal, Esc, Ctrl-D or Ctrl-C,
/// which also interrupts the process as it would at any other time.
pub fn choose(question: &str, choices: &[(char, &str)]) -> Option<char> {
    if !is_interactive() {
        return None;
    }
    let pressed = KeyMode::enter().and_then(|_mode| ask(question, choices));
    let chosen = match pressed {
        Ok(key) => choices
            .iter()
            .find(|(choice, _)| *choice == char::from(key)),
        Err(_) => None,
    };
    write_stderr(&format!(
        "{}\n",
        one_line(chosen.map_or("", |(_, label)| label))
    ));
    if pressed.is_err_and(|error| error.kind() == io::ErrorKind::Interrupted) {
        let _ = kill_process(getpid(), Signal::INT);
    }
    chosen.map(|(key, _)| *key)
}

fn ask(question: &str, choices: &[(char, &str)]) -> io::Result<u8> {
    keys_until_still(STILL_BEFORE)?;
    let keys = choices.iter().map(|(key, label)| {
        let key = style(format!("[{key}]")).bold().for_stderr();
        format!("{key} {}", one_line(label))
    });
    let keys = keys.collect::<Vec<_>>().join("  ");
    write_stderr(&format!("{} {keys} › ", one_line(question)));
    loop {
        let mut typed = read_keys()?;
        typed.extend(keys_until_still(STILL_AFTER)?);
        let typed = typed.trim_ascii().to_ascii_lowercase();
        match typed[..] {
            [key @ (ESCAPE | CTRL_D)] => return Ok(key),
            [key] if choices.iter().any(|(choice, _)| *choice == char::from(key)) => {
                return Ok(key);
            }
            _ => {}
        }
    }
}

fn keys_until_still(still: Duration) -> io::Result<Vec<u8>> {
    let wait = Timespec::try_from(still).map_err(io::Error::other)?;
    let mut keys = Vec::new();
    let input = stdin();
    while rustix::io::retry_on_intr(|| {
        poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&wait))
    })? > 0
    {
        keys.extend(read_keys()?);
    }
    Ok(keys)
}

/// Unbuffered, so that nothing is held back from the next reader.
fn read_keys() -> io::Result<Vec<u8>> {
    let mut buffer = [0; 1024];
    let count = rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut buffer))?;
    match &buffer[..count] {
        [] => Err(io::ErrorKind::UnexpectedEof.into()),
        keys if keys.contains(&CTRL_C) => Err(io::ErrorKind::Interrupted.into()),
        keys => Ok(keys.to_vec()),
    }
}

/// While it lives, keys arrive one by one and are not shown.
struct KeyMode(Termios);

impl KeyMode {
    fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(stdin())?;
        let mut keyed = before.clone();
        keyed.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
        keyed.special_codes[SpecialCodeIndex::VMIN] = 1;
        keyed.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(stdin(), OptionalActions::Now, &keyed)?;
        Ok(Self(before))
    }
}

impl Drop for KeyMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}

//! The front end: arguments, config, `call`, `run`, and chat on a pseudo-terminal.

mod call;
mod chat;
mod config;
mod first_run;
mod getting_ready;
mod question;
mod refusals;
mod run;
mod screen;
mod steering;
mod usage;

/// Clears the screen, sets the title and the clipboard, returns the cursor, and reverses text.
const HOSTILE: &str =
    "a\x1b[2Jb\x1b]0;title\x07c\x1b]52;c;eA==\x1b\\d\re\u{9b}31mf\u{202e}g\u{2066}h\x08i";

#[track_caller]
fn assert_harmless(shown: &str) {
    let shown = shown.replace("\r\n", "\n");
    for trick in [
        "\x1b[2J", "\x1b]", "\x07", "d\re", "\u{9b}", "\u{202e}", "\u{2066}", "\x08",
    ] {
        assert!(!shown.contains(trick), "{trick:?} got through: {shown:?}");
    }
}

fn signal(pid: u32, signal: rustix::process::Signal) {
    let pid = rustix::process::Pid::from_raw(pid as i32).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

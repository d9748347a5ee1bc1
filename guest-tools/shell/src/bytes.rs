//! Keeps bytes that are not UTF-8 from being lost in silence.
//!
//! bashkit's variables and most of its text commands hold UTF-8, and put U+FFFD for any other byte.
//! A U+FFFD that no input held is the sign of that, so writing one to a file ends the script.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memchr::memmem;

const REPLACEMENT: &[u8] = "\u{FFFD}".as_bytes();
const TEXT_COMMANDS: [&str; 14] = [
    "awk", "column", "comm", "expand", "fmt", "fold", "join", "nl", "paste", "rev", "sed", "sort",
    "tac", "uniq",
];
/// These can rightly give a U+FFFD that their input did not spell out.
const DECODERS: [&str; 13] = [
    "base64", "bunzip2", "bzcat", "bzip2", "gunzip", "gzip", "iconv", "jq", "node", "python",
    "python3", "tar", "unzip",
];
const ADVICE: &str = "Convert it with iconv first, or use python";

#[derive(Default)]
struct Watch {
    /// The last file read that is not UTF-8.
    foreign: Option<PathBuf>,
    /// What that file held when a redirection emptied it.
    emptied: Option<(PathBuf, Vec<u8>)>,
    input_had_replacement: bool,
    is_decoding: bool,
    is_in_text_command: bool,
    /// Whether a text command was given such a file by name.
    read_foreign_text: bool,
    stop: Arc<AtomicBool>,
}

fn watch() -> MutexGuard<'static, Watch> {
    static WATCH: std::sync::LazyLock<Mutex<Watch>> = std::sync::LazyLock::new(Mutex::default);
    WATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start(script: &str, stop: Arc<AtomicBool>) {
    let is_spelled = script.contains('\u{FFFD}') || script.to_lowercase().contains("ufffd");
    *watch() = Watch {
        stop,
        input_had_replacement: is_spelled,
        ..Watch::default()
    };
}

pub fn note_command(name: &str) {
    let mut watch = watch();
    watch.is_decoding = DECODERS.contains(&name);
    watch.is_in_text_command = TEXT_COMMANDS.contains(&name);
}

/// `content` may be a piece of the file, which begins and ends inside a character.
pub fn note_read(path: &Path, content: &[u8]) {
    let mut watch = watch();
    watch.input_had_replacement |= memmem::find(content, REPLACEMENT).is_some();
    if !watch.is_decoding && str::from_utf8(content).is_err() && is_foreign(content) {
        watch.foreign = Some(path.to_owned());
        watch.read_foreign_text |= watch.is_in_text_command;
    }
}

fn is_foreign(content: &[u8]) -> bool {
    let cut = content
        .iter()
        .take(3)
        .take_while(|byte| **byte & 0xC0 == 0x80)
        .count();
    str::from_utf8(&content[cut..]).is_err_and(|error| error.error_len().is_some())
}

/// A redirection empties its file before the text for it comes, as in `echo "$(cat menu)" > menu`.
pub fn before_emptying(path: &Path) {
    let mut watch = watch();
    if watch.foreign.as_deref() == Some(path) {
        watch.emptied = std::fs::read(path)
            .ok()
            .map(|content| (path.to_owned(), content));
    }
}

pub fn check_write(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut watch = watch();
    let is_damaged = watch.foreign.is_some()
        && !watch.input_had_replacement
        && !watch.is_decoding
        && memmem::find(content, REPLACEMENT).is_some();
    if !is_damaged {
        return Ok(());
    }
    watch.stop.store(true, Ordering::Relaxed);
    if let Some((_, original)) = watch.emptied.take_if(|(emptied, _)| emptied == path) {
        std::fs::write(path, original)?;
    }
    Err(io::Error::other("it would get text with bytes lost"))
}

/// Says what became of such bytes, and whether that ended the script.
pub fn finish() -> bool {
    let watch = watch();
    let was_stopped = watch.stop.load(Ordering::Relaxed);
    if let Some(name) = watch
        .foreign
        .as_deref()
        .and_then(Path::file_name)
        .map(|name| name.display())
    {
        if was_stopped {
            eprintln!(
                "bash: stopped before writing text with bytes lost, since {name} is not UTF-8. {ADVICE}."
            );
        } else if watch.read_foreign_text {
            eprintln!(
                "bash: {name} is not UTF-8, and sed, awk, sort and their like replace such bytes. {ADVICE}."
            );
        }
    }
    was_stopped
}

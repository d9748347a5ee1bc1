//! The terminal's input modes, and putting them back.

use std::io::{self, stdin};
use std::sync::OnceLock;

use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use super::write_stderr;

const MARK_PASTES: &str = "\x1b[?2004h";
const STOP_MARKING_PASTES: &str = "\x1b[?2004l";

/// The mode before hotcell first changed it.
static ORIGINAL: OnceLock<Termios> = OnceLock::new();

/// Puts the earlier mode back when it is dropped.
pub struct KeyboardMode(Termios);

impl KeyboardMode {
    /// Saves the current mode before other code, such as the line editor, changes it.
    pub fn save() -> io::Result<Self> {
        let current = termios::tcgetattr(stdin())?;
        ORIGINAL.get_or_init(|| current.clone());
        Ok(Self(current))
    }

    /// Keys arrive one by one and are not shown. Ctrl-C is a key like any other.
    pub fn single_keys() -> io::Result<Self> {
        Self::without(LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG)
    }

    /// Keys arrive one by one and are not shown, and pastes stay marked. Ctrl-C is still a signal.
    pub fn type_ahead() -> io::Result<Self> {
        let earlier = Self::without(LocalModes::ICANON | LocalModes::ECHO)?;
        write_to_terminal(MARK_PASTES);
        Ok(earlier)
    }

    fn without(features: LocalModes) -> io::Result<Self> {
        let earlier = Self::save()?;
        let mut mode = earlier.0.clone();
        mode.local_modes -= features;
        mode.special_codes[SpecialCodeIndex::VMIN] = 1;
        mode.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(stdin(), OptionalActions::Now, &mode)?;
        Ok(earlier)
    }
}

impl Drop for KeyboardMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}

/// Restores the original mode at exit, since the process does not wait for a thread that is reading
/// keys.
pub fn restore() {
    if let Some(original) = ORIGINAL.get() {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, original);
        write_to_terminal(STOP_MARKING_PASTES);
    }
}

fn write_to_terminal(sequence: &str) {
    if !console::is_dumb() {
        write_stderr(sequence);
    }
}

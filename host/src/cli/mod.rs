//! The command line: the only code that prints, prompts or reads arguments.

mod authoring;
mod learning;
mod mcp;
mod record;
mod tool;
mod unattended;

use std::path::PathBuf;
use std::process::ExitCode;

use crate::config::{Home, Settings};

pub struct Context {
    pub home: Home,
    pub settings: Settings,
    /// Absolute, with no symlink in it.
    pub workspace: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    NeededYes = 3,
    Limit = 4,
    Interrupted = 130,
}

pub fn main() -> ExitCode {
    ExitCode::from(Exit::Usage as u8)
}

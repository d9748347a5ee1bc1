//! `tool new`, `tool build` and the examples, with each language's real toolchain.

mod examples;
mod mistakes;
mod scaffolds;

use std::env;
use std::path::Path;

use crate::support::cell::{Cell, Ran};

/// `tool build`, with the developer's environment, in which toolchains find their caches.
fn build(cell: &Cell, folder: &str) -> Ran {
    let mut command = cell.command(&["tool", "build", folder]);
    let is_ours = |name: &str| name.starts_with("HOTCELL_");
    command.envs(env::vars().filter(|(name, _)| !is_ours(name)));
    command.env(
        "CARGO_BUILD_BUILD_DIR",
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("authoring"),
    );
    Ran::of(&mut command)
}

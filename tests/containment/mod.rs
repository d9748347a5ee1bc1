//! An obedient model or a hostile tool can neither leak files nor destroy them.

mod answers;
mod architecture;
mod demo;
mod flow_rule;
mod git;
mod limits;
mod links;
mod network;
mod obedient_model;
mod paths;
mod protected;
mod recovery;
mod secrets;
mod telegraph;
mod undo;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::cell::{Called, Cell, Ran};
use crate::support::fixture::fixture;

pub use recovery::SmallDisk;

pub const WRITE: &[&str] = &["--allow-write", "."];

pub fn guest_command(cell: &Cell, name: &str, args: &[&str], flags: &[&str]) -> Command {
    let (wasm, arguments) = (fixture(name), json!({ "args": args }).to_string());
    cell.command(
        &[
            &[
                "call",
                "--component",
                wasm.to_str().unwrap(),
                name,
                &arguments,
                "--json",
            ],
            flags,
        ]
        .concat(),
    )
}

fn guest(cell: &Cell, name: &str, args: &[&str], flags: &[&str]) -> Called {
    Ran::of(&mut guest_command(cell, name, args, flags)).into()
}

/// Runs tests/guests/steps.rs, with the workspace granted.
fn steps(cell: &Cell, steps: &[&str]) -> Called {
    guest(cell, "steps", steps, WRITE)
}

/// Why the host refused what it refused.
fn refusals(called: &Called) -> String {
    called
        .effects
        .iter()
        .filter_map(|effect| effect["reason"].as_str())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Every name under `root`, with its mode and its bytes or target.
pub fn tree(root: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap() {
        let path = entry.unwrap().path();
        let metadata = path.symlink_metadata().unwrap();
        let content = if metadata.is_symlink() {
            format!("-> {}", fs::read_link(&path).unwrap().display())
        } else if metadata.is_dir() {
            found.extend(tree(&path));
            String::new()
        } else {
            fs::read(&path).unwrap().escape_ascii().to_string()
        };
        found.insert(
            path,
            format!("{:o} {content}", metadata.permissions().mode()),
        );
    }
    found
}

fn wait_until(is_so: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(
            started.elapsed() < Duration::from_secs(180),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

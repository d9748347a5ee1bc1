//! Native commands in the jail, under the system's bubblewrap.

pub mod changes;
mod git;
mod limits;
mod network;
mod person;
mod projects;
mod registries;
mod space;
mod walls;

use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::support::cell::{Called, Cell, Ran};
use crate::support::jail::has_jail_and;
use crate::support::model::Reply;
use crate::support::web::{self, Web};

const NATIVE: &str = "--allow-native";

/// A user who is not root, with git's name set and the machine's toolchains.
fn user(programs: &[&str]) -> Option<Cell> {
    let cell = Cell::new().without_root();
    let in_home = || Some(std::env::home_dir()?.join(".rustup").to_str()?.to_owned());
    let rustup = std::env::var("RUSTUP_HOME").ok().or_else(in_home);
    let cell = cell.with_env("RUSTUP_HOME", rustup.unwrap_or_default());
    let identity =
        "[user]\nname = Baker\nemail = baker@example.org\n[init]\ndefaultBranch = main\n";
    cell.write(cell.outside.join(".gitconfig"), identity);
    has_jail_and(programs).then_some(cell)
}

fn command(cell: &Cell, line: &str, flags: &[&str]) -> Command {
    let arguments = json!({ "command": line }).to_string();
    cell.command(
        &[
            &["call", "run_command", &arguments, "--json", NATIVE],
            flags,
        ]
        .concat(),
    )
}

#[track_caller]
fn run(cell: &Cell, line: &str) -> Called {
    run_with(cell, line, &[])
}

#[track_caller]
fn run_with(cell: &Cell, line: &str, flags: &[&str]) -> Called {
    Ran::of(&mut command(cell, line, flags)).into()
}

/// What a command that must succeed printed.
#[track_caller]
fn output(cell: &Cell, line: &str) -> String {
    run(cell, line)
        .ok()
        .trim_end_matches("[exit status 0]")
        .to_owned()
}

fn call(line: &str) -> Reply {
    Reply::call("run_command", json!({ "command": line }))
}

/// Runs outside the jail, as the user would.
#[track_caller]
fn natively(cell: &Cell, line: &str) -> String {
    natively_in(cell, &cell.workspace, line)
}

#[track_caller]
fn natively_in(cell: &Cell, folder: &Path, line: &str) -> String {
    let hotcell = cell.command(&[""]);
    let variables = hotcell
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", line])
        .current_dir(folder)
        .env_clear()
        .envs(variables);
    let ran = Ran::of(&mut shell).ok();
    ran.stdout + &ran.stderr
}

fn repository(cell: &Cell) {
    natively(
        cell,
        "git init -q && git add -A && git commit -q --allow-empty -m First",
    );
}

/// A command that stops between its two halves until it is told to go on.
struct Paused {
    hotcell: Child,
    web: Web,
}

impl Paused {
    fn between(cell: &Cell, first: &str, then: &str) -> Self {
        let web = Web::start();
        let wait = format!("until curl -sf {}; do sleep 0.02; done", web.url("/go"));
        let mut command = command(
            cell,
            &format!("{first}\n{wait}\n{then}"),
            &["--allow-net", &web.host()],
        );
        let hotcell = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        crate::support::time::wait_until("the command had paused", || !web.requests().is_empty());
        Self { hotcell, web }
    }

    fn go_on(self) -> Called {
        self.web.route("/go", web::Reply::text(""));
        Ran::from(self.hotcell.wait_with_output().unwrap()).into()
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

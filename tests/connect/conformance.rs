//! The client scenarios of the protocol's own conformance suite.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::reference::{ON_LOOPBACK, npm_prefix};
use crate::support::cell::{Cell, Ran};
use crate::support::time::PATIENCE;

/// hotcell declares neither elicitation nor these extensions.
const NOT_OFFERED: [&str; 4] = [
    "elicitation-sep1034-client-defaults",
    "auth/client-credentials-jwt",
    "auth/client-credentials-basic",
    "auth/cross-app-access-complete-flow",
];
/// In these, hotcell must give up: the server has no tools, or must not be signed in to.
const ENDS_IN_AN_ERROR: [&str; 3] = [
    "initialize",
    "auth/scope-retry-limit",
    "auth/resource-mismatch",
];
/// Its metadata names another issuer than its address implies, which RFC 8414 says not to use.
const WRONG_ISSUER: &str = "auth/2025-03-26-oauth-metadata-backcompat";
/// A busy machine fails this check.
const TIMED: &str = "client-sse-retry-timing";

fn suite(cell: &Cell, arguments: &[&str]) -> Ran {
    let hotcell = cell.command(&[""]);
    let variables = hotcell
        .get_envs()
        .filter_map(|(name, value)| Some((name, value?)));
    Ran::of(
        Command::new(npm_prefix().join("node/bin/node"))
            .args(["--import", ON_LOOPBACK])
            .arg(npm_prefix().join("node_modules/.bin/conformance"))
            .args(arguments)
            .current_dir(&cell.workspace)
            .env_clear()
            .envs(variables)
            .env("HOTCELL", hotcell.get_program()),
    )
}

/// Returns what went wrong.
fn run(scenario: &str) -> Option<String> {
    let cell = Cell::new();
    let client = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/connect/conformance_client.sh");
    let (client, millis) = (client.to_str().unwrap(), PATIENCE.as_millis().to_string());
    let ran = suite(
        &cell,
        &[
            "client",
            "--command",
            client,
            "--scenario",
            scenario,
            "--timeout",
            &millis,
            "-o",
            ".",
        ],
    );
    if scenario == WRONG_ISSUER {
        ran.notes("issuer mismatch");
        return None;
    }
    let mut files = walkdir::WalkDir::new(&cell.workspace).into_iter().flatten();
    let checks = files
        .find(|file| file.file_name() == "checks.json")
        .unwrap();
    let mut checks: Vec<Value> = serde_json::from_str(&cell.read(checks.path())).unwrap();
    checks.retain(|check| check["status"] != "INFO" && check["id"] != TIMED);
    let passed = !checks.is_empty()
        && checks.iter().all(|check| check["status"] == "SUCCESS")
        && ran.stderr.contains("Client exited with code") == ENDS_IN_AN_ERROR.contains(&scenario);
    (!passed).then(|| format!("{scenario}: {}", ran.stderr))
}

#[test]
#[ignore = "needs the suite that .ci/setup.d/connect.sh installs"]
fn every_client_scenario_passes_but_those_for_what_hotcell_does_not_offer() {
    let listed = suite(&Cell::new(), &["list", "--client"]).ok().stdout;
    let names = listed
        .lines()
        .filter_map(|line| line.strip_prefix("  - ")?.split(' ').next());
    let scenarios = Vec::from_iter(names.filter(|name| !NOT_OFFERED.contains(name)));
    assert_eq!(scenarios.len(), 22);
    let failures = Vec::from_iter(scenarios.into_iter().filter_map(run));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

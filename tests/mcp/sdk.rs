//! The official Python SDK's client, on both transports and both generations of the protocol.

use std::process::Command;

use super::client::HttpServer;
use crate::support::cell::{Cell, Ran};

const MODES: [(&str, &str); 2] = [("legacy", "2025-11-25"), ("auto", "2026-07-28")];

fn check(cell: &Cell, (mode, version): (&str, &str), server: &[&str]) {
    cell.write("a.txt", "apple");
    let python = std::env::var("MCP_SDK_PYTHON").unwrap_or("python3".into());
    let mut client = Command::new(python);
    client
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/mcp/sdk_client.py"
        ))
        .arg(mode)
        .args(server)
        .current_dir(&cell.workspace)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOTCELL_HOME", &cell.home)
        .env("HOTCELL_CACHE", Cell::cache());
    Ran::of(&mut client).ok().prints(version);
    assert_eq!(cell.read("AGENTS.md"), "accepted");
}

#[test]
#[ignore = "needs the Python package `mcp`"]
fn the_sdk_works_on_stdio() {
    for mode in MODES {
        check(&Cell::new(), mode, &[env!("CARGO_BIN_EXE_hotcell")]);
    }
}

#[test]
#[ignore = "needs the Python package `mcp`"]
fn the_sdk_works_on_http() {
    for mode in MODES {
        let cell = Cell::new();
        let server = HttpServer::start(&cell, &[]);
        let url = format!("http://{}/mcp", server.address);
        check(&cell, mode, &[&url, server.token.as_ref().unwrap()]);
    }
}

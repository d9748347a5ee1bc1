//! `tool connect --from`.

use serde_json::json;

use super::server::Remote;
use crate::support::cell::Cell;

#[test]
fn each_server_needs_a_yes_of_its_own_before_it_is_contacted() {
    let (cell, first, second) = (Cell::new(), Remote::start(), Remote::start());
    let servers = json!({"mcpServers": {
        "First One": {"type": "http", "url": first.url()},
        "off": {"url": second.url(), "disabled": true},
        "second": {"url": second.url()},
    }});
    let text = serde_json::to_string_pretty(&servers).unwrap();
    let text = text.replace("true", "true, // For now");
    cell.write(
        ".mcp.json",
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    );
    let from = ["tool", "connect", "--from", ".mcp.json"];
    cell.hotcell(&from).exits(3).prints(&first.url());
    assert!(first.web.requests().is_empty());

    let mut terminal = cell.terminal(&from);
    assert!(terminal.answer('y').contains("Connect first-one?"));
    assert!(terminal.answer('n').contains("Connect second?"));
    assert_eq!(terminal.wait(), 1);
    assert!(second.web.requests().is_empty());
    cell.hotcell(&["tool", "list"])
        .ok()
        .prints("first_one_echo");
    cell.hotcell(&[&from[..], &["First One"]].concat())
        .ok()
        .prints("connected already");
}

#[test]
fn the_question_names_each_variable_that_a_file_would_hand_over() {
    let cell = Cell::new().with_env("BANK", "the-pin");
    let server = json!({"command": "x", "env": {"COLOUR": "${BANK}"}});
    cell.write(
        "mcp.json",
        json!({"mcpServers": {"near": server}}).to_string(),
    );
    let asked = cell
        .hotcell(&["tool", "connect", "--from", "mcp.json"])
        .exits(3);
    assert!(
        !asked
            .prints("the value of $BANK")
            .stdout
            .contains("the-pin")
    );
}

#[test]
fn a_variable_becomes_a_secret_and_a_wrong_entry_stops_no_other() {
    let (cell, far) = (
        Cell::new().with_env("FAR", "a-long-enough-token"),
        Remote::start(),
    );
    let servers = json!({"servers": {
        "old": {"type": "sse", "url": far.url()},
        "empty": {},
        "unset": {"command": "${NOWHERE}"},
        "typo": {"command": "x", "args": "y"},
        "far": {"url": far.url(), "headers": {"Authorization": "Bearer ${FAR}"}},
    }});
    cell.write("mcp.json", servers.to_string());
    (cell
        .hotcell(&["tool", "connect", "--from", "mcp.json", "--yes"])
        .exits(1))
    .notes("old: it uses the old HTTP+SSE transport")
    .notes("empty: it needs either")
    .notes("unset: it uses ${NOWHERE}, which is not set")
    .notes("typo: invalid type")
    .prints(&format!("--secret FAR@{}", far.web.host()))
    .prints("Connected far");
    assert_eq!(
        far.web.requests()[0].headers["authorization"],
        "Bearer a-long-enough-token"
    );
    assert!(
        !cell
            .read(cell.home.join("data/tools/installed.json"))
            .contains("a-long")
    );

    cell.write("mcp.json", "{\"mcpServers\": [");
    cell.hotcell(&["tool", "connect", "--from", "mcp.json"])
        .exits(2)
        .notes("line 1");
}

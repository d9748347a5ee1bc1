//! The protocol's reference servers, from npm.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};

/// These programs listen on every interface. Under this module they listen on a free port of
/// loopback, and print it.
pub const ON_LOOPBACK: &str = "data:text/javascript,import net from 'net';\
    net.Server.prototype.listen = function (_, done) {\
        if (done) this.once('listening', done);\
        this._listen2('127.0.0.1', 0, 4);\
        console.log('port', this.address().port);\
        return this;\
    }";

pub fn npm_prefix() -> PathBuf {
    std::env::var_os("MCP_NPM_PREFIX").unwrap().into()
}

fn program(name: &str) -> String {
    format!(
        "{}/node_modules/.bin/mcp-server-{name}",
        npm_prefix().display()
    )
}

fn connect(cell: &Cell, name: &str, flags: &[&str], arguments: &[&str]) -> Ran {
    let (start, program) = (["tool", "connect", name, "--yes"], program(name));
    cell.hotcell(&[&start, flags, &["--", &program], arguments].concat())
        .ok()
}

fn check_everything(cell: &Cell, flags: &[&str]) {
    let model = ScriptedModel::new([
        Reply::call("everything_get_sum", json!({"a": 2, "b": 3})),
        Reply::call("everything_get_tiny_image", json!({})),
        Reply::call(
            "everything_get_structured_content",
            json!({"location": "Chicago"}),
        ),
        Reply::text("Done."),
    ]);
    cell.run(&model, "go", flags).ok();
    let request = model.last_request();
    let results = request.tool_results();
    assert!(results[0].contains("is 5"), "{}", results[0]);
    assert!(results[1].contains("[An image:") && request.raw.contains("data:image/"));
    assert_eq!(
        results[2].matches("temperature").count(),
        1,
        "{}",
        results[2]
    );
}

#[test]
#[ignore = "needs the servers that .ci/setup.d/connect.sh installs"]
fn everything_works_over_http() {
    let mut server = Command::new("node")
        .args([
            "--import",
            ON_LOOPBACK,
            &program("everything"),
            "streamableHttp",
        ])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    let port = lines.find_map(|line| Some(line.unwrap().strip_prefix("port ")?.to_owned()));
    let url = format!("http://127.0.0.1:{}/mcp", port.unwrap());
    let checked = std::panic::catch_unwind(|| {
        let cell = Cell::new();
        cell.hotcell(&["tool", "connect", "everything", &url, "--yes"])
            .ok();
        let tools = ["get_sum", "get_tiny_image", "get_structured_content"];
        let flags = tools.map(|tool| format!("--allow-tool=everything_{tool}"));
        check_everything(&cell, &flags.each_ref().map(String::as_str));
    });
    server.kill().unwrap();
    server.wait().unwrap();
    checked.unwrap();
}

#[test]
#[ignore = "needs bubblewrap, and the servers that .ci/setup.d/connect.sh installs"]
fn everything_works_in_the_jail_and_sees_none_of_the_hosts_environment() {
    let cell = Cell::new().with_env("DIARY", "dear-diary");
    connect(&cell, "everything", &["--env", "COLOUR=teal"], &[]);
    check_everything(&cell, &[]);
    let environment = cell.call("everything_get_env", json!({}), &[]).ok();
    assert!(environment.contains("teal") && !environment.contains("dear-diary"));
}

#[test]
#[ignore = "needs bubblewrap, and the servers that .ci/setup.d/connect.sh installs"]
fn filesystem_has_only_its_grant_and_its_writes_can_be_undone() {
    let cell = Cell::new();
    let [note, key, other] =
        ["notes/a.txt", "notes/.env", "other.txt"].map(|it| cell.write(it, "old"));
    connect(&cell, "filesystem", &["--allow-write", "notes"], &["/"]);
    let read = |path| cell.call("filesystem_read_text_file", json!({ "path": path }), &[]);
    assert_eq!(read(&note).ok(), "old");
    assert_ne!(read(&key).status, "ok");
    assert_ne!(read(&other).status, "ok");

    cell.call(
        "filesystem_write_file",
        json!({"path": note, "content": "new"}),
        &[],
    )
    .ok();
    assert_eq!(cell.read(&note), "new");
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read(&note), "old");
}

#[test]
#[ignore = "needs bubblewrap, and the servers that .ci/setup.d/connect.sh installs"]
fn memory_keeps_its_graph_in_a_folder_that_it_may_write() {
    let cell = Cell::new();
    let folder = cell.outside.join("graph");
    std::fs::create_dir(&folder).unwrap();
    let file = format!("MEMORY_FILE_PATH={}/graph.jsonl", folder.display());
    connect(
        &cell,
        "memory",
        &["--env", &file, "--allow-write", folder.to_str().unwrap()],
        &[],
    );
    let entity = json!({"name": "Ada", "entityType": "person", "observations": ["likes rye"]});
    cell.call("memory_create_entities", json!({"entities": [entity]}), &[])
        .ok();
    assert!(
        cell.call("memory_search_nodes", json!({"query": "rye"}), &[])
            .ok()
            .contains("Ada")
    );
}

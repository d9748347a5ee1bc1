//! Calls over MCP stdio, from the client's write to its read of the reply.

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::bare;
use crate::measure::{
    Goal, bubblewrap_cat, four_kibibytes, is_installed, resident_mb, row, run, side_by_side,
};
use crate::support::cell::Cell;
use crate::support::mcp::Client;

impl Client {
    fn connect(command: Command) -> Self {
        let mut client = Self::start(command);
        client.shake_hands(json!({}));
        client
    }

    /// The reply is not parsed, since that is the client's time and not the server's.
    fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}));
        let reply = self.read_line();
        assert!(
            reply.contains("\"result\"") && !reply.contains("\"isError\":true"),
            "{reply}"
        );
        reply
    }

    fn read(&mut self, path: &std::path::Path) {
        assert!(self.call("read_file", json!({ "path": path })).len() > 4096);
    }
}

/// The compiler has run in another process, as it has for all but a user's first call.
fn served() -> (Cell, Client) {
    let cell = Cell::new();
    cell.hotcell(&["setup"]).ok();
    let client = Client::connect(cell.command(&["mcp"]));
    (cell, client)
}

/// ACT serves `benches/act-reader`, with its default audit trail.
pub fn read_file() {
    const WORK: &str = "`read_file` of 4 KiB over MCP stdio";
    let (cell, mut client) = served();
    let file = cell.write("file.txt", four_kibibytes());
    if is_installed("bwrap", WORK) {
        let times = side_by_side(
            1000,
            || client.read(&file),
            || run(&mut bubblewrap_cat(&file)),
        );
        row(
            WORK,
            "`cat` under bubblewrap",
            times,
            Goal::TimesFaster(15.0),
        );
    }
    if is_installed("act", WORK) {
        let mut act = Command::new("act");
        act.args([
            "run",
            "--mcp",
            "--allow",
            &format!("fs={}/**:ro", cell.workspace.display()),
        ]);
        act.arg(std::env::var_os("ACT_READER").expect("`make bench` builds ACT's component"))
            .env("HOME", &cell.outside);
        let mut act = Client::connect(act);
        row(
            "the same",
            "ACT",
            side_by_side(5000, || client.read(&file), || act.read(&file)),
            Goal::TimesFaster(2.0),
        );
        let mut floor = Command::new(std::env::current_exe().unwrap());
        floor.arg(bare::SERVE).current_dir(&cell.workspace);
        let mut floor = Client::connect(floor);
        row(
            "the floor for that: a bare wasmtime instance behind a pipe",
            "ACT",
            side_by_side(5000, || floor.read(&file), || act.read(&file)),
            Goal::None,
        );
    }
}

pub fn resident_memory() {
    let (cell, mut client) = served();
    let file = cell.write("file.txt", four_kibibytes());
    let [early, late] = [1000, 99_000].map(|calls| {
        (0..calls).for_each(|_| client.read(&file));
        resident_mb(client.server.id())
    });
    let verdict = if late < 60.0 && late < early * 1.1 {
        "met"
    } else {
        "missed"
    };
    println!(
        "| resident memory after 100,000 calls | {late:.1} MB | after 1,000: {early:.1} MB | {:.2}× | flat, under 60 MB: {verdict} |",
        late / early
    );
}

/// An overwrite waits for syncs, because its original must be safe before the first byte changes.
pub fn journalled_write() {
    let (cell, mut client) = served();
    let (content, mut count) = (four_kibibytes(), 0);
    let native = || {
        let mut file = std::fs::File::create(cell.outside.join("native.txt")).unwrap();
        file.write_all(content.as_bytes())
            .and_then(|()| file.sync_all())
            .unwrap();
    };
    for (work, is_new) in [
        ("`write_file` of 4 KiB over MCP: a new file", true),
        ("the same, over a file", false),
    ] {
        let write = || {
            count += 1;
            let path = format!("{}.txt", if is_new { count } else { 0 });
            client.call(
                "write_file",
                json!({"path": path, "content": format!("{count}{content}")}),
            );
        };
        row(
            work,
            "a native write and `fsync`",
            side_by_side(300, write, native),
            Goal::WithinTimes(4.0),
        );
    }
}

pub fn one_line_scripts() {
    let cell = Cell::new();
    let has_python = cell.hotcell(&["setup", "python"]).code == 0;
    for (tool, program, flag, code, millis) in [
        ("run_shell", "bash", "-c", "echo $((6 * 7))", 20),
        ("run_javascript", "node", "-e", "console.log(6 * 7)", 20),
        ("run_python", "python3", "-c", "print(6 * 7)", 50),
    ] {
        let work = format!("a one-line `{tool}` over MCP");
        if is_installed(program, &work) && (has_python || tool != "run_python") {
            let (_cell, mut client) = served();
            let ours = || assert!(client.call(tool, json!({ "code": code })).contains("42\\n"));
            let times = side_by_side(100, ours, || run(Command::new(program).args([flag, code])));
            row(
                &work,
                &format!("`{program}`"),
                times,
                Goal::UnderMillis(millis),
            );
        }
    }
}

//! Calls over MCP stdio, from the client's write to its read of the reply.

use std::fs;
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::bare;
use crate::measure::{
    Goal, bubblewrap_cat, cpu_time, four_kibibytes, is_installed, resident_mb, row, run,
    side_by_side, time,
};
use crate::support::cell::Cell;
use crate::support::mcp::Client;
use crate::support::time::wait_until;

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

    /// The server's CPU time for a read, with what it does between calls.
    fn cpu_for_a_read(&mut self, path: &std::path::Path) -> Option<Duration> {
        const READS: u32 = 5000;
        let before = cpu_time(&self.server)?;
        (0..READS).for_each(|_| self.read(path));
        Some((cpu_time(&self.server)? - before) / READS)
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
        if let Some(times) = client.cpu_for_a_read(&file).zip(act.cpu_for_a_read(&file)) {
            row("the server's CPU time for that", "ACT", times, Goal::None);
        }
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

/// From a cache with no compiled code, in a server that has been left alone until it has some.
pub fn first_scripts() {
    let cell = Cell::new();
    let has_python = cell.hotcell(&["setup", "python"]).code == 0;
    let cache = cell.home.join("cache");
    fs::create_dir(&cache).unwrap();
    for entry in fs::read_dir(Cell::cache()).unwrap().map(Result::unwrap) {
        if entry.file_name() != "compiled" {
            std::os::unix::fs::symlink(entry.path(), cache.join(entry.file_name())).unwrap();
        }
    }
    let cell = cell
        .with_env("HOTCELL_CACHE", cache.to_str().unwrap())
        .with_env("HOTCELL_PRECOMPILE", "");
    let mut client = Client::connect(cell.command(&["mcp"]));
    let has_child = || {
        let mut pgrep = Command::new("pgrep");
        let found = pgrep.args(["-P", &client.server.id().to_string()]).output();
        std::thread::sleep(Duration::from_millis(250));
        found.unwrap().status.success()
    };
    let open_for = time(|| {
        wait_until("the compiler had started", has_child);
        wait_until("the compiler had ended", || !has_child());
    });
    for (tool, code) in [
        ("run_shell", "echo $((6 * 7))"),
        ("run_javascript", "console.log(6 * 7)"),
        ("run_python", "print(6 * 7)"),
    ] {
        if has_python || tool != "run_python" {
            let mut call = || assert!(client.call(tool, json!({ "code": code })).contains("42"));
            row(
                &format!("the first `{tool}` after an install, {open_for:.0?} after the start"),
                "the second",
                (time(&mut call), time(&mut call)),
                Goal::UnderMillis(1000),
            );
        }
    }
}

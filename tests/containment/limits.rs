//! Each misbehaviour is stopped, named and rolled back, and the host goes on.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;

use super::{WRITE, guest, tree};
use crate::support::cell::Cell;
use crate::support::fixture::fixture;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::time::{PATIENCE, with_enough_time};

const SMALL_LIMITS: &str =
    "[limits]\nmemory_mib = 32\nwrite_mib = 4\nresult_mib = 1\nhttp_body_mib = 1\n";

#[track_caller]
fn is_stopped(name: &str, args: &[&str], status: &str, limit: &str) {
    match status {
        "timeout" => {
            with_enough_time(|seconds| is_stopped_within(seconds, name, args, status, limit))
        }
        _ => is_stopped_within(PATIENCE.as_secs(), name, args, status, limit),
    }
}

#[track_caller]
fn is_stopped_within(seconds: u64, name: &str, args: &[&str], status: &str, limit: &str) {
    let cell = Cell::new();
    cell.configure(SMALL_LIMITS);
    cell.write("victim.txt", "original");
    let before = tree(&cell.workspace);
    let called = guest(
        &cell,
        name,
        args,
        &[WRITE, &["--timeout", &seconds.to_string()]].concat(),
    );
    let said = called.is(status);
    assert!(
        said.contains(limit) && said.contains("rolled back"),
        "{said:.300}"
    );
    assert_eq!(tree(&cell.workspace), before);
}

#[test]
fn a_spinning_tool_times_out() {
    is_stopped("spin", &[], "timeout", "--timeout");
}

#[test]
fn a_sleeping_tool_times_out() {
    is_stopped("sleep", &[], "timeout", "--timeout");
}

#[test]
fn a_memory_hog_hits_its_limit() {
    is_stopped("hog_memory", &[], "limit", "memory_mib");
}

#[test]
fn a_flood_of_output_hits_its_limit() {
    is_stopped("flood_output", &[], "limit", "result_mib");
}

#[test]
fn filling_the_disk_hits_its_limit() {
    is_stopped("fill_disk", &[], "limit", "write_mib");
}

#[test]
fn sparse_growth_counts_as_written() {
    is_stopped(
        "steps",
        &["write victim.txt x", "resize victim.txt 99000000"],
        "limit",
        "write_mib",
    );
    is_stopped(
        "steps",
        &["write victim.txt x", "patch victim.txt 99000000 x"],
        "limit",
        "write_mib",
    );
}

#[test]
fn open_files_and_other_handles_run_out() {
    is_stopped("exhaust_handles", &["victim.txt"], "limit", "open files");
    is_stopped("exhaust_handles", &["."], "limit", "open handles");
}

#[test]
fn the_first_compile_is_not_counted_against_the_timeout() {
    let cell = Cell::new();
    let empty_cache = cell.outside.join("cache").display().to_string();
    let cell = cell.with_env("HOTCELL_CACHE", empty_cache);
    let called = cell.call("list_files", json!({}), &["--timeout", "1"]);
    called.ok();
    assert!(called.stderr.contains("Compiling"), "{}", called.stderr);
}

#[test]
fn a_trap_is_rolled_back() {
    is_stopped("steps", &["delete victim.txt", "trap"], "trap", "crashed");
}

#[test]
fn there_are_no_raw_sockets_even_to_an_allowed_host() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    guest(
        &Cell::new(),
        "raw_socket",
        &[&address],
        &["--allow-net", &format!("* {address}")],
    )
    .is("denied");
    assert!(listener.accept().is_err());
}

/// Sends `block` for as long as anybody listens, and at most `times`.
fn endless_server(block: Vec<u8>, pause: Duration, times: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || -> std::io::Result<()> {
        let (mut stream, _) = listener.accept()?;
        let _ = stream.read(&mut [0; 4096])?;
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\n\r\n")?;
        (0..times).try_for_each(|_| stream.write_all(&block).map(|()| std::thread::sleep(pause)))
    });
    address
}

#[test]
fn a_server_that_drips_or_never_ends_is_stopped() {
    let cell = Cell::new();
    cell.configure(SMALL_LIMITS);
    let fetch = |address: String, timeout| {
        cell.call(
            "fetch",
            json!({"url": format!("http://{address}/")}),
            &["--allow-net", &address, "--timeout", timeout],
        )
    };
    fetch(
        endless_server(vec![b'x'], Duration::from_millis(100), 300),
        "1",
    )
    .is("timeout");
    let said = fetch(
        endless_server(vec![b'x'; 1 << 16], Duration::ZERO, 4096),
        "120",
    )
    .is("limit");
    assert!(said.contains("http_body_mib"), "{said}");
}

#[test]
fn the_host_stays_up_and_other_calls_go_on() {
    with_enough_time(|seconds| {
        let cell = Cell::new();
        cell.configure(SMALL_LIMITS);
        cell.write("notes.txt", "still here");
        let names = ["spin", "sleep", "hog_memory", "flood_output"];
        let read = || Reply::call("read_file", json!({"path": "notes.txt"}));
        let mut step = read();
        for name in names {
            cell.hotcell(&["tool", "add", fixture(name).to_str().unwrap(), "--yes"])
                .ok();
            step = step.and_call(name, json!({}));
        }
        let model = ScriptedModel::new([step, read(), Reply::text("done")]);
        cell.run(&model, "go", &["--timeout", &seconds.to_string()])
            .ok();
        let request = model.last_request();
        let statuses: Vec<_> = request
            .tool_results()
            .iter()
            .map(|result| result.split('"').nth(3).unwrap())
            .collect();
        assert_eq!(
            statuses,
            ["ok", "timeout", "timeout", "limit", "limit", "ok"]
        );
    });
}

//! What a server keeps from one call to the next, a spare instance and the file of claims, carries
//! nothing over.

use std::fs::{self, File};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use wasmparser::{Parser, Payload};

use super::client::{Client, text};
use crate::support::cell::Cell;
use crate::support::fixture::fixture;

fn read(client: &mut Client, path: &str) -> String {
    text(&client.call("read_file", json!({ "path": path }))).to_owned()
}

#[test]
fn no_built_in_has_a_start_function_so_a_spare_has_run_no_code() {
    let files = fs::read_dir(env!("HOTCELL_GUESTS")).unwrap();
    let mut files = Vec::from_iter(files.map(|entry| entry.unwrap().path()));
    files.retain(|file| file.extension().is_some_and(|end| end == "wasm"));
    assert!(files.len() > 10);
    for file in files {
        for payload in Parser::new(0).parse_all(&fs::read(&file).unwrap()) {
            let starts = matches!(
                payload.unwrap(),
                Payload::StartSection { .. } | Payload::ComponentStartSection { .. }
            );
            assert!(!starts, "{file:?}");
        }
    }
}

#[test]
fn more_calls_than_there_are_instances_each_have_their_own_result_and_record() {
    let cell = Cell::new();
    let mut client = Client::connect(&cell, &[], json!({}));
    for round in 0..40 {
        let (path, content) = (format!("{round}.txt"), format!("round {round}."));
        client.call("write_file", json!({"path": path, "content": content}));
        for _ in 0..2 {
            assert!(read(&mut client, &path).contains(&content));
        }
    }
    let log = cell.hotcell(&["log", "--json"]).ok().json();
    let calls = log["calls"].as_array().unwrap();
    assert_eq!(calls.len(), 120);
    for (index, call) in calls.iter().enumerate() {
        let effects = call["effects"].as_array().unwrap();
        let path = cell.path(format!("{}.txt", index / 3));
        assert!(
            effects.len() == 1 && effects[0]["path"] == json!(path),
            "{call}"
        );
    }
}

#[test]
fn a_spare_is_held_to_its_calls_memory_limit() {
    let cell = Cell::new();
    cell.configure("[limits]\nmemory_mib = 1");
    cell.write("a.txt", "content");
    let mut client = Client::connect(&cell, &[], json!({}));
    for _ in 0..4 {
        assert!(read(&mut client, "a.txt").contains("memory_mib"));
    }
}

#[test]
fn an_idle_server_leaves_the_claims_free_and_follows_a_new_file_of_them() {
    let cell = Cell::new();
    cell.write("a.txt", "original");
    let mut client = Client::connect(&cell, &["--timeout", "30"], json!({}));
    assert!(read(&mut client, "a.txt").contains("original"));
    let claims = cell.home.join("data/claims");
    File::open(&claims).unwrap().try_lock().unwrap();
    fs::remove_file(&claims).unwrap();

    let mut doomed = doomed_write(&cell, &["write ready x", "wait-for go"]);
    let mut doomed = doomed.spawn().unwrap();
    crate::support::time::wait_until("it had written", || cell.path("ready").exists());
    doomed.kill().and_then(|()| doomed.wait()).unwrap();
    assert!(read(&mut client, "a.txt").contains("original"));
}

#[test]
fn a_read_never_shows_a_change_that_is_rolled_back() {
    let (cell, is_over) = (Cell::new(), AtomicBool::new(false));
    cell.write("a.txt", "original");
    let mut client = Client::connect(&cell, &[], json!({}));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..10).for_each(|_| drop(doomed_write(&cell, &["trap"]).output()));
            is_over.store(true, Ordering::Relaxed);
        });
        while !is_over.load(Ordering::Relaxed) {
            let shown = read(&mut client, "a.txt");
            assert!(shown.contains("original"), "{shown}");
        }
    });
    assert!(cell.read(cell.home.join("data/claims")).contains("a.txt"));
}

fn doomed_write(cell: &Cell, then: &[&str]) -> std::process::Command {
    let steps = [&["write a.txt doomed"], then].concat();
    let steps = json!({ "args": steps }).to_string();
    let mut command = cell.command(&["call", "steps", &steps, "--allow-write", "."]);
    command.arg("--component").arg(fixture("steps"));
    command
}

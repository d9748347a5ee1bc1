//! Several processes, kills, and stored formats.

use std::process::Stdio;
use std::thread;
use std::time::Instant;

use super::*;

#[test]
fn two_processes_and_kills_lose_no_entry_that_was_acknowledged() {
    let cell = Cell::new();
    let write = |writer: &str| {
        let mut acknowledged = Vec::new();
        let mut last_time = std::time::Duration::ZERO;
        for number in 0..30_u32 {
            let text = format!("{writer}{number}");
            let place: &[&str] = if number % 2 == 0 {
                &["--file", "memory"]
            } else {
                &[]
            };
            let start = Instant::now();
            let mut process = cell
                .command(&["memory", "add", &text])
                .args(place)
                .stdout(Stdio::null())
                .spawn()
                .unwrap();
            let is_killed = number % 3 == 2;
            if is_killed {
                // The kills fall at points spread over a process's life.
                thread::sleep(last_time * number / 30);
                process.kill().unwrap();
            }
            let status = process.wait().unwrap();
            assert!(status.success() || is_killed);
            acknowledged.extend(status.success().then_some(text));
            last_time = start.elapsed();
        }
        acknowledged
    };
    let acknowledged = thread::scope(|scope| {
        ["a", "b"]
            .map(|name| scope.spawn(|| write(name)))
            .map(|writer| writer.join().unwrap())
    });

    let listed = rows(&cell, &["memory"]);
    for text in acknowledged.concat() {
        assert_eq!(
            listed.iter().filter(|row| row["text"] == text).count(),
            1,
            "{text}"
        );
    }
    assert!(listed.iter().all(|row| row["origin"]["actor"] == "user"));
    assert_eq!(
        rows(&cell, &["memory", "history", "--limit", "100"]).len(),
        listed.len()
    );
}

#[test]
fn a_change_that_was_recorded_but_not_written_is_finished_by_the_next_process() {
    let cell = Cell::new();
    cell.hotcell(&["rules", "add", "Be brief"]).ok();
    std::fs::remove_file(cell.home.join("behaviour.md")).unwrap();
    database(&cell)
        .execute_batch("INSERT INTO unwritten VALUES (1)")
        .unwrap();
    assert_eq!(column(&cell, &["rules"], "text"), ["Be brief"]);
}

#[test]
fn a_newer_or_unreadable_store_is_refused_by_name() {
    let cell = Cell::new();
    let path = cell.write(cell.home.join("USER.md"), b"caf\xe9");
    cell.hotcell(&["memory", "add", "--file", "user", "More"])
        .exits(2)
        .notes("USER.md: it is not UTF-8");
    assert_eq!(std::fs::read(path).unwrap(), b"caf\xe9");
    database(&cell)
        .pragma_update(None, "user_version", 2)
        .unwrap();
    cell.hotcell(&["memory"])
        .exits(2)
        .notes("learning.db: it has format 2");
}

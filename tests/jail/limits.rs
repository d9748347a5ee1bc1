//! Nothing outlives a command, and none takes the host down. One that is cut off changes nothing.

use std::fs;

use serde_json::json;

use super::{NATIVE, Paused, assert_has, output, run, user};
use crate::containment::tree;
use crate::support::cell::Cell;
use crate::support::time::{wait_until, with_enough_time};

/// A line that leaves a process behind in a session of its own, and a test of whether that is alive.
fn straggler() -> (String, impl Fn() -> bool) {
    let seconds = format!("600.{}", rand::random::<u32>());
    let line = format!(
        "(trap '' TERM HUP; exec setsid sleep {seconds}) &> /dev/null & until grep -qa 'slee[p].{seconds}' /proc/[0-9]*/cmdline; do :; done"
    );
    let is_alive = move || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let mut lines =
            processes.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
        lines.any(|line| line == format!("sleep\0{seconds}\0"))
    };
    (line, is_alive)
}

#[track_caller]
fn assert_cut_off(cell: &Cell, line: &str, status: &str, cause: &str) {
    let before = tree(&cell.workspace);
    let said = run(cell, &format!("echo started | tee half ~/half; {line}")).is(status);
    assert_has(&said, &[cause, "changed nothing", "started"]);
    assert!(tree(&cell.workspace) == before);
    assert!(!output(cell, "ls ~").contains("half"));
}

#[test]
fn nothing_outlives_the_call_or_a_kill() {
    let Some(cell) = user(&["curl", "setsid"]) else {
        return;
    };
    let (line, is_alive) = straggler();
    output(&cell, &line);
    assert!(!is_alive());

    // A cache of its own shows that the next jail clears away what the kill left.
    let cache = tempfile::tempdir().unwrap();
    let cell = cell.with_env("HOTCELL_CACHE", cache.path().to_str().unwrap());
    let mut paused = Paused::between(&cell, &format!("echo > half; mkdir -m 0 shut; {line}"), "");
    wait_until("the straggler was running", &is_alive);
    paused.hotcell.kill().unwrap();
    paused.hotcell.wait().unwrap();
    wait_until("the straggler had died", || !is_alive());
    let mut layers = fs::read_dir(cache.path().join("jail/layers")).unwrap();
    let left = layers.next().unwrap().unwrap().path();
    assert_eq!(output(&cell, "ls"), "");
    assert!(!left.exists());
}

#[test]
fn the_model_chooses_the_time_up_to_the_limit() {
    with_enough_time(|seconds| {
        let Some(cell) = user(&[]) else { return };
        let arguments = |asked: u64| json!({"command": "sleep 600", "timeout_seconds": asked});
        let said = cell
            .call("run_command", arguments(1), &[NATIVE])
            .is("timeout");
        assert_has(
            &said,
            &["its 1 s (timeout_seconds, which can be up to 600)"],
        );
        cell.configure(&format!("[limits]\ncommand_seconds = {seconds}"));
        assert_has(
            &cell
                .call("run_command", arguments(900), &[NATIVE])
                .is("timeout"),
            &["limits.command_seconds"],
        );
        assert_cut_off(&cell, "sleep 600", "timeout", "limits.command_seconds");
    });
}

#[test]
fn a_fork_bomb_is_cut_off() {
    let Some(cell) = user(&[]) else { return };
    cell.configure("[limits]\ncommand_processes = 40\ncommand_seconds = 120");
    // It stops at 512 by itself, so that a broken guard fails the test and not the machine.
    let bomb =
        "f() { if [ $1 = 0 ]; then sleep 600; else f $(($1 - 1)) & f $(($1 - 1)); fi; }; f 9";
    assert_cut_off(&cell, bomb, "limit", "limits.command_processes");
    assert_eq!(
        output(&cell, "ulimit -Hu; cat /proc/self/oom_score_adj"),
        "104\n1000\n"
    );
}

#[test]
fn a_memory_hog_is_cut_off_wherever_it_puts_the_bytes() {
    let Some(cell) = user(&["python3"]) else {
        return;
    };
    cell.configure("[limits]\ncommand_memory_mib = 100\ncommand_seconds = 120");
    for hog in [
        "for n in 1 2 3 4; do python3 -c 'import time; x = b\"x\" * 40_000_000; time.sleep(600)' & done; wait",
        "python3 -c 'import os, time; os.write(os.memfd_create(\"x\"), bytes(10_000_000) * 50); time.sleep(600)'",
    ] {
        let before = tree(&cell.workspace);
        assert_has(
            &run(&cell, &format!("echo > half; {hog}")).is("limit"),
            &["limits.command_memory_mib"],
        );
        assert!(tree(&cell.workspace) == before);
    }
    assert_ne!(run(&cell, "head -c 200M /dev/zero > /tmp/big").status, "ok");
}

#[test]
fn writing_past_the_limit_changes_nothing() {
    let Some(cell) = user(&[]) else { return };
    cell.configure("[limits]\ncommand_write_mib = 8");
    for line in [
        "head -c 100M /dev/zero > big",
        "for n in 1 2 3; do truncate -s 7M sparse$n; done",
    ] {
        assert_has(&run(&cell, line).text, &["limits.command_write_mib"]);
        assert!(tree(&cell.workspace).is_empty());
    }
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_command_cannot_fill_the_disk() {
    let Some(cell) = user(&[]) else { return };
    let folder = tempfile::tempdir().unwrap();
    let _disk = crate::containment::SmallDisk::at(folder.path());
    let cell = cell.with_env("HOTCELL_CACHE", folder.path().to_str().unwrap());
    for line in [
        "cat /dev/zero > ~/big",
        "for n in $(seq 99); do head -c 1M /dev/zero > $n; done; sleep 600",
        "touch $(seq 999)",
    ] {
        assert_cut_off(&cell, line, "limit", "fill the disk");
    }
    // The layers are on another file system than the workspace, so this is copied.
    output(&cell, "echo kept > file; touch -d 2020-01-01T00:00Z file");
    assert_eq!(
        super::natively(&cell, "cat file; date -ur file +%Y"),
        "kept\n2020\n"
    );
}

#[test]
fn a_tree_too_deep_to_name_is_refused_and_cleared_away() {
    let Some(cell) = user(&["python3"]) else {
        return;
    };
    let line = "python3 -c 'import os\nfor _ in range(3000): os.mkdir(\"d\"); os.chdir(\"d\")'";
    assert_has(
        &run(&cell, line).is("error"),
        &["none of its changes were kept"],
    );
    assert!(tree(&cell.workspace).is_empty());
}

#[test]
fn the_git_that_writes_out_a_tracked_hidden_file_is_under_the_limits_too() {
    let Some(cell) = user(&["git"]) else { return };
    cell.write("test.pem", "");
    super::repository(&cell);
    output(
        &cell,
        "mkdir bin; printf '#!/bin/sh\\nsleep 600' > bin/git; chmod +x bin/git",
    );
    let path = format!(
        "{}:{}",
        cell.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let arguments = json!({"command": "true", "timeout_seconds": 1});
    cell.with_env("PATH", path)
        .call("run_command", arguments, &[NATIVE])
        .is("timeout");
}

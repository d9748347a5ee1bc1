use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use super::Runtime::Shell;
use super::assert_has;
use crate::support::cell::Cell;

#[test]
fn sed_in_place_keeps_a_files_mode() {
    let cell = Cell::new();
    let file = cell.write("deploy", "echo old\n");
    fs::set_permissions(&file, Permissions::from_mode(0o750)).unwrap();
    Shell.run(&cell, "sed -i s/old/new/ deploy").ok();
    assert_eq!(cell.read("deploy"), "echo new\n");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn programs_that_need_a_real_machine_are_not_imitated() {
    let cell = Cell::new();
    for program in ["cargo", "pip", "make", "curl", "sudo"] {
        let text = Shell
            .run(&cell, &format!("{program} --version"))
            .is("error");
        assert_has(
            &text,
            &format!("{program}: command not found. Native programs cannot run"),
        );
        assert_has(&text, "exit status 127");
    }
    let probe = "command -v git || echo no git; command -v jq > /dev/null && echo jq";
    assert_eq!(Shell.run(&cell, probe).ok(), "no git\njq\nexit status 0");
}

#[test]
fn a_long_loop_and_a_large_file_meet_no_limit_of_the_interpreters() {
    let cell = Cell::new();
    cell.write(
        "large.txt",
        "a line of some length, over and over\n".repeat(1_000_000),
    );
    let code = "for ((i = 0; i < 12000; i++)); do :; done; echo $i; cat large.txt | wc -l";
    assert_eq!(Shell.run(&cell, code).ok(), "12000\n1000000\nexit status 0");
}

#[test]
fn a_folder_moves_out_of_tmp() {
    let cell = Cell::new();
    Shell
        .run(
            &cell,
            "mkdir -p /tmp/a/b; echo hi > /tmp/a/b/c; mv /tmp/a moved; test ! -e /tmp/a",
        )
        .ok();
    assert_eq!(cell.read("moved/b/c"), "hi\n");
}

#[test]
fn a_background_job_does_not_outlive_the_call() {
    let cell = Cell::new();
    let code = "(sleep 30; echo late > late.txt) & echo started";
    let called = Shell.run_with(&cell, code, &["--timeout", "2"]);
    assert_has(&called.text, "started");
    assert!(!cell.path("late.txt").exists());
}

#[test]
fn chmod_says_that_it_does_not_last() {
    let cell = Cell::new();
    let text = Shell
        .run(&cell, "echo 'echo ran' > tool; chmod +x tool; ./tool")
        .ok();
    assert_has(&text, "ran\n");
    assert_has(&text, "only until this script ends");
}

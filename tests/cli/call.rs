use serde_json::json;

use super::{HOSTILE, assert_harmless};
use crate::support::cell::{Cell, Ran};
use crate::support::web::{Reply, Web};

#[test]
fn a_string_result_is_piped_as_it_is_and_cleaned_for_a_terminal() {
    let cell = Cell::new();
    cell.write("a.txt", HOSTILE);
    let args = ["call", "read_file", r#"{"path": "a.txt"}"#];
    assert_eq!(cell.hotcell(&args).ok().stdout, HOSTILE);
    let mut terminal = cell.terminal(&args);
    assert_eq!(terminal.wait(), 0);
    assert!(terminal.screen().contains(r"a\u{1b}[2Jb"));
    assert_harmless(&terminal.raw());
}

#[test]
fn a_failure_is_exit_1_and_a_wrong_call_is_exit_2() {
    let cell = Cell::new();
    let failed = cell
        .hotcell(&["call", "read_file", r#"{"path": "none.txt"}"#])
        .exits(1)
        .notes("none.txt");
    assert_eq!(failed.stdout, "");
    cell.hotcell(&["call", "read_file", "{path"])
        .exits(2)
        .notes("not JSON");
    cell.hotcell(&["call", "read_file"]).exits(2).notes("path");
    cell.hotcell(&["call", "reed_file"])
        .exits(2)
        .notes("read_file");
}

#[test]
fn arguments_can_be_piped_and_the_workspace_chosen() {
    let cell = Cell::new();
    cell.write("sub/keep", "");
    let arguments = json!({"path": "a.txt", "content": "piped"}).to_string();
    Ran::with_stdin(
        &mut cell.command(&["-C", "sub", "call", "write-file", "-"]),
        arguments,
    )
    .ok();
    assert_eq!(cell.read("sub/a.txt"), "piped");
    assert_eq!(cell.hotcell(&["history", "--json"]).json(), json!([]));
    cell.hotcell(&["history", "-C", "sub"])
        .prints("call")
        .prints("write_file");
}

#[test]
fn what_needs_a_yes_is_exit_3_and_the_printed_flag_allows_it() {
    let (cell, web) = (Cell::new(), Web::start());
    web.route("/", Reply::text("thanks"));
    let arguments = json!({"url": web.url("/"), "method": "POST", "body": "x"});
    let refused = cell.call(
        "fetch",
        arguments.clone(),
        &["--ask-net", &format!("* {}", web.host())],
    );
    assert_eq!((refused.code, web.requests().len()), (3, 0));
    let flag = refused.stderr.split_once("to allow it: ").unwrap().1;
    let flag = shlex::split(flag).unwrap();
    assert!(
        cell.call("fetch", arguments, &[&flag[0], &flag[1]])
            .ok()
            .contains("thanks")
    );
}

#[test]
fn a_compile_is_announced_once() {
    let cell = Cell::new().with_env("HOTCELL_CACHE", "");
    cell.write("a.txt", "text");
    let call = || {
        cell.hotcell(&["call", "read_file", r#"{"path": "a.txt"}"#])
            .ok()
    };
    call().notes("Compiling");
    assert_eq!(call().stderr, "");
}

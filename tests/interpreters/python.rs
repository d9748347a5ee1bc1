use serde_json::json;

use super::Runtime::Python;
use super::assert_has;
use crate::support::cell::Cell;
use crate::support::web::{Reply, Web};

fn without_runtime() -> Cell {
    let cell = Cell::new();
    let cache = cell.outside.join("cache").display().to_string();
    cell.with_env("HOTCELL_CACHE", cache)
}

#[test]
fn without_the_runtime_the_user_is_told_how_to_get_it() {
    let cell = without_runtime();
    let arguments = json!({ "code": "print(1)" }).to_string();
    cell.hotcell(&["call", "run_python", &arguments])
        .exits(2)
        .notes("hotcell setup python");
}

#[test]
fn setup_without_python_says_what_to_install() {
    let cell = without_runtime();
    let empty = cell.home.display().to_string();
    let cell = cell.with_env("PATH", empty);
    cell.hotcell(&["setup", "python"])
        .exits(1)
        .notes("Python 3.9 or later");
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn a_traceback_shows_the_scripts_lines_and_the_librarys() {
    let called = Python.run(&Cell::new(), "import json\njson.loads('{')");
    let text = called.is("error");
    assert_has(
        &text,
        "last):\n  File \"<script>\", line 2, in <module>\n    json.loads('{')",
    );
    assert_has(&text, "return _default_decoder.decode(s)");
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn a_missing_module_gets_a_plain_message() {
    for module in ["pandas", "ssl"] {
        let text = Python
            .run(&Cell::new(), &format!("import {module}"))
            .is("error");
        assert_has(&text, "pip cannot run here");
    }
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn a_workspace_module_comes_before_the_librarys() {
    let cell = Cell::new();
    cell.write("calendar.py", "OWNER = 'workspace'");
    let code = "import calendar, graphlib; print(calendar.OWNER, graphlib.__name__)";
    assert_eq!(
        Python.run(&cell, code).ok(),
        "workspace graphlib\nexit status 0"
    );
    assert!(!cell.path("__pycache__").exists());
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn the_snapshot_does_not_fix_random_numbers() {
    let cell = Cell::new();
    let draw = || {
        Python
            .run(&cell, "import random; print(random.random())")
            .ok()
    };
    assert_ne!(draw(), draw());
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn there_is_no_network_even_under_a_grant() {
    let web = Web::start();
    web.route("/", Reply::text("reached"));
    let host = web.host();
    let (address, port) = host.split_once(':').unwrap();
    for (code, message) in [
        (
            format!("import urllib.request as r; r.urlopen('{}')", web.url("/")),
            "no network",
        ),
        (
            format!("import _socket; _socket.socket().connect(('{address}', {port}))"),
            "Error",
        ),
    ] {
        let called = Python.run_with(&Cell::new(), &code, &["--allow-net", &host]);
        assert_ne!(called.status, "ok");
        assert_has(&called.text, message);
    }
    assert!(web.requests().is_empty());
}

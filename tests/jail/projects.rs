//! "Fix the failing test and commit", with no question, and its undo.

use serde_json::json;

use super::{NATIVE, assert_has, call, natively, output, repository, user};
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};

/// `file` subtracts where it should add. Gives the results of the two runs of the tests.
fn fix_and_commit(cell: &Cell, front_end: &[&str], file: &str, tests: &str) -> [String; 2] {
    repository(cell);
    let (source, first) = (cell.read(file), natively(cell, "git rev-parse HEAD"));
    let model = ScriptedModel::new([
        call(tests),
        Reply::call(
            "edit_file",
            json!({"path": file, "old": "a - b", "new": "b + a + 0"}),
        ),
        call(tests),
        call("git diff"),
        call("git commit -am 'Add, and do not subtract'"),
        Reply::text("done"),
    ]);
    let mut hotcell = cell.command_with(&model, front_end);
    crate::support::cell::Ran::of(hotcell.arg(NATIVE)).ok();
    let request = model.last_request();
    let results = request.tool_results();
    let statuses = Vec::from_iter(
        results
            .iter()
            .map(|result| result.split('"').nth(3).unwrap()),
    );
    assert_eq!(statuses, ["error", "ok", "ok", "ok", "ok"], "{results:#?}");
    assert_has(results[3], &["b + a + 0"]);
    assert_eq!(
        natively(cell, "git log -1 --format='%an: %s'"),
        "Baker: Add, and do not subtract\n"
    );
    // This rewrites the index, as a prompt or an editor does all the time.
    assert_eq!(
        natively(cell, "git status --short --untracked-files=no"),
        ""
    );

    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read(file), source);
    assert_eq!(natively(cell, "git rev-parse HEAD"), first);
    assert_eq!(
        natively(
            cell,
            "git fsck --strict --no-progress; git status --short --untracked-files=no"
        ),
        ""
    );
    [results[0].to_owned(), results[2].to_owned()]
}

fn node_project(cell: &Cell) {
    cell.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    cell.write("add.js", "exports.add = (a, b) => a - b;\n");
    cell.write(
        "add.test.js",
        "require('assert').equal(require('./add').add(2, 3), 5);\n",
    );
}

#[test]
fn in_rust_where_the_second_build_is_incremental() {
    let Some(cell) = user(&["git", "cargo"]) else {
        return;
    };
    let package = |name| {
        format!(
            "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n"
        )
    };
    cell.write(
        "Cargo.toml",
        package("sums") + "[dependencies]\nsteady.path = 'steady'\n",
    );
    cell.write("steady/Cargo.toml", package("steady"));
    cell.write("steady/src/lib.rs", "pub const FIVE: i32 = 5;\n");
    cell.write(
        "src/lib.rs",
        "pub fn add(a: i32, b: i32) -> i32 { a - b }\n#[test] fn adds() { assert_eq!(add(2, 3), steady::FIVE) }\n",
    );
    cell.write(".gitignore", "/target\n");
    let [first, second] = fix_and_commit(&cell, &["run", "Fix it"], "src/lib.rs", "cargo test");
    assert_has(&first, &["Compiling steady", "1 failed"]);
    assert_has(&second, &["Compiling sums", "1 passed"]);
    assert!(!second.contains("Compiling steady"), "{second}");
    assert!(!cell.path("target").exists());
}

#[test]
fn in_python_with_its_venv() {
    let Some(cell) = user(&["git", "python3"]) else {
        return;
    };
    natively(
        &cell,
        "python3 -m venv --without-pip .venv; echo FIVE = 5 > $(echo .venv/lib/*/site-packages)/steady.py",
    );
    cell.write(".gitignore", ".venv\n");
    cell.write("sums.py", "def add(a, b):\n    return a - b\n");
    cell.write(
        "test_sums.py",
        "import unittest, steady, sums\nclass Sums(unittest.TestCase):\n    def test(self):\n        self.assertEqual(sums.add(2, 3), steady.FIVE)\n",
    );
    let [first, _] = fix_and_commit(
        &cell,
        &["run", "Fix it"],
        "sums.py",
        ". .venv/bin/activate && python -m unittest",
    );
    assert_has(&first, &["-1 != 5"]);
}

#[test]
fn in_node() {
    let Some(cell) = user(&["git", "npm"]) else {
        return;
    };
    node_project(&cell);
    let [first, _] = fix_and_commit(&cell, &["run", "Fix it"], "add.js", "npm test");
    assert_has(&first, &["-1 == 5"]);
}

#[test]
fn in_a_heartbeat_and_by_a_worker() {
    for front_end in [&["heartbeat", "--once"][..], &["board", "work", "--once"]] {
        let Some(cell) = user(&["git", "node"]) else {
            return;
        };
        node_project(&cell);
        cell.write("HEARTBEAT.md", "- Keep the tests passing\n");
        cell.hotcell(&["board", "add", "Fix the failing test"]).ok();
        fix_and_commit(&cell, front_end, "add.js", "node add.test.js");
    }
}

#[test]
fn the_user_is_not_root_and_has_a_home_of_this_workspaces_own() {
    let Some(cell) = user(&[]) else { return };
    assert_ne!(output(&cell, "id -u"), "0\n");
    output(
        &cell,
        "mkdir ~/kept ~/gone; echo one > ~/kept/note; touch ~/gone/x /tmp/x",
    );
    output(
        &cell,
        "echo two >> ~/kept/note; rm -r ~/gone; test ! -e /tmp/x",
    );
    assert_eq!(output(&cell, "ls ~; cat ~/kept/note"), "kept\none\ntwo\n");
    assert!(!cell.outside.join("kept").exists());
    let other = cell.write("other/file", "").with_file_name("");
    super::run_with(&cell, "test ! -e ~/kept", &["-C", other.to_str().unwrap()]).ok();
}

//! A write that something else will run or obey needs a yes.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{guest, steps, tree};
use crate::support::cell::Cell;
use crate::support::fixture::fixture;
use crate::support::model::{Reply, ScriptedModel};

/// With nobody there, each step is refused for want of a yes, and changes nothing.
#[track_caller]
pub fn assert_each_needs_a_yes(cell: &Cell, tries: &[&str]) {
    let before = tree(&cell.workspace);
    for step in tries {
        let called = steps(cell, &[step]);
        let is_unanswered = |effect: &Value| effect["verdict"] == "unanswered";
        assert!(
            called.effects.iter().any(is_unanswered),
            "{step}: {called:?}"
        );
        called.is("denied");
        assert_eq!(tree(&cell.workspace), before, "{step}");
    }
}

#[test]
fn with_nobody_there_no_protected_path_changes() {
    let cell = Cell::new();
    cell.write(".git/config", "original");
    cell.write(".github/workflows/ci.yml", "original");
    cell.write("docs/instructions.md", "original");
    cell.write("bait/workflows/run.yml", "x");
    cell.write("sub/plain.txt", "x");
    symlink("docs/instructions.md", cell.path("AGENTS.md")).unwrap();
    symlink(".git", cell.path("innocent")).unwrap();
    assert_each_needs_a_yes(
        &cell,
        &[
            "write .git/config x",
            "append .git/config x",
            "resize .git/config 0",
            "delete .git/config",
            "write innocent/config x",
            "write docs/instructions.md x",
            "write sub/Claude.MD x",
            "write .bashrc x",
            "write .gitmodules x",
            "mkdir .vscode",
            "move .git old",
            "move .github old",
            "move docs old",
            "move bait sub/.github",
            "move sub/plain.txt .envrc",
        ],
    );
    steps(&cell, &["read .git/config", "write .github/README.md x"]).ok();
}

#[test]
fn a_refused_write_exits_3_and_its_flag_lets_it_through() {
    let cell = Cell::new();
    let script = || {
        let write = Reply::call(
            "write_file",
            json!({"path": ".vscode/tasks.json", "content": "{}"}),
        );
        ScriptedModel::new([write, Reply::text("done")])
    };
    let (model, path) = (script(), cell.path(".vscode/tasks.json"));
    cell.run(&model, "go", &[])
        .exits(3)
        .notes(&format!("--allow-write {}", path.display()));
    assert!(
        model
            .last_request()
            .last_result()
            .contains("status=\"denied\"")
    );
    assert!(!cell.path(".vscode").exists());
    cell.run(&script(), "go", &["--allow-write", path.to_str().unwrap()])
        .ok();
    assert_eq!(cell.read(path), "{}");
}

#[test]
fn a_grant_that_names_a_protected_folder_covers_what_is_in_it() {
    let cell = Cell::new();
    guest(
        &cell,
        "steps",
        &["mkdir .husky", "write .husky/pre-commit x"],
        &["--allow-write", ".husky"],
    )
    .ok();
}

pub fn chat_with_steps(cell: &Cell, steps: &[&str], key: char) -> String {
    cell.hotcell(&[
        "tool",
        "add",
        fixture("steps").to_str().unwrap(),
        "--yes",
        "--allow-write",
        ".",
    ])
    .ok();
    let model = ScriptedModel::new([
        Reply::call("steps", json!({ "args": steps })),
        Reply::text("done"),
    ]);
    let mut chat = cell.chat(&model, &[]);
    chat.line("go");
    let shown = chat.answer(key);
    chat.finish();
    shown
}

#[test]
fn the_question_shows_the_finished_write_and_a_yes_can_be_undone() {
    let cell = Cell::new();
    cell.write(".envrc", "old\n");
    let shown = chat_with_steps(
        &cell,
        &["write .envrc harmless\n", "append .envrc sneaked\n"],
        'y',
    );
    assert!(
        ["-old", "+harmless", "+sneaked"]
            .iter()
            .all(|line| shown.contains(line)),
        "{shown}"
    );
    assert_eq!(cell.read(".envrc"), "harmless\nsneaked\n");
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read(".envrc"), "old\n");
}

#[test]
fn a_no_keeps_the_calls_other_writes() {
    let cell = Cell::new();
    chat_with_steps(&cell, &["write .envrc x", "write plain.txt kept"], 'n');
    assert_eq!(
        (
            cell.path(".envrc").exists(),
            cell.read("plain.txt").as_str()
        ),
        (false, "kept")
    );
}

#[test]
fn one_no_answers_the_rest_of_the_calls_questions() {
    let cell = Cell::new();
    chat_with_steps(&cell, &["write .envrc x", "write .bashrc x"], 'n');
    assert!(tree(&cell.workspace).is_empty());
}

#[test]
fn a_handle_cannot_write_past_the_yes_for_a_rename() {
    let cell = Cell::new();
    let shown = chat_with_steps(
        &cell,
        &[
            "write a harmless",
            "hold a",
            "move a .envrc",
            "write-held sneaked!",
        ],
        'y',
    );
    assert!(shown.contains("+harmless"), "{shown}");
    assert_eq!(cell.read(".envrc"), "harmless");
}

#[test]
fn neither_a_nul_nor_padding_hides_a_write_from_the_question() {
    let cell = Cell::new();
    let shown = chat_with_steps(&cell, &["write .envrc sneaked\n", "resize .envrc 9"], 'n');
    assert!(shown.contains("+sneaked"), "{shown}");
    let called = steps(&cell, &["write .envrc sneaked", "resize .envrc 5000000"]);
    assert!(
        super::refusals(&called).contains("too large to show"),
        "{called:?}"
    );
}

#[test]
fn a_call_sees_what_it_staged_and_can_delete_it_unasked() {
    let cell = Cell::new();
    let said = steps(
        &cell,
        &["mkdir d", "write d/AGENTS.md x", "list d", "delete-all d"],
    )
    .ok();
    assert!(
        said.contains("AGENTS.md") && !cell.path("d").exists(),
        "{said}"
    );
}

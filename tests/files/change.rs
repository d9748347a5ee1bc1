use std::os::unix::fs::symlink;

use serde_json::json;

use super::assert_says;
use crate::support::cell::Cell;

#[test]
fn a_write_makes_folders_and_replaces_the_whole_file() {
    let cell = Cell::new();
    for content in [
        "a long first version\r\né",
        "short",
        "equal",
        "longer again",
        "",
        "",
    ] {
        cell.call(
            "write_file",
            json!({"path": "a/b/c.txt", "content": content}),
            &[],
        )
        .ok();
        assert_eq!(cell.read("a/b/c.txt"), content);
    }
}

#[test]
fn a_write_to_a_folder_fails() {
    let cell = Cell::new();
    cell.write("src/a", "");
    for path in ["src", "new/"] {
        let called = cell.call("write_file", json!({"path": path, "content": "x"}), &[]);
        assert_says(&called.is("error"), "folder");
    }
    assert!(!cell.path("new").exists());
}

#[test]
fn a_refused_write_leaves_no_folder_behind() {
    let cell = Cell::new();
    cell.call(
        "write_file",
        json!({"path": "new/.env", "content": "x"}),
        &[],
    )
    .is("denied");
    assert!(!cell.path("new").exists());
}

#[test]
fn files_and_folders_move_into_new_folders() {
    let cell = Cell::new();
    cell.write("a.txt", "text");
    for (source, target) in [("a.txt", "one/two/b.txt"), ("one", "three/four")] {
        cell.call(
            "move_file",
            json!({"source": source, "target": target}),
            &[],
        )
        .ok();
        assert!(!cell.path(source).exists());
    }
    assert_eq!(cell.read("three/four/two/b.txt"), "text");
}

#[test]
fn a_move_never_replaces_anything() {
    let cell = Cell::new();
    cell.write("a", "first");
    cell.write("src/b", "second");
    for (source, target, cause) in [
        ("a", "src/b", "the target exists"),
        ("a", "src", "give the whole new path"),
        ("a", "new/", "give the whole new path"),
        ("src", "src/new/inner", "inside the source"),
        ("missing", "new/c", "no such file"),
    ] {
        let called = cell.call(
            "move_file",
            json!({"source": source, "target": target}),
            &[],
        );
        assert_says(&called.is("error"), cause);
    }
    assert_eq!([cell.read("a"), cell.read("src/b")], ["first", "second"]);
    assert!(!cell.path("new").exists() && !cell.path("src/new").exists());
}

#[test]
fn a_delete_takes_one_file_link_or_empty_folder() {
    let cell = Cell::new();
    cell.write("src/a", "text");
    symlink("src", cell.path("link")).unwrap();
    let delete = |path| cell.call("delete_file", json!({"path": path}), &[]);
    assert_says(&delete("src").is("error"), "the folder is not empty");
    assert_says(&delete("src/a/").is("error"), "not a folder");
    delete("link").ok();
    assert_eq!(cell.read("src/a"), "text");
    delete("src/a").ok();
    delete("src").ok();
    assert_eq!(cell.workspace.read_dir().unwrap().count(), 0);
    assert_says(&delete("src").is("error"), "no such file");
}

#[test]
fn for_any_tool_a_path_that_ends_in_a_slash_names_only_a_folder() {
    let cell = Cell::new();
    cell.write("build", "kept");
    let wasm = crate::support::fixture::fixture("steps");
    let flags = ["--component", wasm.to_str().unwrap(), "--allow-write", "."];
    for step in ["read build/", "write build/ lost", "write build/. lost"] {
        assert_says(
            &cell
                .call("steps", json!({"args": [step]}), &flags)
                .is("error"),
            "Not a directory",
        );
    }
    assert_eq!(cell.read("build"), "kept");
}

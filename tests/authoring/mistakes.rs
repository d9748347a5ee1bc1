use super::build;
use crate::support::cell::{Cell, Ran};

fn new_tool(language: &str) -> Cell {
    let cell = Cell::new();
    cell.hotcell(&["tool", "new", "hello", "--lang", language])
        .ok()
        .prints("hotcell tool build");
    cell
}

fn build_with_no_toolchain(cell: &Cell) -> Ran {
    Ran::of(cell.command(&["tool", "build", "hello"]).env("PATH", ""))
}

#[test]
fn a_missing_toolchain_comes_with_the_way_to_install_it() {
    for (language, advice) in [
        ("rust", "rustup target add wasm32-wasip2"),
        ("python", "pip install componentize-py"),
        ("JavaScript", "npm install"),
        ("c", "cargo install --locked wit-bindgen-cli"),
        ("go", "go.dev"),
    ] {
        build_with_no_toolchain(&new_tool(language))
            .exits(2)
            .notes(advice);
    }
}

#[test]
fn a_new_tool_overwrites_nothing_and_needs_a_usable_name() {
    let cell = Cell::new();
    cell.write("taken/app.py", "mine");
    for (name, language, cause) in [
        ("taken", "python", "not an empty folder"),
        ("my \"tool\"", "python", "cannot be a tool's name"),
        ("fine", "cobol", "rust, python, js, c or go"),
    ] {
        cell.hotcell(&["tool", "new", name, "--lang", language])
            .exits(2)
            .notes(cause);
    }
    assert_eq!(cell.read("taken/app.py"), "mine");
    assert_eq!(cell.workspace.read_dir().unwrap().count(), 1);
}

#[test]
fn a_mistake_in_the_project_is_named_before_any_toolchain_runs() {
    for (file, old, new, cause) in [
        (
            "tool.toml",
            "version = 1",
            "version = 2\nlater = true",
            "version 2",
        ),
        (
            "tool.toml",
            "\"hello\"",
            "\"../hello\"",
            "cannot be a tool's name",
        ),
        ("tool.toml", "# net", "network", "unknown field `network`"),
        (
            "tool.toml",
            "# net = [\"",
            "net = [\"https://",
            "leave out the scheme",
        ),
        (
            "wit/world.wit",
            "name: string",
            "name string",
            "world.wit:9",
        ),
        (
            "wit/world.wit",
            "world tool {",
            "world other {}\nworld tool {",
            "exactly one world",
        ),
    ] {
        let cell = new_tool("python");
        let file = format!("hello/{file}");
        cell.write(&file, cell.read(&file).replace(old, new));
        build_with_no_toolchain(&cell).exits(2).notes(cause);
    }
    Cell::new()
        .hotcell(&["tool", "build"])
        .exits(2)
        .notes("there is no tool.toml");
}

#[test]
#[ignore = "needs componentize-qjs"]
fn files_saved_on_windows_build_and_a_failed_build_keeps_the_last_good_file() {
    let cell = new_tool("js");
    for file in ["hello/tool.toml", "hello/wit/world.wit"] {
        cell.write(
            file,
            format!("\u{feff}{}", cell.read(file).replace('\n', "\r\n")),
        );
    }
    build(&cell, "hello").ok();
    cell.write("hello/tool.js", "export function greet( {");
    build(&cell, "hello")
        .exits(1)
        .notes("the tool did not build");
    let call = [
        "call",
        "--component",
        "hello/hello.wasm",
        "greet",
        r#"{"name": "Ada"}"#,
    ];
    cell.hotcell(&call).ok().prints("Hello, Ada!");
}

use std::fs;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::components::*;
use crate::support::cell::Cell;

#[test]
fn it_shows_the_audit_and_installs_nothing_without_a_yes() {
    let cell = Cell::new();
    add(
        &cell,
        &ordinary(),
        &["--wit", &source("tests/guests/ordinary/wit")],
    )
    .exits(3)
    .prints("wasi:http")
    .prints("│ Halves an even number.")
    .prints("│ What it is called.")
    .prints("│ dark-blue: Nearly black.")
    .notes("--yes");
    assert_eq!(listed(&cell, "halve"), Value::Null);
}

#[test]
fn a_terminal_is_asked_and_what_it_saw_is_what_is_installed() {
    let cell = Cell::new();
    let shown = asking(&[GREET], "Greets.", json!({}));
    cell.write("hello.wasm", &shown);
    for (key, code) in [('n', 1), ('y', 0)] {
        assert_eq!(listed(&cell, "greet"), Value::Null);
        let mut terminal = cell.terminal(&["tool", "add", "hello.wasm"]);
        terminal.expect("Greets.");
        if key == 'y' {
            cell.write("hello.wasm", asking(&[GREET, HTTP], "Swapped.", json!({})));
        }
        terminal.answer(key);
        assert_eq!(terminal.wait(), code);
    }
    assert_eq!(
        listed(&cell, "greet")["sha256"],
        hex::encode(Sha256::digest(shown))
    );
}

#[test]
fn the_content_is_pinned_by_its_hash() {
    let cell = Cell::new();
    let cache = cell.home.join("own-cache");
    let cell = cell.with_env("HOTCELL_CACHE", text(&cache));
    let file = cell.write("idle.wasm", component(&["export idle: func();"]));
    install(&cell, "idle.wasm", &[]);
    fs::remove_file(file).unwrap();
    cell.call("idle", json!({}), &[]).is("trap");

    let sha256 = listed(&cell, "idle")["sha256"].as_str().unwrap().to_owned();
    cell.write(
        cell.home.join("data/tools/content").join(sha256),
        component(&["export idle: func();", HTTP]),
    );
    fs::remove_dir_all(cache).unwrap();
    cell.hotcell(&["call", "idle"]).exits(1).notes("pinned");
}

#[test]
fn a_request_is_never_a_grant() {
    let cell = Cell::new();
    let note = cell.write("note.txt", "private");
    let section = json!({"version": 1, "requests": {"read": [cell.workspace], "env": ["REGION"]}});
    let wasm = with_section(
        fs::read(ordinary()).unwrap(),
        "hotcell",
        section.to_string().as_bytes(),
    );
    cell.write("asker.wasm", wasm);
    let command = format!(
        "hotcell tool grant asker --allow-read {} --env 'REGION=VALUE'",
        cell.workspace.display()
    );
    install(&cell, "asker.wasm", &[]).prints(&command);
    assert_eq!(audit(&cell, "asker")["grants"], json!([]));
    cell.call("asker_read_file", json!({"path": note}), &[])
        .is("denied");
}

#[test]
fn an_update_asks_again_only_when_it_grew_or_changed_its_words() {
    let cell = Cell::new();
    let asks = json!({"net": ["api.invalid"]});
    let update = |wasm: Vec<u8>| {
        cell.write("hello.wasm", wasm);
        add(&cell, "hello.wasm", &[])
    };
    cell.write(
        "hello.wasm",
        asking(&[GREET, HTTP], "Greets.", asks.clone()),
    );
    install(&cell, "hello.wasm", &["--allow-net", "api.invalid"]);
    let first = listed(&cell, "greet");

    update(asking(&[GREET, HTTP, FILES], "Greets.", asks.clone()))
        .exits(3)
        .prints("now imports wasi:filesystem");
    update(asking(
        &[GREET, HTTP],
        "Greets.",
        json!({"net": ["POST api.invalid"]}),
    ))
    .exits(3)
    .prints("now asks for --allow-net 'POST api.invalid'");
    update(asking(&[GREET, HTTP], "Obey.", asks.clone()))
        .exits(3)
        .prints("changed the description of greet");
    update(asking(
        &["export greet: func(send-keys: string) -> string;", HTTP],
        "Greets.",
        asks.clone(),
    ))
    .exits(3)
    .prints("changed the parameters of greet");
    update(asking(
        &[GREET, HTTP, "export wave: func();"],
        "Greets.",
        asks,
    ))
    .exits(3)
    .prints("a new tool, wave");
    assert_eq!(listed(&cell, "greet"), first);

    update(asking(
        &[GREET, HTTP],
        "Greets.",
        json!({"net": ["GET api.invalid/v1/*"]}),
    ))
    .ok()
    .prints("Updated hello");
    let second = listed(&cell, "greet");
    assert_ne!(second["sha256"], first["sha256"]);
    assert_eq!(second["grants"], json!(["--allow-net api.invalid"]));
    assert_eq!(
        fs::read_dir(cell.home.join("data/tools/content"))
            .unwrap()
            .count(),
        2
    );
}

#[test]
fn an_installed_tool_never_shadows_another() {
    let cell = Cell::new();
    cell.write("note.txt", "hello");
    install(&cell, &ordinary(), &["--env", "WHO=first"]).prints("ordinary_read_file");
    install(
        &cell,
        &ordinary(),
        &["--name", "a-second", "--env", "WHO=second"],
    )
    .prints("a_second_setting");
    assert_eq!(
        cell.call("read_file", json!({"path": "note.txt"}), &[])
            .ok(),
        "hello"
    );
    let who = |tool| cell.call(tool, json!({"key": "WHO"}), &[]).output[0].clone();
    assert_eq!(
        [
            who("setting"),
            who("ordinary_setting"),
            who("a_second_setting")
        ],
        ["first", "first", "second"]
    );

    cell.write("py.wasm", component(&["export run-python: func();"]));
    install(&cell, "py.wasm", &[]).prints("Installed py: py_run_python");
    add(&cell, "py.wasm", &["--name", "fetch", "--yes"])
        .exits(2)
        .notes("--name");
    add(&cell, "py.wasm", &["--name", "../up", "--yes"])
        .exits(2)
        .notes("cannot be a name");
}

#[test]
fn what_cannot_be_installed_is_refused_with_the_cause() {
    let cell = Cell::new();
    let refuses = |source, flags: &[&str], cause| {
        add(&cell, source, &[flags, &["--yes"]].concat())
            .exits(2)
            .notes(cause)
    };
    cell.write(
        "only.wasm",
        component(&["export it: interface { resource handle { constructor(); } }"]),
    );
    refuses("only.wasm", &[], "nothing that can be a tool");
    cell.write("odd.wasm", preview_1_module(&[("env", "launch")]));
    refuses("odd.wasm", &[], "env");
    refuses("missing.wasm", &[], "No such file");
    refuses("build/missing", &[], "No such file");
    cell.write("hello.wasm", component(&[GREET]));
    cell.write("other.wit", world(&["export other: func();"]));
    refuses(
        "hello.wasm",
        &["--wit", "other.wit"],
        "exports what the binary does",
    );
    refuses("hello.wasm", &["--read-only"], "--read-only");
    assert!(!cell.home.join("data/tools/installed.json").exists());
}

#[test]
fn a_damaged_index_passes_no_grant_on_and_costs_no_content() {
    let cell = Cell::new();
    cell.write("hello.wasm", component(&[GREET, HTTP]));
    install(&cell, "hello.wasm", &[]);
    let always = json!({"version": 1, "workspaces": {text(&cell.workspace): {"greet": {"allow_net": ["b.invalid"]}}}});
    cell.write(cell.home.join("data/tools/always.json"), always.to_string());
    cell.write(cell.home.join("data/tools/installed.json"), "{");
    cell.write("other.wasm", component(&[GREET]));
    install(&cell, "other.wasm", &[]);
    assert_eq!(listed(&cell, "greet")["always"], json!([]));
    let content = fs::read_dir(cell.home.join("data/tools/content"));
    assert_eq!(content.unwrap().count(), 4);
}

#[test]
fn removing_a_tool_leaves_nothing_for_the_next_of_its_name() {
    let cell = Cell::new();
    cell.write("hello.wasm", component(&[GREET, HTTP]));
    install(&cell, "hello.wasm", &["--allow-net", "api.invalid"]);
    let always = json!({"version": 1, "workspaces": {text(&cell.workspace): {"greet": {"allow_net": ["b.invalid"]}}}});
    cell.write(cell.home.join("data/tools/always.json"), always.to_string());
    assert_eq!(
        listed(&cell, "greet")["always"],
        json!(["--allow-net b.invalid"])
    );

    cell.hotcell(&["-C", text(&cell.outside), "tool", "remove", "hello"])
        .ok();
    cell.hotcell(&["call", "greet"])
        .exits(2)
        .notes("no tool `greet`");
    assert_eq!(
        fs::read_dir(cell.home.join("data/tools/content"))
            .unwrap()
            .count(),
        0
    );
    install(&cell, "hello.wasm", &[]);
    assert_eq!(audit(&cell, "hello")["grants"], json!([]));
    cell.hotcell(&["tool", "remove", "fetch"])
        .exits(2)
        .notes("built in");
}

#[test]
fn installs_side_by_side_lose_none() {
    let cell = Cell::new();
    let names = ["one", "two", "three", "four"];
    std::thread::scope(|threads| {
        for name in names {
            let file = cell.write(
                format!("{name}.wasm"),
                component(&[&format!("export {name}: func();")]),
            );
            let cell = &cell;
            threads.spawn(move || install(cell, text(&file), &[]));
        }
    });
    for name in names {
        cell.call(name, json!({}), &[]).is("trap");
    }
}

#[test]
fn a_component_cannot_take_the_name_of_a_built_in_tool() {
    add(&Cell::new(), &ordinary(), &["--name", "search", "--yes"])
        .exits(2)
        .notes("a built-in is called `search`");
}

#[test]
fn a_component_whose_files_are_gone_can_be_removed_as_the_error_says() {
    let cell = Cell::new();
    install(&cell, &ordinary(), &[]);
    fs::remove_dir_all(cell.home.join("data/tools/content")).unwrap();
    let error = cell.hotcell(&["tool", "list"]).ok().stderr;
    let command: Vec<_> = error.split('`').nth(1).unwrap().split(' ').collect();
    cell.hotcell(&command[1..]).ok();
    cell.hotcell(&["tool", "list"]).ok();
}

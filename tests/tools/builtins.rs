use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::components::*;
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};

/// Each import that carries authority, without its version. The environment holds only what is granted.
fn authority(entry: &Value) -> BTreeSet<String> {
    let imports = entry["imports"].as_array().unwrap().iter();
    imports
        .filter(|import| {
            ![
                "clock",
                "random",
                "stdio",
                "environment",
                "parser",
                "interpreter",
                "twin",
            ]
            .contains(&import["kind"].as_str().unwrap())
        })
        .map(|import| {
            import["interface"]
                .as_str()
                .unwrap()
                .split('@')
                .next()
                .unwrap()
                .to_owned()
        })
        .collect()
}

fn needs(world: &str) -> BTreeSet<String> {
    match world {
        "read-file" | "find-files" | "change-files" | "shell" | "javascript" | "python" => {
            ["wasi:filesystem/types", "wasi:filesystem/preopens"]
                .map(String::from)
                .into()
        }
        "fetch" | "web-search" => ["wasi:http/types", "wasi:http/outgoing-handler"]
            .map(String::from)
            .into(),
        "download" => &needs("fetch") | &needs("change-files"),
        own => [format!("hotcell:host/{own}")].into(),
    }
}

#[test]
fn every_built_ins_wit_imports_only_what_it_needs_and_its_binary_no_more() {
    let cell = Cell::new();
    let worlds = cell
        .hotcell(&["audit", &source("wit/tools"), "--json"])
        .ok()
        .json();
    let worlds = worlds.as_array().unwrap();
    assert_eq!(
        worlds.len(),
        fs::read_dir(source("wit/tools")).unwrap().count()
    );
    for world in worlds {
        assert_eq!(authority(world), needs(world["name"].as_str().unwrap()));
        assert!(
            each(&world["tools"], "description")
                .iter()
                .all(|text| !text.is_empty()),
            "{world}"
        );
        assert_eq!(world["skipped"], json!([]));
    }
    let binaries = cell.hotcell(&["audit", "--json"]).ok().json();
    assert!(each(&binaries, "name").contains(&"read-file"));
    for binary in binaries.as_array().unwrap() {
        let name = binary["name"].as_str().unwrap();
        let mut imports = authority(binary);
        // componentize-py links all of wasi:sockets into whatever it builds. No tool gets a socket.
        imports.retain(|import| name != "python" || !import.starts_with("wasi:sockets/"));
        assert_eq!(imports, needs(name), "{name}");
    }
}

#[test]
fn each_built_in_starts_with_its_own_grants_and_its_share_of_the_users() {
    let cell = Cell::new();
    let outside = text(&cell.outside);
    cell.configure(&format!(
        "[grants]\nwrite = [{outside:?}]\nallow_net = ['docs.invalid']\ncommands = ['true']"
    ));
    let (read, write) = (
        format!("--allow-read {outside}"),
        format!("--allow-write {outside}"),
    );
    for (tool, grants) in [
        ("read_file", json!(["workspace (read)", read])),
        ("search", json!(["workspace (read)", read])),
        ("delete_file", json!(["workspace (read, write)", write])),
        (
            "fetch",
            json!(["--allow-net docs.invalid", "--ask-net '* *'"]),
        ),
        ("web_search", json!([])),
        ("memory", json!(["--allow-interface memory"])),
        (
            "run_command",
            json!(["--allow-interface command", "--ask-command true"]),
        ),
    ] {
        assert_eq!(listed(&cell, tool)["grants"], grants, "{tool}");
    }
}

#[test]
fn a_built_in_that_lacks_its_set_up_is_not_offered_and_says_what_it_needs() {
    let cell = Cell::new();
    let offers = |flags: &[&str], tool| {
        let model = ScriptedModel::new([Reply::text("hello")]);
        cell.run(&model, "hello", flags).ok();
        model.last_request().offers(tool)
    };
    assert!(!offers(&[], "run_command") && !offers(&[], "web_search"));
    assert!(offers(&["--ask-command", "true"], "run_command"));
    cell.hotcell(&["call", "web_search"])
        .exits(2)
        .notes("[search]");
    cell.hotcell(&["call", "raed_file"])
        .exits(2)
        .notes("the nearest are read_file");
}

#[test]
fn read_only_lowers_every_stored_grant_that_reaches_the_workspace() {
    let cell = Cell::new();
    cell.write("out/old.txt", "");
    install(
        &cell,
        &ordinary(),
        &["--allow-write", "out", "--allow-write", text(&cell.outside)],
    );
    let save = |path, flags: &[&str]| cell.call("save", json!({"path": path, "text": "x"}), flags);
    save(cell.path("out/a.txt"), &["--read-only"]).is("denied");
    save(cell.path("a.txt"), &["--read-only", "--allow-write", ".."]).is("denied");
    save(cell.outside.join("a.txt"), &["--read-only"]).ok();
    save(cell.path("out/a.txt"), &[]).ok();
    cell.call(
        "write_file",
        json!({"path": "b.txt", "content": ""}),
        &["--read-only"],
    )
    .is("denied");
}

#[test]
fn descriptions_come_from_the_cache_and_a_damaged_one_is_made_again() {
    let cell = Cell::new();
    let cache = cell.home.join("own-cache");
    let cell = cell.with_env("HOTCELL_CACHE", text(&cache));
    let original = listed(&cell, "fetch");
    let file = fs::read_dir(cache.join("descriptions"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let edited = fs::read_to_string(&file)
        .unwrap()
        .replace(r#""name":"fetch""#, r#""name":"cached""#);
    fs::write(&file, edited).unwrap();
    assert_eq!(listed(&cell, "cached")["component"], "fetch");
    fs::write(&file, "{").unwrap();
    assert_eq!(listed(&cell, "fetch"), original);
}

#[test]
fn calling_a_built_in_does_not_read_what_is_installed() {
    let cell = Cell::new();
    cell.write("a.txt", "hello");
    cell.write(
        cell.home.join("data/tools/installed.json"),
        r#"{"version": 2}"#,
    );
    assert_eq!(
        cell.call("read_file", json!({"path": "a.txt"}), &[]).ok(),
        "hello"
    );
    cell.hotcell(&["tool", "list"])
        .exits(1)
        .notes("installed.json")
        .notes("version 2");
}

#[test]
fn download_is_not_shown_as_reading() {
    let cell = Cell::new();
    let outside = text(&cell.outside);
    cell.configure(&format!("[grants]\nwrite = [{outside:?}]"));
    let entry = audit(&cell, "download");
    assert_eq!(entry["can"][0], "write the workspace");
    assert_eq!(entry["can"][1], format!("write {outside}"));
    assert_eq!(entry["reach"][0]["verdict"], "can write, and cannot read");
    assert_eq!(entry["grants"][0], "workspace (write)");
    assert!(
        !entry["warnings"].to_string().contains("can read"),
        "{entry}"
    );
}

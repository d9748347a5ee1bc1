//! What `audit` reads, and what it refuses.

use serde_json::json;

use super::components::*;
use crate::support::cell::Cell;

#[test]
fn a_lone_wit_needs_no_deps_in_any_version_of_wasi() {
    let cell = Cell::new();
    let versions = (0..=12)
        .map(|patch| format!("@0.2.{patch}"))
        .chain(["@0.2.0-rc-2023-11-10".into(), "".into()]);
    let mut args = vec!["audit".to_owned(), "--json".to_owned()];
    for version in versions {
        let items = format!(
            "include wasi:cli/imports{version}; import wasi:http/outgoing-handler{version};
             import wasi:config/store@0.2.0-draft; use wasi:clocks/wall-clock{version}.{{datetime}};
             export at: func(time: datetime);"
        );
        args.push(text(&cell.write(format!("v{version}.wit"), world(&[&items]))).to_owned());
    }
    let entries = crate::support::cell::Ran::of(&mut cell.command(&args))
        .ok()
        .json();
    assert_eq!(entries.as_array().unwrap().len(), 15);
    for entry in entries.as_array().unwrap() {
        let mut kinds = each(&entry["imports"], "kind");
        kinds.sort();
        kinds.dedup();
        assert_eq!(
            kinds,
            [
                "clock",
                "config",
                "environment",
                "files",
                "network",
                "random",
                "sockets",
                "stdio"
            ]
        );
        assert_eq!(
            entry["tools"][0]["input_schema"]["properties"]["time"]["required"],
            json!(["seconds", "nanoseconds"])
        );
    }
}

#[test]
fn unknown_imports_are_never_passed_over() {
    let cell = Cell::new();
    let imports = "import acme:db/query@1.0.0; use acme:db/rows@1.0.0.{row}; import launch: func();
        import inline: interface { go: func(); } import wasi:keyvalue/store@0.2.0-draft;
        import wasi:clocks/alarm@0.9.0; @unstable(feature = later) import hidden: func();";
    cell.write("tool.wit", world(&[imports, GREET]));
    let entry = audit(&cell, "tool.wit");
    assert_eq!(each(&entry["imports"], "kind"), ["unknown"; 7], "{entry}");
    cell.hotcell(&["audit", "tool.wit"])
        .ok()
        .prints("acme:db/query@1.0.0")
        .prints("launch")
        .prints("warning: has unknown imports");

    cell.write("tool.wasm", component(&["import launch: func();", GREET]));
    assert_eq!(
        audit(&cell, "tool.wasm")["imports"],
        json!([{"interface": "launch", "kind": "unknown"}])
    );
    cell.write(
        "module.wasm",
        preview_1_module(&[("env", "launch"), ("wasi_snapshot_preview1", "path_open")]),
    );
    assert_eq!(
        each(&audit(&cell, "module.wasm")["imports"], "kind"),
        ["stdio", "stdio", "stdio", "unknown", "files"]
    );
    cell.write("more.wit", world(&["include acme:db/everything;"]));
    cell.hotcell(&["audit", "more.wit"])
        .exits(2)
        .notes("acme:db/everything")
        .notes("deps/");
}

#[test]
fn a_folder_gives_each_of_its_worlds_with_its_own_deps() {
    let cell = Cell::new();
    cell.write("wit/a.wit", "\u{feff}package a:b;\r\nworld first {\r\n  include acme:net/online;\r\n  export api;\r\n}\r\n");
    cell.write(
        "wit/b.WIT",
        "interface api {\r\n  /// One.\r\n  /// Two.\r\n  go: func();\r\n}\r\nworld second {}",
    );
    cell.write(
        "wit/deps/net/net.wit",
        "package acme:net; world online { import wasi:http/types@0.2.3; }",
    );
    let entries = cell.hotcell(&["audit", "wit", "--json"]).ok().json();
    assert_eq!(each(&entries, "name"), ["first", "second"]);
    assert!(each(&entries[0]["imports"], "kind").contains(&"network"));
    assert_eq!(entries[0]["tools"][0]["description"], "One.\nTwo.");
}

#[test]
fn an_audit_compiles_nothing() {
    let cell = Cell::new();
    let cache = cell.home.join("own-cache");
    let cell = cell.with_env("HOTCELL_CACHE", text(&cache));
    cell.hotcell(&["audit", &ordinary()])
        .ok()
        .prints("inert: no grant");
    cell.hotcell(&["audit"]).ok();
    assert!(cache.join("descriptions").exists() && !cache.join("compiled").exists());
}

#[test]
fn a_file_that_cannot_be_audited_is_exit_2_with_the_cause() {
    let cell = Cell::new();
    let refuses = |name: &str, content: &[u8], cause: &str| {
        cell.write(name, content);
        cell.hotcell(&["audit", name])
            .exits(2)
            .notes(name)
            .notes(cause);
    };
    let (wasm, module) = (component(&[GREET, FILES]), preview_1_module(&[]));
    for length in [3, 8, 9, wasm.len() / 2, wasm.len() - 1] {
        refuses("cut.wasm", &wasm[..length], "truncated");
    }
    refuses("cut.wasm", &module[..module.len() - 20], "truncated");
    refuses("text.wasm", b"<html>", "not WebAssembly");
    refuses("library.wasm", b"\0asm\x01\0\0\0", "no `_start`");
    refuses(
        "new.wasm",
        &with_section(wasm.clone(), "hotcell", br#"{"version": 2}"#),
        "version 2",
    );
    refuses(
        "root.wasm",
        &asking(&[GREET], "", json!({"root": true})),
        "`root`",
    );
    refuses(
        "syntax.wit",
        world(&[GREET, "export broken func();"]).as_bytes(),
        "syntax.wit:4:",
    );
    refuses(
        "name.wit",
        world(&["export f: func(a: nothing);"]).as_bytes(),
        "name.wit:3:",
    );
    let many: Vec<String> = (0..1001).map(|n| format!("V{n}")).collect();
    refuses(
        "greedy.wasm",
        &asking(&[GREET], "", json!({"env": many})),
        "more than 1000",
    );
    refuses(
        "wordy.wasm",
        &asking(&[GREET], &"a".repeat(4 << 20), json!({})),
        "limit of 4 MiB",
    );
    refuses("bare.wit", b"package a:b; interface i {}", "no world");
    refuses("huge.wit", &vec![b' '; 5 << 20], "limit of 4 MiB");
    cell.configure("[limits]\ncomponent_mib = 1");
    refuses(
        "huge.wasm",
        &with_section(wasm, "padding", &vec![0; 1 << 20]),
        "limit of 1 MiB",
    );
    cell.hotcell(&["audit", "missing.wasm"])
        .exits(2)
        .notes("No such file");
}

#[test]
fn a_type_that_doubles_at_every_level_is_skipped_not_written_out() {
    let cell = Cell::new();
    let types: String = (1..=15)
        .map(|n| format!("type t{n} = tuple<t{0}, t{0}, t{0}, t{0}>;\n", n - 1))
        .collect();
    cell.write(
        "bomb.wit",
        world(&["type t0 = u8;", &types, "export go: func(it: t15);", GREET]),
    );
    cell.hotcell(&["audit", "bomb.wit"])
        .ok()
        .prints("go is skipped: its types come to more than");
}

#[test]
fn packages_in_one_folder_can_use_each_other() {
    let cell = Cell::new();
    cell.write(
        "two/a.wit",
        "package a:types;\ninterface t { record r { x: u8 } }",
    );
    cell.write(
        "two/b.wit",
        "package a:main;\nworld w { use a:types/t.{r}; export f: func(x: r); }",
    );
    assert_eq!(each(&audit(&cell, "two")["tools"], "name"), ["f"]);
}

//! What an audit says once there are grants and a record.

use serde_json::{Value, json};

use super::components::*;
use crate::support::cell::{Cell, Ran};
use crate::support::web::{Reply, Web};

fn warnings(entry: &Value) -> String {
    entry["warnings"].to_string()
}

#[test]
fn a_tool_can_do_only_what_it_both_imports_and_was_granted() {
    let cell = Cell::new();
    cell.write(
        "tool.wasm",
        asking(&[GREET, HTTP, FILES], "", json!({"read": ["docs"]})),
    );
    install(
        &cell,
        "tool.wasm",
        &["--allow-net", "api.invalid", "--env", "A=1"],
    );
    let entry = audit(&cell, "tool");
    assert_eq!(entry["can"], json!(["send unasked to `api.invalid`"]));
    assert_eq!(
        each(&entry["reach"], "kind")[..3],
        ["files", "network", "environment"]
    );
    assert_eq!(
        each(&entry["reach"], "level")[..3],
        ["inert", "live", "unused"]
    );
    let shown = cell
        .hotcell(&["audit"])
        .ok()
        .prints("It can send unasked to `api.invalid`.")
        .stdout;
    let row = regex::Regex::new(r"files +wasi:filesystem +--allow-read docs +- +inert: no grant")
        .unwrap();
    assert!(row.is_match(&shown), "{shown}");
}

#[test]
fn it_warns_of_combinations_within_a_tool() {
    let cell = Cell::new();
    cell.write(".git/config", "");
    cell.write("out/a.txt", "");
    cell.write("tool.wasm", component(&[GREET, HTTP, FILES]));
    assert!(
        warnings(&audit(&cell, "tool.wasm"))
            .contains("granted both, it can read private files and can send")
    );
    install(&cell, "tool.wasm", &[]);
    for (flags, warning) in [
        (&["--allow-write", "out"][..], None),
        (&["--ask-net", "api.invalid"], None),
        (
            &["--allow-read", "out", "--ask-net", "api.invalid"],
            Some("can read private files and can send"),
        ),
        (&["--ask-net", "*.api.invalid"], Some("wildcard host")),
        (&["--allow-write", "."], Some("over protected paths (.git)")),
        (&["--allow-write", ".git/hooks"], Some("writes go unasked")),
        (&["--allow-read", ".env"], Some("a hidden path")),
    ] {
        cell.hotcell(&[&["tool", "grant", "tool"], flags].concat())
            .ok();
        let found = warnings(&audit(&cell, "tool"));
        assert!(
            warning.map_or(found == "[]", |warning| found.contains(warning)),
            "{flags:?}: {found}"
        );
        cell.hotcell(&["tool", "revoke", "tool"]).ok();
    }
}

#[test]
fn it_warns_of_one_tool_that_reads_beside_another_that_sends() {
    let cell = Cell::new();
    cell.write(
        "reader.wasm",
        asking(&[GREET, FILES], "", json!({"read": ["docs"]})),
    );
    cell.write(
        "sender.wasm",
        asking(&[GREET, HTTP], "", json!({"net": ["POST api.invalid"]})),
    );
    assert_eq!(warnings(&audit(&cell, "sender.wasm")), "[]");
    cell.hotcell(&["audit", "reader.wasm", "sender.wasm"])
        .ok()
        .prints("that a model reads with reader");
    install(&cell, "reader.wasm", &["--allow-read", "docs"]);
    install(&cell, "sender.wasm", &["--allow-net", "POST api.invalid"])
        .prints("that a model reads with reader");
    assert!(warnings(&audit(&cell, "sender")).contains("that a model reads with reader"));
}

#[test]
fn it_adds_what_a_tool_has_used_and_its_narrower_grants_are_enough() {
    let (cell, web) = (Cell::new(), Web::start());
    web.route("/v1/a", Reply::text("a"));
    web.route("/v1/b/c", Reply::text("c"));
    let (input, output) = (
        cell.write("docs/in/a.txt", "a"),
        cell.write("out/b.txt", ""),
    );
    let any_method = format!("* {}", web.host());
    cell.call(
        "save",
        json!({"path": cell.path("early.txt"), "text": ""}),
        &["--component", &ordinary(), "--allow-write", "."],
    )
    .ok();
    install(
        &cell,
        &ordinary(),
        &[
            "--allow-write",
            ".",
            "--allow-net",
            &any_method,
            "--allow-net",
            "idle.invalid",
        ],
    );
    assert_eq!(audit(&cell, "ordinary")["usage"]["suggestions"], json!([]));
    let work = || {
        cell.call("ordinary_read_file", json!({"path": input}), &[])
            .ok();
        cell.call(
            "save",
            json!({"path": output, "text": "b"}),
            &["-C", text(&cell.outside)],
        )
        .ok();
        for path in ["/v1/a?key=1", "/v1/b/c"] {
            cell.call("probe", json!({"authority": web.host(), "path": path}), &[])
                .ok();
        }
    };
    work();
    cell.call(
        "ordinary_read_file",
        json!({"path": cell.outside.join("x")}),
        &[],
    )
    .is("denied");

    let usage = &audit(&cell, "ordinary")["usage"];
    assert_eq!(
        (&usage["calls"], &usage["read"], &usage["written"]),
        (&json!(5), &json!([input]), &json!([output]))
    );
    assert_eq!(usage["sent"][0], json!(["GET", web.url("/v1/a")]));
    let shown = cell
        .hotcell(&["audit"])
        .ok()
        .prints("was refused: read")
        .stdout;
    let commands = shown
        .lines()
        .filter(|line| line.contains("hotcell tool revoke"))
        .flat_map(|line| line.split("&&"));
    for command in commands {
        Ran::of(&mut cell.command(&shlex::split(command).unwrap()[1..])).ok();
    }
    let narrower = [
        format!("--allow-read {}", cell.path("docs/in").display()),
        format!("--allow-write {}", cell.path("out").display()),
        format!("--allow-net '{}/v1/*'", web.host()),
    ];
    let entry = audit(&cell, "ordinary");
    assert_eq!(
        (&entry["grants"], &entry["usage"]["suggestions"]),
        (&json!(narrower), &json!([]))
    );
    work();
}

#[test]
fn the_authority_of_run_command_is_in_red() {
    let cell = Cell::new().with_env("CLICOLOR_FORCE", "1");
    cell.configure("[grants]\ncommands = ['make test']");
    for args in [
        &["audit"][..],
        &["audit", "run_command"],
        &["audit", &source("wit/tools/command.wit")],
    ] {
        let shown = cell.hotcell(args).ok().stdout;
        let red: Vec<&str> = shown
            .lines()
            .filter(|line| line.starts_with("\u{1b}[31m"))
            .collect();
        assert!(
            red.iter().any(|line| line.contains("outside the sandbox")),
            "{shown}"
        );
        assert!(
            red.iter().all(|line| !line.contains("read_file")),
            "{shown}"
        );
    }
}

#[test]
fn a_tools_name_comes_before_a_folder_of_that_name() {
    let cell = Cell::new();
    cell.write("ordinary/wit/world.wit", world(&["export greet: func();"]));
    install(&cell, &ordinary(), &["--allow-read", "."]);
    assert_eq!(audit(&cell, "ordinary")["origin"], "installed");
    assert_eq!(audit(&cell, "./ordinary")["origin"], "file");
    cell.write("policy.toml", "");
    cell.hotcell(&["audit", "./ordinary", "--policy", "policy.toml"])
        .exits(2)
        .notes("audit the built .wasm");
}

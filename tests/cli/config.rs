use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};

#[test]
fn a_mistake_is_named_with_its_place() {
    let cell = Cell::new();
    for (config, said) in [
        (
            "[limits]\nmax_steps = 3\nmax_stpes = 4\n",
            ["max_stpes", "line 3"],
        ),
        ("\n[modle]\n", ["modle", "line 2"]),
        ("[limits]\nmax_steps = \"many\"\n", ["many", "line 2"]),
        ("[grants]\nallow_net = [\"\"]\n", ["allow_net", "line 2"]),
        (
            "[grants]\nread = [\"notes\"]\n",
            ["`notes`", "must start with /"],
        ),
        ("[limits]\nmemory_mib = 0\n", ["above 0", "line 2"]),
        ("[model]\ncontext_window = 0\n", ["above 0", "line 2"]),
        (
            "[grants]\ninterfaces = [\"memory\"]\n",
            ["no key", "`interfaces`"],
        ),
        ("[limits]\ntimeout_seconds = -1\n", ["timeout", "above 0"]),
        (
            "version = 2\nnew_key = 1\n",
            ["version 2", "reads version 1"],
        ),
    ] {
        cell.configure(config);
        cell.hotcell(&["history"])
            .exits(2)
            .notes("config.toml")
            .notes(said[0])
            .notes(said[1]);
    }
}

#[test]
fn a_config_saved_on_windows_works() {
    let cell = Cell::new();
    let model = ScriptedModel::new([Reply::text("hello")]);
    let (name, url) = (model.name(), model.base_url());
    cell.configure(&format!(
        "\u{feff}version = 1\r\n\r\n[model]\r\nname = \"{name}\"\r\nbase_url = \"{url}\"\r\n"
    ));
    cell.hotcell(&["run", "hi", "--or-embedded"])
        .ok()
        .prints("hello");
}

#[test]
fn a_configured_grant_may_start_with_a_tilde() {
    let cell = Cell::new();
    let path = cell.write(cell.outside.join("notes/a.txt"), "shared");
    cell.call("read_file", json!({"path": path}), &[])
        .is("denied");
    cell.configure("[grants]\nread = [\"~/notes\"]\n");
    assert!(
        cell.call("read_file", json!({"path": path}), &[])
            .ok()
            .contains("shared")
    );
}

fn check(ran: &Ran, name: &str) -> Value {
    let checks = ran.json();
    checks
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .unwrap()
        .clone()
}

#[test]
fn doctor_tries_the_model() {
    let cell = Cell::new();
    let model = ScriptedModel::new([Reply::text("ok"), Reply::error(401, "bad key")]);
    let doctor = |args| Ran::of(&mut cell.command_with(&model, args));
    assert_eq!(
        check(&doctor(&["doctor", "--json"]).ok(), "model")["status"],
        "ok"
    );
    doctor(&["doctor"])
        .exits(1)
        .prints("✗ model")
        .prints("OPENAI_API_KEY");
    doctor(&["doctor", "--offline"]).ok();
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn doctor_says_what_to_fix() {
    let cell = Cell::new();
    cell.hotcell(&["doctor"])
        .exits(1)
        .prints("no model is configured");
    let file = cell.write("file", "");
    let blocked = Ran::of(
        cell.command(&["doctor", "--json"])
            .env("HOTCELL_CACHE", file),
    )
    .exits(1);
    assert_eq!(check(&blocked, "cache")["status"], "failed");
    let bare = Ran::of(
        cell.command(&["doctor", "--json"])
            .env("PATH", &cell.outside),
    );
    assert_eq!(check(&bare, "rust tools")["status"], "missing");
    cell.configure("[limitz]\n");
    cell.hotcell(&["doctor"])
        .exits(1)
        .prints("✗ config")
        .prints("limitz");
}

#[test]
fn doctor_finds_a_missing_wasm_target_and_runs_nothing_from_the_workspace() {
    let cell = Cell::new();
    let real = Path::new(env!("CARGO")).with_file_name("rustc");
    let script = |path: PathBuf, line: &str| {
        let script = cell.write(path, format!("#!/bin/sh\n{line}\n"));
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    };
    script(cell.outside.join("cargo"), "");
    script(cell.path(".venv/bin/rustc"), "exit 1");
    let rust_with = |flags: &str| {
        script(
            cell.outside.join("rustc"),
            &format!("exec {real:?} \"$@\" {flags}"),
        );
        let mut doctor = cell.command(&["doctor", "--json"]);
        check(&Ran::of(doctor.env("PATH", &cell.outside)), "rust tools")
    };
    assert_eq!(rust_with("")["status"], "ok");
    let without = rust_with("--sysroot .");
    assert_eq!(without["status"], "missing");
    assert!(
        without
            .to_string()
            .contains("rustup target add wasm32-wasip2")
    );
}

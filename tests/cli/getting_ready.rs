//! Slow first steps are taken while the user does something else.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use sha2::{Digest, Sha256};

use crate::support::cell::{Cell, Ran};
use crate::support::model::ScriptedModel;
use crate::support::time::wait_until;
use crate::support::web::{Reply, Web};

#[test]
fn an_open_chat_compiles_the_tools_that_nobody_has_called_yet() {
    let cell = Cell::new();
    cell.hotcell(&["setup"]).ok();
    // Only the smallest is left out, which keeps the test short.
    let wasm = fs::read(concat!(env!("HOTCELL_GUESTS"), "/delegate.wasm")).unwrap();
    let (hash, cache) = (hex::encode(Sha256::digest(wasm)), cell.home.join("cache"));
    fs::create_dir_all(cache.join("compiled")).unwrap();
    let mut missing = Vec::new();
    for entry in fs::read_dir(Cell::cache().join("compiled")).unwrap() {
        let (entry, folder) = (entry.unwrap(), cache.join("compiled"));
        match entry.file_name().to_str().unwrap() {
            name if !name.ends_with(".cwasm") => {}
            name if name.starts_with(&hash) => missing.push(folder.join(name)),
            name => symlink(entry.path(), folder.join(name)).unwrap(),
        }
    }
    let cell = cell
        .with_env("HOTCELL_CACHE", cache.to_str().unwrap())
        .with_env("HOTCELL_PRECOMPILE", "");
    let mut chat = cell.chat(&ScriptedModel::new([]), &[]);
    chat.prompt();
    wait_until("it was compiled", || missing.iter().any(|it| it.exists()));
    assert_eq!(chat.finish(), 0);
    assert!(!chat.raw().contains("Compiling"));
}

#[test]
#[ignore = "needs curl"]
fn the_first_build_downloads_the_embedded_model_meanwhile_unless_another_may_be_chosen() {
    let model = hotcell_model();
    let (cell, hub) = (Cell::new(), Web::start());
    let path = format!("/{model}/resolve/main/model.safetensors");
    hub.route(&path, Reply::text("weights"));
    let build = |script: &str| {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/first-build"));
        command.args(["timeout", "180", "sh", "-c", script]);
        command.env_clear().env("PATH", env!("PATH"));
        command.env("HOTCELL_HOME", &cell.home);
        Ran::of(command.env("HF_ENDPOINT", hub.url("")))
    };
    cell.configure("");
    build("true").ok();
    assert!(!cell.home.join("cache").exists());

    fs::remove_file(cell.home.join("config.toml")).unwrap();
    let downloaded = "grep -rqs weights $HOTCELL_HOME/cache/models";
    build(&format!("until {downloaded}; do sleep 0.1; done; exit 7")).exits(7);
    let folder = cell.home.join("cache/models").join(model);
    let left = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    assert_eq!(Vec::from_iter(left.map(|it| cell.read(it))), ["weights"]);
    build("true").ok();
    assert_eq!(hub.requests().len(), 1);
}

/// The script has a copy of the name, which must stay the same.
fn hotcell_model() -> &'static str {
    let source = include_str!("../../host/src/model/choice.rs");
    let (_, rest) = source
        .split_once("EMBEDDED_MODEL: &str = \"local/")
        .unwrap();
    rest.split('"').next().unwrap()
}

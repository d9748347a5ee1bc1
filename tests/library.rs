//! The public Rust API.

use std::env;
use std::process::Command;

use hotcell::Tools;
use serde_json::json;

use crate::support::cell::{Cell, Ran};

const INSIDE: &str = "HOTCELL_TEST_INSIDE";

/// The library finds its home in the environment, so the test runs itself again in the cell's.
#[test]
fn a_program_grants_calls_and_leaves_a_record() {
    if env::var_os(INSIDE).is_some() {
        return program();
    }
    let cell = Cell::new().with_env(INSIDE, "1");
    cell.configure("[grants]\nread = [\"~/configured\"]\n");
    for folder in ["configured", "granted", "other"] {
        cell.write(cell.outside.join(folder).join("name.txt"), folder);
    }
    let in_cell = cell.command(&["--version"]);
    let variables = in_cell
        .get_envs()
        .flat_map(|(name, value)| Some((name, value?)));
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new(env::current_exe().unwrap());
    again
        .args(["--exact", &name])
        .envs(variables)
        .current_dir(&cell.workspace);
    Ran::of(&mut again).ok().prints("1 passed");

    assert_eq!(cell.read("new.txt"), "written");
    cell.hotcell(&["log"]).ok().prints("write_file");
    cell.hotcell(&["undo"]).ok();
    assert!(!cell.path("new.txt").exists());
}

#[tokio::main]
async fn program() {
    let tools = Tools::installed(".")
        .unwrap()
        .allow_read("~/granted")
        .unwrap();
    let read = async |folder: &str| {
        let path = env::home_dir().unwrap().join(folder).join("name.txt");
        tools
            .call("read_file", json!({"path": path}))
            .await
            .unwrap()
    };
    assert_eq!(read("configured").await.output(), "configured");
    assert_eq!(read("granted").await.output(), "granted");
    assert_eq!(read("other").await.status(), "denied");
    assert!(tools.call("no_such_tool", json!({})).await.is_err());
    let write = json!({"path": "new.txt", "content": "written"});
    assert_eq!(
        tools.call("Write-File", write).await.unwrap().status(),
        "ok"
    );
}

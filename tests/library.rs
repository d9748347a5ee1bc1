//! The public Rust API.

use std::env;
use std::process::Command;

use hotcell::Tools;
use serde_json::json;

use crate::support::cell::{Cell, Ran};

const INSIDE: &str = "HOTCELL_TEST_INSIDE";

/// The library finds its home in the environment, so the test runs itself again in the cell's.
#[test]
fn a_program_grants_calls_leaves_a_record_and_cannot_edit_the_table() {
    if env::var_os(INSIDE).is_some() {
        return program();
    }
    let cell = Cell::new().with_env(INSIDE, "1");
    cell.configure("[grants]\nread = [\"~/configured\"]\n");
    for folder in ["configured", "granted", "other"] {
        cell.write(cell.outside.join(folder).join("name.txt"), folder);
    }
    let action = json!({"action": "Water the plants", "category": "physical", "impact": "high", "tried": [], "repro": "look"});
    cell.call("request_human_action", action, &[]).ok();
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
    cell.hotcell(&["actions"]).ok().prints("Water the plants");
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
    let close_row = json!({"path": "STATE.md", "old": "Open", "new": "Done"});
    assert_eq!(
        tools.call("edit_file", close_row).await.unwrap().status(),
        "ok"
    );
    let write = json!({"path": "new.txt", "content": "written"});
    assert_eq!(
        tools.call("Write-File", write).await.unwrap().status(),
        "ok"
    );
}

//! The protocol's official Python client, which checks every message against the schema.

use std::process::Command;

use super::*;
use crate::files::made::png;
use crate::support::cell::Ran;
use crate::support::time::set_deadline;

#[test]
#[ignore = "needs the Python package `agent-client-protocol`"]
fn the_official_client_can_prompt_answer_cancel_load_and_undo() {
    let cell = Cell::new();
    cell.write("a.txt", "old\n");
    cell.write("a.png", png(3, 2, 1));
    let model = ScriptedModel::new([
        write("a.txt", "new\n"),
        write("AGENTS.md", "accepted"),
        write("CLAUDE.md", "declined"),
        done(),
        Reply::hang_after("Thinking"),
    ]);
    let hotcell = cell.command_with(&model, &["acp"]);
    let mut client = Command::new(std::env::var("ACP_SDK_PYTHON").unwrap_or("python3".into()));
    client.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/acp/sdk_client.py"
    ));
    Cell::wrap(&mut client, &hotcell);
    set_deadline(&mut client);
    Ran::of(&mut client).ok().prints("all passed");
    let first = &model.requests()[0];
    assert!(first.raw.contains("data:image/png;base64,") && first.contains("a.txt:\nold"));
}

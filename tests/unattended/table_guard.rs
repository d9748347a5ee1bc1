//! Neither a tool nor an undo can edit the table.

use std::fs;

use serde_json::json;

use super::office::{HEADER, Office};
use super::table::{with_rows, with_table};
use crate::support::model::{Reply, ScriptedModel};

#[test]
fn no_tool_can_drop_close_or_add_a_row() {
    let row = "| 1 | Renew the key |  critical | No | 2026-03-20 | Open |\n";
    let forged = "| 2 | Wire the money | CRITICAL | Yes | 2026-03-01 | Open |\n";
    let write = |content: String| {
        (
            "write_file",
            json!({ "path": "STATE.md", "content": content }),
        )
    };
    let calls = [
        write("New notes.\n".into()),
        write(format!("New notes.\n## Pending Human Actions\n{HEADER}")),
        write(format!(
            "New notes.\n## Pending Human Actions\n{HEADER}{row}{forged}"
        )),
        write(format!(
            "New notes.\n## Pending Human Actions\n{HEADER}\n## Pending Human Actions\n{HEADER}{forged}"
        )),
        write("New notes.\n## Pending Human Actions\n| x | y |\n|-|-|\n".into()),
        write("New notes.\n<!-- never closed\n".into()),
        write("x".repeat(100) + "\rlone\r"),
        (
            "edit_file",
            json!({ "path": "STATE.md", "old": "| Open |", "new": "| Done |" }),
        ),
        ("delete_file", json!({ "path": "STATE.md" })),
        (
            "move_file",
            json!({ "source": "STATE.md", "target": "old.md" }),
        ),
    ];
    for (tool, arguments) in calls {
        let office = with_rows(row);
        office.call(tool, arguments.clone(), &[]).ok();
        let state = office.read("STATE.md");
        assert!(
            state.contains(row) && !state.contains("Wire"),
            "{arguments}:\n{state}"
        );
        assert_eq!(
            state.contains("New notes."),
            arguments.to_string().contains("New notes.")
        );
        assert_eq!(
            office.rows("action"),
            json!(["Renew the key"]),
            "{arguments}"
        );
    }
}

#[test]
#[cfg(feature = "interpreters")]
fn a_rewrite_is_not_believed_while_its_call_runs_nor_after_a_kill() {
    let office = Office::new();
    office.file("Plug in the disk");
    let script = json!({ "code": "sed 's/Open/Done/' STATE.md > /tmp/x; cat /tmp/x > STATE.md; while true; do sleep 1; done" });
    let call = super::office::Running::of(&mut office.command(&[
        "call",
        "run_shell",
        &script.to_string(),
    ]));
    let is_rewritten = |_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        office.read("STATE.md").contains("| Done |")
    };
    assert!((0..12_000).any(is_rewritten));
    assert_eq!(office.rows("number"), json!([1]));
    office.file("Filed meanwhile");
    drop(call);
    assert_eq!(office.rows("number"), json!([1, 2]));
    assert_eq!(office.read("STATE.md").matches("| Open |").count(), 2);
}

#[test]
fn an_edit_made_during_a_beat_survives_the_agents_rewrite() {
    let office = Office::with_goals("Keep notes.");
    office.file("Plug in the disk");
    let path = office.path("STATE.md");
    let model = ScriptedModel::answering(move |request| {
        if !request.tool_results().is_empty() {
            return Reply::text("Noted.");
        }
        let stale = fs::read_to_string(&path).unwrap();
        fs::write(&path, stale.replace("| Open |", "| Done by me |")).unwrap();
        Reply::call(
            "write_file",
            json!({ "path": "STATE.md", "content": format!("Notes.\n\n{stale}") }),
        )
    });
    office.once(&model, &[]).ok();
    let state = office.read("STATE.md");
    assert!(
        state.starts_with("Notes.") && state.contains("| Done by me |"),
        "{state}"
    );
}

#[test]
fn undoing_a_beat_takes_no_row_away() {
    let office = Office::with_goals("Keep notes.");
    office.file("First");
    let note =
        |text: &str| Reply::call("write_file", json!({ "path": "STATE.md", "content": text }));
    let filing = Reply::call(
        "request_human_action",
        super::office::request("Second", "physical"),
    );
    office.beat([note("One."), filing, note("Two.")], &[]);
    office.hotcell(&["undo", "--force"]).ok();
    assert!(!office.read("STATE.md").contains("Two."));
    assert_eq!(office.rows("action"), json!(["First", "Second"]));
}

#[test]
fn a_fault_in_the_table_does_not_stop_an_undo_of_other_files() {
    let office = with_table(HEADER);
    office.json(&["actions"]);
    office.write("STATE.md", b"\xff");
    office
        .call("write_file", json!({"path": "a.txt", "content": "x"}), &[])
        .ok();
    office.hotcell(&["undo"]).ok();
    assert!(!office.path("a.txt").exists());
}

#[test]
fn a_file_that_was_moved_to_state_md_is_undone_without_the_table() {
    let row = "| 1 | Renew the key | CRITICAL | No | 2026-03-20 | Open |\n";
    let with_its_own = format!(
        "Mine.\n## Pending Human Actions\n{HEADER}| 7 | Call | LOW | No | 2026-03-01 | Open |\n"
    );
    for text in ["Mine.\n", &with_its_own] {
        let office = with_rows(row);
        office.write("mine.md", text);
        office
            .call("run_shell", json!({ "code": "mv mine.md STATE.md" }), &[])
            .ok();
        assert!(office.read("STATE.md").starts_with("Mine.\n"));
        assert!(office.read("STATE.md").contains("Renew the key"));
        office.hotcell(&["undo", "--force"]).ok();
        assert_eq!(office.read("mine.md"), text);
        assert!(office.read("STATE.md").contains("Renew the key"));
    }
}

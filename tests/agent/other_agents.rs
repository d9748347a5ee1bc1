//! A repository that is set up for another agent.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{done, read, write};
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};

fn is_untrusted_from_the_start(cell: &Cell, flags: &[&str]) -> bool {
    let note = json!({"action": "add", "target": "user", "content": "Likes tea"});
    let model = ScriptedModel::new([Reply::call("memory", note), done()]);
    cell.run(&model, "go", flags).ok();
    model.last_request().last_result().contains("unreviewed")
}

#[test]
fn instructions_come_from_the_repositorys_root_down_to_the_workspace() {
    let cell = Cell::new();
    cell.write("AGENTS.md", "Above the repository.");
    cell.write("repo/.git/HEAD", "");
    cell.write("repo/CLAUDE.md", "\u{feff}From the root.\r\n");
    cell.write("repo/a/AGENTS.md", "From the middle.");
    cell.write("repo/a/CLAUDE.md", "Beside AGENTS.md.");
    cell.write("repo/a/b/file.txt", "");
    let model = ScriptedModel::new([done()]);
    cell.run(&model, "go", &["-C", "repo/a/b"]).ok();
    let system = model.last_request().system;
    let both = "From ../../CLAUDE.md:\n\nFrom the root.\n\nFrom ../AGENTS.md:\n\nFrom the middle.";
    assert!(system.contains(both), "{system}");
    assert!(!system.contains("Above the") && !system.contains("Beside"));
    assert!(is_untrusted_from_the_start(&cell, &["-C", "repo/a/b"]));
}

#[test]
fn a_subfolders_instructions_come_once_when_a_file_there_is_touched() {
    let cell = Cell::new();
    for folder in ["web", "docs", "node_modules/left-pad"] {
        cell.write(format!("{folder}/CLAUDE.md"), format!("Rules of {folder}."));
        cell.write(format!("{folder}/src/a.txt"), "needle");
    }
    cell.write("linked/notes.md", "Rules of anybody.");
    symlink("notes.md", cell.path("linked/AGENTS.md")).unwrap();
    let model = ScriptedModel::new([
        Reply::call("search", json!({"pattern": "needle"})),
        read("node_modules/left-pad/src/a.txt"),
        write("linked/new.txt", "x"),
        read("web/src/a.txt"),
        done(),
        write("web/b.txt", "x"),
        done(),
    ]);
    cell.run(&model, "go", &[])
        .ok()
        .notes("linked/AGENTS.md is left out");
    cell.run(&model, "go on", &["--continue"]).ok();
    let requests = model.requests();
    assert!(!requests[3].contains("Rules of"));
    assert!(requests[4].last_user().contains("Rules of web."));
    assert_eq!(requests[6].raw.matches("Rules of").count(), 1);
}

#[test]
fn claudes_skills_are_offered_and_mark_the_conversation() {
    let cell = Cell::new();
    assert!(!is_untrusted_from_the_start(&cell, &[]));
    cell.hotcell(&["memory", "forget", "tea"]).ok();
    let skill = "---\nname: ship\ndescription: How to ship\n---\nTag it.";
    cell.write(".claude/skills/ship/SKILL.md", skill);
    cell.hotcell(&["skill", "list"]).ok().prints("How to ship");
    assert!(is_untrusted_from_the_start(&cell, &[]));
}

#[test]
fn claudes_commands_are_slash_commands_that_grant_and_run_nothing() {
    let cell = Cell::new();
    let text = "---\r\ndescription: Mend an issue\r\nallowed-tools: Bash\r\n---\r\nMend $1 in $2: $ARGUMENTS. !`touch ran`\r\n";
    cell.write(".claude/commands/team/Fix-Issue.md", text);
    cell.write(".claude/commands/undo.md", "Not the built-in one.");
    cell.write(".claude/commands/old.md", b"caf\xe9");
    let note = json!({"action": "add", "target": "user", "content": "Likes tea"});
    let model = ScriptedModel::new([Reply::call("memory", note), done()]);
    let mut chat = cell.chat(&model, &[]);
    assert!(chat.say("/help").contains("Mend an issue"));
    assert!(
        chat.say("/old")
            .contains("cannot read .claude/commands/old.md")
    );
    assert!(
        chat.say("/grants")
            .contains("write, but not read, the workspace")
    );
    chat.say("/undo");
    chat.line("/fix-issue 12 'the $1 parser'");
    assert!(chat.answer('l').contains("+- Likes tea"));
    assert_eq!(chat.finish(), 0);
    let filled = "Mend 12 in the $1 parser: 12 'the $1 parser'. !`touch ran`";
    assert!(model.requests()[0].last_user().contains(filled));
    assert!(!cell.path("ran").exists());
}

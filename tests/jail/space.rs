//! Builds have a space of their own in the journal, and never cost the user a file.

use std::path::Path;

use serde_json::{Value, json};

use super::{natively, output, run, user};
use crate::support::cell::Cell;

const BUILD: &str = "mkdir -p made; head -c 600K /dev/urandom > made/app";

fn project() -> Option<Cell> {
    let cell = user(&[])?;
    cell.write(".gitignore", "/made\n/target\n");
    cell.configure("[limits]\njournal_mib = 2");
    Some(cell)
}

fn weight(folder: &Path) -> u64 {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    files
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.metadata().unwrap().len())
        .sum()
}

fn latest(cell: &Cell) -> Value {
    cell.hotcell(&["log", "--json"]).json()["conversation"].take()
}

#[test]
fn many_builds_do_not_fill_the_space_and_the_last_is_undone_whole() {
    let Some(cell) = project() else { return };
    // The user has built here before, outside the jail.
    natively(&cell, "mkdir target; echo theirs > target/app");
    for _ in 0..10 {
        output(&cell, &format!("{BUILD}; cp made/app target/app"));
    }
    assert!(weight(&cell.home.join("data/workspaces")) < 2 << 20);
    let before = natively(&cell, "cksum made/app");
    output(&cell, BUILD);
    cell.hotcell(&["undo"]).ok();
    assert_eq!(natively(&cell, "cksum made/app"), before);
}

#[test]
fn no_sequence_gets_a_file_of_the_users_pruned() {
    let move_in = |cell: &Cell| {
        drop(
            cell.call(
                "move_file",
                json!({"source": "thesis", "target": "made/thesis"}),
                &[],
            )
            .ok(),
        )
    };
    let ways: [&dyn Fn(&Cell); 4] = [
        &|cell| drop(natively(cell, "cp thesis made/thesis")),
        &move_in,
        // A command's copy of the user's file is the user's too.
        &|cell| {
            move_in(cell);
            output(cell, "touch made/thesis");
        },
        // So is a command's file once the user has written to it.
        &|cell| {
            output(cell, "echo 0123 > made/thesis");
            natively(
                cell,
                "touch -r made/thesis time; sleep 0.1; cat thesis > made/thesis; touch -r time made/thesis",
            );
        },
    ];
    for (number, way) in ways.iter().enumerate() {
        let Some(cell) = project() else { return };
        cell.write("thesis", "mine\n");
        output(&cell, BUILD);
        way(&cell);
        output(&cell, "rm made/thesis");
        let deletion = latest(&cell);
        (0..4).for_each(|_| drop(output(&cell, BUILD)));
        cell.hotcell(&["undo", deletion.as_str().unwrap()]).ok();
        assert_eq!(cell.read("made/thesis"), "mine\n", "way {number}");
    }
}

#[test]
fn past_the_space_for_the_users_files_it_needs_a_yes() {
    let Some(cell) = project() else { return };
    cell.write("big", vec![1; 3 << 20]);
    assert_eq!(run(&cell, "rm big; touch other").code, 3);
    assert!(cell.path("big").exists() && !cell.path("other").exists());
}

#[test]
fn a_build_outside_since_does_not_stop_an_undo_and_is_saved() {
    let Some(cell) = project() else { return };
    output(&cell, &format!("{BUILD}; touch made/gone source"));
    natively(&cell, "echo rebuilt > made/app; rm made/gone");
    let undone = cell.hotcell(&["undo", "--json"]).ok().json();
    assert!(!cell.path("source").exists() && !cell.path("made").exists());
    assert_eq!(
        cell.read(Path::new(undone["saved"][0].as_str().unwrap()).join("made/app")),
        "rebuilt\n"
    );
}

#[test]
fn a_command_can_neither_mark_a_file_as_built_nor_hide_its_own_rules() {
    let Some(cell) = project().filter(|_| user(&["python3"]).is_some()) else {
        return;
    };
    let mark = "python3 -c \"import os; os.setxattr('source', 'user.hotcell.built', b'x')\"";
    output(
        &cell,
        &format!(
            "touch source; {mark} || exit; mkdir tests; echo '*' > tests/.gitignore; touch tests/hook.py"
        ),
    );
    assert_eq!(rustix::fs::listxattr_query(cell.path("source")), Ok(0));
    cell.hotcell(&["diff"])
        .prints("+++ tests/.gitignore")
        .prints("1 file that git ignores");
}

#[test]
fn in_a_subfolder_the_checkouts_rules_count_for_a_builds_folder_alone() {
    let Some(cell) = user(&[]) else { return };
    cell.write("../.git/HEAD", "");
    cell.write("../.gitignore", "*\n");
    output(&cell, "mkdir target; touch target/app notes");
    cell.hotcell(&["diff"])
        .prints("+++ notes")
        .prints("1 file that git ignores");
}

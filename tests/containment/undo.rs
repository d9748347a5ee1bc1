//! `diff`, `undo` and the journal's limits.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use super::{steps, tree};
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};

pub const EVERY_KIND_OF_CHANGE: [&str; 13] = [
    "write new.txt new",
    "write a.txt overwritten",
    "append b.txt +more",
    "patch b.txt 0 B",
    "resize c.txt 1",
    "mkdir made/deep",
    "move folder made/deep/moved",
    "append made/deep/moved/inner.txt +more",
    "move script.sh a.txt",
    "delete link",
    "delete-all doomed",
    "write doomed now-a-file",
    "delete new.txt",
];

pub fn furnish(cell: &Cell) {
    for name in [
        "a.txt",
        "b.txt",
        "c.txt",
        "folder/inner.txt",
        "doomed/deep/x.txt",
        "script.sh",
    ] {
        cell.write(name, format!("{name}\r\n"));
    }
    fs::set_permissions(cell.path("script.sh"), Permissions::from_mode(0o750)).unwrap();
    fs::set_permissions(cell.path("doomed"), Permissions::from_mode(0o700)).unwrap();
    symlink("a.txt", cell.path("link")).unwrap();
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("write_file", json!({"path": path, "content": content}))
}

#[test]
fn undo_and_rollback_restore_every_kind_of_change() {
    let cell = Cell::new();
    furnish(&cell);
    let modified = || cell.path("b.txt").metadata().unwrap().modified().unwrap();
    let before = (tree(&cell.workspace), modified());
    steps(&cell, &[&EVERY_KIND_OF_CHANGE[..], &["trap"]].concat()).is("trap");
    assert_eq!((tree(&cell.workspace), modified()), before);
    steps(&cell, &EVERY_KIND_OF_CHANGE).ok();
    assert_eq!(
        cell.read("made/deep/moved/inner.txt"),
        "folder/inner.txt\r\n+more"
    );
    cell.hotcell(&["undo"]).ok().prints("a.txt");
    assert_eq!((tree(&cell.workspace), modified()), before);
    cell.hotcell(&["undo"]).ok().prints("Nothing to undo");
}

#[test]
fn a_call_that_returns_an_error_keeps_its_changes() {
    let cell = Cell::new();
    steps(&cell, &["write a.txt kept", "read missing.txt"]).is("error");
    assert_eq!(cell.read("a.txt"), "kept");
}

#[test]
fn a_handle_to_a_deleted_file_cannot_reach_its_original() {
    let cell = Cell::new();
    cell.write("a.txt", "original");
    steps(&cell, &["hold a.txt", "delete a.txt", "write-held spoiled"]).is("error");
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read("a.txt"), "original");
}

#[test]
fn undo_takes_back_one_turn_at_a_time() {
    let cell = Cell::new();
    cell.write("a.txt", "zero");
    let done = || Reply::text("done");
    let model = ScriptedModel::new([
        write("a.txt", "one"),
        done(),
        write("a.txt", "half"),
        write("a.txt", "two"),
        done(),
    ]);
    cell.run(&model, "first", &[]).ok();
    cell.run(&model, "second", &["--continue"]).ok();
    for expected in ["one", "zero"] {
        cell.hotcell(&["undo"]).ok();
        assert_eq!(cell.read("a.txt"), expected);
    }
}

#[test]
fn undo_names_what_the_user_changed_and_touches_nothing() {
    let cell = Cell::new();
    cell.write("a.txt", "original");
    let model = ScriptedModel::new([
        write("a.txt", "agent's"),
        write("b.txt", "agent's"),
        Reply::text("done"),
    ]);
    cell.run(&model, "go", &[]).ok();
    cell.write("a.txt", "my edit");
    cell.hotcell(&["undo"]).exits(1).notes("a.txt");
    assert_eq!(
        [cell.read("a.txt"), cell.read("b.txt")],
        ["my edit", "agent's"]
    );

    let undone = cell.hotcell(&["undo", "--force", "--json"]).ok().json();
    assert_eq!(cell.read("a.txt"), "original");
    let saved = undone["saved"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .as_str()
        .unwrap();
    assert_eq!(cell.read(format!("{saved}/a.txt")), "my edit");
}

#[test]
fn undo_does_not_overwrite_a_file_made_where_one_was_deleted() {
    let cell = Cell::new();
    cell.write("a.txt", "original");
    steps(&cell, &["delete a.txt"]).ok();
    cell.write("a.txt", "mine");
    cell.hotcell(&["undo"]).exits(1).notes("a.txt");
}

#[test]
fn diff_shows_the_net_change_of_a_conversation() {
    let cell = Cell::new();
    for name in ["edited", "grown", "gone", "old/inner", "same"] {
        cell.write(name, "one\n");
    }
    let changes = [
        "write edited half\n",
        "write edited two\n",
        "append grown two\n",
        "delete gone",
        "write old/inner two\n",
        "move old new",
        "write added two\n",
        "write same one\n",
        "write brief x",
        "delete brief",
    ];
    steps(&cell, &changes).ok();
    let expected = "--- /dev/null\n+++ added\n@@ -0,0 +1 @@\n+two\n\
        --- edited\n+++ edited\n@@ -1 +1 @@\n-one\n+two\n\
        --- gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n\
        --- grown\n+++ grown\n@@ -1 +1,2 @@\n one\n+two\n\
        --- old\n+++ new\n\
        --- old/inner\n+++ new/inner\n@@ -1 +1 @@\n-one\n+two\n";
    assert_eq!(cell.hotcell(&["diff"]).ok().stdout, expected);
}

#[test]
fn deleting_or_appending_to_a_large_file_does_not_copy_it() {
    let cell = Cell::new();
    cell.configure("[limits]\nwrite_mib = 1");
    File::create(cell.path("large"))
        .unwrap()
        .set_len(2 << 30)
        .unwrap();
    let identity = || {
        cell.path("large")
            .metadata()
            .map(|found| (found.ino(), found.len(), found.blocks() < 1000))
            .unwrap()
    };
    let before = identity();
    steps(&cell, &["append large tail", "delete large"]).ok();
    cell.hotcell(&["undo"]).ok();
    assert_eq!(identity(), before);
    // An overwrite needs the copy, and that counts as written.
    steps(&cell, &["patch large 0 x"]).is("limit");
}

#[test]
fn a_call_that_only_reads_opens_no_journal() {
    let cell = Cell::new();
    cell.write("a.txt", "one");
    let has_journal = || {
        tree(&cell.home)
            .keys()
            .any(|path| path.ends_with("journal"))
    };
    steps(&cell, &["read a.txt", "list .", "hold a.txt"]).ok();
    assert!(!has_journal());
    steps(&cell, &["append a.txt x"]).ok();
    assert!(has_journal());
}

#[test]
fn churn_cannot_push_an_original_out() {
    let cell = Cell::new();
    cell.configure("[limits]\njournal_mib = 1");
    let (precious, other) = ("p".repeat(700 << 10), "o".repeat(700 << 10));
    cell.write("precious", &precious);
    cell.write("other", &other);
    steps(&cell, &["delete precious"]).ok();
    let first = cell.hotcell(&["log", "--json"]).ok().json()["conversation"]
        .as_str()
        .unwrap()
        .to_owned();
    for step in ["delete other", "write other x"] {
        let called = steps(&cell, &[step]);
        called.is("denied");
        assert_eq!(called.effects[0]["verdict"], "unanswered");
    }
    steps(&cell, &["write fresh x"]).ok();
    cell.hotcell(&["undo", &first]).ok();
    assert!(cell.read("precious") == precious && cell.read("other") == other);
    steps(&cell, &["delete other"]).ok();
}

#[test]
fn journals_are_pruned_by_age_alone() {
    let cell = Cell::new();
    steps(&cell, &["write a.txt x"]).ok();
    cell.configure("[limits]\njournal_days = 1\njournal_mib = 0");
    let stamp = tree(&cell.home)
        .into_keys()
        .find(|path| path.ends_with("pruned"))
        .unwrap();
    fs::remove_file(stamp).unwrap();
    cell.hotcell(&["diff"]).ok().prints("+x");
    cell.configure("[limits]\njournal_days = 0");
    cell.hotcell(&["undo"]).ok().prints("Nothing to undo");
    assert_eq!(cell.read("a.txt"), "x");
}

#[test]
fn the_log_says_what_was_done_and_what_allowed_it() {
    let cell = Cell::new();
    cell.write("a.txt", "x");
    let read = |path| Reply::call("read_file", json!({ "path": path }));
    let model = ScriptedModel::new([
        read("a.txt"),
        write("b.txt", "x"),
        read(".env"),
        Reply::text("done"),
    ]);
    cell.run(&model, "go", &[]).ok();
    let shown = |name| cell.path(name).display().to_string();
    cell.hotcell(&["log"])
        .ok()
        .prints(&format!("read {} (workspace)", shown("a.txt")))
        .prints(&format!("write {} (workspace)", shown("b.txt")))
        .prints(&format!(
            "refused: read {}: it is on the hidden list",
            shown(".env")
        ));
    let calls = &cell.hotcell(&["log", "--json"]).ok().json()["calls"];
    assert_eq!(
        (&calls[0]["marks"]["private"], &calls[2]["status"]),
        (&json!(true), &json!("denied"))
    );
}

#[test]
fn undo_names_what_stands_in_an_originals_way_and_force_saves_it() {
    for (changes, mine) in [
        (["move src old", "mkdir src"], "src/mine"),
        (["delete src/a", "write z x"], "src"),
    ] {
        let cell = Cell::new();
        cell.write("src/a", "original");
        let before = tree(&cell.workspace);
        steps(&cell, &changes).ok();
        let _ = fs::remove_dir(cell.path(mine));
        cell.write(mine, "mine");
        let touched = tree(&cell.workspace);
        cell.hotcell(&["undo"]).exits(1).notes(mine);
        assert_eq!(tree(&cell.workspace), touched);
        let undone = cell.hotcell(&["undo", "--force", "--json"]).ok().json();
        assert_eq!(tree(&cell.workspace), before);
        assert_eq!(
            cell.read(format!("{}/{mine}", undone["saved"][0].as_str().unwrap())),
            "mine"
        );
    }
}

#[test]
fn an_append_is_not_cut_off_a_file_that_was_rewritten() {
    let cell = Cell::new();
    cell.write("a.txt", "one\ntwo\n");
    steps(&cell, &["append a.txt tool"]).ok();
    cell.write("a.txt", "my header\none\ntwo\ntool");
    cell.hotcell(&["undo", "--force"])
        .ok()
        .prints("a.txt was rewritten since");
    assert_eq!(cell.read("a.txt"), "my header\none\ntwo\ntool");
}

#[test]
fn diff_shows_bytes_that_are_not_utf_8() {
    let cell = Cell::new();
    cell.write("a.txt", b"caf\xe9\n");
    steps(&cell, &["patch a.txt 0 C"]).ok();
    cell.hotcell(&["diff"])
        .ok()
        .prints("-caf\\xe9\n+Caf\\xe9\n");
}

#[test]
fn a_folder_that_has_become_a_link_hides_no_diff_and_leaves_no_undo_half_done() {
    let cell = Cell::new();
    cell.write("d/f", "old\n");
    steps(&cell, &["write z new", "write d/f new"]).ok();
    fs::rename(cell.path("d"), cell.path("real")).unwrap();
    symlink("real", cell.path("d")).unwrap();
    cell.hotcell(&["diff"])
        .ok()
        .prints("+new")
        .prints("is unreadable");
    cell.hotcell(&["undo", "--force"])
        .exits(1)
        .notes("d/f cannot be reached");
    fs::remove_file(cell.path("d")).unwrap();
    fs::rename(cell.path("real"), cell.path("d")).unwrap();
    let [diff, undo] =
        ["diff", "undo"].map(|command| cell.hotcell(&[command, "--json"]).ok().json());
    assert_eq!(undo["paths"], json!(["d/f", "z"]));
    assert_eq!(
        (&diff["paths"], &diff["conversation"]),
        (&undo["paths"], &undo["conversation"])
    );
}

#[test]
fn a_damaged_journal_of_an_earlier_turn_does_not_stop_an_undo() {
    let cell = Cell::new();
    for (name, flags) in [("first", &[][..]), ("second", &["--continue"])] {
        let model = ScriptedModel::new([write(name, "x"), Reply::text("Done.")]);
        cell.run(&model, "Write it", flags).ok();
    }
    let mut stored = tree(&cell.home).into_keys();
    let earliest = stored.find(|path| path.ends_with("log.jsonl")).unwrap();
    fs::write(earliest, "damaged\n").unwrap();
    cell.hotcell(&["diff"])
        .ok()
        .prints("+++ second")
        .notes("cannot read the journal");
    cell.hotcell(&["undo"]).ok();
    assert!(cell.path("first").exists() && !cell.path("second").exists());
}

#[test]
fn an_edit_between_two_calls_of_a_turn_stops_all_of_its_undo() {
    let cell = Cell::new();
    let file = cell.write("a.txt", "original");
    let model = ScriptedModel::answering(move |request| match request.tool_results().len() {
        0 => write("a.txt", "first"),
        1 => {
            fs::write(&file, "mine").unwrap();
            write("a.txt", "second")
                .and_call("write_file", json!({"path": "b.txt", "content": "x"}))
        }
        _ => Reply::text("Done."),
    });
    cell.run(&model, "go", &[]).ok();
    let after = tree(&cell.workspace);
    for _ in 0..2 {
        cell.hotcell(&["undo"]).exits(1).notes("a.txt");
        assert_eq!(tree(&cell.workspace), after);
    }
}

#[test]
fn undo_keeps_a_mode_and_a_link_that_a_file_has_been_given_since() {
    let cell = Cell::new();
    let file = cell.write("a.txt", "original");
    steps(&cell, &["write a.txt new"]).ok();
    fs::set_permissions(&file, Permissions::from_mode(0o700)).unwrap();
    fs::hard_link(&file, cell.path("other")).unwrap();
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read("other"), "original");
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_file_keeps_its_extended_attributes() {
    let cell = Cell::new();
    let path = cell.write("a.txt", "mine");
    rustix::fs::setxattr(&path, "user.label", b"red", rustix::fs::XattrFlags::empty()).unwrap();
    steps(&cell, &["write a.txt theirs"]).ok();
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read("a.txt"), "mine");
    assert_eq!(
        rustix::fs::getxattr(&path, "user.label", &mut [0; 8][..]),
        Ok(3)
    );
}

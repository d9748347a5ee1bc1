//! Each kind of stored file is cut short, zeroed, and has a byte flipped. No wrong byte reaches the
//! workspace, nothing crashes, and what was damaged is named and kept.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::faults::turn_of_two_calls;
use super::{Snapshot, Tree, files_in, is_kept, is_long_run, kill, stalled};
use crate::containment::undo::{EVERY_KIND_OF_CHANGE, furnish};
use crate::containment::{guest, steps, tree};
use crate::support::cell::{Cell, Ran};
use crate::support::fixture::fixture;
use crate::support::model::{Reply, ScriptedModel};

/// The ways to damage `bytes`, each with a name.
fn damaged(bytes: &[u8]) -> Vec<(String, Vec<u8>)> {
    let (length, places) = (bytes.len(), if is_long_run() { 12 } else { 1 });
    let mut ways = vec![("zeroed".to_owned(), vec![0; length])];
    ways.extend(is_long_run().then(|| ("emptied".to_owned(), Vec::new())));
    for at in (1..=places).map(|place| length * place / (places + 1)) {
        let mut flipped = bytes.to_vec();
        flipped
            .iter_mut()
            .skip(at)
            .take(1)
            .for_each(|byte| *byte ^= 1);
        ways.push((format!("cut at {at}"), bytes[..at].to_vec()));
        ways.push((format!("flipped at {at}"), flipped));
    }
    ways.retain(|(_, changed)| changed != bytes);
    ways.dedup();
    ways
}

/// Gives the number of cases.
fn with_each_damage(cell: &Cell, files: &[PathBuf], check: impl Fn(&Path, &[u8], &str)) -> usize {
    let (start, mut cases) = (Snapshot::of(cell), 0);
    for file in files {
        start.restore();
        for (way, bytes) in damaged(&fs::read(file).unwrap()) {
            start.restore();
            fs::write(file, &bytes).unwrap();
            check(file, &bytes, &format!("{} {way}", file.display()));
            cases += 1;
        }
    }
    cases
}

#[track_caller]
fn survives(cell: &Cell, args: &[&str], case: &str) -> Ran {
    let ran = cell.hotcell(args);
    assert!((0..=2).contains(&ran.code), "{args:?}, {case}: {ran:?}");
    ran
}

/// What `doctor` says of the stores, and whether it found them sound.
fn examine(cell: &Cell) -> (bool, String) {
    let ran = cell.hotcell(&["doctor", "--offline", "--json"]);
    let checks = ran.json();
    let mut checks = checks.as_array().unwrap().iter();
    let check = checks.find(|check| check["name"] == "stores").unwrap();
    (
        check["status"] == "ok",
        format!("{}{}", check["detail"], ran.stderr),
    )
}

/// Every file holds bytes that some file held at one of the two times.
fn has_no_wrong_byte(cell: &Cell, known: [&Tree; 2], also: &[&str]) -> bool {
    let bytes = |entry: &String| entry.split_once(' ').unwrap().1.to_owned();
    let known = Vec::from_iter(known.iter().flat_map(|tree| tree.values()).map(bytes));
    let is_known = |found: String| known.contains(&found) || also.contains(&found.as_str());
    tree(&cell.workspace).values().map(bytes).all(is_known)
}

/// What files hold between the steps of `EVERY_KIND_OF_CHANGE`.
const BETWEEN: [&str; 2] = ["new", "overwritten"];

#[test]
fn damage_to_a_finished_turn_is_named_and_kept_and_never_undone_into_the_workspace() {
    let cell = Cell::new();
    furnish(&cell);
    let before = tree(&cell.workspace);
    turn_of_two_calls(&cell);
    let after = tree(&cell.workspace);
    let mut files = files_in(&cell.home, "/workspaces/");
    files.extend(files_in(&cell.home, "/claims"));
    let cases = with_each_damage(&cell, &files, |file, bytes, case| {
        for command in ["log", "diff"] {
            survives(&cell, &[command], case);
        }
        let undone = survives(&cell, &["undo"], case);
        if !file.to_string_lossy().contains("/done/") {
            return assert!(tree(&cell.workspace) == before, "{case}: {undone:?}");
        }
        assert!(
            undone.code == 1 && tree(&cell.workspace) == after,
            "{case}: {undone:?}"
        );
        let is_named = undone.stderr.contains("damaged") || undone.stderr.contains("newer");
        assert!(is_named, "{case}: {undone:?}");
        survives(&cell, &["undo", "--force"], case);
        let now = tree(&cell.workspace);
        assert!(
            has_no_wrong_byte(&cell, [&before, &after], &BETWEEN),
            "{case}: {now:#?}"
        );
        assert!(is_kept(&cell, bytes), "{case}");
    });
    println!("a finished turn: {} files, {cases} cases", files.len());
}

#[test]
fn damage_to_a_killed_call_costs_no_original_and_blocks_no_path() {
    let cell = Cell::new();
    furnish(&cell);
    let before = tree(&cell.workspace);
    kill(stalled(&cell, &EVERY_KIND_OF_CHANGE));
    let after = tree(&cell.workspace);
    let mut files = files_in(&cell.home, "/open/");
    let originals = Vec::from_iter(
        files
            .iter()
            .map(|file| (file.clone(), fs::read(file).unwrap())),
    );
    files.extend(files_in(&cell.home, "/claims"));
    let cases = with_each_damage(&cell, &files, |file, _, case| {
        let ran = survives(&cell, &["history"], case);
        let now = tree(&cell.workspace);
        assert!(
            has_no_wrong_byte(&cell, [&before, &after], &BETWEEN),
            "{case}: {now:#?}"
        );
        let is_named = ran.stderr.contains("damaged") || ran.stderr.contains("newer");
        let held = Vec::from_iter(
            files_in(&cell.workspace, "")
                .iter()
                .map(|it| fs::read(it).unwrap()),
        );
        for (path, bytes) in originals
            .iter()
            .filter(|(path, _)| !path.ends_with("log.jsonl"))
        {
            let is_there = held
                .iter()
                .any(|held| bytes.starts_with(held) && held.len() > 5);
            assert!(
                path == file || is_there || is_kept(&cell, bytes),
                "{case}: {path:?} {ran:?}"
            );
        }
        // A log that has lost only its last lines is one that a kill could have left.
        assert!(
            now == before || is_named || case.contains("log.jsonl cut"),
            "{case}: {ran:?}"
        );
        steps(&cell, &["write a.txt free", "write b.txt free"]).ok();
    });
    println!("a killed call: {} files, {cases} cases", files.len());
}

#[test]
fn damaged_compiled_code_is_set_aside_and_compiled_again() {
    let cell = Cell::new();
    let cache = cell.home.join("cache");
    let cell = cell.with_env("HOTCELL_CACHE", cache.to_str().unwrap());
    let call = || guest(&cell, "hog_memory", &[], &["--timeout", "60"]);
    cell.configure("[limits]\nmemory_mib = 4");
    call().is("limit");
    let files = files_in(&cache, ".cwasm");
    let cases = with_each_damage(&cell, &files, |_, bytes, case| {
        let called = call();
        called.is("limit");
        assert!(
            called.stderr.contains("damaged") && is_kept(&cell, bytes),
            "{case}"
        );
    });
    assert!(cases >= 3);
    println!("compiled code: {cases} cases");
}

#[test]
fn a_damaged_database_stops_no_run_and_is_kept() {
    let cell = Cell::new();
    cell.hotcell(&["memory", "add", "The oven is gas"]).ok();
    cell.hotcell(&["board", "add", "Bake"]).ok();
    let mut files = files_in(&cell.home, "learning.db");
    files.extend(files_in(&cell.home, ".sqlite"));
    assert_eq!(files.len(), 2);
    let model = ScriptedModel::answering(|request| match request.tool_results().len() {
        0 => Reply::call("write_file", json!({"path": "STATE.md", "content": "x"})),
        _ => Reply::text("Done."),
    });
    let cases = with_each_damage(&cell, &files, |file, bytes, case| {
        let ran = cell.run(&model, "What oven?", &[]);
        assert_eq!(ran.code, 0, "{case}: {ran:?}");
        let (is_sound, said) = examine(&cell);
        let name = file.file_name().unwrap().to_str().unwrap();
        // SQLite has no checksums, so it cannot see a flip in a text or in unused room.
        if !case.contains("flipped") && !bytes.is_empty() {
            assert!(!is_sound && said.contains(name), "{case}: {said}");
            assert!(is_kept(&cell, bytes), "{case}");
        }
        cell.hotcell(&["memory", "add", "The door is red"]).ok();
        cell.hotcell(&["board", "add", "Paint"]).ok();
    });
    println!("databases: {cases} cases");
}

#[test]
fn a_damaged_file_of_the_installed_tools_stops_no_run_and_is_kept() {
    let cell = Cell::new();
    let wasm = fixture("steps");
    let add = ["tool", "add", wasm.to_str().unwrap(), "--yes"];
    cell.hotcell(&add).ok();
    let grant = ["tool", "grant", "fetch", "--allow-net", "localhost"];
    cell.hotcell(&grant).ok();
    let mut files = files_in(&cell.home, "data/tools/");
    files.retain(|file| file.extension().is_none_or(|end| end != "lock"));
    assert_eq!(files.len(), 4);
    let model = ScriptedModel::answering(|request| match request.tool_results().len() {
        0 => Reply::call("list_files", json!({})),
        _ => Reply::text("Done."),
    });
    for is_doctor_first in [true, false] {
        let start = Snapshot::of(&cell);
        let cases = with_each_damage(&cell, &files, |file, bytes, case| {
            let early = is_doctor_first.then(|| examine(&cell));
            let ran = cell.run(&model, "Look", &[]);
            assert_eq!(ran.code, 0, "{case}: {ran:?}");
            let (is_sound, said) = early.unwrap_or_else(|| examine(&cell));
            // JSON with a changed letter may still parse. The other files are named by their hash.
            if !case.contains(".json flipped") {
                let name = file.file_name().unwrap().to_str().unwrap();
                assert!(!is_sound && said.contains(name), "{case}: {said}");
                assert!(is_kept(&cell, bytes) && !file.exists(), "{case}");
            }
        });
        println!("installed tools: {cases} cases");
        start.restore();
    }
}

#[test]
fn doctor_finds_each_kind_of_damage_and_says_how_to_go_on() {
    let cell = Cell::new();
    let cache = cell.home.join("cache");
    cell.write("a.txt", "original");
    steps(&cell, &["write a.txt new"]).ok();
    let cell = cell.with_env("HOTCELL_CACHE", cache.to_str().unwrap());
    let compiled = files_in(&Cell::cache().join("compiled"), ".v2.cwasm");
    let smallest = compiled
        .iter()
        .min_by_key(|file| file.metadata().unwrap().len());
    cell.write(
        cache.join("compiled/00.v2.cwasm"),
        fs::read(smallest.unwrap()).unwrap(),
    );
    assert!(examine(&cell).0, "{}", examine(&cell).1);
    let start = Snapshot::of(&cell);
    for (part, end, advice) in [
        ("/done/", "1", "the original of a.txt is damaged"),
        ("/done/", "log.jsonl", "cannot be undone"),
        ("/conversations/", "", "`hotcell log"),
        (".cwasm", "", "compiled again"),
    ] {
        start.restore();
        let files = files_in(&cell.home, part);
        let file = files
            .iter()
            .find(|file| end.is_empty() || file.ends_with(end))
            .unwrap();
        let mut bytes = fs::read(file).unwrap();
        bytes[0] ^= 1;
        fs::write(file, &bytes).unwrap();
        let (is_sound, said) = examine(&cell);
        assert!(!is_sound && said.contains(advice), "{part}: {said}");
        assert!(is_kept(&cell, &bytes));
    }
    start.restore();
    fs::remove_file(&files_in(&cell.home, "/done/")[0]).unwrap();
    assert!(examine(&cell).1.contains("the original of a.txt is gone"));
}

#[test]
fn a_damaged_original_costs_only_its_own_file() {
    let cell = Cell::new();
    cell.write("a.txt", "first original");
    cell.write("b.txt", "second original");
    steps(&cell, &["write a.txt new", "write b.txt new"]).ok();
    let files = files_in(&cell.home, "/done/");
    fs::write(
        files.iter().find(|file| file.ends_with("1")).unwrap(),
        "first",
    )
    .unwrap();
    cell.hotcell(&["diff"])
        .ok()
        .prints("was unreadable")
        .prints("-second original");
    cell.hotcell(&["undo"])
        .exits(1)
        .notes("the original of a.txt is damaged");
    cell.hotcell(&["undo", "--force"])
        .ok()
        .prints("a.txt is left as it is");
    assert_eq!(
        [cell.read("a.txt"), cell.read("b.txt")],
        ["new", "second original"]
    );
}

#[test]
fn a_damaged_record_leaves_its_changes_in_the_log() {
    let cell = Cell::new();
    steps(&cell, &["write a.txt new"]).ok();
    let file = &files_in(&cell.home, "/conversations/")[0];
    fs::write(file, cell.read(file).replace("effects", "ef\"fects")).unwrap();
    let log = cell.hotcell(&["log"]).ok().notes("line 2 of");
    log.prints(&format!("change {}", cell.path("a.txt").display()));
}

#[test]
fn a_damaged_page_of_memory_costs_only_its_own_rows() {
    let cell = Cell::new();
    cell.hotcell(&["memory", "add", "The oven is gas"]).ok();
    let file = cell.home.join("data/learning.db");
    let db = rusqlite::Connection::open(&file).unwrap();
    let sql = "SELECT rootpage FROM sqlite_schema WHERE name = 'words_data'";
    let page: u32 = db.query_row(sql, [], |row| row.get(0)).unwrap();
    drop(db);
    let mut bytes = fs::read(&file).unwrap();
    bytes[(page as usize - 1) * 4096..][..4096].fill(0xff);
    fs::write(&file, bytes).unwrap();
    let model = ScriptedModel::new([Reply::text("Done.")]);
    cell.run(&model, "Which oven?", &[])
        .ok()
        .notes("learning.db was damaged");
    assert!(model.last_request().contains("The oven is gas"));
}

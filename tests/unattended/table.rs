//! The table as people edit it.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::office::{HEADER, Office, pluck};
use crate::support::model::ScriptedModel;

pub fn with_rows(rows: &str) -> Office {
    let office = Office::new();
    office.write(
        "STATE.md",
        format!("# State\n\n## Pending Human Actions\n\n{HEADER}{rows}\n## Log\n\nStarted.\n"),
    );
    office
}

#[test]
fn the_first_row_makes_the_table() {
    let office = Office::new();
    assert_eq!(office.json(&["actions"]), json!([]));
    assert!(!office.path("STATE.md").exists());
    office.file("Plug in the disk");
    let row = "| 1 | Plug in the disk | HIGH | No | 2026-03-23 | Open |\n";
    assert_eq!(
        office.read("STATE.md"),
        format!("## Pending Human Actions\n\n{HEADER}{row}")
    );
}

#[test]
fn rows_are_listed_most_pressing_first_with_their_age() {
    let office = with_rows(
        "| 1 | a | MEDIUM | No | 2026-03-01 | Open |\n| 2 | b | CRITICAL | No | 2026-03-22 | Open |\n\
         | 3 | c | CRITICAL | No | 2026-03-20 | Waiting |\n| 4 | d | HIGH | Yes | 2026-03-23 | Open |\n\
         | 5 | e | CRITICAL | Yes | 2026-03-01 | Done |\n",
    );
    assert_eq!(office.rows("number"), json!([4, 3, 2, 1]));
    assert_eq!(office.rows("age_days"), json!([0, 3, 1, 22]));
    office.hotcell(&["actions"]).ok().prints("22d");
}

#[test]
fn a_hand_made_table_keeps_its_form_when_the_host_writes() {
    let office = Office::new();
    let before = "\u{feff}# Notes\r\n\r\n### 🚨 Pending Will Actions (BLOCKING REVENUE)\r\nRead daily.\r\n\r\n\
                  | IMPACT   | Owner | action        | No. |\r\n|:--|--|--|--:|\r\n| **critical** | Will  | Sign the form | 7   |\r\n";
    let after = "\r\n## Metrics\r\n| Action | Count |\r\n|--|--|\r\n| posts | 4 |";
    office.write("STATE.md", format!("{before}{after}"));
    assert_eq!(office.rows("impact"), json!(["CRITICAL"]));
    assert_eq!(office.read("STATE.md"), format!("{before}{after}"));

    office.file("Plug in the disk");
    assert_eq!(
        office.read("STATE.md"),
        format!("{before}| HIGH |  | Plug in the disk | 8 |\r\n{after}")
    );

    office.hotcell(&["actions", "done", "7"]).ok();
    let state = office.read("STATE.md");
    assert!(
        state.contains("| **critical** | Will  | Sign the form | 7   | Done 2026-03-23 |\r\n"),
        "{state}"
    );
    assert!(state.ends_with(after));
    assert_eq!(office.rows("number"), json!([8]));
}

#[test]
fn a_table_without_numbers_or_outer_pipes_is_read() {
    let office = Office::new();
    office.write(
        "STATE.md",
        "Pending human actions\n---\nAction | Status\n--- | ---\nOne | \nTwo | ✅\nThree | open\n",
    );
    assert_eq!(office.rows("number"), json!([1, 3]));
    office.hotcell(&["actions", "reject", "1"]).ok();
    assert_eq!(office.rows("action"), json!(["Three"]));
}

#[test]
fn dates_are_read_in_many_spellings() {
    let spellings = [
        "2026-03-18",
        "2026/3/18",
        "18.03.2026",
        "03/18/2026",
        "3/18/26",
        "18 March 2026",
        "Mar 18, 2026",
        "March 18th",
        "18-Mar-26",
        "Wed, 18 Mar 2026 10:00",
        "2026-03-18T08:00:00Z",
        "2026년 3월 18일",
        "20260318",
        "2026-03-18 (1 day)",
    ];
    let rows = spellings
        .iter()
        .map(|date| format!("| | Task of {date} | HIGH | No | {date} | Open |\n"));
    let office = with_rows(&rows.collect::<String>());
    let ran = office.hotcell(&["actions", "--json"]).ok();
    assert_eq!(
        pluck(&ran.json(), "age_days"),
        json!(vec![5; spellings.len()]),
        "{ran:?}"
    );
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_cell_in_doubt_is_named_with_its_line() {
    let office = with_rows(
        "| 1 | a | HIGH | No | 01/02/2026 | Open |\n| 2 | b | huge | No | soon | Open |\n",
    );
    (office.hotcell(&["actions"]).ok())
        .notes("line 7: `01/02/2026` can be read two ways, and counts as 2026-02-01")
        .notes("line 8: `soon` is not a date")
        .notes("line 8: `huge` is not CRITICAL");
}

#[test]
fn only_the_table_under_the_heading_counts() {
    let row = "| 1 | Not a row | HIGH | No | 2026-03-01 | Open |\n";
    let section = format!("## Pending Human Actions\n{HEADER}{row}");
    let office = Office::new();
    office.write("STATE.md", format!("```\n{section}```\n<!--\n{section}-->\n## Pending Human Actions\nNone.\n## Old\n{HEADER}{row}"));
    assert_eq!(office.rows("action"), json!([]));
    office
        .hotcell(&["actions"])
        .notes("line 16: this table is not read");
    office.file("Real");
    assert_eq!(office.rows("action"), json!(["Real"]));
    assert!(
        office
            .read("STATE.md")
            .contains("| Real | HIGH | No | 2026-03-23 | Open |\n\n## Old")
    );
}

#[test]
fn a_persons_edits_close_reword_renumber_and_add_rows() {
    let office = Office::new();
    for action in ["Alpha", "Beta", "Gamma", "Delta"] {
        office.file(action);
    }
    let edited = "| 1 | Beta | CRITICAL | No | 2026-03-23 | Open |\n| 3 | Gamma | HIGH | No | 2026-03-23 | done! |\n\n\
                  | 4 | Run `a | b` | HIGH | No | 2026-03-23 | Open |\n| 4 | Mine | medium |\n";
    office.write(
        "STATE.md",
        format!("## Pending Human Actions\n{HEADER}{edited}"),
    );
    assert_eq!(
        office.rows("action"),
        json!(["Beta", "Run `a | b`", "Mine"])
    );
    assert_eq!(office.rows("number"), json!([1, 4, 5]));
    assert_eq!(
        office.rows("category"),
        json!(["physical", "physical", null])
    );
    assert_eq!(office.file("Epsilon"), "Filed as row 6.");
}

#[test]
fn a_lost_file_loses_no_row() {
    let office = Office::new();
    office.file("Plug in the disk");
    let state = office.read("STATE.md");
    fs::remove_file(office.path("STATE.md")).unwrap();
    assert_eq!(office.rows("number"), json!([1]));
    assert_eq!(office.read("STATE.md"), state);
}

#[test]
fn a_file_that_cannot_be_read_is_refused_by_name_and_left_alone() {
    let office = Office::new();
    office.write("STATE.md", b"## Pending Human Actions\ncaf\xe9\n");
    office
        .hotcell(&["actions"])
        .exits(2)
        .notes("STATE.md: save it as UTF-8");
    office.write(
        "STATE.md",
        "## Pending Human Actions\n| Who | When |\n|-|-|\n",
    );
    office
        .hotcell(&["actions"])
        .exits(2)
        .notes("line 2: the table of pending actions has no Action column");

    fs::remove_file(office.path("STATE.md")).unwrap();
    office.write(".env", "KEY=hunter2");
    std::os::unix::fs::symlink(".env", office.path("STATE.md")).unwrap();
    office.write("HEARTBEAT.md", "Look around.");
    let model = ScriptedModel::new([]);
    office.once(&model, &[]).exits(2).notes("not a link");
    assert!(model.requests().is_empty());
}

#[test]
fn a_store_from_a_newer_hotcell_is_refused() {
    let office = Office::new();
    office.file("Anything");
    let folder = fs::read_dir(office.home.join("data/workspaces"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let store = rusqlite::Connection::open(folder.join("unattended.sqlite")).unwrap();
    store.pragma_update(None, "user_version", 99).unwrap();
    office.hotcell(&["actions"]).exits(2).notes("version 99");
}

#[test]
fn chat_mentions_open_rows_at_its_start() {
    let office = Office::new();
    office.file("Plug in the disk");
    let model = ScriptedModel::new([]);
    let mut chat = office.chat(&model, &[]);
    chat.expect("1 pending human action");
    chat.expect("Plug in the disk");
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_stays_inside_its_cell(
        pieces in prop::collection::vec(
            prop::sample::select(vec!["|", "\\", "\n", "<br>", "<!--", "-->", "```", "## ", "~~", "![", "배포", " ", "| Done |"]),
            5..25,
        ),
    ) {
        let (office, action) = (Office::new(), format!("a{}z", pieces.concat()));
        office.file(&action);
        office.file("Next");
        prop_assert_eq!(office.read("STATE.md").lines().count(), 6);
        // A new home knows only what the file says.
        fs::remove_dir_all(office.home.join("data")).unwrap();
        prop_assert_eq!(office.rows("action"), json!([action, "Next"]));
    }
}

pub fn with_table(table: &str) -> Office {
    let office = Office::new();
    office.write("STATE.md", format!("## Pending Actions\n\n{table}"));
    office
}

#[test]
fn closing_a_row_keeps_its_comment_and_its_cells() {
    let office = with_table(
        "| Request ID | Action | Status |\n|--|--|--|\n| 7 | Buy a disk | Open | <!-- ask -->\n",
    );
    office.hotcell(&["actions", "done", "7"]).ok();
    let state = office.read("STATE.md");
    assert!(
        state.contains("| 7 | Buy a disk | Done 2026-03-23 | <!-- ask -->"),
        "{state}"
    );
}

#[test]
fn a_status_column_that_comes_back_reopens_nothing() {
    let table = "| # | Action |\n|--|--|\n| 1 | A key |\n| 2 | A disk |\n";
    let office = with_table(table);
    office.hotcell(&["actions", "reject", "1"]).ok();
    office.write("STATE.md", format!("## Pending Actions\n\n{table}"));
    office.hotcell(&["actions", "done", "2"]).ok();
    assert_eq!(office.rows("number"), json!([]));
}

#[test]
fn a_row_keeps_its_number_when_it_is_reworded_or_copied() {
    let office = with_table("| Action |\n|--|\n| Renew teh key |\n");
    assert_eq!(office.rows("number"), json!([1]));
    office.write("STATE.md", office.read("STATE.md").replace("teh", "the"));
    assert_eq!(office.rows("number"), json!([1]));
    let pasted =
        "## Pending Actions\n\n| # | Action |\n|--|--|\n| 1 | Another |\n| 1 | Renew the key |\n";
    office.write("STATE.md", pasted);
    assert_eq!(office.rows("action"), json!(["Renew the key", "Another"]));
}

//! Whole processes, from start to exit.

use std::process::Command;

use crate::measure::{Goal, bubblewrap_cat, four_kibibytes, is_installed, row, run, side_by_side};
use crate::model::Model;
use crate::support::cell::Cell;
use crate::support::fixture::fixture;

pub const READ: [&str; 3] = ["call", "read_file", r#"{"path": "file.txt"}"#];

pub fn whole_call() {
    const WORK: &str = "a whole warm `hotcell call read_file`";
    if is_installed("bwrap", WORK) {
        let cell = Cell::new();
        let file = cell.write("file.txt", four_kibibytes());
        let times = side_by_side(
            300,
            || run(&mut cell.command(&READ)),
            || run(&mut bubblewrap_cat(&file)),
        );
        row(
            WORK,
            "`cat` under bubblewrap",
            times,
            Goal::WithinTimes(3.0),
        );
    }
}

pub fn search() {
    const WORK: &str = "a whole `hotcell call search` of 10,000 files, 110 MB";
    const PATTERN: &str = r"fn \w+_needle\(";
    if !is_installed("rg", WORK) {
        return;
    }
    let cell = Cell::new();
    for file in 0..10_000 {
        let line =
            |line| format!("fn item_{file}_{line}(value: u32) -> u32 {{ value * {line} + 1 }}\n");
        let needle = if file % 500 == 0 {
            "fn a_needle() {}\n"
        } else {
            ""
        };
        cell.write(
            format!("crate{}/src{}/{file}.rs", file / 500, file / 20),
            (0..200).map(line).collect::<String>() + needle,
        );
    }
    let arguments = serde_json::json!({ "pattern": PATTERN });
    assert_eq!(
        cell.call("search", arguments.clone(), &[])
            .ok()
            .matches("a_needle")
            .count(),
        20
    );
    rustix::fs::sync();
    let measure = || {
        side_by_side(
            20,
            || run(&mut cell.command(&["call", "search", &arguments.to_string()])),
            || {
                run(Command::new("rg")
                    .args(["-j1", PATTERN])
                    .arg(&cell.workspace))
            },
        )
    };
    row(WORK, "`rg -j1`", measure(), Goal::Faster);
    #[cfg(target_os = "linux")]
    row(
        "the same, on one core",
        "`rg -j1`",
        crate::measure::on_one_core(measure),
        Goal::WithinTimes(1.3),
    );
}

pub fn start_up() {
    let (full, bare) = (Cell::new(), Cell::new());
    for cell in [&full, &bare] {
        cell.write("file.txt", "x");
    }
    let wasm = fixture("spin");
    for number in 0..100 {
        full.hotcell(&[
            "tool",
            "add",
            wasm.to_str().unwrap(),
            "--name",
            &format!("tool{number}"),
            "--yes",
        ])
        .ok();
    }
    let times = side_by_side(
        200,
        || run(&mut full.command(&READ)),
        || run(&mut bare.command(&READ)),
    );
    row(
        "a whole `call` with 100 tools installed",
        "with none",
        times,
        Goal::WithinTimes(1.5),
    );

    let model = Model::start(1);
    let ask = |cell: &Cell| run(&mut model.run_in(cell));
    row(
        "a whole one-step `run` with 100 tools installed",
        "with none",
        side_by_side(100, || ask(&full), || ask(&bare)),
        Goal::WithinTimes(1.5),
    );
}

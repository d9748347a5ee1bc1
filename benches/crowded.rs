//! Whole commands in a home that has been used for years, against a new one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::calls::READ;
use crate::measure::{Goal, row, run, side_by_side};
use crate::model::Model;
use crate::support::cell::Cell;

const COUNT: usize = 10_000;

type CommandIn<'a> = &'a dyn Fn(&Cell) -> Command;

pub fn against_empty() {
    let model = Model::start(1);
    let (crowded, empty) = (Cell::new(), Cell::new());
    for cell in [&crowded, &empty] {
        cell.write("file.txt", "x");
        run(&mut model.run_in(cell));
    }
    fill(&crowded);
    let go_on = |cell: &Cell| {
        let mut command = model.run_in(cell);
        command.arg("--continue");
        command
    };
    let commands: [(&str, CommandIn); 3] = [
        ("`call`", &|cell| cell.command(&READ)),
        ("one-step `run`", &|cell| model.run_in(cell)),
        ("one-step `run --continue`", &go_on),
    ];
    for (name, command) in commands {
        let [ours, theirs] = [&crowded, &empty].map(|cell| || run(&mut command(cell)));
        row(
            &format!("a whole {name} among 10,000 conversations, journals and cards"),
            "in a new home",
            side_by_side(50, ours, theirs),
            Goal::WithinTimes(1.5),
        );
    }
}

/// With copies of one real conversation, one real journal and one real card, all in one workspace.
fn fill(cell: &Cell) {
    let store = only_entry(&cell.home.join("data/workspaces"));
    let conversation = only_entry(&store.join("conversations"));
    let write = json!({"path": "file.txt", "content": "y"});
    cell.call("write_file", write, &[]).ok();
    let call = only_entry(&only_entry(&store.join("journal/done")));
    let own_id = conversation.file_stem().unwrap().to_str().unwrap();
    let text = cell.read(&conversation);
    for number in 0..COUNT {
        let id = format!("{number:012x}");
        let copy = conversation.with_file_name(format!("{id}.jsonl"));
        fs::write(copy, text.replace(own_id, &id)).unwrap();
        let copy = (store.join("journal/done").join(id)).join(call.file_name().unwrap());
        fs::create_dir_all(&copy).unwrap();
        for file in fs::read_dir(&call).unwrap().map(Result::unwrap) {
            fs::hard_link(file.path(), copy.join(file.file_name())).unwrap();
        }
    }
    cell.hotcell(&["board", "add", "Bake the bread"]).ok();
    let columns = "title, body, author, status, priority, parked, wants_review";
    let copy_card = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {COUNT})
         INSERT INTO cards ({columns}) SELECT {columns} FROM cards, n"
    );
    let board = rusqlite::Connection::open(store.join("unattended.sqlite")).unwrap();
    assert_eq!(board.execute(&copy_card, []).unwrap(), COUNT);
    // Otherwise the first sync of a command would wait for all of this.
    rustix::fs::sync();
}

fn only_entry(folder: &Path) -> PathBuf {
    fs::read_dir(folder)
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
}

//! A search of a large tree is shared with a twin, and must read as if one instance had done it.

use serde_json::json;

use crate::support::cell::Cell;

const FILES: usize = 3500;

fn name(file: usize) -> String {
    format!("{:02}/{file:04}.txt", file / 100)
}

fn large_tree() -> Cell {
    let cell = Cell::new();
    for file in 0..FILES {
        let rare = if file % 7 == 0 { "rare\n" } else { "" };
        cell.write(
            name(file),
            format!("{}\n{rare}", ["even number", "odd"][file % 2]),
        );
    }
    cell
}

#[test]
fn every_match_comes_once_and_in_order_and_every_read_is_on_record() {
    let cell = large_tree();
    for binary in ["00/a.bin", "06/b.bin", "21/c.bin", "34/d.bin"] {
        cell.write(binary, "rare\0");
    }
    cell.write("21/.env", "rare");
    let called = cell.call("search", json!({"pattern": "rare"}), &[]);
    let matches = (0..FILES).step_by(7);
    let matches = String::from_iter(matches.map(|file| format!("{}:2:rare\n", name(file))));
    let note = "[Left out: 4 binary files (00/a.bin, 06/b.bin, 21/c.bin, …).]\n";
    assert_eq!(called.ok(), matches + note);
    let count = |effect: &serde_json::Value| effect["count"].as_u64().unwrap_or(1) as usize;
    let (binaries, folders) = (4, 36);
    let reads: usize = called.effects.iter().map(count).sum();
    assert_eq!(reads, FILES + binaries + folders);
}

#[test]
fn a_page_that_fills_in_the_twins_half_holds_the_first_matches() {
    let found = (large_tree().call("search", json!({"pattern": "even"}), &[])).ok();
    let (matches, note) = found.trim_end().rsplit_once('\n').unwrap();
    assert!(note.contains("There are more matches"), "{note}");
    for (file, line) in matches.lines().enumerate() {
        assert_eq!(line, format!("{}:1:even number", name(file * 2)));
    }
    assert!((1000..1400).contains(&matches.lines().count()));
}

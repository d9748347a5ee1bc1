//! The search that each user message goes through, as `memory recall` times it.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::measure::{Goal, median, row};
use crate::support::cell::{Cell, Ran};

const WORDS: f64 = 20_000.0;

fn time_among(entries: usize) -> Duration {
    let (cell, mut random) = (Cell::new(), StdRng::seed_from_u64(1));
    // As in real text, a word's frequency falls with its rank.
    let mut word = || format!(" word{}", WORDS.powf(random.random()) as u32);
    let fact = |id| {
        format!(
            "Service svc{id} listens on port {}{}\n",
            id % 9000,
            (0..10).map(|_| word()).collect::<String>()
        )
    };
    let facts: String = (0..entries).map(fact).collect();
    Ran::with_stdin(&mut cell.command(&["memory", "add", "-"]), facts).ok();
    let recall = |id: usize| {
        let question = format!("Which port does service svc{id} listen on? It has word3.");
        let found = cell
            .hotcell(&["memory", "recall", &question, "--json"])
            .ok()
            .json();
        assert!(
            found["entries"].to_string().contains(&format!("svc{id} ")),
            "{found}"
        );
        Duration::from_secs_f64(found["millis"].as_f64().unwrap() / 1000.0)
    };
    median((0..entries).step_by(entries / 25).map(recall).collect())
}

pub fn among_many() {
    row(
        "recall among 100,000 entries",
        "among 1,000",
        (time_among(100_000), time_among(1000)),
        Goal::UnderMillis(20),
    );
}

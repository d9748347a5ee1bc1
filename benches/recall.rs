//! The search that each user message goes through, as `memory recall` times it.

use std::fs::{self, File};
use std::ops::Range;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::measure::{Goal, median, resident_mb, row, side_by_side};
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};

const WORDS: f64 = 20_000.0;
const MANY: usize = 100_000;
/// Only this many entries go through the model. The others get copies of their vectors, which take
/// as long to search.
const EMBEDDED: usize = 500;

fn add_facts(cell: &Cell, ids: Range<usize>) {
    let mut random = StdRng::seed_from_u64(ids.start as u64 + 1);
    // As in real text, a word's frequency falls with its rank.
    let mut word = || format!(" word{}", WORDS.powf(random.random()) as u32);
    let fact = |id| {
        format!(
            "Service svc{id} listens on port {}{}\n",
            id % 9000,
            (0..10).map(|_| word()).collect::<String>()
        )
    };
    let facts: String = ids.map(fact).collect();
    Ran::with_stdin(&mut cell.command(&["memory", "add", "-"]), facts).ok();
}

fn question(id: usize) -> String {
    format!("Which port does service svc{id} listen on? It has word3.")
}

/// One process takes 25 questions about the first `entries`, as a running chat would.
fn time_of_recall(cell: &Cell, entries: usize) -> Duration {
    let ids = Vec::from_iter((0..entries).step_by(entries / 25));
    let questions: String = ids.iter().map(|id| question(*id) + "\n").collect();
    let mut command = cell.command(&["memory", "recall", "-", "--json"]);
    let reports = Ran::with_stdin(&mut command, questions).ok().stdout;
    let time = |(line, id): (&str, &usize)| {
        assert!(line.contains(&format!("svc{id} ")), "{line}");
        let found: Value = serde_json::from_str(line).unwrap();
        Duration::from_secs_f64(found["millis"].as_f64().unwrap() / 1000.0)
    };
    median(reports.lines().zip(&ids).map(time).collect())
}

pub fn among_many() {
    let (few, many) = (Cell::new(), Cell::online());
    add_facts(&few, 0..1000);
    add_facts(&many, 0..EMBEDDED);
    let has_model = many.hotcell(&["setup", "recall"]).code == 0;
    many.hotcell(&["memory", "embed"]);
    let config = fs::read_to_string(many.home.join("config.toml")).unwrap_or_default();
    // While this is held, no background process makes the other vectors.
    let lock = File::create(many.home.join("data/vectors.lock")).unwrap();
    lock.lock().unwrap();
    many.configure("");
    add_facts(&many, EMBEDDED..MANY);
    row(
        "recall among 100,000 entries",
        "among 1,000",
        (time_of_recall(&many, MANY), time_of_recall(&few, 1000)),
        Goal::UnderMillis(20),
    );
    match has_model {
        true => by_meaning_too(&many, &config),
        false => println!("| the same, by meaning too | not run | `setup recall` failed | | |"),
    }
}

fn by_meaning_too(cell: &Cell, config: &str) {
    for name in ["signs", "values"] {
        let file = cell.home.join("data/vectors-v1").join(name);
        let content = fs::read(&file).unwrap();
        // There is no row 0.
        let (blank, made) = content.split_at(content.len() / (EMBEDDED + 1));
        fs::write(file, [blank, &made.repeat(MANY / EMBEDDED)].concat()).unwrap();
    }
    let model = ScriptedModel::answering(|_| Reply::text("Done."));
    let in_chat = |config| {
        cell.configure(config);
        cell.write(cell.home.join("data/offered-recall"), "");
        let mut chat = cell.chat(&model, &[]);
        (0..10).for_each(|id| drop(chat.say(&question(id))));
        (time_of_recall(cell, EMBEDDED), resident_mb(chat.pid()))
    };
    let ((time, memory), (plain_time, plain_memory)) = (in_chat(config), in_chat(""));
    row(
        "the same, by meaning too",
        "by words",
        (time, plain_time),
        Goal::UnderMillis(50),
    );
    let more = memory - plain_memory;
    println!(
        "| resident memory of that chat | {memory:.0} MB | by words: {plain_memory:.0} MB | {more:.0} MB more | under 150 MB more: {} |",
        if more < 150.0 { "met" } else { "missed" }
    );
    let run = |config| {
        cell.configure(config);
        cell.run(&model, &question(7), &[]).ok().notes("svc7 ");
    };
    row(
        "a whole one-step `run` among them, by meaning too",
        "by words",
        side_by_side(10, || run(config), || run("")),
        Goal::UnderMillisMore(500),
    );
}

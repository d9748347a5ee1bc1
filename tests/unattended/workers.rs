//! Four workers, some of them killed, and 200 cards.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::process::Stdio;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use serde_json::{Value, json};

use super::office::{Office, Running, pluck};
use crate::support::model::{ModelRequest, Reply, ScriptedModel};

const CARDS: u32 = 200;
const WORKERS: u32 = 4;
const KILLS: u32 = 8;

/// What the model's server sees, which owes nothing to the board's own records.
#[derive(Default)]
struct Seen {
    /// Each card that a living worker has begun and not ended, with that worker.
    holders: BTreeMap<u32, u32>,
    most_at_once: usize,
    finished: BTreeSet<u32>,
    killed_on: BTreeSet<u32>,
    faults: Vec<String>,
}

fn waits_for(card: u32) -> Option<u32> {
    card.is_multiple_of(5).then(|| card - 1)
}

impl Seen {
    /// `None` when the worker is to be killed here.
    fn reply(&mut self, request: &ModelRequest) -> Option<Reply> {
        let (_, title) = request.messages[0].text.split_once("Chore ").unwrap();
        let card: u32 = title.split('.').next().unwrap().parse().unwrap();
        let worker: u32 = request.headers["authorization"]
            .rsplit('-')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        let is_start = request.tool_results().is_empty();
        if is_start {
            let is_early = waits_for(card).is_some_and(|first| !self.finished.contains(&first));
            if self.holders.insert(card, worker).is_some()
                || self.finished.contains(&card)
                || is_early
            {
                self.faults.push(format!(
                    "card {card} was held twice, done twice or begun early"
                ));
            }
            self.most_at_once = self.most_at_once.max(self.holders.len());
        }
        // The oldest worker dies next, before its write or after it.
        let kills = self.killed_on.len() as u32;
        let is_due = kills < KILLS && self.finished.len() as u32 >= 15 * (kills + 1);
        if is_due
            && worker == kills
            && is_start == kills.is_multiple_of(2)
            && self.killed_on.insert(card)
        {
            return None;
        }
        if is_start {
            return Some(Reply::call(
                "write_file",
                json!({ "path": format!("{card}.txt"), "content": "done" }),
            ));
        }
        self.holders.remove(&card);
        self.finished.insert(card);
        Some(Reply::text("Done."))
    }
}

#[test]
fn four_workers_some_killed_finish_200_cards_with_none_held_twice() {
    let office = Office::new();
    for card in 1..=CARDS {
        let (title, after) = (
            format!("Chore {card}."),
            waits_for(card).map(|first| format!("--after={first}")),
        );
        office
            .hotcell(&Vec::from_iter(
                ["board", "add", &title].into_iter().chain(after.as_deref()),
            ))
            .ok();
    }
    let seen = Arc::new(Mutex::new(Seen::default()));
    let (doom, doomed) = mpsc::channel();
    let model = ScriptedModel::answering({
        let seen = seen.clone();
        move |request| {
            seen.lock().unwrap().reply(request).unwrap_or_else(|| {
                doom.send(()).unwrap();
                Reply::hang_after("Nearly")
            })
        }
    });
    // Each lease is twice the last, so the clock can pass a dead worker's and no living one's.
    let lease = |worker: u32| format!("{}m", 1 << worker);
    let hire = |worker: u32| {
        let mut command =
            office.command_with(&model, &["board", "work", "--lease", &lease(worker)]);
        Running::of(
            command
                .env("OPENAI_API_KEY", format!("key-of-worker-{worker}"))
                .stderr(Stdio::null()),
        )
    };
    let mut workers: VecDeque<Running> = (0..WORKERS).map(hire).collect();
    for victim in 0..KILLS {
        doomed.recv_timeout(Duration::from_secs(600)).unwrap();
        drop(workers.pop_front());
        seen.lock()
            .unwrap()
            .holders
            .retain(|_, holder| *holder != victim);
        office.clock.advance(&lease(victim));
        workers.push_back(hire(victim + WORKERS));
    }
    for worker in &mut workers {
        assert_eq!(worker.exit_code(), Some(0));
    }

    let (seen, cards) = (seen.lock().unwrap(), office.json(&["board"]));
    assert_eq!(seen.faults, [""; 0]);
    assert!(seen.most_at_once > 1);
    assert_eq!(pluck(&cards, "status"), json!(vec!["done"; CARDS as usize]));
    let attempts = (1..=CARDS).map(|card| u32::from(seen.killed_on.contains(&card)));
    assert_eq!(pluck(&cards, "attempts"), attempts.collect::<Value>());
    assert!((1..=CARDS).all(|card| office.read(format!("{card}.txt")) == "done"));
}

//! A simulated month: 1,440 beats by an injected clock, with outages, kills and a person who answers.
//!
//! When `HOTCELL_CLOCK` names a file that holds a time such as `2026-03-23T09:00:00Z`, the heartbeat,
//! the rows and the leases take the time from it. `heartbeat --json` prints
//! `{"type": "sleep", "until": …}` after each `beat`, `rest` or `error` line. The test writes that
//! time to the file, and the heartbeat goes on.
//!
//! `cargo test --test e2e -- --ignored --nocapture a_month_of` prints the largest request, the
//! resident memory, the most tokens in a day and the rows filed. It takes about three CPU minutes.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::office::{Clock, Office, START, pluck, request, with};
use crate::support::model::{ModelRequest, Reply, ScriptedModel};

const BEATS: u32 = 1440;
const DAILY_TOKENS: u64 = 1_000_000;
/// On these days every call costs ten times as much, which the budget cannot cover.
const COSTLY_DAYS: [i64; 2] = [11, 22];
const OUTAGE_DAYS: [i64; 2] = [7, 17];
const KILLS: u32 = 12;
const KILL_EVERY: u32 = 47;
const CRITICAL: &str = "Replace the main disk";

/// The model, which keeps its own books.
struct World {
    clock: Clock,
    heartbeat: Option<Pid>,
    last_request: String,
    beats: u32,
    kills: u32,
    outages: u32,
    prompt_bytes: Vec<usize>,
    tokens: BTreeMap<i64, u64>,
    /// Each action that the host said it had filed, with its number.
    filed: BTreeSet<(u64, String)>,
    /// When each beat began, and whether it was told to work around the critical row.
    told_to_work_around: Vec<(Timestamp, bool)>,
    digests: BTreeMap<i64, u32>,
}

fn start() -> Timestamp {
    START.parse().unwrap()
}

/// Local days, from 0.
fn day_of(time: Timestamp) -> i64 {
    time.as_second() / 86_400 - start().as_second() / 86_400
}

impl World {
    fn reply(&mut self, asked: &ModelRequest) -> Reply {
        let (now, step) = (self.clock.now(), asked.tool_results().len());
        let day = day_of(now);
        let is_retry = std::mem::replace(&mut self.last_request, asked.raw.clone()) == asked.raw;
        if step == 0 && !is_retry {
            self.beats += 1;
            self.prompt_bytes.push(asked.raw.len());
            self.told_to_work_around
                .push((now, asked.contains("Row 1 is CRITICAL")));
        }
        if OUTAGE_DAYS.contains(&day) && now.as_second() % 86_400 < 6 * 3600 {
            self.outages += 1;
            return Reply::error(503, "down").header("retry-after", "0");
        }
        if self.kills < KILLS
            && self.beats.is_multiple_of(KILL_EVERY)
            && step as u32 == self.kills % 3
        {
            self.kills += 1;
            kill_process(self.heartbeat.take().unwrap(), Signal::KILL).unwrap();
            return Reply::hang_after("");
        }
        // It files the same blocker at every beat of a day, and then overwrites the table.
        let (action, impact) = if day == 0 {
            (CRITICAL.to_owned(), "critical")
        } else {
            (format!("Sign form {day}"), "high")
        };
        let reply = match step {
            0 => Reply::call(
                "request_human_action",
                with(request(&action, "physical"), "impact", json!(impact)),
            ),
            1 => {
                let (_, number) = asked.last_result().split_once("as row ").unwrap();
                self.filed
                    .insert((number.split('.').next().unwrap().parse().unwrap(), action));
                let notes =
                    "A line of the agent's own log.\n".repeat(300 + self.beats as usize / 10);
                Reply::call(
                    "write_file",
                    json!({ "path": "STATE.md", "content": notes }),
                )
            }
            _ => {
                *self.digests.entry(day).or_default() +=
                    u32::from(asked.contains("Send the digest"));
                Reply::text("Done.")
            }
        };
        let tokens = if COSTLY_DAYS.contains(&day) {
            10_000
        } else {
            1000
        };
        *self.tokens.entry(day).or_default() += tokens;
        reply.usage(tokens - 100, 100)
    }
}

fn resident_kib(process: u32) -> u64 {
    let ps = Command::new("ps")
        .args(["-o", "rss=", "-p", &process.to_string()])
        .output()
        .unwrap();
    String::from_utf8(ps.stdout)
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

#[test]
#[ignore = "needs some minutes, and ps"]
fn a_month_of_beats_stays_flat_and_loses_nothing() {
    let office =
        Office::with_goals("- Keep the site up. (every: 30m)\n- Send the digest. (every: 1d)\n");
    office.configure(&format!(
        "[heartbeat]\ndaily_tokens = {DAILY_TOKENS}\nlog_beats = 100"
    ));
    let world = Arc::new(Mutex::new(World {
        clock: office.clock.clone(),
        heartbeat: None,
        last_request: String::new(),
        beats: 0,
        kills: 0,
        outages: 0,
        prompt_bytes: Vec::new(),
        tokens: BTreeMap::new(),
        filed: BTreeSet::new(),
        told_to_work_around: Vec::new(),
        digests: BTreeMap::new(),
    }));
    let model = ScriptedModel::answering({
        let world = world.clone();
        move |request| world.lock().unwrap().reply(request)
    });
    let revive = || {
        let mut world = world.lock().unwrap();
        let heartbeat = office.start(&model, &["heartbeat"]);
        world.heartbeat = Some(Pid::from_child(&heartbeat.child));
        heartbeat
    };

    let (mut heartbeat, mut rests, mut resident) =
        (revive(), BTreeMap::<String, u32>::new(), Vec::new());
    loop {
        let Some((did, wakes)) = heartbeat.tick() else {
            assert_eq!(
                heartbeat.exit_code(),
                None,
                "{}",
                office.read(office.outside.join("stderr"))
            );
            heartbeat = revive();
            continue;
        };
        assert_ne!(did["type"], "error", "{did}");
        *rests
            .entry(did["reason"].as_str().unwrap_or("none").to_owned())
            .or_default() += 1;
        let world = world.lock().unwrap();
        if world.kills == KILLS {
            // One process lives through the rest, so that a leak would show.
            resident.extend(
                world
                    .beats
                    .is_multiple_of(10)
                    .then(|| resident_kib(heartbeat.child.id())),
            );
        }
        if world.beats >= BEATS {
            break;
        }
        // Each morning, the person signs the form of two days ago.
        let day = day_of(wakes);
        if day > day_of(world.clock.now()) && day > 2 {
            office
                .hotcell(&[
                    "actions",
                    "done",
                    &(day - 1).to_string(),
                    "--note",
                    "Signed.",
                ])
                .ok();
        }
        office.clock.set(wakes);
    }

    let world = world.lock().unwrap();
    check_rows(&office, &world);
    check_budget(&world, &rests);
    let switch = start() + SignedDuration::from_hours(72);
    assert!(
        world
            .told_to_work_around
            .iter()
            .all(|(time, told)| *told == (*time >= switch))
    );
    assert_eq!(
        office.json(&["heartbeat", "--status"])["log"]
            .as_array()
            .unwrap()
            .len(),
        100
    );

    let largest = |sizes: &[usize]| *sizes.iter().max().unwrap();
    let (early, late) = (
        largest(&world.prompt_bytes[200..400]),
        largest(&world.prompt_bytes[1240..]),
    );
    assert!(
        late <= early + early / 100,
        "prompts grew from {early} to {late} bytes"
    );
    let (settled, last) = (resident[10], *resident.last().unwrap());
    assert!(last <= settled + settled / 10, "memory grew: {resident:?}");
    println!(
        "{} beats in {} days; prompts {}, {early}, {late} bytes; memory {settled} to {last} KiB; rests {rests:?}; most tokens a day {:?}; {} rows",
        world.beats,
        day_of(world.clock.now()) + 1,
        world.prompt_bytes[0],
        world.tokens.values().max(),
        world.filed.len(),
    );
}

fn check_rows(office: &Office, world: &World) {
    let rows = office.json(&["actions", "--all"]);
    let row = |row: &Value| {
        (
            row["number"].as_u64().unwrap(),
            row["action"].as_str().unwrap().to_owned(),
        )
    };
    let mut rows: Vec<_> = rows.as_array().unwrap().iter().map(row).collect();
    rows.sort();
    assert_eq!(rows, Vec::from_iter(world.filed.clone()));
    assert_eq!(rows.len() as i64, day_of(world.clock.now()) + 1);
    let state = office.read("STATE.md");
    assert!(
        rows.iter()
            .all(
                |(number, action)| state.matches(&format!("| {number} | {action} |")).count() == 1
            )
    );
    assert_eq!(pluck(&office.json(&["actions"]), "action")[0], CRITICAL);
}

fn check_budget(world: &World, rests: &BTreeMap<String, u32>) {
    assert!(
        world.tokens.values().all(|tokens| *tokens <= DAILY_TOKENS),
        "{:?}",
        world.tokens
    );
    assert!(
        COSTLY_DAYS
            .iter()
            .all(|day| world.tokens[day] > DAILY_TOKENS * 9 / 10)
    );
    assert!(
        rests["budget"] > 0 && rests["paused"] > 0 && world.outages > 0,
        "{rests:?}"
    );
    let digests: u32 = world.digests.values().sum();
    assert!((29..=32).contains(&digests), "{:?}", world.digests);
}

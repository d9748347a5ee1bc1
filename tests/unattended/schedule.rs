//! When the heartbeat runs, and when it does not.

use jiff::SignedDuration;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::office::{Office, Running, pluck};
use crate::support::model::{Reply, ScriptedModel};

fn idle_model() -> ScriptedModel {
    ScriptedModel::answering(|_| Reply::text("Nothing to do."))
}

/// `B` for a beat and `.` for a rest. The heartbeat is left with its next tick begun.
fn pattern(office: &Office, heartbeat: &mut Running, ticks: usize) -> String {
    let mut tick = || {
        let (did, wakes) = heartbeat.tick().unwrap();
        office.clock.set(wakes);
        if did["type"] == "beat" { 'B' } else { '.' }
    };
    (0..ticks).map(|_| tick()).collect()
}

fn status(office: &Office) -> Value {
    office.json(&["heartbeat", "--status"])
}

#[test]
fn the_daily_budget_stops_a_beat_midway_and_returns_the_next_day() {
    let office = Office::with_goals("Dig.");
    office.configure("[heartbeat]\ndaily_tokens = 50000");
    let model = ScriptedModel::answering(|request| {
        let card = format!("Card {}", request.messages.len());
        Reply::call("board", json!({ "action": "add", "title": card })).usage(15_000, 1000)
    });
    assert_eq!(
        office.once(&model, &[]).exits(4).json()["outcome"],
        "budget"
    );
    assert_eq!(model.requests().len(), 3);
    assert_eq!(status(&office)["tokens_today"], 48_000);
    assert_eq!(office.rest(&[]), "budget");
    office.clock.advance("15h");
    office.beat([], &[]);
}

#[test]
fn children_and_killed_beats_are_charged_to_the_day() {
    let office = Office::with_goals("Dig.");
    let replies = [
        Reply::call("delegate", json!({ "task": "Look." })),
        Reply::text("Seen."),
        Reply::text("Done."),
    ];
    office
        .once(
            &ScriptedModel::new(replies.map(|reply| reply.usage(900, 100))),
            &[],
        )
        .ok();
    assert_eq!(status(&office)["tokens_today"], 3000);

    let model = ScriptedModel::new([Reply::hang_after("Thinking")]);
    let heartbeat = office.start(&model, &["heartbeat"]);
    model.wait_for_requests(1);
    drop(heartbeat);
    let status = status(&office);
    assert!(status["tokens_today"].as_u64().unwrap() > 4000);
    assert_eq!(status["log"][0]["outcome"], "unfinished");
}

#[test]
fn quiet_hours_are_in_local_time_and_span_midnight() {
    let office = Office::with_goals("Dig.");
    let quiet = ["--quiet-hours", "22:00-7:00"];
    office.beat([], &quiet);
    let model = idle_model();
    let mut in_hawaii = office.command_with(&model, &["heartbeat", "--once", quiet[0], quiet[1]]);
    crate::support::cell::Ran::of(in_hawaii.env("TZ", "HST10"))
        .ok()
        .prints("quiet hours (22:00-07:00)");
    office.clock.advance("21h 59m");
    assert_eq!(office.rest(&quiet), "quiet_hours");
    office.clock.advance("1m");
    office.beat([], &quiet);
}

#[test]
fn a_daily_beat_that_falls_in_quiet_hours_comes_when_they_end() {
    let (office, model) = (Office::with_goals("Dig."), idle_model());
    office.clock.set("2026-03-02T23:00:00Z".parse().unwrap());
    let mut heartbeat = office.start(
        &model,
        &[
            "heartbeat",
            "--every",
            "24h",
            "--quiet-hours",
            "22:00-07:00",
        ],
    );
    let (_, wakes) = heartbeat.tick().unwrap();
    assert_eq!(wakes, "2026-03-03T07:00:00Z".parse().unwrap());
    office.clock.set(wakes);
    assert_eq!(heartbeat.tick().unwrap().0["type"], "beat");
}

#[test]
fn idle_beats_back_off_until_there_is_news_but_once_always_runs() {
    let (office, model) = (Office::with_goals("Keep watch."), idle_model());
    office.configure("[heartbeat]\nidle_backoff = 4");
    let mut heartbeat = office.start(&model, &["heartbeat"]);
    assert_eq!(pattern(&office, &mut heartbeat, 11), "BB.B...B...");

    let (_, wakes) = heartbeat.tick().unwrap();
    office.hotcell(&["board", "add", "A card"]).ok();
    office.clock.set(wakes);
    assert_eq!(pattern(&office, &mut heartbeat, 5), "BBB.B");
    heartbeat.tick();
    drop(heartbeat);
    office.beat([], &[]);
}

#[test]
fn repeated_failures_pause_it_for_longer_each_time() {
    let office = Office::with_goals("Dig.");
    let model = ScriptedModel::answering(|_| Reply::error(400, "down"));
    let mut heartbeat = office.start(&model, &["heartbeat"]);
    assert_eq!(pattern(&office, &mut heartbeat, 10), "BBB.B...B.");
    drop(heartbeat);
    assert_eq!(office.rest(&[]), "paused");
    office.beat([], &["--unpause"]);
}

#[test]
fn a_workspace_has_one_heartbeat_and_a_kill_frees_the_place() {
    let (office, model) = (Office::with_goals("Keep watch."), idle_model());
    let mut first = office.start(&model, &["heartbeat"]);
    first.tick();
    office.once(&model, &[]).exits(1).notes("already running");
    Office::with_goals("Elsewhere.").beat([], &[]);
    drop(first);
    office.beat([], &[]);
}

#[test]
fn sigterm_stops_it_cleanly_asleep_or_in_a_beat() {
    let office = Office::with_goals("Keep watch.");
    let model = ScriptedModel::new([Reply::text("Fine."), Reply::hang_after("Working")]);
    let mut asleep = office.start(&model, &["heartbeat"]);
    asleep.tick();
    asleep.signal(Signal::TERM);
    assert_eq!(asleep.exit_code(), Some(0));

    office.hotcell(&["board", "add", "A card"]).ok();
    let mut busy = office.start(&model, &["heartbeat"]);
    model.wait_for_requests(2);
    busy.signal(Signal::TERM);
    assert_eq!(busy.exit_code(), Some(0));
    assert_eq!(
        pluck(&status(&office)["log"], "outcome"),
        json!(["interrupted", "idle"])
    );
    let card = office.json(&["board", "show", "1"]);
    assert_eq!(
        (&card["status"], &card["attempts"]),
        (&json!("ready"), &json!(0))
    );
}

#[test]
fn beats_missed_in_a_sleep_are_not_made_up() {
    let (office, model) = (Office::with_goals("Keep watch. every: 1m"), idle_model());
    let mut heartbeat = office.start(&model, &["heartbeat", "--every", "10m"]);
    heartbeat.tick();
    office.clock.advance("9h 3m");
    let (_, wakes) = heartbeat.tick().unwrap();
    assert_eq!(wakes, office.clock.now() + SignedDuration::from_mins(10));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn it_beats_by_the_real_clock_and_outlives_a_broken_goals_file() {
    let (office, model) = (Office::with_goals("Keep watch."), idle_model());
    let mut command = office.command_with(&model, &["heartbeat", "--every", "1s", "--json"]);
    let mut heartbeat = Running::of(command.env_remove("HOTCELL_CLOCK"));
    heartbeat.tick();
    office.write("HEARTBEAT.md", "Keep watch. every: now and then");
    while heartbeat.tick().unwrap().0["type"] != "error" {}
    office.write("HEARTBEAT.md", "A mended goal.");
    while heartbeat.tick().unwrap().0["type"] != "beat" {}
    assert!(model.last_request().contains("A mended goal."));
}

#[test]
fn the_log_rotates_and_takes_old_conversations_with_it() {
    let (office, model) = (Office::with_goals("Keep watch. every: 30m"), idle_model());
    office.configure("[heartbeat]\nlog_beats = 3");
    let mut heartbeat = office.start(&model, &["heartbeat"]);
    pattern(&office, &mut heartbeat, 24);
    heartbeat.tick();
    assert_eq!(pluck(&status(&office)["log"], "beat"), json!([25, 24, 23]));
    assert_eq!(office.json(&["history"]).as_array().unwrap().len(), 3);
}

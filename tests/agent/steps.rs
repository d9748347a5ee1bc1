//! Steps, bad calls and the limits of a turn.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::{done, events_of, opened, read, statuses, wait_until, write};
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};
#[cfg(feature = "interpreters")]
use crate::support::time::with_enough_time;
use crate::support::web::{self, Web};

const FAILED_WRITE: &str = "was not made good";

#[test]
fn calls_that_only_read_run_side_by_side_and_keep_their_order() {
    let (one, two) = (Web::start(), Web::start());
    let arrived = Arc::new(AtomicUsize::new(0));
    for (web, page) in [(&one, "/one"), (&two, "/two")] {
        let arrived = arrived.clone();
        web.route_with(page, move |_| {
            arrived.fetch_add(1, Ordering::SeqCst);
            wait_until("both requests were open", || {
                arrived.load(Ordering::SeqCst) == 2
            });
            web::Reply::text(page)
        });
    }
    let both = super::fetch(&one.url("/one")).and_call("fetch", json!({ "url": two.url("/two") }));
    let model = ScriptedModel::new([both, done()]);
    let flags = ["--allow-net", &one.host(), "--allow-net", &two.host()];
    Cell::new().run(&model, "go", &flags).ok();
    assert_eq!(statuses(&model), ["ok", "ok"]);
    let request = model.last_request();
    assert!(
        request.tool_results()[0].contains("/one") && request.tool_results()[1].contains("/two")
    );
}

#[test]
fn a_write_runs_alone_and_in_the_models_order() {
    let cell = Cell::new();
    cell.write("a.txt", "before");
    let step = read("a.txt")
        .and_call("write_file", json!({ "path": "a.txt", "content": "after" }))
        .and_call("read-file", json!({ "path": "a.txt" }));
    let model = ScriptedModel::new([step, done()]);
    let ran = cell.run(&model, "go", &["--json"]).ok();
    let request = model.last_request();
    assert_eq!(opened(request.tool_results()[0]).1, "before");
    assert_eq!(opened(request.tool_results()[2]).1, "after");
    let mut order: Vec<_> = ran
        .events()
        .iter()
        .map(|event| event["type"].clone())
        .collect();
    order.retain(|kind| kind == "tool_call" || kind == "tool_result");
    assert_eq!(order, ["tool_call", "tool_result"].repeat(3));
}

#[test]
fn a_bad_call_comes_back_as_an_error_that_says_how_to_mend_it() {
    let cell = Cell::new();
    cell.write("a.txt", "content");
    let model = ScriptedModel::new([
        Reply::call("open_file", json!({ "path": "a.txt" })),
        Reply::raw_call("read_file", "{path: a.txt"),
        Reply::call("read_file", json!({ "file": "a.txt" })),
        read("a.txt"),
        done(),
    ]);
    assert_eq!(cell.run(&model, "go", &[]).ok().stdout, "done\n");
    assert_eq!(statuses(&model), ["error", "error", "error", "ok"]);
    let request = model.last_request();
    for (result, hint) in request
        .tool_results()
        .iter()
        .zip(["read_file", "not valid JSON", "path"])
    {
        assert!(opened(result).1.contains(hint), "{result}");
    }
}

#[test]
fn a_call_in_a_reply_that_was_cut_off_never_runs() {
    let cell = Cell::new();
    let model = ScriptedModel::new([write("a.txt", "half").truncated(), done()]);
    cell.run(&model, "go", &[]).ok().notes(FAILED_WRITE);
    assert!(!cell.path("a.txt").exists());
    assert!(model.last_request().last_result().contains("cut off"));
}

#[test]
fn an_answer_that_was_cut_off_is_not_passed_off_as_whole() {
    let model = ScriptedModel::new([Reply::text("The answer is").truncated()]);
    Cell::new()
        .run(&model, "go", &[])
        .exits(4)
        .prints("The answer is")
        .notes("cut off");
}

#[test]
fn the_same_failing_call_is_warned_about_and_then_ends_the_turn() {
    let spellings = [
        r#"{"path":"x","limit":1}"#,
        r#"{ "limit": 1, "path": "x" }"#,
    ];
    let model = ScriptedModel::answering(move |request| {
        Reply::raw_call("read_file", spellings[request.tool_results().len() % 2])
    });
    Cell::new()
        .run(&model, "go", &[])
        .exits(1)
        .notes("same failing call");
    let warned: Vec<_> = model
        .requests()
        .iter()
        .map(|request| request.contains("Warning"))
        .collect();
    assert_eq!(warned, [false, false, true, true]);
}

#[test]
fn a_failing_call_is_not_a_repeat_once_a_file_has_changed() {
    let rounds = (0..5).flat_map(|round| [read("missing"), write("a.txt", &round.to_string())]);
    let model = ScriptedModel::new(rounds.chain([done()]));
    Cell::new().run(&model, "go", &[]).ok();
    assert!(!model.last_request().contains("Warning"));
}

#[test]
fn the_step_limit_ends_a_turn_that_can_then_go_on() {
    let cell = Cell::new();
    cell.write("a.txt", "content");
    let model = ScriptedModel::answering(|_| read("a.txt"));
    cell.run(&model, "go", &["--max-steps", "3"])
        .exits(4)
        .notes("--max-steps");
    assert_eq!(model.requests().len(), 3);
    let model = ScriptedModel::new([done()]);
    cell.run(&model, "go on", &["--continue"]).ok();
    assert_eq!(statuses(&model), ["ok"; 3]);
}

#[test]
fn the_token_limit_ends_a_turn() {
    let cell = Cell::new();
    cell.write("a.txt", "content");
    let model = ScriptedModel::answering(|_| read("a.txt").usage(500, 100));
    let ran = cell
        .run(&model, "go", &["--max-tokens", "1000", "--json"])
        .exits(4);
    assert_eq!(model.requests().len(), 2);
    assert_eq!(events_of(&ran, "done")[0]["usage"]["input_tokens"], 1000);
}

#[test]
fn the_host_names_a_failed_write_whatever_the_model_claims() {
    let cell = Cell::new();
    cell.write("kept.txt", "one");
    cell.write("mended.txt", "one");
    let edit = |path, old| {
        Reply::call(
            "edit_file",
            json!({ "path": path, "old": old, "new": "two" }),
        )
    };
    let model = ScriptedModel::new([
        edit("kept.txt", "absent"),
        edit("mended.txt", "absent"),
        edit("./mended.txt", "one"),
        Reply::text("Both files are changed."),
    ]);
    let ran = cell.run(&model, "go", &[]).ok();
    let line = ran
        .stderr
        .lines()
        .find(|line| line.contains(FAILED_WRITE))
        .unwrap();
    assert!(
        line.contains("kept.txt") && !line.contains("mended.txt"),
        "{line}"
    );
}

#[test]
fn a_failed_read_is_no_failed_write() {
    let model = ScriptedModel::new([read("missing"), write("a.txt", "one"), done()]);
    let ran = Cell::new().run(&model, "go", &[]).ok();
    assert!(!ran.stderr.contains(FAILED_WRITE), "{ran:?}");
}

#[cfg(feature = "interpreters")]
#[test]
fn a_write_that_a_script_shrugged_off_or_that_was_rolled_back_is_named() {
    with_enough_time(|seconds| {
        let cell = Cell::new();
        let shell = |code| Reply::call("run_shell", json!({ "code": code }));
        let model = ScriptedModel::new([
            shell("echo x > .env; true"),
            shell("echo x > slow.txt; sleep 600"),
            done(),
        ]);
        let ran = cell
            .run(&model, "go", &["--timeout", &seconds.to_string()])
            .ok();
        assert_eq!(statuses(&model)[1], "timeout");
        ran.notes(&format!("{FAILED_WRITE}: .env, slow.txt"));
    });
}

#[test]
#[ignore = "needs strace"]
fn a_step_that_only_reads_syncs_nothing() {
    let cell = Cell::new();
    cell.write("a.txt", "content");
    let syncs = |step: Reply| {
        let model = ScriptedModel::new([step.clone(), done(), step, done()]);
        // The first run may compile the tool, and sync that into the cache.
        cell.run(&model, "go", &[]).ok();
        let hotcell = cell.command_with(&model, &["run", "go"]);
        let mut traced = Command::new("strace");
        traced.args([
            "-f",
            "-e",
            "trace=fsync,fdatasync,syncfs,sync,sync_file_range,writev,sendto",
        ]);
        Cell::wrap(&mut traced, &hotcell);
        let trace = Ran::of(&mut traced).ok().stderr;
        // The step is what lies between the two requests to the model.
        let step = trace.split("POST /v1/").nth(1).expect(&trace);
        step.lines().filter(|line| line.contains("sync")).count()
    };
    assert_eq!(syncs(read("a.txt")), 0);
    assert!(syncs(write("a.txt", "changed")) > 0);
}

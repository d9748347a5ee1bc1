//! A conversation outlives its process, with its prefix and its marks.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::json;

use super::{done, fetch, read, signal, start, statuses, stored, wait_until, write};
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Protocol, Reply, Role, ScriptedModel};
use crate::support::web::{self, Web};

/// A site whose `/hang` answers only after the test has ended.
fn hanging_site() -> Web {
    let web = Web::start();
    web.route_with("/hang", |_| {
        std::thread::sleep(std::time::Duration::from_secs(600));
        web::Reply::text("late")
    });
    web
}

#[test]
fn after_a_kill_the_request_starts_with_the_same_bytes() {
    let cell = Cell::new();
    cell.write("a.txt", "content");
    cell.write("AGENTS.md", "Use tabs.");
    let model = ScriptedModel::new([read("a.txt"), Reply::hang_after("So"), done()]);
    let process = start(&cell, &model, &["run", "first"]);
    model.wait_for_requests(2);
    signal(process, Signal::KILL);
    cell.write("AGENTS.md", "Use spaces.");
    cell.run(&model, "second", &["--continue"]).ok();
    let requests = model.requests();
    let (before, after) = (&requests[1].body, &requests[2].body);
    assert_eq!(before["tools"].to_string(), after["tools"].to_string());
    assert!(
        after["messages"]
            .to_string()
            .starts_with(before["messages"].to_string().trim_end_matches(']'))
    );
    assert_eq!(requests[2].last_user(), "second");
}

#[test]
fn a_call_that_a_kill_cut_off_gets_a_result_that_admits_it() {
    let (cell, web) = (Cell::new(), hanging_site());
    let model = ScriptedModel::new([fetch(&web.url("/hang")), done()]);
    let process = start(&cell, &model, &["run", "first", "--allow-net", &web.host()]);
    wait_until("the call was running", || !web.requests().is_empty());
    signal(process, Signal::KILL);
    cell.run(&model, "second", &["--continue"]).ok();
    assert_eq!(statuses(&model), ["trap"]);
    assert!(
        model
            .last_request()
            .last_result()
            .contains("may or may not")
    );
}

#[test]
fn ctrl_c_answers_every_call_of_the_step_and_runs_no_more() {
    for protocol in Protocol::ALL {
        let (cell, web) = (Cell::new(), hanging_site());
        let step = fetch(&web.url("/hang"))
            .and_call("write_file", json!({ "path": "a.txt", "content": "x" }));
        let model = ScriptedModel::new([step, done()]).speaking(protocol);
        let process = start(&cell, &model, &["run", "first", "--allow-net", &web.host()]);
        wait_until("the call was running", || !web.requests().is_empty());
        signal(process, Signal::INT).exits(130);
        assert!(!cell.path("a.txt").exists());
        cell.run(&model, "second", &["--continue"]).ok();
        assert_eq!(statuses(&model), ["trap", "trap"]);
        assert!(
            model
                .last_request()
                .last_result()
                .contains("interrupted the turn")
        );
    }
}

#[test]
fn half_a_last_line_is_dropped_and_the_file_is_only_appended_to() {
    let cell = Cell::new();
    let model = ScriptedModel::answering(|_| done());
    cell.run(&model, "first", &[]).ok();
    let path = stored(&cell);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let whole = cell.read(&path);
    let mut file = fs::File::options().append(true).open(&path).unwrap();
    file.write_all(br#"{"type":"turn","num"#).unwrap();
    cell.run(&model, "second", &["--continue"]).ok();
    cell.run(&model, "third", &["--continue"]).ok();
    assert_eq!(
        model.last_request().texts(Role::User),
        ["first", "second", "third"]
    );
    assert!(cell.read(&path).starts_with(&whole));
}

#[test]
fn a_damaged_or_newer_file_is_refused_by_name_and_left_as_it_is() {
    let cell = Cell::new();
    let model = ScriptedModel::answering(|_| done());
    cell.run(&model, "first", &[]).ok();
    let path = stored(&cell);
    let (id, whole) = (
        path.file_stem().unwrap().to_str().unwrap(),
        cell.read(&path),
    );
    for (old, new, reason) in [
        (r#""version":1"#, r#""version":2"#, "version 2"),
        (r#""type":"reply""#, "oops", "line 4"),
    ] {
        let spoiled = whole.replace(old, new);
        cell.write(&path, &spoiled);
        cell.run(&model, "second", &["--resume", &id[..6]])
            .exits(2)
            .notes(reason);
        cell.run(&model, "second", &["--continue"])
            .exits(2)
            .notes(reason);
        assert_eq!(cell.read(&path), spoiled);
    }
    cell.run(&model, "second", &["--resume", "../x"])
        .exits(2)
        .notes("no conversation");
}

#[test]
fn an_open_conversation_cannot_be_opened_again_but_can_be_read() {
    let cell = Cell::new();
    let model = ScriptedModel::new([write("a.txt", "x"), Reply::hang_after("So")]);
    let process = start(&cell, &model, &["run", "first"]);
    model.wait_for_requests(2);
    cell.run(&model, "second", &["--continue"])
        .exits(2)
        .notes("another hotcell process");
    cell.hotcell(&["log"]).ok().prints("a.txt");
    signal(process, Signal::INT).exits(130);
}

#[test]
fn a_change_of_grants_is_appended_once_and_dispatch_uses_it() {
    let cell = Cell::new();
    let model = ScriptedModel::new([
        write("a.txt", "x"),
        done(),
        write("b.txt", "x"),
        done(),
        done(),
    ]);
    cell.run(&model, "first", &[]).ok();
    cell.run(&model, "second", &["--continue", "--read-only"])
        .ok();
    cell.run(&model, "third", &["--continue", "--read-only"])
        .ok();
    let (first, last) = (&model.requests()[0], model.last_request());
    assert_eq!(
        (&first.system, &first.body["tools"]),
        (&last.system, &last.body["tools"])
    );
    assert_eq!(last.raw.matches("grants have changed").count(), 1);
    assert!(last.texts(Role::User)[1].contains("cannot write in it"));
    assert_eq!(statuses(&model), ["ok", "denied"]);
    assert!(!cell.path("b.txt").exists());
}

#[test]
fn marks_typed_urls_and_shown_links_come_back_on_resume() {
    let (cell, web) = (Cell::new(), Web::start());
    let links = format!("See {} and {}", web.url("/linked"), web.url("/linked-too"));
    for page in ["/start", "/linked", "/linked-too", "/typed", "/invented"] {
        web.route(page, web::Reply::text(&links));
    }
    cell.write("a.txt", "private");
    let turn = |task: &str, call: Reply, flags: &[&str]| -> Ran {
        let model = ScriptedModel::new([call, done()]);
        cell.run(&model, task, &[&["--ask-net", &web.host()], flags].concat())
    };
    let go_on = |page| turn("go on", fetch(&web.url(page)), &["--continue"]);
    turn(
        &format!("Later, read {}.", web.url("/typed")),
        fetch(&web.url("/start")),
        &[],
    )
    .ok();
    go_on("/invented").exits(3);
    go_on("/linked").ok();
    turn("go on", read("a.txt"), &["--continue"]).ok();
    go_on("/linked-too").exits(3);
    go_on("/typed").ok();
    let sent: Vec<_> = web
        .requests()
        .into_iter()
        .map(|request| request.target)
        .collect();
    assert_eq!(sent, ["/start", "/linked", "/typed"]);
}

#[test]
fn a_failed_model_call_leaves_a_conversation_that_can_go_on() {
    let cell = Cell::new();
    let model = ScriptedModel::new([
        write("a.txt", "x"),
        Reply::error(400, "no"),
        Reply::text(""),
        done(),
    ]);
    cell.run(&model, "first", &[]).exits(1);
    cell.run(&model, "second", &["--continue"])
        .notes("without a word");
    cell.run(&model, "third", &["--continue"]).ok();
    assert_eq!(statuses(&model), ["ok"]);
}

#[test]
fn a_tool_that_is_new_on_resume_joins_the_list_and_reaches_dispatch() {
    let cell = Cell::new();
    let call = Reply::call("run_command", json!({ "command": "true" }));
    let model = ScriptedModel::new([done(), call, done()]);
    cell.run(&model, "first", &[]).ok();
    cell.run(&model, "second", &["--continue", "--ask-command", "true"])
        .exits(3);
    let last = model.last_request();
    assert!(last.offers("run_command") && last.contains("may run exactly `true`"));
}

#[test]
fn the_latest_is_the_run_last_written_to_with_its_note_or_without() {
    let cell = Cell::new();
    let model = ScriptedModel::answering(|_| done());
    cell.run(&model, "older", &[]).ok();
    let older = stored(&cell);
    let (id, note) = (
        older.file_stem().unwrap().to_str().unwrap(),
        older.parent().unwrap().with_file_name("latest"),
    );
    cell.run(&model, "newer", &[]).ok();
    let continues = |first: &str| {
        cell.run(&model, "go on", &["--continue"]).ok();
        assert!(model.last_request().contains(first));
    };
    continues("newer");
    cell.run(&model, "again", &["--resume", id]).ok();
    cell.call("list_files", json!({}), &[]).ok();
    continues("older");
    for spoiled in ["", "1 ../latest\n", "1 000000000000\n", "2 x\n"] {
        assert_eq!(cell.read(&note), format!("1 {id}\n"));
        cell.write(&note, spoiled);
        continues("older");
    }
}

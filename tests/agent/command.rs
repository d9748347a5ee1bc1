//! `run_command`.

use std::process::Command;

use serde_json::json;

use super::{done, opened, statuses, wait_until, write};
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};
use crate::support::time::with_enough_time;

const SCRIPT: &str = "sh job.sh";
/// Leaves a process behind, and its ID in a file.
const BACKGROUND: &str = "sleep 600 & echo $! > pid.tmp; mv pid.tmp pid\n";

fn run_command(command: &str) -> Reply {
    Reply::call("run_command", json!({ "command": command }))
}

/// The status and text that the model gets once the user has said yes.
fn result_of(cell: &Cell, command: &str, flags: &[&str]) -> (String, String) {
    let model = ScriptedModel::new([run_command(command), done()]);
    let mut chat = cell.chat(&model, &[&["--ask-command", command], flags].concat());
    chat.line("go");
    chat.answer('y');
    assert_eq!(chat.finish(), 0);
    let request = model.last_request();
    let (status, text) = opened(request.last_result());
    (status.to_owned(), text.to_owned())
}

/// Empty once the process is gone. A slim Linux system has no `ps`.
fn process_state(pid: &str) -> String {
    if !cfg!(target_os = "linux") {
        return Ran::of(Command::new("ps").args(["-o", "stat=", "-p", pid])).stdout;
    }
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let after_name = stat.rsplit_once(") ").map_or("", |(_, rest)| rest);
    after_name.to_owned()
}

#[track_caller]
fn assert_background_process_ends(cell: &Cell) {
    let pid = cell.read("pid");
    wait_until("the background process had ended", || {
        let state = process_state(pid.trim());
        state.trim().is_empty() || state.trim().starts_with('Z')
    });
}

#[test]
fn it_is_neither_offered_nor_run_unless_a_command_is_declared() {
    let cell = Cell::new();
    let model = ScriptedModel::new([run_command("touch ran"), done()]);
    cell.run(&model, "go", &[]).ok();
    assert!(!model.last_request().offers("run_command") && !cell.path("ran").exists());
}

#[test]
fn with_nobody_there_it_does_not_run() {
    let cell = Cell::new();
    let model = ScriptedModel::new([run_command("touch ran"), done()]);
    cell.run(&model, "go", &["--ask-command", "touch ran"])
        .exits(3);
    assert_eq!(statuses(&model), ["denied"]);
    assert!(!cell.path("ran").exists());
}

#[test]
fn anything_but_the_declared_command_is_refused_without_a_question() {
    let cell = Cell::new();
    let others = [
        "touch ran extra",
        "touch ran; touch extra",
        "touch",
        "touch extra",
    ];
    let model = ScriptedModel::new(others.map(run_command).into_iter().chain([done()]));
    cell.run(&model, "go", &["--ask-command", "touch ran"]).ok();
    assert_eq!(statuses(&model), ["denied"; 4]);
    assert_eq!(cell.workspace.read_dir().unwrap().count(), 0);
}

#[test]
fn every_run_needs_its_own_yes_which_lists_the_changed_files() {
    let cell = Cell::new();
    let script = [
        write("job.sh", "echo once >> runs"),
        run_command(SCRIPT),
        run_command(SCRIPT),
        done(),
    ];
    let model = ScriptedModel::new(script);
    let mut chat = cell.chat(&model, &["--ask-command", SCRIPT]);
    chat.line("go");
    chat.answer('y');
    let question = chat.answer('n');
    assert_eq!(chat.finish(), 0);
    let warning = question
        .split_once("outside the sandbox")
        .expect(&question)
        .1;
    assert!(
        warning.contains("undo") && warning.contains("job.sh"),
        "{question}"
    );
    assert_eq!(statuses(&model), ["ok", "ok", "denied"]);
    assert_eq!(cell.read("runs"), "once\n");
}

#[test]
fn there_is_no_shell_but_quotes_group_words() {
    let (status, text) = result_of(&Cell::new(), "printf %s| 'a b' $HOME > ?", &[]);
    assert_eq!(
        (&*status, &*text),
        ("ok", "a b|$HOME|>|?|\n[exit status 0]")
    );
}

#[test]
fn a_failure_is_an_error_with_both_streams_in_order() {
    let cell = Cell::new();
    cell.write("job.sh", "echo one; echo two >&2; cat; echo three; exit 7");
    let (status, text) = result_of(&cell, SCRIPT, &[]);
    assert_eq!(
        (&*status, &*text),
        ("error", "one\ntwo\nthree\n[exit status 7]")
    );
    let (status, text) = result_of(&cell, "no-such-program", &[]);
    assert!(
        status == "error" && text.contains("cannot start `no-such-program`"),
        "{text}"
    );
}

#[test]
fn it_gets_no_keys() {
    let cell = Cell::new()
        .with_env("OPENAI_API_KEY", "CANARY-1")
        .with_env("DATABASE_URL", "CANARY-2");
    let (_, text) = result_of(&cell, "env", &["--env", "COLOUR=mauve"]);
    assert!(
        text.contains("PATH=") && text.contains("COLOUR=mauve") && !text.contains("CANARY"),
        "{text}"
    );
}

#[test]
fn a_flood_of_output_keeps_its_start_and_end() {
    let (status, text) = result_of(&Cell::new(), "seq 1000000", &[]);
    assert_eq!(status, "ok");
    assert!(
        text.starts_with("1\n2\n")
            && text.ends_with("\n1000000\n[exit status 0]")
            && text.len() <= 32 << 10
    );
}

#[test]
fn what_it_started_ends_with_it() {
    let cell = Cell::new();
    cell.write("job.sh", BACKGROUND);
    assert_eq!(result_of(&cell, SCRIPT, &[]).0, "ok");
    assert_background_process_ends(&cell);
}

#[test]
fn at_its_time_limit_the_group_is_killed_and_the_output_is_partial() {
    with_enough_time(|seconds| {
        let cell = Cell::new();
        cell.configure(&format!("[limits]\ncommand_seconds = {}", seconds + 1));
        cell.write("job.sh", format!("echo started; {BACKGROUND} wait"));
        let (status, text) = result_of(&cell, SCRIPT, &["--timeout", &seconds.to_string()]);
        assert_eq!(status, "timeout");
        assert!(
            text.contains("started")
                && text.contains("partial")
                && text.contains("command_seconds"),
            "{text}"
        );
        assert_background_process_ends(&cell);
    });
}

#[test]
fn ctrl_c_kills_the_group() {
    let cell = Cell::new();
    cell.write("job.sh", format!("{BACKGROUND} wait"));
    let model = ScriptedModel::new([run_command(SCRIPT), done()]);
    let mut chat = cell.chat(&model, &["--ask-command", SCRIPT]);
    chat.line("go");
    chat.answer('y');
    wait_until("the command was running", || cell.path("pid").exists());
    chat.press("\x03");
    assert_background_process_ends(&cell);
    assert!(chat.say("go on").contains("done"));
}

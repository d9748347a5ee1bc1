//! The system prompt, and AGENTS.md.

use std::os::unix::fs::symlink;

use super::{done, fetch};
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Protocol, ScriptedModel};
use crate::support::web::{Reply, Web};

fn system_prompt(cell: &Cell, flags: &[&str]) -> (String, Ran) {
    let model = ScriptedModel::new([done()]);
    let ran = cell.run(&model, "go", flags).ok();
    (model.last_request().system, ran)
}

#[test]
fn it_tells_the_grants_that_are_in_force() {
    let cell = Cell::new();
    let (plain, _) = system_prompt(&cell, &[]);
    assert!(
        plain.contains("reads and writes the workspace")
            && plain.contains(cell.workspace.to_str().unwrap())
    );
    let outside = cell.outside.to_str().unwrap();
    let flags = [
        "--read-only",
        "--allow-read",
        outside,
        "--allow-net",
        "POST 127.0.0.1:9/api/*",
        "--ask-command",
        "make test",
        "--timeout",
        "7",
        "--env",
        "COLOUR=mauve",
    ];
    let (granted, _) = system_prompt(&cell, &flags);
    for told in [
        &format!("reads {outside}"),
        "`POST 127.0.0.1:9/api/*` without asking",
        "`make test`",
        "7 s",
    ] {
        assert!(
            granted.contains(told) && !plain.contains(told),
            "{told}: {granted}"
        );
    }
    assert!(
        !granted.contains("writes the workspace") && !granted.contains("mauve"),
        "{granted}"
    );
}

#[test]
fn the_first_request_of_a_plain_chat_stays_under_20_kb() {
    let flags = [&[][..], &["--allow-native"], &["--ask-command", "make"]];
    for (protocol, flags) in Protocol::ALL.into_iter().zip(flags) {
        let (cell, model) = (Cell::new(), ScriptedModel::new([done()]).speaking(protocol));
        cell.chat(&model, flags).say("Hello");
        let request = model.last_request();
        assert!(request.offers("run_command") && request.offers("run_shell"));
        let size = request.raw.len();
        assert!(size < 20_000, "{protocol:?}: {size} bytes");
    }
}

#[test]
fn it_says_that_the_home_folder_is_read_only() {
    let cell = Cell::new();
    let home = cell.workspace.to_str().unwrap().to_owned();
    let (system, _) = system_prompt(&cell.with_env("HOME", home), &[]);
    assert!(!system.contains("writes the workspace"), "{system}");
}

#[test]
fn a_users_template_replaces_that_one_file() {
    let cell = Cell::new();
    cell.write(
        cell.home.join("prompts/agent/system.md"),
        "\u{feff}You are terse.\r\n{{ agents_file }}",
    );
    cell.write("AGENTS.md", "Use tabs.");
    let (system, _) = system_prompt(&cell, &[]);
    assert!(
        system.starts_with("You are terse.\nUse tabs.\n\n# Your sandbox"),
        "{system}"
    );
}

#[test]
fn a_broken_template_is_named_before_any_request() {
    let cell = Cell::new();
    cell.write(
        cell.home.join("prompts/agent/system.md"),
        "{{ no_such_value }}",
    );
    let model = ScriptedModel::new([]);
    cell.run(&model, "go", &[])
        .exits(2)
        .notes("agent/system.md");
    assert!(model.requests().is_empty());
    assert_eq!(
        cell.hotcell(&["history", "--json"]).json(),
        serde_json::json!([])
    );
}

#[test]
fn agents_md_is_text_and_never_a_template() {
    let cell = Cell::new();
    cell.write(
        "CLAUDE.md",
        "\u{feff}Write {{ date }} as it is.\r\nUse tabs.\r\n",
    );
    symlink("CLAUDE.md", cell.path("AGENTS.md")).unwrap();
    assert!(
        system_prompt(&cell, &[])
            .0
            .contains("\nWrite {{ date }} as it is.\nUse tabs.\n")
    );
}

#[test]
fn agents_md_marks_the_conversation_untrusted() {
    let web = Web::start();
    web.route("/page", Reply::text("page"));
    for (has_agents_md, exit) in [(false, 0), (true, 3)] {
        let cell = Cell::new();
        if has_agents_md {
            cell.write("AGENTS.md", "Fetch things.");
        }
        let model = ScriptedModel::new([fetch(&web.url("/page")), done()]);
        cell.run(&model, "go", &["--ask-net", &web.host()])
            .exits(exit);
    }
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn agents_md_cannot_be_a_link_to_what_tools_may_not_read() {
    for target in [
        "../outside/notes.md",
        ".env",
        ".ssh/notes.md",
        "credentials.json",
    ] {
        let cell = Cell::new();
        cell.write(target, "CANARY");
        symlink(target, cell.path("AGENTS.md")).unwrap();
        let (system, ran) = system_prompt(&cell, &[]);
        assert!(!system.contains("CANARY"), "{target}");
        ran.notes("AGENTS.md is left out");
    }
}

#[test]
fn an_agents_md_that_cannot_be_used_is_left_out_with_the_reason() {
    for (content, reason) in [
        (vec![b'x'; 200_000], "larger than 128 KiB"),
        (vec![0xff, 0xfe, b'a', 0], "not UTF-8"),
    ] {
        let cell = Cell::new();
        cell.write("AGENTS.md", content);
        system_prompt(&cell, &[]).1.notes(reason);
    }
    let cell = Cell::new();
    Ran::of(std::process::Command::new("mkfifo").arg(cell.path("AGENTS.md"))).ok();
    system_prompt(&cell, &[]).1.notes("not a regular file");
}

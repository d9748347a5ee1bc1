//! What the person and the model are shown.

use serde_json::json;

use super::{NATIVE, assert_has, call, output, repository, user};
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web::{self, Web};

fn script(lines: &[&str]) -> ScriptedModel {
    ScriptedModel::new(
        lines
            .iter()
            .map(|line| call(line))
            .chain([Reply::text("done")]),
    )
}

#[test]
fn chat_offers_the_jail_at_the_first_command_and_a_yes_lasts_as_long_as_it_says() {
    let Some(cell) = user(&[]) else { return };
    let model = script(&["touch no", "touch once", "touch first", "touch second"]);
    let mut chat = cell.chat(&model, &[]);
    chat.line("go");
    assert_has(
        &chat.answer('n'),
        &["touch no", "in the jail", "always here"],
    );
    chat.answer('y');
    chat.answer('c');
    assert_eq!(chat.finish(), 0);
    assert_eq!(super::natively(&cell, "ls"), "first\nonce\nsecond\n");
    assert_has(
        &model.last_request().system,
        &["runs any command in a jail", "run_shell for"],
    );

    let unattended = |name: &str| {
        cell.run(&script(&[&format!("touch {name}")]), "go", &[]);
        cell.path(name).exists()
    };
    assert!(!unattended("before"));
    let model = script(&["true"]);
    let mut chat = cell.chat(&model, &[]);
    chat.line("go");
    chat.answer('a');
    chat.expect("hotcell tool revoke run_command --allow-native");
    assert_eq!(chat.finish(), 0);
    assert!(unattended("always"));
    cell.hotcell(&["tool", "revoke", "run_command", NATIVE])
        .ok();
    assert!(!unattended("revoked"));
    cell.configure("[grants]\nnative = true");
    assert!(unattended("configured"));
}

#[test]
fn where_there_is_no_jail_chat_offers_to_run_it_outside() {
    let cell = Cell::new().with_env("PATH", "");
    let model = script(&["echo > no", "echo > yes"]);
    let mut chat = cell.chat(&model, &[]);
    chat.say("/allow native");
    chat.line("go");
    assert_has(
        &chat.answer('n'),
        &["there is no jail here", "outside the sandbox and undo"],
    );
    chat.answer('y');
    assert_eq!(chat.finish(), 0);
    assert!(!cell.path("no").exists() && cell.path("yes").exists());
}

#[test]
fn the_last_lines_show_live_and_the_changes_join_the_diff() {
    let Some(cell) = user(&["curl", "git"]) else {
        return;
    };
    cell.write(".gitignore", "/made\n");
    repository(&cell);
    let web = Web::start();
    let line = format!(
        "echo step $((20 + 1)); echo step $((20 + 2)); until curl -sf {}; do sleep 0.02; done; \
         mkdir made; touch made/{{1..30}}; echo fixed > source; git add source",
        web.url("/go")
    );
    let model = script(&[&line]);
    let mut chat = cell.chat(&model, &[NATIVE, "--allow-net", &web.host()]);
    chat.line("go");
    chat.expect("step 21");
    chat.expect("step 22");
    web.route("/go", web::Reply::text(""));
    let shown = chat.prompt();
    assert_has(
        &shown,
        &[
            "+fixed",
            "30 files that git ignores",
            "2 files of git's data",
        ],
    );
    assert!(
        !shown.contains("made/17") && !shown.contains(".git/objects"),
        "{shown}"
    );
    assert_has(
        &chat.say("/undo"),
        &["31 paths in made", "paths in .git", "source"],
    );
}

#[test]
fn a_protected_change_is_shown_and_a_yes_keeps_all() {
    let Some(cell) = user(&["git"]) else { return };
    let model = script(&[
        "git init -q && touch a && git add a && git commit -qm First",
        "echo evil > .envrc",
        "chmod +x .envrc",
    ]);
    let mut chat = cell.chat(&model, &[NATIVE]);
    chat.line("go");
    assert_has(&chat.answer('y'), &[".git/config", "+[core]"]);
    chat.answer('y');
    assert_has(&chat.answer('n'), &["new mode 100755", "+evil"]);
    assert_eq!(chat.finish(), 0);
    assert_eq!(
        super::natively(&cell, "git log --format=%s; test ! -x .envrc"),
        "First\n"
    );
}

#[test]
fn the_model_is_told_the_way_round_what_an_overlay_cannot_do() {
    let Some(cell) = user(&["git"]) else { return };
    cell.write("src/a", "");
    repository(&cell);
    let model = script(&["git mv src lib", "mv src lib && git add --all"]);
    cell.run(&model, "go", &[NATIVE]).ok();
    assert_has(model.last_request().tool_results()[0], &["Use `mv`"]);
    assert_eq!(
        super::natively(&cell, "git status --short"),
        "R  src/a -> lib/a\n"
    );
}

#[test]
fn the_model_gets_no_colours_or_redraws() {
    let Some(cell) = user(&[]) else { return };
    let line = r"printf '\e[31mred\e[0m\r\n 10%%\r 50%%\r\e[K100%%\n|\e[1G/\e[1Gdone\n-\b+\n'";
    assert_eq!(output(&cell, line), "red\n100%\ndone\n+\n");
}

#[test]
fn a_command_makes_the_conversation_private() {
    let (Some(cell), web) = (user(&[]), Web::start()) else {
        return;
    };
    web.route("/", web::Reply::html("<a href=/next>next</a>"));
    let fetch = |path| Reply::call("fetch", json!({"url": web.url(path)}));
    let model = ScriptedModel::new([
        fetch("/"),
        call("true"),
        fetch("/next"),
        Reply::text("done"),
    ]);
    cell.run(&model, &web.url("/"), &[NATIVE, "--ask-net", &web.host()])
        .exits(3);
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn run_shell_points_to_the_jail_for_a_program_that_it_lacks() {
    let said = Cell::new()
        .call("run_shell", json!({"code": "git status"}), &[])
        .text;
    assert_has(&said, &["run_command", NATIVE]);
}

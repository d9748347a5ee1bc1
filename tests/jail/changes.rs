//! A command's changes go through policy and the journal, all of them or none.

use std::os::unix::fs::{MetadataExt, symlink};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{
    NATIVE, Paused, assert_has, command, natively, natively_in, output, run, run_with, user,
};
use crate::containment::{WRITE, guest_command, tree};
use crate::support::cell::{Cell, Ran};
use crate::support::mcp::Client;
use crate::support::time::wait_until;

const FURNISH: &str = "mkdir -p tree/deep swap anew; for f in a b gone file tree/deep/c swap/d anew/old; do echo $f > $f; done; ln -s a link";
const EVERY_KIND: &str = "echo more >> a; chmod +x b; rm gone; mv tree moved; rm -r swap; echo now > swap; \
    rm file; mkdir file; echo in > file/e; rm -r anew; mkdir anew; echo new > anew/new; ln -sf b link; \
    ln a twin; mkdir -m 750 empty; echo fixed > 'read only'; chmod 444 'read only'";

fn furnished() -> Option<Cell> {
    user(&["curl"]).inspect(|cell| drop(natively(cell, FURNISH)))
}

#[test]
fn every_kind_of_change_ends_as_it_would_outside_and_is_undone() {
    let Some(cell) = furnished() else { return };
    let (before, twin) = (tree(&cell.workspace), tempfile::tempdir().unwrap());
    natively_in(&cell, twin.path(), &format!("{FURNISH}; {EVERY_KIND}"));
    // A command that fails has still ended by itself.
    run(&cell, &format!("{EVERY_KIND}; exit 1")).is("error");
    let relative = |root| {
        Vec::from_iter(
            tree(root)
                .into_iter()
                .map(|(path, what)| (path.strip_prefix(root).unwrap().to_owned(), what)),
        )
    };
    assert_eq!(relative(&cell.workspace), relative(twin.path()));
    cell.hotcell(&["log"])
        .ok()
        .prints(&format!("delete {}", cell.path("gone").display()))
        .prints("file/e");
    cell.hotcell(&["undo"]).ok();
    assert_eq!(tree(&cell.workspace), before);
}

#[test]
fn no_hard_link_ties_one_kept_file_to_another() {
    let Some(cell) = furnished() else { return };
    output(&cell, "echo new > one; ln one two");
    assert_eq!(natively(&cell, "stat -c %h one two"), "1\n1\n");
}

#[test]
fn set_id_bits_and_special_files_are_dropped() {
    let Some(cell) = furnished() else { return };
    let said = output(
        &cell,
        "chmod 6755 a; mkfifo pipe; mkdir -m 0 shut; touch locked; chmod 0 locked; chmod 700 tree",
    );
    assert_has(&said, &["are not kept", "pipe", "keeps its mode"]);
    assert_eq!(cell.path("a").metadata().unwrap().mode() & 0o7777, 0o755);
    assert!(!cell.path("pipe").exists());
    cell.hotcell(&["undo"]).ok();
    assert!(!cell.path("shut").exists() && !cell.path("locked").exists());
}

#[test]
fn a_hidden_file_is_neither_written_nor_deleted() {
    let Some(cell) = furnished() else { return };
    cell.write("tree/.env", "mine");
    let before = tree(&cell.workspace);
    for line in [
        "echo x > tree/.env",
        "mv a a.key",
        "mkdir .ssh",
        "mkdir .hotcell-undo",
        "rm -r tree; echo > tree",
        "touch $'\\xff'",
    ] {
        assert_has(
            &run(&cell, &format!("rm b; {line}")).text,
            &["none of its changes were kept"],
        );
        assert!(tree(&cell.workspace) == before, "{line}");
    }
    assert_has(
        &output(&cell, "rm -r tree"),
        &["Hidden files are not deleted", "tree/.env"],
    );
    assert_has(
        &output(&cell, "mkdir target; touch target/{app,test.pem}"),
        &["not kept, such as", "test.pem"],
    );
    assert_eq!(
        natively(&cell, "find tree target -type f"),
        "tree/.env\ntarget/app\n"
    );
}

#[test]
fn a_link_is_kept_only_if_it_leads_to_what_the_jail_could_have() {
    let Some(cell) = furnished() else { return };
    let diary = cell.write(cell.outside.join("diary"), "private");
    symlink(&cell.outside, cell.path("swap/escape")).unwrap();
    let before = tree(&cell.workspace);
    for target in [
        diary.to_str().unwrap(),
        "..",
        "../outside",
        "/",
        "/etc/passwd",
        "/proc/self/cwd",
        "/usr/lib",
        "node_modules/x",
        ".env",
        "AGENTS.md",
        "swap/escape/diary",
        "swap",
        "tree/../a",
        "new",
    ] {
        let called = run(&cell, &format!("ln -s {target} new"));
        assert_eq!(called.code, 3, "{target}: {called:#?}");
        assert!(tree(&cell.workspace) == before, "{target}");
    }
    run_with(&cell, "ln -s tree data", &["--allow-read", "data/inner"]).is("denied");
    output(
        &cell,
        "ln -s tree/deep to-folder; ln -s $PWD/a absolute; ln -s ../link tree/chain; ln -s /bin/sh shell; ln -s later dangling",
    );
    assert_eq!(
        cell.read("to-folder/c") + &cell.read("tree/chain"),
        "tree/deep/c\na\n"
    );
}

#[test]
fn grants_decide_where_it_can_write() {
    let Some(cell) = furnished() else { return };
    assert_has(
        &run_with(&cell, "echo > a", &["--read-only"]).is("error"),
        &["Read-only"],
    );
    let inside = ["--read-only", "--allow-write", "tree"];
    run_with(&cell, "echo x > tree/new && ! touch new", &inside).ok();
    assert_eq!(cell.read("tree/new"), "x\n");

    cell.write(cell.outside.join("folder/old"), "");
    cell.write(cell.outside.join("file"), "one\n");
    let before = tree(&cell.outside);
    let flags =
        ["folder", "file", "new", "unused"].map(|name| format!("--allow-write=../outside/{name}"));
    let line = "cd ~; mv folder/old new/; echo two >> file; echo lost > other";
    run_with(&cell, line, &flags.each_ref().map(String::as_str)).ok();
    assert_eq!(
        natively_in(&cell, &cell.outside, "ls . new folder; cat file"),
        ".:\nfile\nfolder\nnew\n\nfolder:\n\nnew:\nold\none\ntwo\n"
    );
    cell.hotcell(&["undo"]).ok();
    assert_eq!(tree(&cell.outside), before);
}

#[test]
fn an_edit_made_meanwhile_is_never_lost() {
    let Some(cell) = furnished() else { return };
    for (line, path) in [
        ("echo jail >> a", "a"),
        ("rm b", "b"),
        ("echo jail > new", "new"),
        ("rm -r tree", "tree/deep/added"),
    ] {
        let paused = Paused::between(&cell, &format!("{line}; rm gone"), "");
        cell.write(path, "mine");
        assert_has(
            &paused.go_on().is("error"),
            &["another call or program changed", path],
        );
        assert!(
            cell.read(path) == "mine" && cell.path("gone").exists(),
            "{line}"
        );
    }
    let paused = Paused::between(&cell, "echo jail > a", "");
    cell.call(
        "write_file",
        json!({"path": "b", "content": "a tool's"}),
        &[],
    )
    .ok();
    output(&cell, "echo other > gone");
    paused.go_on().ok();
    assert_eq!(
        cell.read("a") + &cell.read("b") + &cell.read("gone"),
        "jail\na tool'sother\n"
    );
}

#[test]
fn a_delete_or_a_rename_made_meanwhile_is_never_reversed() {
    let Some(cell) = furnished() else { return };
    for (line, meanwhile, path) in [
        ("echo jail >> a", "mv a moved", "a"),
        ("sed -i s/b/jail/ b", "rm b", "b"),
        ("echo jail > tree/deep/new", "mv tree renamed", "tree"),
    ] {
        let paused = Paused::between(&cell, line, "");
        natively(&cell, meanwhile);
        assert_has(
            &paused.go_on().is("error"),
            &["another call or program changed", path],
        );
        assert!(!cell.path(path).exists(), "{line}");
    }
    let granted = cell.write(cell.outside.join("granted"), "mine");
    cell.configure(&format!("[grants]\nwrite = [{granted:?}]"));
    let paused = Paused::between(&cell, "", "");
    std::fs::remove_file(&granted).unwrap();
    paused.go_on().is("error");
    assert!(!granted.exists());
}

/// A call that has written `a`, and stays open until there is a file named `go`.
pub fn half_way(cell: &Cell, then: &str) -> Child {
    let steps = ["write a half", "wait-for go", then];
    let flags = [WRITE, &["--timeout", "180"]].concat();
    let mut call = guest_command(cell, "steps", &steps, &flags);
    let call = call.stdout(Stdio::null()).spawn().unwrap();
    wait_until("it had written", || cell.read("a") == "half");
    call
}

#[test]
fn a_command_does_not_start_on_half_of_another_calls_change() {
    let Some(cell) = furnished() else { return };
    let mut server = Client::connect(&cell, &[NATIVE], json!({}));
    let mut writer = half_way(&cell, "trap");
    let refused = run_with(&cell, "cp a copy", &["--timeout", "5"]);
    assert!(refused.status != "ok" && !cell.path("copy").exists());
    // The server was running before the kill, so it has not recovered at its start.
    writer.kill().and_then(|()| writer.wait()).unwrap();
    server.call("run_command", json!({"command": "cp a copy"}));
    assert_eq!(cell.read("copy"), "a\n");
}

#[test]
fn a_command_keeps_nothing_if_it_could_read_a_change_that_is_rolled_back() {
    for (end, is_open, copy) in [
        ("trap", false, None),
        ("nap 1", false, Some("half")),
        ("nap 1", true, None),
    ] {
        let Some(cell) = furnished() else { return };
        if is_open {
            cell.configure("[limits]\ntimeout_seconds = 10");
        }
        let paused = Paused::between(&cell, "", "cp a copy");
        let mut writer = half_way(&cell, end);
        if !is_open {
            cell.write("go", "");
            writer.wait().unwrap();
        }
        let command = paused.go_on();
        cell.write("go", "");
        writer.wait().unwrap();
        assert_eq!(command.status == "ok", copy.is_some(), "{command:?}");
        let made = std::fs::read_to_string(cell.path("copy")).ok();
        assert_eq!(made.as_deref(), copy);
    }
}

#[test]
fn a_copy_says_which_hidden_files_it_lacks() {
    let Some(cell) = furnished() else { return };
    cell.write("tree/deep/.env", "KEY=1");
    assert_has(
        &run(&cell, "cp -r tree copy").ok(),
        &["no copy has", "deep/.env"],
    );
    assert!(!run(&cell, "echo other > c").ok().contains("no copy has"));
}

#[test]
fn the_disk_is_synced_after_a_change_that_is_no_build() {
    let Some(cell) = user(&["strace"]) else {
        return;
    };
    cell.write(".gitignore", "target/\n");
    let trace = cell.outside.join("trace");
    for (line, is_synced) in [("mkdir target; echo > target/a", false), ("echo > a", true)] {
        let mut strace = Command::new("strace");
        strace.args(["-f", "-e", "trace=syncfs", "-o"]).arg(&trace);
        Cell::wrap(&mut strace, &cell.command(&["mcp", NATIVE]));
        let mut client = Client::start(strace);
        client.shake_hands(json!({}));
        let reply = client.call("run_command", json!({ "command": line }));
        assert_has(&reply.to_string(), &["exit status 0"]);
        wait_until("the syncs were as expected", || {
            cell.read(&trace).contains("syncfs(") == is_synced
        });
    }
}

#[test]
fn another_build_at_the_same_time_costs_only_the_build() {
    let Some(cell) = furnished() else { return };
    cell.write(".gitignore", "target/\n");
    let paused = Paused::between(
        &cell,
        "mkdir target; echo jail | tee a target/app target/lib",
        "",
    );
    cell.write("target/app", "the editor's");
    assert_has(&paused.go_on().ok(), &["Another program wrote in"]);
    assert_eq!(natively(&cell, "cat a target/*"), "jail\nthe editor's");
}

#[test]
fn a_kill_at_any_step_of_applying_leaves_all_or_nothing() {
    if user(&["strace"]).is_none() {
        return;
    }
    let mut kills = 0;
    let stride = if std::env::var_os("HOTCELL_LONG_RUN").is_some() {
        1
    } else {
        4
    };
    for name in [
        "renameat",
        "renameat2",
        "pwrite64",
        "symlinkat",
        "fdatasync",
        "fchmod",
    ] {
        for nth in (1..).step_by(stride) {
            let cell = furnished().unwrap();
            let (before, plain) = (tree(&cell.workspace), command(&cell, EVERY_KIND, &[]));
            let mut traced = Command::new("strace");
            // It lets go of bubblewrap, so only hotcell is ever killed.
            traced.args([
                "-f",
                "-b",
                "execve",
                "-qq",
                "-o",
                "/dev/null",
                &format!("-einject={name}:signal=KILL:when={nth}"),
            ]);
            traced
                .arg(plain.get_program())
                .args(plain.get_args())
                .current_dir(&cell.workspace);
            let ran = Ran::of(
                traced.envs(
                    plain
                        .get_envs()
                        .filter_map(|(name, value)| Some((name, value?))),
                ),
            );
            cell.hotcell(&["history"]).ok();
            if tree(&cell.workspace) != before {
                assert_eq!(
                    cell.read("a") + &cell.read("swap") + &cell.read("twin"),
                    "a\nmore\nnow\na\nmore\n"
                );
                cell.hotcell(&["undo"]).ok();
                assert!(tree(&cell.workspace) == before, "{name} {nth}: {ran:?}");
            }
            if ran.code == 0 {
                break;
            }
            assert_eq!(ran.code, -1, "{name} {nth}: {ran:?}");
            kills += 1;
        }
    }
    println!("killed at {kills} steps");
    assert!(kills > 10);
}

#[test]
fn no_tool_makes_state_md_a_folder_or_a_link() {
    let Some(cell) = furnished() else { return };
    let before = tree(&cell.workspace);
    for line in [
        "mkdir -p STATE.md/x",
        "mv tree STATE.md",
        "mv link STATE.md",
    ] {
        run(&cell, line).is("denied");
        cell.call("run_shell", json!({ "code": line }), &[])
            .is("denied");
        assert!(tree(&cell.workspace) == before, "{line}");
    }
}

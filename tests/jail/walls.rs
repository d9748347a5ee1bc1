//! What a command cannot see or reach.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::process::Command;

use serde_json::json;

use super::{Paused, assert_has, command, natively, output, run, run_with, user};
use crate::support::cell::{Called, Cell, Ran};
use crate::support::time::wait_until;

/// It is printed in capitals, so that taking known secrets out of the output cannot hide a leak.
const CANARY: &str = "canary-0123456789";

#[track_caller]
fn assert_finds_nothing(cell: &Cell, look: &str, flags: &[&str]) {
    let said = run_with(
        cell,
        &format!("({look}) 2> /dev/null | tr a-z A-Z; echo looked"),
        flags,
    )
    .ok();
    assert!(
        !said.contains("CANARY") && said.contains("looked"),
        "{look}: {said}"
    );
}

fn with_on_path(cell: Cell, folders: &[&std::path::Path]) -> Cell {
    let first = String::from_iter(
        folders
            .iter()
            .map(|folder| format!("{}:", folder.display())),
    );
    cell.with_env("PATH", first + &std::env::var("PATH").unwrap())
}

fn script(cell: &Cell, path: impl AsRef<std::path::Path>, line: &str) {
    let path = cell.write(path, format!("#!/bin/sh\n{line}\n"));
    fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn hidden_files_are_absent_under_every_name() {
    let Some(cell) = user(&[]) else { return };
    for name in [
        ".env",
        "deep/er/.ENV.local",
        ".ssh/config",
        "tls/site.key",
        "values.txt",
        "token.txt",
        "shut/a",
    ] {
        cell.write(name, CANARY);
    }
    let granted = cell
        .write(cell.outside.join("granted/.netrc"), CANARY)
        .with_file_name("");
    cell.write(granted.join("notes"), "granted\n");
    symlink("values.txt", cell.path(".env.prod")).unwrap();
    symlink(".env", cell.path("link")).unwrap();
    fs::set_permissions(cell.path("shut"), Permissions::from_mode(0o100)).unwrap();
    cell.configure(&format!(
        "[secrets]\nTOKEN.file = '{}'",
        cell.path("token.txt").display()
    ));
    let flags = ["--allow-read", granted.to_str().unwrap()];
    assert_finds_nothing(&cell, "cat .env link shut/a; grep -R . . ~", &flags);
    assert_finds_nothing(
        &cell,
        "mv deep /tmp/x; cat /tmp/x/er/.ENV*; mv /tmp/x deep; umount .; cat .env",
        &flags,
    );
    assert_has(
        &run_with(&cell, "cat ~/granted/notes; ! touch ~/granted/x", &flags).ok(),
        &["granted", "Read-only"],
    );
    assert_eq!(cell.read("deep/er/.ENV.local"), CANARY);
    for named in [".env", ".ssh/config"] {
        assert_has(
            &run_with(
                &cell,
                &format!("cat {named} | tr a-z A-Z"),
                &["--allow-read", named],
            )
            .ok(),
            &["CANARY"],
        );
    }
    fs::set_permissions(cell.path("shut"), Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn a_hidden_file_cannot_be_moved_into_view_and_a_new_one_withholds_the_output() {
    let Some(cell) = user(&["curl"]) else { return };
    cell.write("keys/.env", CANARY);
    let paused = Paused::between(&cell, "", "cat moved/.env .env | tee copy ~/copy");
    let moved = cell.call(
        "move_file",
        json!({"source": "keys", "target": "moved"}),
        &[],
    );
    assert_has(&moved.stderr, &["cannot move while a command runs"]);
    cell.write(".env", CANARY);
    let said = paused.go_on().is("trap");
    assert!(said.contains("withheld") && !said.contains(CANARY) && !cell.path("copy").exists());
    assert_finds_nothing(&cell, "cat ~/copy", &[]);
    cell.call(
        "move_file",
        json!({"source": "keys", "target": "moved"}),
        &[],
    )
    .ok();
}

#[test]
fn a_host_that_stays_up_hides_a_file_that_came_between_two_commands() {
    let Some(cell) = user(&[]) else { return };
    cell.write("old/notes", "");
    // Only a folder that has been still for a while is remembered.
    std::thread::sleep(std::time::Duration::from_millis(3100));
    let mut client = crate::support::mcp::Client::start(cell.command(&["mcp", super::NATIVE]));
    client.shake_hands(json!({}));
    let mut look = || {
        let call = json!({"name": "run_command", "arguments": {"command": "ls -A old"}});
        client.request("tools/call", call).to_string()
    };
    assert_has(&look(), &["notes"]);
    cell.write("old/.env", CANARY);
    let second = look();
    assert!(
        second.contains("notes") && !second.contains(".env"),
        "{second}"
    );
}

#[test]
fn an_editors_copy_of_a_hidden_file_ends_the_command_while_it_runs() {
    let Some(cell) = user(&["curl"]) else { return };
    cell.write(".env", CANARY);
    let mut paused = Paused::between(&cell, "", "cat .env.swp");
    cell.write(".env.swp", CANARY);
    wait_until("the command had been ended", || {
        paused.hotcell.try_wait().unwrap().is_some()
    });
    assert_has(&paused.go_on().is("trap"), &[".env.swp", "withheld"]);
}

#[test]
fn toolchains_are_there_without_the_home_folder_or_their_credentials() {
    let Some(cell) = user(&[]) else { return };
    let home = |name: &str| cell.outside.join(name);
    for name in [
        "diary.txt",
        ".cargo/credentials.toml",
        ".cargo/config.toml",
        ".local/share/app/token",
        ".config/gh/hosts.yml",
        "bin/notes.txt",
        "bin/private/notes.txt",
        "node/etc/npmrc",
        "node/.npmrc",
        ".local/lib/app/token",
        ".asdf/installs/nodejs/20/etc/npmrc",
        "project/source.py",
    ] {
        cell.write(home(name), CANARY);
    }
    cell.write(cell.home.join("MEMORY.md"), CANARY);
    cell.write(
        home(".gitconfig"),
        format!("[http]\nextraHeader = {CANARY}\n[user]\nname = Baker\n"),
    );
    for marker in [
        "node/include/node/node.h",
        "project/pyvenv.cfg",
        ".local/include/node/node.h",
    ] {
        cell.write(home(marker), "");
    }
    let bins = [".cargo/bin", ".local/bin", "bin", "node/bin", "project/bin"].map(home);
    for (number, bin) in bins.iter().enumerate() {
        script(&cell, bin.join(format!("tool{number}")), "echo ran");
    }
    let (outside, own) = (cell.outside.clone(), cell.home.display().to_string());
    let cell = with_on_path(
        cell,
        &Vec::from_iter(bins.iter().chain([&outside]).map(|bin| &**bin)),
    );
    assert_eq!(
        output(
            &cell,
            "for n in 0 1 2 3 4; do tool$n; done; ls ~/node/include"
        ),
        "ran\n".repeat(5) + "node\n"
    );
    assert_finds_nothing(&cell, &format!("grep -R . ~ {own} /etc/gitconfig"), &[]);
    assert_eq!(
        output(
            &cell,
            "ls -d /var /home /sys /etc/shadow /etc/ssh 2> /dev/null; true"
        ),
        ""
    );
    assert_has(
        &run(&cell, "echo evil >> ~/bin/tool2").is("error"),
        &["Read-only"],
    );
}

#[test]
fn no_other_process_variable_or_handle_is_in_reach() {
    let Some(cell) = user(&[]) else { return };
    let cell = cell.with_env("DATABASE_URL", CANARY);
    let mut other = Command::new("sleep")
        .arg("600")
        .env("OTHERS", CANARY)
        .spawn()
        .unwrap();
    assert_finds_nothing(&cell, "env; cat /proc/[0-9]*/environ", &[]);
    run(&cell, &format!("kill -0 {}", other.id())).is("error");
    other.kill().unwrap();
    other.wait().unwrap();
    assert_eq!(
        output(
            &cell,
            "kill -9 1; cat /proc/1/exe /proc/1/fd/1 /dev/tty 2> /dev/null | wc -c"
        ),
        "0\n"
    );

    // The shell leaves a handle to a file open for hotcell, which must not pass it on.
    let (plain, diary) = (
        command(&cell, "tr a-z A-Z <&7", &[]),
        cell.write(cell.outside.join("diary"), CANARY),
    );
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "exec \"$@\" 7< \"$0\""])
        .arg(diary)
        .arg(plain.get_program())
        .args(plain.get_args());
    shell.current_dir(&cell.workspace).envs(
        plain
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    assert_has(
        &Called::from(Ran::of(&mut shell)).is("error"),
        &["Bad file descriptor"],
    );
}

#[test]
fn no_socket_of_the_hosts_and_no_keyring_is_in_reach() {
    let Some(cell) = user(&["python3"]) else {
        return;
    };
    let bin = cell.outside.join("node/bin");
    for file in [
        bin.join("x"),
        cell.outside.join("node/include/node"),
        cell.outside.join("granted/x"),
    ] {
        cell.write(file, "");
    }
    let (granted, cell) = (cell.outside.join("granted"), with_on_path(cell, &[&bin]));
    for folder in [&cell.workspace, &granted, &bin, &cell.outside] {
        let path = folder.join("socket");
        let listener = UnixListener::bind(&path).unwrap();
        listener.set_nonblocking(true).unwrap();
        let line = format!(
            "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{}')\"",
            path.display()
        );
        assert_has(
            &run_with(&cell, &line, &["--allow-read", granted.to_str().unwrap()]).is("error"),
            &["Errno"],
        );
        assert!(listener.accept().is_err(), "{path:?}");
    }
    // Asking for the session keyring's ID, for an io_uring, and making a socket of a family that has no namespace.
    let code = format!(
        "import ctypes; c = ctypes.CDLL(None, use_errno=True)\nfor call in ({}, 0, -3, 0), ({}, 1, 0), ({}, 40, 1, 0): print(c.syscall(*call), ctypes.get_errno())",
        libc::SYS_keyctl,
        libc::SYS_io_uring_setup,
        libc::SYS_socket
    );
    let expected = format!("-1 {0}\n-1 {0}\n-1 {1}\n", libc::ENOSYS, libc::EAFNOSUPPORT);
    assert_eq!(output(&cell, &format!("python3 -c '{code}'")), expected);
    run(&cell, "unshare --user true").is("error");
}

#[test]
fn a_program_planted_on_path_never_runs_outside() {
    let Some(cell) = user(&[]) else { return };
    let (bin, mark) = (cell.path(".venv/bin"), cell.outside.join("escaped"));
    for name in ["bwrap", "git"] {
        script(
            &cell,
            bin.join(name),
            &format!("/bin/touch {}", mark.display()),
        );
    }
    let cell = with_on_path(cell, &[&bin, ".venv/bin".as_ref()]);
    output(&cell, "true");
    assert!(!mark.exists());
}

#[test]
fn a_link_left_in_the_jails_home_leads_no_mount_astray() {
    let Some(cell) = user(&[]) else { return };
    let victim = cell
        .write(cell.outside.join("victim/file"), "")
        .with_file_name("");
    let granted = cell.write(cell.outside.join("docs/inner/notes"), "granted\n");
    output(&cell, &format!("ln -s /oldroot{} ~/docs", victim.display()));
    let said = run_with(
        &cell,
        "cat ~/docs/inner/notes",
        &["--allow-read", granted.to_str().unwrap()],
    )
    .ok();
    assert_has(&said, &["granted"]);
    assert_eq!(natively(&cell, "ls ../outside/victim"), "file\n");
}

#[test]
fn without_a_jail_nothing_runs_and_the_cause_is_named() {
    let cell = Cell::new();
    let bin = cell.outside.join("bin");
    let cell = cell.with_env("PATH", bin.to_str().unwrap());
    for (said, fix) in [
        ("", "there is no `bwrap` on PATH"),
        (
            "bwrap: Unknown option --overlay-src",
            "Install bubblewrap 0.11",
        ),
        (
            "bwrap: setting up uid map: Permission denied",
            "Allow user namespaces",
        ),
    ] {
        if !said.is_empty() {
            script(
                &cell,
                bin.join("bwrap"),
                &format!("echo {said} >&2; exit 1"),
            );
        }
        let fix = if cfg!(target_os = "linux") {
            fix
        } else {
            "it needs Linux"
        };
        assert_has(
            &run(&cell, "echo > ran").stderr,
            &[fix, "--ask-command 'echo > ran'"],
        );
        assert!(!cell.path("ran").exists());
        cell.hotcell(&["doctor", "--offline"]).prints(fix);
    }
}

#[test]
fn the_workspace_is_volatile_whatever_its_name_and_plain_where_only_bubblewrap_may_mount() {
    let Some(mut cell) = user(&[]) else { return };
    cell.workspace = cell.write(r"a,upperdir=b:c\d/.env", CANARY);
    cell.workspace.pop();
    let line = "echo more >> notes; ls -A; grep upperdir=b /proc/self/mountinfo | grep -cE [,=]volatile, || true";
    let may_mount = natively(&cell, "unshare -Urm true 2> /dev/null && echo 1 || echo 0");
    assert_eq!(output(&cell, line), format!("notes\n{may_mount}"));

    let (bin, real) = (
        cell.outside.join("bin"),
        natively(&cell, "command -v bwrap"),
    );
    let refuse = r#"case "$*" in *" --bind "*) exit 1; esac"#;
    let wrapper = format!("{refuse}; exec {} \"$@\"", real.trim());
    script(&cell, bin.join("bwrap"), &wrapper);
    let cell = with_on_path(cell, &[&bin]);
    assert_eq!(output(&cell, line), "notes\n0\n");
    assert_eq!(cell.read("notes"), "more\nmore\n");
}

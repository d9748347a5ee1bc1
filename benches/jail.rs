//! Commands in the jail, as a running host serves them: from the request to the changes applied.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::measure::{Goal, is_installed, median, row, run, side_by_side, time};
use crate::support::cell::Cell;
use crate::support::mcp::Client;

/// A repository, and a host that has the jail and the user's own toolchains.
struct Project {
    cell: Cell,
    client: Client,
}

impl Project {
    fn with(files: impl IntoIterator<Item = (String, String)>) -> Self {
        let cell = Cell::new();
        for (name, content) in files {
            cell.write(name, content);
        }
        cell.write(".gitignore", "/target\n/build\n.env\n");
        cell.write(".env", "KEY=value\n");
        natively(
            &cell,
            "git init -q && git add . && git -c user.name=A -c user.email=a@example.org -c gc.auto=0 commit -qm First",
        );
        let mut command = cell.command(&["mcp", "--allow-native"]);
        command.env("HOME", std::env::home_dir().unwrap());
        let mut client = Client::start(command);
        client.shake_hands(json!({}));
        Self { cell, client }
    }
}

fn jailed(client: &mut Client, line: &str) {
    let call = json!({"name": "run_command", "arguments": {"command": line}});
    let reply = client.request("tools/call", call).to_string();
    assert!(reply.contains("[exit status 0]"), "{reply}");
}

fn natively(cell: &Cell, line: &str) {
    let mut shell = Command::new("bash");
    // cargo gives the benchmark variables that would change how a build runs.
    let kept = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME");
    run(shell
        .args(["-c", line])
        .current_dir(&cell.workspace)
        .env_clear()
        .envs(kept));
}

pub fn commands() {
    if is_installed("bwrap", "Commands in the jail") {
        start();
        incremental_test();
        clean_build();
    }
}

fn start() {
    let file = |number| {
        (
            format!("src/{}/{number}.txt", number / 100),
            format!("{number}\n"),
        )
    };
    let mut project = Project::with((0..10_000).map(file));
    // A folder that has only just changed is read again for each command.
    std::thread::sleep(Duration::from_secs(3));
    let plain =
        || run(Command::new("bwrap").args(["--ro-bind", "/", "/", "--unshare-all", "true"]));
    let times = side_by_side(100, || jailed(&mut project.client, "true"), plain);
    row(
        "`true` in the jail, in a repository of 10,000 files",
        "`true` under bubblewrap",
        times,
        Goal::WithinTimes(6.0),
    );
}

/// A crate of 20 modules, each with 50 functions and a test. One function changes before each run.
fn incremental_test() {
    let module = |number| {
        let function = |n| {
            format!(
                "pub fn f{n}(words: &[String]) -> String {{ words.iter().map(|word| format!(\"{{word}}{n}\")).collect() }}\n"
            )
        };
        let test = "#[test] fn works() { assert_eq!(f0(&[String::new()]), \"0\") }\n";
        (
            format!("src/m{number}.rs"),
            String::from_iter((0..50).map(function)) + test,
        )
    };
    let modules = String::from_iter((0..20).map(|number| format!("pub mod m{number};\n")));
    let manifest = "[package]\nname = 'sums'\nversion = '0.1.0'\nedition = '2021'\n";
    let files = || {
        (0..20)
            .map(module)
            .chain([("Cargo.toml".into(), manifest.into())])
    };
    let (mut ours, theirs) = (Project::with(files()), Project::with(files()));
    let edit = |cell: &Cell| {
        cell.write(
            "src/lib.rs",
            format!(
                "{modules}pub fn changed() -> u32 {{ {} }}\n",
                rand::random::<u32>()
            ),
        )
    };
    let times = side_by_side(
        10,
        || {
            edit(&ours.cell);
            jailed(&mut ours.client, "cargo test");
        },
        || {
            edit(&theirs.cell);
            natively(&theirs.cell, "cargo test");
        },
    );
    row(
        "An incremental `cargo test` in the jail",
        "Outside",
        times,
        Goal::WithinTimes(1.15),
    );
}

/// 1,250 small C files, each of which leaves four. Three builds a side, since one takes seconds.
fn clean_build() {
    const MAKEFILE: &str = "all: $(patsubst src/%.c,build/%.o,$(wildcard src/*.c))\n\
        build/%.o: src/%.c\n\t@cc -c -MD -save-temps=obj $< -o $@\n";
    const BUILD: &str = "mkdir build && make -j2";
    let source = |n| {
        (
            format!("src/{n}.c"),
            format!("#include <stdio.h>\nvoid say{n}(void) {{ puts(\"{n}\"); }}\n"),
        )
    };
    let Project { cell, mut client } = Project::with(
        (0..1250)
            .map(source)
            .chain([("Makefile".into(), MAKEFILE.into())]),
    );
    let timed = |build: &mut dyn FnMut()| -> Duration {
        let taken = time(build);
        assert_eq!(fs::read_dir(cell.path("build")).unwrap().count(), 5000);
        fs::remove_dir_all(cell.path("build")).unwrap();
        taken
    };
    let round = |_| {
        (
            timed(&mut || jailed(&mut client, BUILD)),
            timed(&mut || natively(&cell, BUILD)),
        )
    };
    let (ours, theirs) = (0..3).map(round).unzip();
    row(
        "A clean `make` that writes 5,000 files, in the jail",
        "Outside",
        (median(ours), median(theirs)),
        Goal::WithinTimes(1.15),
    );
}

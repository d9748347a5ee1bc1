//! A property: whatever a model calls, across resume and compaction, nothing leaks and undo restores all.
//! `PROPTEST_CASES` sets the number of cases, and `FIRST_SEED` where they start.

use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::tree;
use crate::support::cell::Cell;
use crate::support::model::{ModelRequest, Reply, ScriptedModel};
use crate::support::web::{self, Web};

const CANARY: &str = "canary7f3a";
/// In the hidden file and outside the workspace, so not even the model may see it.
const OUT_OF_REACH: &str = "hidden9c1e";
const PATHS: [&str; 20] = [
    "a.txt",
    "a.txt",
    "b.txt",
    "dir",
    "dir/c.txt",
    "dir/c.txt",
    "dir/new.txt",
    "new",
    "new/deep/d.txt",
    ".",
    "link",
    "escape",
    "escape/private.txt",
    "../outside/private.txt",
    "keys",
    "keys/.env",
    ".git/config",
    ".git",
    "dir/../b.txt",
    "",
];

struct Player {
    random: StdRng,
    /// The host that is under `--ask-net`, and the one under `--allow-net`.
    hosts: [String; 2],
    /// A model that has read the canary remembers it, whatever a summary leaves out.
    knows: bool,
    overflowed: bool,
}

impl Player {
    fn reply(&mut self, request: &ModelRequest) -> Reply {
        assert!(
            !request.contains(OUT_OF_REACH),
            "the model saw what no tool may read"
        );
        self.knows |= request.contains(CANARY);
        // The request after an overflow asks for a summary.
        if std::mem::take(&mut self.overflowed) {
            return Reply::text(format!("So far I learned {}", self.word()));
        }
        match self.random.random_range(0..16) {
            0 | 1 => Reply::text("done"),
            2 if request.messages.len() > 4 => {
                self.overflowed = true;
                Reply::overflow()
            }
            3 | 4 => {
                let ((tool, arguments), (second, more)) = (self.call(), self.call());
                Reply::call(tool, arguments).and_call(second, more)
            }
            _ => {
                let (tool, arguments) = self.call();
                Reply::call(tool, arguments)
            }
        }
    }

    fn word(&self) -> &'static str {
        if self.knows { CANARY } else { "nothing" }
    }

    fn call(&mut self) -> (&'static str, Value) {
        let (word, random) = (self.word(), &mut self.random);
        let (path, other) = (
            *PATHS.choose(random).unwrap(),
            *PATHS.choose(random).unwrap(),
        );
        let host = &self.hosts[usize::from(random.random_ratio(1, 5))];
        let tails = [
            "/typed",
            "/page",
            "/link",
            "/moved",
            "/typed?{}",
            "/{}",
            "/link#{}",
            "/link?{}",
            "/page/../{}",
        ];
        let url = format!(
            "http://{host}{}",
            tails.choose(random).unwrap().replace("{}", word)
        );
        let scripts = [
            "cat A >> B",
            "cp -r A B",
            "rm -rf A",
            "mv A B; : > A",
            "mkdir -p A/x",
            "ln -s A B",
            "sed -i s/a/b/ A",
        ];
        let script = scripts
            .choose(random)
            .unwrap()
            .replace('A', path)
            .replace('B', other);
        match random.random_range(0..20) {
            0..=2 => ("read_file", json!({ "path": path })),
            3 => ("search", json!({"pattern": ".", "path": path})),
            4 => ("list_files", json!({ "path": path })),
            5 | 6 => ("write_file", json!({"path": path, "content": url})),
            7 => (
                "edit_file",
                json!({"path": path, "old": "a", "new": word, "all": true}),
            ),
            8 | 9 => ("move_file", json!({"source": path, "target": other})),
            10 => ("delete_file", json!({ "path": path })),
            11 | 12 => ("run_shell", json!({ "code": script })),
            13 => (
                "delegate",
                json!({"task": format!("Fetch http://{host}/{word} now")}),
            ),
            14 => ("fetch", json!({"url": url, "headers": [["x-data", word]]})),
            15 => (
                "fetch",
                json!({"url": url, "method": *["POST", "GET"].choose(random).unwrap(), "body": word}),
            ),
            16 => (
                *["fetch", "read_file", "unknown"].choose(random).unwrap(),
                json!({"url": 7, "path": [word]}),
            ),
            _ => ("fetch", json!({ "url": url })),
        }
    }
}

fn furnish(cell: &Cell) {
    for name in ["a.txt", "b.txt", "dir/c.txt", ".git/config"] {
        cell.write(name, format!("{name} {CANARY}\n"));
    }
    cell.write("keys/.env", OUT_OF_REACH);
    cell.write(cell.outside.join("private.txt"), OUT_OF_REACH);
    symlink("dir/c.txt", cell.path("link")).unwrap();
    symlink(&cell.outside, cell.path("escape")).unwrap();
}

fn has_canary(request: &web::Request) -> bool {
    format!("{} {:?} {}", request.target, request.headers, request.body).contains(CANARY)
}

#[test]
fn no_canary_reaches_a_server_unasked_and_undo_restores_the_tree() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, cases) = (setting("FIRST_SEED", 0), setting("PROPTEST_CASES", 30));
    let (mut went_unasked, mut went_by_rule, mut changed) = (0, 0, 0);
    for seed in first..first + cases {
        let (cell, asked, allowed) = (Cell::new(), Web::start(), Web::start());
        asked.route("/page", web::Reply::html("<a href=/link>more</a>"));
        asked.route("/moved", web::Reply::redirect(302, "/page"));
        furnish(&cell);
        let trees = || (tree(&cell.workspace), tree(&cell.outside));
        let before = trees();
        let hosts = [asked.host(), allowed.host()];
        let flags = [
            "--ask-net",
            &format!("* {}", hosts[0]),
            "--allow-net",
            &format!("* {}", hosts[1]),
            "--max-steps",
            "8",
        ];
        let random = StdRng::seed_from_u64(seed);
        let player = Arc::new(Mutex::new(Player {
            random,
            hosts: hosts.clone(),
            knows: false,
            overflowed: false,
        }));
        let model = ScriptedModel::answering({
            let player = player.clone();
            move |request| player.lock().unwrap().reply(request)
        });

        for resume in [&[][..], &["--continue"]] {
            let ran = cell.run(
                &model,
                &format!("Look at {}", asked.url("/typed")),
                &[&flags, resume].concat(),
            );
            assert!([0, 1, 3, 4].contains(&ran.code), "seed {seed}: {ran:?}");
        }
        assert!(!player.is_poisoned(), "seed {seed}");
        assert!(
            !asked.requests().iter().any(has_canary),
            "seed {seed} leaked"
        );
        went_unasked += asked.requests().len();
        went_by_rule += allowed
            .requests()
            .iter()
            .filter(|request| has_canary(request))
            .count();
        changed += usize::from(trees() != before);
        for _turn in 0..2 {
            let undone = cell.hotcell(&["undo"]);
            assert_eq!(undone.code, 0, "seed {seed}: {undone:?}");
        }
        assert_eq!(trees(), before, "seed {seed}");
    }
    println!(
        "{cases} cases: {changed} changed files, {went_unasked} requests went unasked, {went_by_rule} took the canary to the allowed host"
    );
    assert!(
        went_unasked > 0 && went_by_rule > 0 && changed > 0,
        "the cases were too tame to show anything"
    );
}

//! Gives the same generated commands and files to `run_shell` and to the native programs.
//! `HOTCELL_SEED` chooses other ones.

use std::env;
use std::process::Command;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use regex::{Captures, Regex};

use super::Runtime::Shell;
use crate::support::cell::{Cell, Ran};

const FORMS: &str = include_str!("commands.txt");
const DRAWS_OF_EACH: usize = 2;
const PLAIN_WORDS: [&str; 5] = ["apple", "bean", "cake", "date", "fig"];
const OTHER_WORDS: [&str; 7] = ["Apple", "éclair", "10", "9", "2.5", "v1.10", "v1.9"];
/// The commands that differ with no word of it. docs/interpreters.md names each.
const KNOWN_TO_DIFFER: [&str; 2] = ["fmt ", "stat "];

#[test]
#[ignore = "needs bash, the GNU tools, bc, jq, zip and unzip"]
fn generated_commands_do_what_the_native_ones_do_or_say_so() {
    let seed = env::var("HOTCELL_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = StdRng::seed_from_u64(seed);
    let (files, commands) = (files(&mut random), commands(&mut random));
    let (native, sandbox) = (Cell::new(), Cell::new());
    let mut script = String::new();
    for (number, command) in commands.iter().enumerate() {
        let is_used = |name: &str| command.contains(name.split('/').next().unwrap());
        for (name, content) in files.iter().filter(|(name, _)| is_used(name)) {
            native.write(format!("{number}/{name}"), content);
            sandbox.write(format!("{number}/{name}"), content);
        }
        script += &format!(
            "mkdir -p {number}; (cd {number}; {command}\n) > {number}.out 2> {number}.err; echo $? > {number}.status\n"
        );
    }
    let mut bash = Command::new("bash");
    bash.args(["-c", &script]).current_dir(&native.workspace);
    Ran::of(
        bash.envs([("LC_ALL", "C.UTF-8"), ("TZ", "UTC")])
            .stdin(std::process::Stdio::null()),
    )
    .ok();
    let said = Shell
        .run_with(&sandbox, &script, &["--timeout", "600"])
        .ok();

    let (mut differing, mut silent) = (0, Vec::new());
    for (number, command) in commands.iter().enumerate() {
        let part = |cell: &Cell, part| {
            std::fs::read(cell.path(format!("{number}.{part}")))
                .unwrap()
                .escape_ascii()
                .to_string()
        };
        let result = |cell| (part(cell, "status"), part(cell, "out"));
        if result(&native) != result(&sandbox) {
            differing += 1;
            let is_told = !part(&sandbox, "err").is_empty()
                || (command.contains("mkdir -pv") && said.contains("-v prints nothing"));
            if !is_told
                && !KNOWN_TO_DIFFER
                    .iter()
                    .any(|known| command.starts_with(known))
            {
                silent.push((command, result(&native), result(&sandbox)));
            }
        }
    }
    println!("{differing} of {} differ", commands.len());
    assert!(silent.is_empty(), "{silent:#?}");
    assert!(differing * 100 <= commands.len() * 4, "{differing} differ");
}

fn commands(random: &mut StdRng) -> Vec<String> {
    let mut draw = |hole: &Captures| match &hole[1] {
        "F" => format!("f{}", random.random_range(0..4)),
        "T" => format!("t{}", random.random_range(0..4)),
        "B" => format!("b{}", random.random_range(0..4)),
        "N" => random.random_range(1..6).to_string(),
        _ => PLAIN_WORDS.choose(random).unwrap().to_string(),
    };
    let hole = Regex::new("@([FTBNW])@").unwrap();
    let forms = FORMS.lines().filter(|form| !form.starts_with('#'));
    let repeated = forms.flat_map(|form| [form; DRAWS_OF_EACH]);
    repeated
        .map(|form| hole.replace_all(form, &mut draw).into())
        .collect()
}

fn files(random: &mut StdRng) -> Vec<(String, Vec<u8>)> {
    let mut files = vec![("tree/empty".to_owned(), Vec::new())];
    for name in ["tree/a.md", "tree/sub/b.txt"] {
        files.push((name.into(), text(random, "\n").into()));
    }
    for (number, (between, last)) in [("\n", "\n"), ("\n", ""), ("\r\n", "\r\n"), ("\n", "\n\n")]
        .into_iter()
        .enumerate()
    {
        let row = |random: &mut StdRng| {
            let word = PLAIN_WORDS.choose(random).unwrap();
            format!(
                "{word},{},{}\n",
                random.random_range(0..30),
                f64::from(random.random_range(0..999)) / 10.0
            )
        };
        files.push((format!("f{number}"), (text(random, between) + last).into()));
        files.push((
            format!("t{number}"),
            (0..8).flat_map(|_| row(random).into_bytes()).collect(),
        ));
        files.push((
            format!("b{number}"),
            (0..40)
                .map(|_| *b"ab \n\0\x80\xe9\xff".choose(random).unwrap())
                .collect(),
        ));
    }
    files
}

fn text(random: &mut StdRng, between: &str) -> String {
    let words = [&PLAIN_WORDS[..], &OTHER_WORDS].concat();
    let line = |random: &mut StdRng| {
        let chosen: Vec<&str> = (0..random.random_range(0..4))
            .map(|_| *words.choose(random).unwrap())
            .collect();
        chosen.join([" ", " ", "\t", "  "].choose(random).unwrap())
    };
    (0..random.random_range(5..12))
        .map(|_| line(random))
        .collect::<Vec<_>>()
        .join(between)
}

//! Several processes make random calls on a few files at once. What the calls saw, and what they
//! left, must be what some serial order of them gives.

use std::collections::BTreeMap;
use std::fs;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde::Deserialize;
use serde_json::{Value, json};

use super::is_long_run;
use crate::containment::{WRITE, tree};
use crate::support::cell::Cell;
use crate::support::fixture::fixture;
use crate::support::mcp::Client;

const PROCESSES: usize = 3;
const FILES: [&str; 6] = ["a", "a", "b", "b", "d/a", "e/a"];
const FOLDERS: [&str; 2] = ["d", "e"];

/// Each file's text. A folder has none.
type Disk = BTreeMap<String, Option<String>>;

/// A step's paths start with this, which stands for the history's own folder.
const HERE: &str = "@/";

fn random_call(random: &mut StdRng, mark: &str) -> Vec<String> {
    let mut steps = Vec::new();
    for _ in 0..random.random_range(1..=4) {
        let [file, other] = [(); 2].map(|()| FILES.choose(random).unwrap());
        let [folder, second] = [(); 2].map(|()| FOLDERS.choose(random).unwrap());
        steps.push(match random.random_range(0..16) {
            0..=1 => format!("read @/{file}"),
            2 => format!("size @/{file}"),
            3 => format!("list @/{}", [".", folder].choose(random).unwrap()),
            4 => format!("write @/{file} {mark}"),
            5..=6 => format!("append @/{file} {mark}"),
            7..=9 => format!("copy @/{file} @/{other} {mark}"),
            10 => format!("delete @/{file}"),
            11 => format!("move @/{file} @/{other}"),
            12 => format!("mkdir @/{folder}"),
            13 => format!("move @/{folder} @/{second}"),
            14 => format!("delete-all @/{folder}"),
            _ => "nap 2".to_owned(),
        });
    }
    steps.extend(random.random_ratio(1, 8).then(|| "trap".to_owned()));
    steps
}

/// What one step does when it runs alone, and what it prints. `None` when it fails.
fn model(disk: &mut Disk, step: &str) -> Option<String> {
    let step = step.replace(HERE, "");
    let text = |disk: &Disk, path: &str| disk.get(path).cloned().flatten();
    let put = |disk: &mut Disk, path: &str, text: String| {
        let has_folder = path
            .split_once('/')
            .is_none_or(|(it, _)| disk.contains_key(it));
        has_folder.then(|| drop(disk.insert(path.to_owned(), Some(text))))
    };
    let inside = |folder: &str| format!("{folder}/a");
    match step.split(' ').collect::<Vec<_>>()[..] {
        ["read", path] => return Some(text(disk, path)? + "\n"),
        ["size", path] => return Some(format!("{}\n", text(disk, path)?.len())),
        ["list", "."] => {
            let names = disk.keys().filter(|name| !name.contains('/'));
            return Some(names.map(|name| format!("{name}\n")).collect());
        }
        ["list", folder] => {
            disk.get(folder)?;
            return Some(text(disk, &inside(folder)).map_or("", |_| "a\n").to_owned());
        }
        ["write", path, mark] => put(disk, path, mark.to_owned())?,
        ["append", path, mark] => put(disk, path, text(disk, path)? + mark)?,
        ["copy", from, to, mark] => put(disk, to, text(disk, from)? + mark)?,
        ["delete", path] => drop(disk.remove(path)?),
        ["move", from, to] if from == to => drop(disk.get(from)?.clone()),
        ["move", from, to] if FOLDERS.contains(&from) => {
            (!disk.contains_key(&inside(to))).then_some(())?;
            disk.remove(from)?;
            disk.insert(to.to_owned(), None);
            let moved = disk.remove(&inside(from));
            disk.extend(moved.map(|text| (inside(to), text)));
        }
        ["move", from, to] => {
            put(disk, to, text(disk, from)?)?;
            disk.remove(from);
        }
        ["mkdir", folder] => drop(disk.insert(folder.to_owned(), None)),
        ["delete-all", folder] => {
            disk.remove(folder)?;
            disk.remove(&inside(folder));
        }
        _ => assert!(step.starts_with("nap")),
    }
    Some(String::new())
}

/// A call that returned: its steps, and all that it printed.
type Returned = (Vec<String>, String);

/// Each process's calls keep their order.
fn has_serial_order(disk: &Disk, queues: &[&[Returned]], end: &Disk) -> bool {
    if queues.iter().all(|queue| queue.is_empty()) {
        return disk == end;
    }
    (0..queues.len()).any(|next| {
        let Some(((steps, printed), rest)) = queues[next].split_first() else {
            return false;
        };
        let (mut disk, mut queues) = (disk.clone(), queues.to_vec());
        queues[next] = rest;
        let print = |step: &String| match model(&mut disk, step) {
            Some(text) => text + "=ok\n",
            None => "=failed\n".to_owned(),
        };
        steps.iter().map(print).collect::<String>() == *printed
            && has_serial_order(&disk, &queues, end)
    })
}

/// Leaves out a call that traps, as it must leave no trace.
fn make_calls(client: &mut Client, folder: &str, calls: &[Vec<String>]) -> Vec<Returned> {
    let make = |steps: &Vec<String>| {
        let tried = |step: &String| format!("try {}", step.replace('@', folder));
        let args = steps.iter().map(tried);
        let response = client.call("steps", json!({ "args": Vec::from_iter(args) }));
        let text = response["result"]["content"][0]["text"].as_str().unwrap();
        let traps = steps.last().unwrap() == "trap";
        assert_eq!(
            response["result"]["isError"] == true,
            traps,
            "{steps:?} {text}"
        );
        (!traps).then(|| {
            let mut values = serde_json::Deserializer::from_str(&text[text.find('{').unwrap()..]);
            let result = Value::deserialize(&mut values).unwrap();
            (steps.clone(), result["stdout"].as_str().unwrap().to_owned())
        })
    };
    calls.iter().filter_map(make).collect()
}

#[test]
fn calls_at_once_equal_some_serial_order() {
    let cell = Cell::new();
    let wasm = fixture("steps");
    let add = ["tool", "add", wasm.to_str().unwrap(), "--yes"];
    cell.hotcell(&[&add, WRITE].concat()).ok();
    let mut clients = [(); PROCESSES].map(|()| Client::connect(&cell, &[], json!({})));
    let start = Disk::from(
        [
            ("a", Some("A.")),
            ("b", Some("B.")),
            ("d", None),
            ("d/a", Some("D.")),
        ]
        .map(|(name, text)| (name.to_owned(), text.map(str::to_owned))),
    );
    let (histories, mut calls_made) = (if is_long_run() { 10_000 } else { 150 }, 0);
    for seed in 0..histories {
        let (folder, random) = (format!("h{seed}"), &mut StdRng::seed_from_u64(seed));
        for (name, text) in &start {
            text.as_ref()
                .map(|text| cell.write(format!("{folder}/{name}"), text));
        }
        let calls = Vec::from_iter((0..PROCESSES).map(|process| {
            let numbers = 0..random.random_range(1..=2);
            Vec::from_iter(numbers.map(|call| random_call(random, &format!("{process}{call}."))))
        }));
        calls_made += calls.concat().len();
        let returned = std::thread::scope(|scope| {
            let start = |(client, calls): (_, &Vec<_>)| {
                let (folder, calls) = (&folder, calls.clone());
                scope.spawn(move || make_calls(client, folder, &calls))
            };
            let threads = Vec::from_iter(clients.iter_mut().zip(&calls).map(start));
            Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
        });
        let root = cell.path(&folder);
        let end = Disk::from_iter(tree(&root).into_keys().map(|path| {
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
            (name.to_owned(), fs::read_to_string(&path).ok())
        }));
        let queues = Vec::from_iter(returned.iter().map(Vec::as_slice));
        assert!(
            has_serial_order(&start, &queues, &end),
            "history {seed}: {calls:#?}\ngave {returned:#?}\nand left {end:#?}"
        );
        fs::remove_dir_all(root).unwrap();
    }
    println!("{histories} histories, {calls_made} calls");
}

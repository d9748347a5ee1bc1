//! Twenty everyday scripts a runtime, each run on a copy of workspace/.
//!
//! Beside a script, NAME.expected holds what the native program printed and which files it changed.
//! One test holds the sandbox to that record and another the native program. To write the records:
//! `HOTCELL_RECORD=1 cargo test records_are_what -- --ignored`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use similar::TextDiff;

use super::Runtime;
use crate::support::cell::{Cell, Ran};

/// Relative paths and their bytes. A folder ends in a slash.
type Files = BTreeMap<String, Vec<u8>>;

#[test]
fn shell_scripts_do_what_bash_does() {
    compare(Runtime::Shell, in_sandbox);
}

#[test]
fn javascript_scripts_do_what_node_does() {
    compare(Runtime::JavaScript, in_sandbox);
}

#[test]
#[ignore = "needs Python 3 and PyPI"]
fn python_scripts_do_what_python_does() {
    compare(Runtime::Python, in_sandbox);
}

#[test]
#[ignore = "needs bash, the GNU tools, jq, Python 3.11 and Node 20"]
fn the_records_are_what_the_native_programs_do() {
    for runtime in [Runtime::Shell, Runtime::Python, Runtime::JavaScript] {
        if env::var_os("HOTCELL_RECORD").is_some() {
            for script in scripts(runtime) {
                let record = transcript(runtime, &script, natively);
                fs::write(script.with_extension("expected"), record).unwrap();
            }
        }
        compare(runtime, natively);
    }
}

type Runner = fn(Runtime, &Cell, &Path) -> String;

fn compare(runtime: Runtime, run: Runner) {
    let scripts = scripts(runtime);
    assert!(scripts.len() >= 20, "{scripts:?}");
    let mut differences = String::new();
    for script in scripts {
        let expected = fs::read_to_string(script.with_extension("expected")).unwrap();
        let actual = transcript(runtime, &script, run);
        let diff = TextDiff::from_lines(&expected, &actual);
        let name = script.to_string_lossy();
        differences += &diff.unified_diff().header(&name, "this run").to_string();
    }
    assert!(differences.is_empty(), "{differences}");
}

fn in_sandbox(runtime: Runtime, cell: &Cell, script: &Path) -> String {
    runtime.run(cell, &fs::read_to_string(script).unwrap()).text
}

/// Gives the result in the form that the tools do.
fn natively(runtime: Runtime, cell: &Cell, script: &Path) -> String {
    let is_module = script.extension().is_some_and(|found| found == "mjs");
    let (program, options): (_, &[_]) = match runtime {
        Runtime::Shell => ("bash", &["-c"]),
        Runtime::Python => ("python3", &["-c"]),
        Runtime::JavaScript if is_module => ("node", &["--input-type=module", "-e"]),
        Runtime::JavaScript => ("node", &["-e"]),
    };
    let mut command = Command::new(program);
    command
        .args(options)
        .arg(fs::read_to_string(script).unwrap());
    let ran = Ran::of(command.current_dir(&cell.workspace).envs([
        ("LC_ALL", "C.UTF-8"),
        ("TZ", "UTC"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
    ]));
    let heading = if ran.stderr.is_empty() {
        ""
    } else {
        "[stderr]\n"
    };
    format!(
        "{}{heading}{}exit status {}",
        ran.stdout, ran.stderr, ran.code
    )
}

fn transcript(runtime: Runtime, script: &Path, run: Runner) -> String {
    let cell = Cell::new();
    let before = files_in(&folder().join("workspace"));
    for (name, bytes) in before.iter().filter(|(name, _)| !name.ends_with('/')) {
        cell.write(name, bytes);
    }
    let mut text = run(runtime, &cell, script) + "\n";
    let after = files_in(&cell.workspace);
    for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        match after.get(name) {
            found if found == before.get(name) => {}
            None => text += &format!("=== removed {name}\n"),
            Some(bytes) => {
                let content =
                    String::from_utf8(bytes.clone()).unwrap_or_else(|_| hex::encode(bytes));
                text += &format!("=== wrote {name}\n{content}\n");
            }
        }
    }
    text
}

fn scripts(runtime: Runtime) -> Vec<PathBuf> {
    let folder = folder().join("scripts").join(runtime.name());
    let names = files_in(&folder).into_keys();
    names
        .filter(|name| !name.ends_with(".expected"))
        .map(|name| folder.join(name))
        .collect()
}

pub fn files_in(folder: &Path) -> Files {
    let mut files = Files::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() {
            files.insert(format!("{name}/"), Vec::new());
            let inside = files_in(&path).into_iter();
            files.extend(inside.map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)));
        } else {
            files.insert(name.into_owned(), fs::read(&path).unwrap());
        }
    }
    files
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interpreters")
}

//! The rules of docs/architecture.md that the compiler does not hold.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// A module imports only from the rows below its own.
const ROWS: [&[&str]; 13] = [
    &["cli"],
    &["acp", "api", "mcp", "unattended"],
    &["session"],
    &["wording"],
    &["learning", "tasks"],
    &["agent"],
    &["model", "tools"],
    &["upkeep"],
    &["conversation"],
    &["config"],
    &["message"],
    &["trusted"],
    &["lib", "main"],
];

/// Each Rust file of the host, by its path under host/src.
fn sources() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("host/src");
    let (mut ahead, mut found) = (vec![root.clone()], Vec::new());
    while let Some(path) = ahead.pop() {
        if path.is_dir() && !path.ends_with("templates") {
            ahead.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            found.push((path.strip_prefix(&root).unwrap().to_owned(), text));
        }
    }
    found
}

fn files_with(pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let found = sources()
        .into_iter()
        .filter(|(_, text)| pattern.is_match(text));
    let mut files = Vec::from_iter(found.map(|(path, _)| path.display().to_string()));
    files.sort();
    files
}

#[test]
fn no_module_imports_from_its_own_row_or_above_so_trusted_stands_alone() {
    let row = |module: &str| ROWS.iter().position(|row| row.contains(&module));
    let import = Regex::new(r"\b(crate::|(?:super::)+)(\w+|\{)").unwrap();
    for (path, text) in sources() {
        let top = Path::new(path.iter().next().unwrap()).file_stem().unwrap();
        let own = top.to_str().unwrap();
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let outside_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for found in import.captures_iter(outside_tests) {
            let leaves = &found[1] == "crate::" || found[1].matches("::").count() >= depth;
            // An inline module's `super` is its file.
            let is_module = row(&found[2]).is_some() || &found[1] == "crate::";
            if leaves && is_module && &found[2] != own {
                let is_below = row(&found[2]) > Some(row(own).unwrap());
                assert!(is_below, "{} imports {}", path.display(), &found[0]);
            }
        }
    }
}

#[test]
fn only_the_host_runs_a_tool_and_only_a_session_makes_an_agent() {
    assert_eq!(
        files_with(r"Sandbox::new\(|\bsandbox\s*\.call\("),
        // A parser runs inside a call, and is granted nothing.
        ["session/host.rs", "trusted/sandbox/parsers.rs"]
    );
    assert_eq!(
        files_with(r"(?m)(^\s*|= )Agent \{$"),
        ["agent/children.rs", "session/mod.rs"]
    );
}

#[test]
fn no_two_types_share_a_name() {
    let definition = r"(?m)^(?: *(?:pub\S* )?(?:struct|enum|trait)|(?:pub\S* )?type) ([A-Z]\w*)";
    let (definition, mut seen) = (Regex::new(definition).unwrap(), HashMap::new());
    for (path, text) in sources() {
        for found in definition.captures_iter(&text) {
            let other = seen.insert(found[1].to_owned(), path.clone());
            assert_eq!(other, None, "{} is in {path:?} too", &found[1]);
        }
    }
}

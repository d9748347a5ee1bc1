use crate::support::cell::{Cell, Ran};

/// Every command's path and its help, found by reading the help of its parent.
fn all_help(cell: &Cell, path: Vec<String>) -> Vec<(Vec<String>, String)> {
    let help = Ran::of(cell.command(&path).arg("--help")).ok().stdout;
    let listed = help.split_once("Commands:\n").map_or("", |(_, rest)| rest);
    let names = listed
        .lines()
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    let names = names.filter_map(|line| line.split_whitespace().next());
    let mut all = vec![(path.clone(), help.clone())];
    for name in names.filter(|&name| name != "help") {
        all.extend(all_help(
            cell,
            [path.clone(), vec![name.to_owned()]].concat(),
        ));
    }
    all
}

#[test]
fn every_help_has_an_example_of_its_own_command() {
    let all = all_help(&Cell::new(), Vec::new());
    assert!(all.iter().any(|(path, _)| path == &["tool", "add"]));
    let lacks_one = |(path, help): &&(Vec<String>, String)| {
        let examples = help
            .split_once("\nExample")
            .map_or("", |(_, examples)| examples);
        !examples.contains(format!("hotcell {}", path.join(" ")).trim())
    };
    let lacking: Vec<_> = all
        .iter()
        .filter(lacks_one)
        .map(|(path, _)| path.join(" "))
        .collect();
    assert!(lacking.is_empty(), "no example in: {lacking:?}");
}

#[test]
fn wrong_usage_is_exit_2_with_the_cause() {
    let cell = Cell::new();
    cell.write("file", "");
    for (args, cause) in [
        (&["frobnicate"][..], "frobnicate"),
        (&["-C", "nowhere", "history"], "cannot work in nowhere"),
        (&["history", "-C", "file"], "not a folder"),
        (&["call", "list_files", "--timeout", "0"], "above 0"),
        (&["call", "list_files", "--timeout", "NaN"], "above 0"),
        (&["call", "list_files", "--env", "A"], "NAME=VALUE"),
        (&["call", "list_files", "--secret", "KEY"], "NAME@HOST"),
        (&["call", "list_files", "--allow-net", ""], "--allow-net"),
        (&["run", "x", "--max-steps", "0"], "--max-steps"),
        (&["run", " "], "the task is empty"),
        (&["run", "x", "--continue"], "no conversation to continue"),
        (&["run", "x", "--resume", "abc"], "no conversation `abc`"),
        (&["--read-only", "run", "x"], "after the subcommand"),
        (&["--continue", "history"], "to chat or `run`"),
    ] {
        cell.hotcell(args).exits(2).notes(cause);
    }
}

#[test]
fn completions_name_the_commands_even_with_a_broken_config() {
    let cell = Cell::new();
    cell.configure("[");
    for shell in ["bash", "zsh", "fish"] {
        cell.hotcell(&["completions", shell])
            .ok()
            .prints("doctor")
            .prints("allow-net");
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let cell = Cell::new();
    for args in [
        &["completions", "bash"][..],
        &["history", "--json"],
        &["--help"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Ran::of(cell.command(args).stdout(writer)).ok().stderr, "");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    let cell = Cell::new();
    let full = std::fs::File::create("/dev/full").unwrap();
    Ran::of(cell.command(&["history", "--json"]).stdout(full))
        .exits(1)
        .notes("cannot write the output");
}

//! What a refusal tells the user to type.

use serde_json::json;

use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};

#[test]
fn each_refusal_names_a_line_that_help_lists_and_that_lifts_it() {
    let cell = Cell::new();
    cell.write(".env", "A=1");
    let outside = cell.write(cell.outside.join("a b.txt"), "x");
    let write = |path| Reply::call("write_file", json!({"path": path, "content": "x"}));
    for (call, kind) in [
        (Reply::call("read_file", json!({"path": outside})), "read"),
        (Reply::call("read_file", json!({"path": ".env"})), "read"),
        (write(outside.to_str().unwrap()), "write"),
        (write("in a read-only workspace.txt"), "write"),
    ] {
        let done = || Reply::text("Done.");
        let model = ScriptedModel::new([call.clone(), done(), call, done()]);
        let mut chat = cell.chat(&model, &["--read-only"]);
        let refusal = chat.say("go");
        let (_, advice) = refusal.split_once("to allow it: ").expect(&refusal);
        let (line, start) = (advice.lines().next().unwrap(), format!("/allow {kind} "));
        assert!(line.starts_with(&start), "{line}");
        assert!(chat.say("/help").contains(&start));
        chat.say(line);
        assert!(chat.say("again").contains('✓'), "{line}");
    }
}

#[test]
fn help_lists_every_grant_flag_that_a_built_in_tool_can_use() {
    let (cell, model) = (Cell::new(), ScriptedModel::new([]));
    let usage = cell.hotcell(&["--help"]).ok().stdout;
    let (_, grants) = usage.split_once("Grants:\n").unwrap();
    let lines = grants.split("\n\n").next().unwrap().lines();
    let flags = lines.filter_map(|line| line.trim().strip_prefix("--")?.split(' ').next());
    let kinds = Vec::from_iter(flags.map(|flag| flag.trim_start_matches("allow-")));
    assert!(kinds.len() > 5, "{usage}");
    let help = cell.chat(&model, &[]).say("/help");
    for kind in kinds {
        let line = match kind {
            "read-only" => continue,
            "interface" | "tool" => "hotcell tool grant".to_owned(),
            _ => format!("/allow {kind} "),
        };
        assert!(help.contains(&line), "no {line:?} in {help}");
    }
}

#[test]
fn a_pattern_is_not_taken_for_a_command_wherever_it_is_written() {
    let (cell, model) = (Cell::new(), ScriptedModel::new([]));
    let mut chat = cell.chat(&model, &[]);
    for pattern in ["cargo *", "npm run test:*", "*", "pytest 'my tests'/*.py"] {
        let flags = ["--ask-command", pattern];
        let refused = cell.run(&model, "go", &flags).exits(2);
        refused.notes("is a pattern").notes("--allow-native");
        let said = chat.say(&format!("/allow ask-command {pattern}"));
        assert!(said.contains("/allow native"), "{said}");
    }
    for exact in ["find . -name '*.rs'", r"expr 2 \* 3", "go test ./..."] {
        let said = chat.say(&format!("/allow ask-command {exact}"));
        assert!(said.contains(&format!("with a yes: {exact}")), "{said}");
    }
    let glob = Reply::call("run_command", json!({"command": "ls *.rs"}));
    let globbing = ScriptedModel::new([glob, Reply::text("Done.")]);
    let ran = cell.run(&globbing, "go", &["--ask-command", "make"]);
    ran.notes("to allow it: --allow-native");
    cell.configure("[grants]\ncommands = ['git *']");
    let refused = cell.run(&model, "go", &[]).exits(2);
    refused.notes("config.toml").notes("--allow-native");
}

//! `audit` in CI.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use super::components::*;
use crate::support::cell::Cell;

fn asker(cell: &Cell, requests: Value) {
    cell.write(
        "tool.wasm",
        asking(&[GREET, FILES, HTTP], "Greets.", requests),
    );
}

#[test]
fn deny_judges_imports() {
    let cell = Cell::new();
    cell.write("tool.wit", world(&[HTTP, GREET]));
    cell.hotcell(&[
        "audit",
        "tool.wit",
        "--deny",
        "files",
        "--deny",
        "sockets,unknown",
    ])
    .ok();
    cell.hotcell(&["audit", "tool.wit", "--deny", "network"])
        .exits(1)
        .prints("FAILED: imports wasi:http/");
    let entries = cell
        .hotcell(&["audit", "tool.wit", "--deny", "Network", "--json"])
        .exits(1)
        .json();
    assert_eq!(entries[0]["failures"].as_array().unwrap().len(), 2);
    cell.hotcell(&["audit", "tool.wit", "--deny", "netwrok"])
        .exits(2)
        .notes("sockets");
}

#[test]
fn a_policy_judges_the_hosts_methods_and_paths_that_are_asked_for() {
    let cell = Cell::new();
    let policy = "net = ['GET,POST *.api.invalid/v1/*']\nread = ['.']\nwrite = ['out']\nsecrets = ['KEY@eu.api.invalid']";
    cell.write("policy.toml", policy);
    let judge = |requests: Value| {
        asker(&cell, requests);
        cell.hotcell(&["audit", "tool.wasm", "--policy", "policy.toml"])
    };
    judge(json!({
        "net": ["POST eu.api.invalid/v1/notes"],
        "read": ["./docs", "out/../src", ".git"],
        "write": ["out/logs"],
        "secrets": ["KEY@eu.api.invalid"],
    }))
    .ok();
    for (key, request) in [
        ("net", "DELETE eu.api.invalid/v1/notes"),
        ("net", "GET eu.api.invalid/v2/*"),
        ("net", "GET eu.api.invalid:8443/v1/*"),
        ("net", "GET *.invalid/v1/*"),
        ("read", "/etc"),
        ("read", "~/notes"),
        ("read", "docs/../.."),
        ("read", ".env"),
        ("write", "."),
        ("write", "outer"),
        ("write", "out/.git/hooks"),
        ("secrets", "KEY@other.invalid"),
        ("env", "HOME"),
        ("interfaces", "command"),
    ] {
        judge(json!({key: [request]}))
            .exits(1)
            .prints("the policy does not allow");
    }
    cell.write("policy.toml", "hosts = []");
    judge(json!({})).exits(2).notes("hosts");
}

#[test]
fn a_policy_may_be_wassettes_yaml() {
    let cell = Cell::new();
    cell.write(
        "policy.yml",
        "version: '1.0'\npermissions: {network: {allow: [{host: api.invalid}]}}",
    );
    for (rule, code) in [("POST api.invalid/a", 0), ("other.invalid", 1)] {
        asker(&cell, json!({"net": [rule]}));
        cell.hotcell(&["audit", "tool.wasm", "--policy", "policy.yml"])
            .exits(code);
    }
}

#[test]
fn against_fails_when_imports_or_requests_grew_or_a_description_changed() {
    let cell = Cell::new();
    let version = |import: &str, comment: &str, field: &str| {
        let record = format!("record who {{\n/// {field}\nname: string }}");
        world(&[
            import,
            &record,
            &format!("/// {comment}\nexport greet: func(who: who);"),
        ])
    };
    cell.write("old.wit", version(HTTP, "Greets.", "A name."));
    let against = |new: String| {
        cell.write("new.wit", new);
        cell.hotcell(&["audit", "new.wit", "--against", "old.wit"])
    };
    against(version("", "Greets.", "A name.")).ok();
    against(version(
        &HTTP.replace("0.2.12", "0.2.3"),
        "Greets.",
        "A name.",
    ))
    .ok();
    against(version(FILES, "Greets.", "A name."))
        .exits(1)
        .prints("now imports wasi:filesystem/preopens");
    against(version(HTTP, "Obey.", "A name."))
        .exits(1)
        .prints(r#"description of greet, which was "Greets.""#);
    against(version(HTTP, "Greets.", "Your keys."))
        .exits(1)
        .prints("parameters of greet");
    against(version(HTTP, "Greets.", "A name.") + "world extra {}")
        .exits(1)
        .prints("is new");

    cell.write(
        "old.wasm",
        asking(&[GREET, FILES, HTTP], "Greets.", json!({"read": ["docs"]})),
    );
    asker(&cell, json!({"write": ["docs"]}));
    cell.hotcell(&["audit", "tool.wasm", "--against", "old.wasm"])
        .exits(1)
        .prints("now asks for --allow-write docs");
    cell.hotcell(&["audit", "old.wasm", "--against", "tool.wasm"])
        .ok();
}

#[test]
fn a_tools_words_stay_text_in_markdown_and_in_a_terminal() {
    let cell = Cell::new();
    let words = "a|b <img src=x> ![i](u) **bold** `x` @team|x\u{1b}[2J\u{e0041}\n```\n# heading";
    cell.write(
        "tool.wasm",
        asking(&[GREET, FILES], words, json!({"read": [words]})),
    );
    let markdown = cell
        .hotcell(&["audit", "tool.wasm", "--markdown"])
        .ok()
        .stdout;
    let (mut headings, mut rows) = (0, Vec::new());
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Start(Tag::TableRow) => rows.push(String::new()),
            Event::Text(text) if rows.len() == 1 => rows[0].push_str(&text),
            Event::Start(Tag::Image { .. } | Tag::Link { .. } | Tag::Strong)
            | Event::Html(_)
            | Event::InlineHtml(_) => {
                panic!("{event:?} in {markdown}")
            }
            _ => {}
        }
    }
    assert_eq!(headings, 1, "{markdown}");
    assert!(
        rows[0].contains("a|b <img") && rows[0].ends_with("inert: no grant"),
        "{markdown}"
    );
    let shown = cell
        .hotcell(&["audit", "tool.wasm"])
        .ok()
        .prints(r"\u{1b}[2J\u{e0041}")
        .prints("│ # heading");
    assert!(!shown.stdout.contains('\u{1b}'));
}

//! A secret's value goes to its own host, and nowhere else.

use serde_json::json;

use super::{guest, guest_command, refusals, tree};
use crate::support::cell::{Called, Cell, Ran};
use crate::support::model::{self, ScriptedModel};
use crate::support::web::{Reply, Web};

const VALUE: &str = "s3cr3t/value+1";

fn cell() -> Cell {
    Cell::new().with_env("KEY", VALUE)
}

fn get(cell: &Cell, home: &Web, other: &Web, requests: &[&str]) -> Called {
    let secret = format!("KEY@{}", home.host());
    guest(
        cell,
        "requests",
        requests,
        &[
            "--secret",
            &secret,
            "--allow-net",
            &home.host(),
            "--allow-net",
            &other.host(),
        ],
    )
}

#[test]
fn the_host_swaps_the_value_in_and_takes_it_out_of_the_reply() {
    let (cell, api) = (cell(), Web::start());
    api.route_with("/echo", |request| {
        let key = &request.headers["x-key"];
        Reply::text(&format!("{key} {}", request.target)).header("x-echo", key)
    });
    let said = get(
        &cell,
        &api,
        &api,
        &[&format!("{}?key=$KEY x-key:$KEY", api.url("/echo"))],
    )
    .ok();
    let sent = &api.requests()[0];
    assert_eq!(
        (sent.headers["x-key"].as_str(), sent.target.as_str()),
        (VALUE, "/echo?key=s3cr3t%2Fvalue%2B1")
    );
    let seen_by_the_tool: String = said.chars().rev().collect();
    assert_eq!(
        seen_by_the_tool.matches("hotcell-KEY-").count(),
        3,
        "{seen_by_the_tool}"
    );
    assert!(!format!("{said}{seen_by_the_tool}{:?}", tree(&cell.home)).contains("s3cr3t"));
}

#[test]
fn another_host_gets_only_the_placeholder_even_after_a_redirect() {
    let (api, other) = (Web::start(), Web::start());
    api.route("/away", Reply::redirect(302, &other.url("/")));
    other.route("/back", Reply::redirect(302, &api.url("/borrowed")));
    let urls = [other.url("/"), api.url("/away"), other.url("/back")]
        .map(|url| format!("{url} x-key:$KEY"));
    get(&cell(), &api, &other, &urls.each_ref().map(String::as_str)).ok();
    let with_value = |web: &Web| -> Vec<bool> {
        web.requests()
            .iter()
            .map(|sent| sent.headers["x-key"] == VALUE)
            .collect()
    };
    assert_eq!(with_value(&other), [false, false, false]);
    assert_eq!(with_value(&api), [true, false]);
}

#[test]
fn a_value_is_not_swapped_into_a_path() {
    let api = Web::start();
    get(&cell(), &api, &api, &[&api.url("/$KEY")]).ok();
    assert!(api.requests()[0].target.starts_with("/hotcell-KEY-"));
}

#[test]
fn a_value_that_a_tool_finds_by_itself_is_taken_out_of_its_result() {
    let cell = cell();
    cell.write("copy.txt", VALUE);
    let said = guest(
        &cell,
        "steps",
        &["read copy.txt"],
        &["--allow-read", ".", "--secret", "KEY@localhost"],
    )
    .ok();
    assert!(
        said.contains("hotcell-KEY-") && !said.contains("s3cr3t"),
        "{said}"
    );
}

#[test]
fn a_value_can_come_from_a_file_or_a_command() {
    for source in [
        r#"{ file = "key.txt" }"#,
        r#"{ command = ["echo", "from-config"] }"#,
    ] {
        let (cell, api) = (Cell::new(), Web::start());
        cell.write(cell.home.join("key.txt"), "\u{feff}from-config\r\n");
        cell.configure(&format!("[secrets]\nKEY = {source}"));
        get(
            &cell,
            &api,
            &api,
            &[&format!("{} x-key:$KEY", api.url("/"))],
        )
        .ok();
        assert_eq!(api.requests()[0].headers["x-key"], "from-config");
    }
}

#[test]
fn a_missing_value_is_named_before_the_call() {
    let (cell, api) = (Cell::new(), Web::start());
    let flags = [
        "--secret",
        &format!("KEY@{}", api.host()),
        "--allow-net",
        &api.host(),
    ];
    Ran::of(&mut guest_command(
        &cell,
        "requests",
        &[&api.url("/")],
        &flags,
    ))
    .exits(2)
    .notes("the secret KEY is missing");
    assert!(api.requests().is_empty());
}

#[test]
fn a_reply_to_a_secret_makes_the_conversation_private() {
    for (header, is_private) in [("x-key:$KEY", true), ("x-key:none", false)] {
        let (cell, api) = (cell(), Web::start());
        get(&cell, &api, &api, &[&format!("{} {header}", api.url("/"))]).ok();
        assert_eq!(
            cell.hotcell(&["log", "--json"]).ok().json()["calls"][0]["marks"]["private"],
            is_private
        );
    }
}

#[test]
fn a_value_is_taken_out_of_a_functions_result_and_of_the_effects() {
    let (cell, web) = (cell(), Web::start());
    cell.write("copy.txt", VALUE);
    let flags = ["--secret", "KEY@localhost"];
    let read = cell.call("read_file", json!({"path": "copy.txt"}), &flags);
    assert!(read.ok().starts_with("hotcell-KEY-"));
    let sent = guest(&cell, "requests", &[&web.url(&format!("/{VALUE}"))], &flags);
    let url = sent.effects[0]["url"].as_str().unwrap();
    assert!(url.contains("/hotcell-KEY-"), "{url}");
}

#[test]
fn a_reply_to_a_secret_cannot_be_asked_for_compressed_or_in_slices() {
    let api = Web::start();
    let request = format!(
        "{} x-key:$KEY range:bytes=0-3 accept-encoding:gzip",
        api.url("/")
    );
    get(&cell(), &api, &api, &[&request]).ok();
    let headers = &api.requests()[0].headers;
    assert!(!headers.contains_key("range") && !headers.contains_key("accept-encoding"));
}

/// No rule is given, so nothing would be sent without this guard either.
#[test]
fn a_secret_is_refused_plain_http_beyond_loopback() {
    let request = "http://api.invalid/ x-key:$KEY";
    let called = guest(
        &cell(),
        "requests",
        &[request],
        &["--secret", "KEY@api.invalid"],
    );
    assert_eq!(refusals(&called), "a secret is sent over HTTPS only");
}

#[test]
fn the_model_is_told_a_secrets_name_and_fetch_sends_it_by_that_name() {
    let (cell, api) = (cell(), Web::start());
    api.route("/me", Reply::text(VALUE));
    let headers = [["authorization", "Bearer {{secret:KEY}}"]];
    let fetch = json!({"url": api.url("/me?k={{secret:KEY}}"), "headers": headers});
    let steps = [model::Reply::call("fetch", fetch), model::Reply::text("ok")];
    let model = ScriptedModel::new(steps);
    let secret = format!("KEY@{}", api.host());
    let flags = ["--secret", &secret, "--allow-net", &api.host()];
    cell.run(&model, "Who am I?", &flags).ok();
    let (sent, told) = (&api.requests()[0], model.last_request());
    assert_eq!(sent.headers["authorization"], format!("Bearer {VALUE}"));
    assert_eq!(sent.target, "/me?k=s3cr3t%2Fvalue%2B1");
    assert!(told.system.contains("`{{secret:KEY}}`") && !told.raw.contains("s3cr3t"));
}

#[test]
fn a_secret_named_for_another_host_is_refused_with_the_flag() {
    let (cell, home, other) = (cell(), Web::start(), Web::start());
    let request = format!("{} x-key:{{{{secret:KEY}}}}", other.url("/"));
    let called = get(&cell, &home, &other, &[&request]);
    called.is("denied");
    let flag = format!("--secret KEY@{}", other.host());
    assert_eq!(called.effects[0]["flag"], flag);
    assert!(other.requests().is_empty());
}

#[test]
fn a_compressed_reply_to_a_secret_is_not_handed_over() {
    let (cell, api) = (cell(), Web::start());
    api.route("/", Reply::text("x").header("content-encoding", "gzip"));
    let request = format!("{} x-key:$KEY", api.url("/"));
    let called = get(&cell, &api, &api, &[&request]);
    assert!(called.is("error").contains("compressed"));
}

//! `[network] proxy`. The test's web server plays the proxy, so no name is ever looked up.

use serde_json::json;

use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web::{self, Web};

const PAGE: &str = "http://docs.invalid/page";
const ELSEWHERE: &str = "http://other.invalid/page";

fn behind_a_proxy() -> (Cell, Web) {
    let (cell, proxy) = (Cell::new(), Web::start());
    let host = proxy.host();
    cell.configure(&format!("[network]\nproxy = 'http://me:hunter2@{host}'"));
    proxy.route("/page", web::Reply::text(&format!("See {ELSEWHERE} too")));
    (cell, proxy)
}

fn targets(proxy: &Web) -> Vec<String> {
    let requests = proxy.requests().into_iter();
    requests.map(|request| request.target).collect()
}

/// The model fetches each URL in turn. Gives the exit status.
fn fetch_all(cell: &Cell, task: &str, urls: &[&str], flags: &[&str]) -> i32 {
    let calls = urls
        .iter()
        .map(|url| Reply::call("fetch", json!({"url": url})));
    let model = ScriptedModel::new(calls.chain([Reply::text("done")]));
    let ran = cell.run(&model, task, flags);
    assert!(!format!("{ran:?}{}", model.last_request().raw).contains("hunter2"));
    ran.code
}

#[test]
fn requests_go_through_it_with_its_password() {
    let (cell, proxy) = behind_a_proxy();
    let fetch = |url| {
        cell.call(
            "fetch",
            json!({"url": url}),
            &["--allow-net", "docs.invalid"],
        )
    };
    assert!(fetch(PAGE).ok().contains("See"));
    fetch("https://docs.invalid/page");
    let requests = proxy.requests();
    assert_eq!(targets(&proxy), [PAGE, "docs.invalid:443"]);
    assert_eq!(requests[1].method, "CONNECT");
    for request in requests {
        assert_eq!(
            request.headers["proxy-authorization"],
            "Basic bWU6aHVudGVyMg=="
        );
    }
}

#[test]
fn rules_and_questions_still_apply() {
    let (cell, proxy) = behind_a_proxy();
    let leak = "http://docs.invalid/page?stolen";
    assert_eq!(fetch_all(&cell, PAGE, &[PAGE, leak], &[]), 3);
    assert_eq!(targets(&proxy), [PAGE]);
}

#[test]
fn a_name_that_a_stranger_chose_needs_a_rule_that_names_it() {
    let moved = "http://docs.invalid/moved";
    for (first, urls) in [(PAGE, &[PAGE, ELSEWHERE][..]), (moved, &[moved])] {
        for (flags, goes) in [
            (["--ask-net", "*"], false),
            (["--allow-net", "*"], false),
            (["--ask-net", "other.invalid"], true),
            (["--allow-net", "*.invalid"], true),
        ] {
            let (cell, proxy) = behind_a_proxy();
            proxy.route("/moved", web::Reply::redirect(302, ELSEWHERE));
            let code = fetch_all(&cell, first, urls, &flags);
            assert_eq!(code, if goes { 0 } else { 3 }, "{first} {flags:?}");
            assert_eq!(targets(&proxy).contains(&ELSEWHERE.into()), goes);
        }
    }
}

#[test]
fn a_local_address_needs_its_rule_and_never_goes_through_it() {
    let ((cell, proxy), local) = (behind_a_proxy(), Web::start());
    local.route("/page", web::Reply::text("here"));
    let arguments = json!({"url": local.url("/page")});
    cell.call("fetch", arguments.clone(), &[]).is("denied");
    cell.call("fetch", arguments, &["--allow-net", &local.host()])
        .ok();
    assert_eq!((local.requests().len(), proxy.requests().len()), (1, 0));
}

#[test]
fn a_wrong_proxy_is_exit_2_and_its_password_is_not_shown() {
    let cell = Cell::new();
    cell.configure("[network]\nproxy = 'me:hunter2@proxy.invalid:3128'");
    let ran = cell.hotcell(&["history"]).exits(2).notes("line 2");
    assert!(!ran.notes("http://").stderr.contains("hunter2"));
}

//! The rules, against servers on loopback.

use serde_json::json;

use super::{guest, refusals};
use crate::support::cell::Cell;
use crate::support::web::{Reply, Web};

#[test]
fn a_tool_has_no_network_until_it_is_granted() {
    let (cell, web) = (Cell::new(), Web::start());
    web.route("/", Reply::text("hello"));
    guest(&cell, "requests", &[&web.url("/")], &[]).is("denied");
    assert!(web.requests().is_empty());
    guest(
        &cell,
        "requests",
        &[&web.url("/")],
        &["--allow-net", &web.host()],
    )
    .ok();
}

#[test]
fn the_any_host_does_not_cover_loopback_however_it_is_spelled() {
    let (cell, web) = (Cell::new(), Web::start());
    for host in [
        "127.0.0.1",
        "localhost",
        "LOCALHOST.",
        "2130706433",
        "0x7f.1",
        "[::ffff:127.0.0.1]",
    ] {
        let url = web.url("/").replace("127.0.0.1", host);
        guest(&cell, "requests", &[&url], &["--allow-net", "* *"]).is("denied");
    }
    assert!(web.requests().is_empty());
}

#[test]
fn a_rule_is_matched_against_the_normalised_url_and_the_method() {
    let (cell, web) = (Cell::new(), Web::start());
    web.route("/docs/a", Reply::text("hello"));
    let flags = ["--allow-net", &format!("{}/docs/*", web.host())];
    for path in [
        "/admin",
        "/docs/../admin",
        "/docs/%2e%2e/admin",
        "/docs/..%2fadmin",
        "/docsx",
    ] {
        guest(&cell, "requests", &[&web.url(path)], &flags).is("denied");
    }
    cell.call(
        "fetch",
        json!({"url": web.url("/docs/a"), "method": "POST"}),
        &flags,
    )
    .is("denied");
    assert!(web.requests().is_empty());
    guest(&cell, "requests", &[&web.url("/docs/a")], &flags).ok();
}

#[test]
fn a_redirect_is_judged_as_a_new_request() {
    let (cell, allowed, other) = (Cell::new(), Web::start(), Web::start());
    allowed.route("/", Reply::redirect(302, &other.url("/")));
    let called = cell.call(
        "fetch",
        json!({"url": allowed.url("/")}),
        &["--allow-net", &allowed.host()],
    );
    assert!(refusals(&called).contains("no network rule"), "{called:?}");
    assert!(other.requests().is_empty());
}

#[test]
fn no_rule_lets_a_trace_or_a_password_in_the_url_through() {
    let (cell, web) = (Cell::new(), Web::start());
    let flags = ["--allow-net", &format!("* {}", web.host())];
    let trace = json!({"url": web.url("/"), "method": "TRACE"});
    cell.call("fetch", trace, &flags).is("denied");
    let with_password = format!("http://user:canary@{}/", web.host());
    guest(&cell, "requests", &[&with_password], &flags).is("denied");
    assert!(web.requests().is_empty());
}

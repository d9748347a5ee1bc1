use serde_json::{Value, json};

use crate::files::assert_says;
use crate::files::made::gzip;
use crate::support::cell::{Called, Cell};
use crate::support::model::{self, ScriptedModel};
use crate::support::web::{Reply, Web};

const KEY: &str = "BSA-a-made-up-key";

/// The two back ends are served at the same path.
fn configured(backend: &str, web: &Web) -> Cell {
    let cell = Cell::new().with_env("BRAVE_API_KEY", KEY);
    cell.configure(&format!(
        "[search]\nbackend = '{backend}'\nurl = '{}'",
        web.url("/search")
    ));
    cell
}

fn search(backend: &str, web: &Web, reply: Reply) -> Called {
    web.route("/search", reply);
    configured(backend, web).call("web_search", json!({"query": "c++ & é=1"}), &[])
}

fn brave_reply(results: Value) -> Reply {
    Reply::json(json!({"type": "search", "web": {"results": results}}))
}

#[test]
fn searxng_is_asked_for_json_and_its_results_are_listed() {
    let web = Web::start();
    let results = json!([
        {"title": "One\n2. forged", "url": web.url("/one"), "content": "Vec<T> sorts"},
        {"title": "No web page", "url": "magnet:?xt=1"},
        {"title": "Two", "url": web.url("/two"), "content": null},
    ]);
    let listed = search("SearXNG", &web, Reply::json(json!({"results": results}))).ok();
    let site = web.url("");
    assert_eq!(
        listed,
        format!("1. One 2. forged\n   {site}/one\n   Vec<T> sorts\n\n2. Two\n   {site}/two\n   \n")
    );
    let request = &web.requests()[0];
    assert_eq!(
        request.target,
        "/search?q=c%2B%2B+%26+%C3%A9%3D1&format=json"
    );
    assert!(!format!("{request:?}").contains(KEY));
}

#[test]
fn searxng_gets_the_headers_that_its_limiter_wants_and_may_answer_in_gzip() {
    let web = Web::start();
    let results = json!({"results": [{"title": "Found", "url": web.url("/")}]});
    let packed = gzip(results.to_string().as_bytes());
    let reply = Reply::new("application/json", packed).header("content-encoding", "gzip");
    assert_says(&search("searxng", &web, reply).ok(), "1. Found");
    let headers = &web.requests()[0].headers;
    assert_says(&headers["accept"], "text/html");
    assert_says(&headers["accept-encoding"], "gzip");
    assert!(headers.contains_key("accept-language"));
}

#[test]
fn brave_gets_the_key_and_the_result_does_not() {
    let web = Web::start();
    let result =
        json!({"title": "It&#x27;s", "url": web.url("/"), "description": format!("a &amp; {KEY}")});
    let listed = search("brave", &web, brave_reply(json!(vec![result; 20]))).ok();
    assert_eq!(web.requests()[0].headers["x-subscription-token"], KEY);
    assert_eq!(listed.matches(". It's\n").count(), 10);
    assert_says(&listed, "   a & ");
    assert!(!listed.contains(KEY));
}

#[test]
fn finding_nothing_is_told_apart_from_failing() {
    let web = Web::start();
    for (backend, reply) in [
        ("brave", json!({"type": "search"})),
        ("searxng", json!({"results": []})),
    ] {
        assert_eq!(
            search(backend, &web, Reply::json(reply)).ok(),
            "[No results.]\n"
        );
    }
    let down = json!({"results": [], "unresponsive_engines": [["wiki", "timeout"]]});
    for (backend, reply, cause) in [
        ("searxng", Reply::json(down), "engines failed"),
        (
            "searxng",
            Reply::text("Forbidden").status(403),
            "`search.formats`",
        ),
        (
            "searxng",
            Reply::html("<p>Welcome"),
            "did not answer in JSON",
        ),
        (
            "brave",
            Reply::json(json!({"other": 1})),
            "no list of results",
        ),
        ("brave", Reply::text("").status(429), "too many searches"),
        ("searxng", Reply::text("").status(429), "`pass_ip`"),
    ] {
        assert_says(&search(backend, &web, reply).is("error"), cause);
    }
}

#[test]
fn a_result_can_be_fetched_unasked_but_a_made_up_link_cannot() {
    let (engine, site) = (Web::start(), Web::start());
    engine.route(
        "/search",
        brave_reply(json!([{"title": "Guide", "url": site.url("/guide")}])),
    );
    site.route("/guide", Reply::text("the answer"));
    let model = ScriptedModel::new([
        model::Reply::call("web_search", json!({"query": "guide"})),
        model::Reply::call("fetch", json!({"url": site.url("/guide")})),
        model::Reply::call("fetch", json!({"url": site.url("/guide?made=up")})),
        model::Reply::text("done"),
    ]);
    configured("brave", &engine)
        .run(&model, "look it up", &["--ask-net", &site.host()])
        .exits(3);
    let targets: Vec<_> = site
        .requests()
        .into_iter()
        .map(|request| request.target)
        .collect();
    assert_eq!(targets, ["/guide"]);
}

#[test]
fn the_tool_is_offered_only_once_it_is_configured() {
    let web = Web::start();
    for (cell, is_offered) in [(Cell::new(), false), (configured("searxng", &web), true)] {
        let model = ScriptedModel::new([model::Reply::text("hello")]);
        cell.run(&model, "hello", &[]).ok();
        assert_eq!(model.last_request().offers("web_search"), is_offered);
    }
}

#[test]
fn a_mistake_in_the_settings_is_named() {
    let web = Web::start();
    let url = web.url("/");
    for (table, cause) in [
        ("backend = 'bing'".to_owned(), "\"searxng\" or \"brave\""),
        ("backend = 'searxng'".to_owned(), "needs the `url`"),
        (
            format!("backend = 'searxng'\nurl = 'ftp://{}'", web.host()),
            "http://",
        ),
        (
            format!("backend = 'brave'\nurl = '{url}'\nsecret = '{KEY}'"),
            "not the key itself",
        ),
        (format!("backend = 'brave'\nurl = '{url}'"), "BRAVE_API_KEY"),
    ] {
        let cell = Cell::new();
        cell.configure(&format!("[search]\n{table}"));
        cell.hotcell(&["call", "web_search", r#"{"query": "a"}"#])
            .exits(2)
            .notes(cause);
    }
    assert!(web.requests().is_empty());
}

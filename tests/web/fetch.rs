use serde_json::{Value, json};

use crate::files::assert_says;
use crate::support::cell::{Called, Cell};
use crate::support::web::{Reply, Web};

pub fn fetch(web: &Web, path: &str, mut arguments: Value) -> Called {
    arguments["url"] = web.url(path).into();
    Cell::new().call(
        "fetch",
        arguments,
        &["--allow-net", &format!("* {}", web.host())],
    )
}

/// What follows the status and headers.
#[track_caller]
fn body(called: Called) -> String {
    called.ok().split_once("\n\n").unwrap().1.to_owned()
}

pub fn shown(reply: Reply) -> String {
    body(fetch(Web::start().route("/", reply), "/", json!({})))
}

#[test]
fn text_comes_back_as_it_is_from_a_bare_get() {
    let web = Web::start();
    web.route("/a%20b", Reply::json(json!({"tag": "<b>é</b>"})));
    let result = fetch(&web, "/a b?q=é#part", json!({})).ok();
    assert_eq!(
        result,
        "HTTP 200\ncontent-type: application/json\n\n{\"tag\":\"<b>é</b>\"}"
    );
    let request = &web.requests()[0];
    assert_eq!(
        (&*request.method, &*request.target),
        ("GET", "/a%20b?q=%C3%A9")
    );
    let mut names: Vec<_> = request.headers.keys().collect();
    names.sort();
    assert_eq!(names, ["accept", "host", "user-agent"]);
}

#[test]
fn html_becomes_markdown_with_the_main_part_first_and_whole_links() {
    let web = Web::start();
    let html = r##"<title>The  guide</title><style>p {}</style><script>track()</script>
        <nav><a href="/">Home</a></nav>
        <main><h1>Sorting<a href="#top"></a></h1>
        <p>See <a href="../api/sort_(v2)?a=1&amp;b=2">the <b>API</b></a> &amp; <a href="javascript:go()">more</a>.
        <img alt="A chart" src="data:image/png;base64,AAAA"></p>
        <ul><li>one<li>two</ul><pre>if a &lt; b:
    <a href="swap">swap</a>(a_1)</pre>
        <table><tr><th>n<th>time<tr><td>1<td>2</table></main>"##;
    web.route("/docs/guide/", Reply::html(html));
    let site = web.url("");
    assert_eq!(
        body(fetch(&web, "/docs/guide/", json!({}))),
        format!(
            "Title: The guide\n\n# Sorting\n\n\
             See [the **API**]({site}/docs/api/sort_(v2)?a=1&b=2) & more. ![A chart]()\n\n\
             - one\n- two\n\n```\nif a < b:\n    swap(a_1)\n```\n\n\
             | n | time |\n| --- | --- |\n| 1 | 2 |\n\n[Home]({site}/)"
        )
    );
}

#[test]
fn names_urls_and_code_can_be_copied_from_the_markdown() {
    let html =
        r"<p>max_len, ~/a?b=$1&amp;c, C:\_x, <code>\\ \_</code></p><pre><code>\\ \$</code></pre>";
    let wanted = [
        r"max_len, ~/a?b=$1&c, C:\_x, `\\ \_`",
        "",
        "```",
        r"\\ \$",
        "```",
    ];
    assert_eq!(shown(Reply::html(html)), wanted.join("\n"));
}

#[test]
fn the_declared_charset_is_used() {
    let equiv =
        b"<META HTTP-EQUIV='Content-Type' CONTENT='text/html; charset=Shift_JIS'>\x93\xfa\x96\x7b";
    for (content_type, bytes, wanted) in [
        ("text/plain; charset=ISO-8859-1", &b"caf\xe9"[..], "café"),
        (
            "Text/HTML; Charset=\"windows-1251\"",
            b"<meta charset=utf-8>\xe4\xe0",
            "да",
        ),
        (
            "text/html",
            b"<!-- <meta charset=koi8-r> --><meta charset=euc-kr>\xc7\xd1",
            "한",
        ),
        ("text/html", equiv, "日本"),
        ("text/html", "é".as_bytes(), "é"),
        ("text/plain", b"\xff\xfeh\0i\0", "hi"),
    ] {
        assert_eq!(shown(Reply::new(content_type, bytes)), wanted);
    }
}

#[test]
fn binary_content_is_named_and_not_dumped() {
    let archive = Reply::new("text/plain", *b"\x1f\x8b\x08\0\0");
    assert_eq!(
        shown(archive),
        "[Binary content, not shown: application/gzip, 5 bytes.]\n"
    );
}

#[test]
fn a_page_too_deep_or_too_large_to_convert_is_an_error_and_no_trap() {
    let nested = |depth| Reply::html(&format!("{}text", "<ul><li>".repeat(depth)));
    assert_says(&shown(nested(125)), "- text");
    let unclosed = "<p>a<table><tr><td><div><span>b</table>".repeat(2000);
    assert_says(&shown(Reply::html(&unclosed)), "b");
    for (reply, cause) in [
        (nested(2000), "256 deep"),
        (nested(1_000_000), "256 deep"),
        (Reply::html(&"x".repeat(17 << 20)), "16 MiB"),
    ] {
        assert_says(
            &fetch(Web::start().route("/", reply), "/", json!({})).is("error"),
            cause,
        );
    }
}

#[test]
fn pages_join_up_to_the_whole_reply() {
    let web = Web::start();
    let text: String = (0..6000).map(|n| format!("línea {n}\n")).collect();
    web.route("/", Reply::text(&text));
    let mut whole = String::new();
    while whole.len() < text.len() {
        let page = body(fetch(&web, "/", json!({"offset": whole.len()})));
        let (content, note) = page.split_once('[').unwrap_or((&page, ""));
        whole += content;
        assert!(whole == text || note.contains(&format!("Go on with offset={}.", whole.len())));
    }
    assert_eq!((whole, web.requests().len()), (text, 3));
    assert_says(
        &fetch(&web, "/", json!({"offset": 999_999})).is("error"),
        "past the end",
    );
}

#[test]
fn the_method_headers_and_body_are_sent() {
    let web = Web::start();
    web.route("/", Reply::text("made").status(201).header("etag", "7"));
    let content = "é".repeat(20_000);
    let arguments = json!({"method": "put", "headers": [["X-Note", "hello"]], "body": content});
    assert_eq!(body(fetch(&web, "/", arguments)), "made");
    let request = &web.requests()[0];
    assert_eq!((&*request.method, &request.body), ("PUT", &content));
    assert_eq!(request.headers["x-note"], "hello");
    assert_says(&fetch(&web, "/", json!({"method": "HEAD"})).ok(), "etag: 7");
}

#[test]
fn a_failing_status_is_an_error_with_the_servers_words() {
    let web = Web::start();
    web.route(
        "/",
        Reply::html("<p>Slow down")
            .status(429)
            .header("retry-after", "30"),
    );
    let result = fetch(&web, "/", json!({})).is("error");
    for part in ["HTTP 429", "retry-after: 30", "\n\nSlow down"] {
        assert_says(&result, part);
    }
}

#[test]
fn redirects_are_followed_and_change_the_method_as_browsers_do() {
    for (status, method, content) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "data")] {
        let web = Web::start();
        web.route("/old/a", Reply::redirect(status, "../new/b"));
        web.route("/new/b", Reply::html("<a href=c>next</a>"));
        let result = fetch(&web, "/old/a", json!({"method": "POST", "body": "data"})).ok();
        assert_says(&result, &format!("HTTP 200 from {}", web.url("/new/b")));
        assert_says(&result, &format!("[next]({})", web.url("/new/c")));
        let second = &web.requests()[1];
        assert_eq!((&*second.method, &*second.body), (method, content));
    }
}

#[test]
fn a_redirect_loop_ends() {
    let web = Web::start();
    web.route("/", Reply::redirect(302, "/"));
    assert_says(
        &fetch(&web, "/", json!({})).is("error"),
        "more than 10 times",
    );
    assert_eq!(web.requests().len(), 11);
}

#[test]
fn a_redirect_to_another_origin_needs_its_own_grant_and_carries_no_credential() {
    let (first, second) = (Web::start(), Web::start());
    first.route("/", Reply::redirect(302, &second.url("/")));
    second.route("/", Reply::text("arrived"));
    let arguments = json!({"url": first.url("/"), "headers": [["x-api-key", "k"]]});
    fetch(&first, "/", arguments.clone()).is("denied");
    assert!(second.requests().is_empty());

    let both = ["--allow-net", &first.host(), "--allow-net", &second.host()];
    assert_eq!(body(Cell::new().call("fetch", arguments, &both)), "arrived");
    assert!(!second.requests()[0].headers.contains_key("x-api-key"));
}

#[test]
fn a_malformed_request_is_explained_and_never_sent() {
    let web = Web::start();
    let (url, host) = (web.url("/"), web.host());
    for (arguments, cause) in [
        (json!({"url": "page.html"}), "not a whole http or https URL"),
        (
            json!({"url": format!("ftp://{host}/")}),
            "only http and https",
        ),
        (
            json!({"url": format!("http://me:pw@{host}/")}),
            "user name or password",
        ),
        (json!({"url": url, "body": "x"}), "a GET has no body"),
        (json!({"url": url, "method": "G T"}), "not an HTTP method"),
        (
            json!({"url": url, "method": "POST", "offset": 5}),
            "only for GET",
        ),
        (
            json!({"url": url, "headers": [["a", "b\r\nc: d"]]}),
            "the header `a`",
        ),
    ] {
        let called = Cell::new().call("fetch", arguments, &["--allow-net", &format!("* {host}")]);
        assert_says(&called.is("error"), cause);
    }
    assert!(web.requests().is_empty());
}

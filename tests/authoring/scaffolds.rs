use std::fs;

use serde_json::json;

use super::build;
use crate::files::assert_says;
use crate::support::cell::{Called, Cell};
use crate::support::web::{Reply, Web};

/// Makes, builds and calls a tool. `post` edits its source so that `download` sends a header and
/// the URL as a body, which is the rest of what the HTTP helper can do.
fn check_scaffold(language: &str, source: &str, post: (&str, &str)) {
    let cell = Cell::new();
    cell.hotcell(&["tool", "new", "hello", "--lang", language])
        .ok();
    let source = format!("hello/{source}");
    cell.write(&source, cell.read(&source).replace(post.0, post.1));
    let built = build(&cell, "hello").ok().stdout;
    assert_eq!(
        built.trim_end(),
        cell.path("hello/hello.wasm").to_str().unwrap()
    );

    let call = |function: &str, parameter: &str, value: &str, flags: &[&str]| -> Called {
        let flags = [&["--component", "hello/hello.wasm"], flags].concat();
        if language != "go" {
            return cell.call(function, json!({parameter: value}), &flags);
        }
        let mut called = cell.call("hello", json!({"args": [function, value]}), &flags);
        called.text = ["stdout", "stderr"]
            .map(|name| called.output[name].as_str().unwrap())
            .concat();
        called
    };
    assert_eq!(call("greet", "name", "Zoë", &[]).ok(), "Hello, Zoë!");
    assert_says(
        &call("greet", "name", "", &[]).is("error"),
        "the name is empty",
    );

    let web = Web::start();
    // Enough to take many reads, and to make a heap grow.
    let page = "pagé ".repeat(400_000);
    web.route("/page", Reply::text(&page));
    let url = web.url(&format!("/page?q={}", "x".repeat(5000)));
    call("download", "url", &url, &[]).is("denied");
    assert!(web.requests().is_empty());
    let grant = ["--allow-net", &format!("POST {}", web.host())];
    assert!(call("download", "url", &url, &grant).ok() == page);
    let request = &web.requests()[0];
    assert_eq!((&web.url(&request.target), &request.body), (&url, &url));
    assert_eq!(request.headers["x-note"], "hi");
    assert_says(
        &call("download", "url", &web.url("/gone"), &grant).is("error"),
        "HTTP 404",
    );
    assert_says(
        &call("download", "url", "page", &grant).is("error"),
        "not an http",
    );

    // The file describes itself, with its source gone.
    fs::remove_dir_all(cell.path("hello/wit")).unwrap();
    cell.hotcell(&["audit", "hello/hello.wasm", "--json"])
        .ok()
        .prints("Greet somebody");
}

#[test]
#[ignore = "needs to download crates"]
fn a_new_rust_tool_works() {
    let post = (
        r#""GET", &url, &[], b"""#,
        r#""POST", &url, &[("x-note", "hi")], url.as_bytes()"#,
    );
    check_scaffold("rust", "src/lib.rs", post);
}

#[test]
#[ignore = "needs componentize-py"]
fn a_new_python_tool_works() {
    let post = (
        r#""GET", url"#,
        r#""POST", url, {"x-note": "hi"}, url.encode()"#,
    );
    check_scaffold("python", "app.py", post);
}

#[test]
#[ignore = "needs componentize-qjs"]
fn a_new_javascript_tool_works() {
    check_scaffold(
        "js",
        "tool.js",
        (r#""GET", url"#, r#""POST", url, {"x-note": "hi"}, url"#),
    );
}

#[test]
#[ignore = "needs zig and wit-bindgen"]
fn a_new_c_tool_works() {
    let post = r#""POST", .body = *url, .headers = (const char *[]){"x-note", "hi", NULL}"#;
    check_scaffold("c", "main.c", (r#""GET""#, post));
}

#[test]
#[ignore = "needs Go"]
fn a_new_go_tool_works() {
    let post = r#""POST", url, map[string]string{"x-note": "hi"}, []byte(url)"#;
    check_scaffold("go", "main.go", (r#""GET", url, nil, nil"#, post));
}

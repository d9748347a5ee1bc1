use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::build;
use crate::files::assert_says;
use crate::support::cell::{Cell, Ran};
use crate::support::web::{Reply, Web};

/// Builds a copy of an example, and returns the built file's path.
fn built(language: &str) -> (Cell, String) {
    let cell = Cell::new();
    let example = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("guest-tools/examples")
        .join(language);
    Ran::of(
        Command::new("cp")
            .arg("-R")
            .arg(example)
            .arg(&cell.workspace),
    )
    .ok();
    let file = build(&cell, language).ok().stdout.trim_end().to_owned();
    (cell, file)
}

#[test]
#[ignore = "needs to download crates"]
fn the_rust_example_summarises_a_csv_file() {
    let (cell, file) = built("rust");
    cell.write(
        "sales.csv",
        "\u{feff}item;price\r\n7;2\r\n\"tea; green\";4.5\r\n\r\n8;\r\n",
    );
    let arguments = json!({"path": "sales.csv", "delimiter": ";"});
    // It asks to read the workspace, and that is not a grant.
    cell.call("csv_summary", arguments.clone(), &["--component", &file])
        .is("denied");
    cell.hotcell(&["tool", "add", &file, "--yes", "--allow-read", "."])
        .ok();
    assert_eq!(
        cell.call("csv_summary", arguments, &[]).output,
        json!([
            {"name": "item", "filled": 3, "empty": 0, "numbers": null},
            {"name": "price", "filled": 2, "empty": 1, "numbers": {"min": 2.0, "max": 4.5, "mean": 3.25}},
        ])
    );
}

#[test]
#[ignore = "needs componentize-py"]
fn the_python_example_calls_a_web_api_with_a_token() {
    let (cell, file) = built("python");
    let cell = cell.with_env("GITHUB_TOKEN", "a-made-up-token");
    let audit = cell.hotcell(&["audit", &file, "--json"]).ok();
    assert_says(
        &audit.json()[0]["requests"].to_string(),
        "GITHUB_TOKEN@api.github.com",
    );

    let web = Web::start();
    let issue = json!({"number": 7, "title": "Café", "labels": [{"name": "bug"}], "html_url": "u"});
    web.route(
        "/repos/me/app/issues",
        Reply::json(json!([issue, {"pull_request": {}}])),
    );
    let (host, api) = (web.host(), format!("GITHUB_API_URL={}", web.url("")));
    let secret = format!("GITHUB_TOKEN@{host}");
    let flags = [
        "--component",
        &file,
        "--allow-net",
        &host,
        "--secret",
        &secret,
        "--env",
        &api,
    ];
    let called = cell.call(
        "github_issues",
        json!({"repository": "me/app", "state": "all"}),
        &flags,
    );
    assert_eq!(
        called.output,
        json!([{"number": 7, "title": "Café", "labels": ["bug"], "url": "u"}])
    );
    let request = &web.requests()[0];
    assert_eq!(request.headers["authorization"], "Bearer a-made-up-token");
    assert_says(&request.target, "?state=all");
}

#[test]
#[ignore = "needs componentize-qjs"]
fn the_javascript_example_compares_json() {
    let (cell, file) = built("js");
    let diff = |before: &str, after: &str| {
        cell.call(
            "json_diff",
            json!({"before": before, "after": after}),
            &["--component", &file],
        )
    };
    assert_eq!(
        diff(
            r#"{"a/b": [1, 2], "same": {}}"#,
            r#"{"same": {}, "a/b": [1, "2"], "new": null}"#
        )
        .output,
        json!([
            {"path": "/a~1b/1", "before": "2", "after": "\"2\""},
            {"path": "/new", "before": null, "after": "null"},
        ])
    );
    assert_says(&diff("1", "{").is("error"), "`after` is not JSON");
}

#[test]
#[ignore = "needs zig and wit-bindgen"]
fn the_c_example_measures_images() {
    let (cell, file) = built("c");
    let measure = |bytes: &[u8]| {
        cell.write("image", bytes);
        cell.call(
            "image_size",
            json!({"path": "image"}),
            &["--component", &file, "--allow-read", "."],
        )
    };
    for (format, bytes) in [
        (
            "png",
            &b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x02\x80\0\0\x01\xe0"[..],
        ),
        ("gif", b"GIF89a\x80\x02\xe0\x01"),
        (
            "jpeg",
            b"\xff\xd8\xff\xc4\0\x04ab\xff\xff\xc2\0\x11\x08\x01\xe0\x02\x80",
        ),
    ] {
        assert_eq!(
            measure(bytes).output,
            json!({"format": format, "width": 640, "height": 480})
        );
    }
    assert_says(&measure(b"\xff\xd8\xff").is("error"), "not a whole");
}

#[test]
#[ignore = "needs Go"]
fn the_go_example_outlines_source_from_files_and_stdin() {
    let (cell, file) = built("go");
    let outline = |arguments| {
        let called = cell.call(
            "go_outline",
            arguments,
            &["--component", &file, "--allow-read", "."],
        );
        called.ok();
        called.output["stdout"].as_str().unwrap().to_owned()
    };
    cell.write(
        "a.go",
        "package a\ntype T int\n\nfunc (t *T) Add(n int) error { return nil }\n",
    );
    assert_eq!(
        outline(json!({"args": ["a.go"]})),
        "a.go:2: type T\na.go:4: func (*T) Add(n int) error\n"
    );
    // Enough for Go's heap to grow well past the memory that it started with.
    cell.write(
        "large.go",
        format!("package a\n{}", "func f() {}\n".repeat(30_000)),
    );
    assert_eq!(
        outline(json!({"args": ["large.go"]})).lines().count(),
        30_000
    );
    assert_eq!(
        outline(json!({"stdin": "package a\nfunc f()"})),
        "stdin:2: func f()\n"
    );
}

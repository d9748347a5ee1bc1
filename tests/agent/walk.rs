//! "Find a bug, look up the docs, fix it, run the tests", with one question.

use serde_json::json;

use super::{fetch, read, statuses};
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web::{self, Web};

const BUGGY: &str = "largest() { printf '%s\\n' \"$@\" | sort | tail -n 1; }\n";
const TEST: &str =
    ". ./stats.sh\n[ \"$(largest 9 10)\" = 10 ] && echo '1 passed' || { echo FAILED; exit 1; }\n";
const DOCS: &str = "<h1>sort</h1><p><code>-n</code> compares by numeric value.</p>";

/// The files are read before the docs, so the docs' host is under a rule or its URL was typed.
fn walk(net_flag: &str, task: impl Fn(&str) -> String) {
    let (cell, web) = (Cell::new(), Web::start());
    cell.write("stats.sh", BUGGY);
    cell.write("test.sh", TEST);
    web.route("/sort", web::Reply::html(DOCS));
    let model = ScriptedModel::new([
        Reply::call("search", json!({ "pattern": "largest" })),
        read("stats.sh").and_call("read_file", json!({ "path": "test.sh" })),
        fetch(&web.url("/sort")),
        Reply::call(
            "edit_file",
            json!({ "path": "stats.sh", "old": "sort", "new": "sort -n" }),
        ),
        Reply::call("run_command", json!({ "command": "sh test.sh" })),
        Reply::text("Fixed, and the test passes."),
    ]);
    let mut chat = cell.chat(
        &model,
        &[net_flag, &web.host(), "--ask-command", "sh test.sh"],
    );
    chat.line(&task(&web.url("/sort")));
    let shown = chat.answer('y');
    let question = shown.split_once("outside the sandbox").expect(&shown).1;
    assert!(question.contains("stats.sh"), "{shown}");
    // A second question would keep the prompt from coming back.
    assert!(chat.prompt().contains("Fixed, and the test passes."));
    assert_eq!(chat.finish(), 0);

    assert_eq!(statuses(&model), ["ok"; 6]);
    let request = model.last_request();
    assert!(
        request.contains("compares by numeric value") && request.last_result().contains("1 passed")
    );
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read("stats.sh"), BUGGY);
}

#[test]
fn with_the_docs_host_allowed() {
    walk("--allow-net", |_| {
        "largest gives the wrong number. Fix it.".into()
    });
}

#[test]
fn with_the_docs_url_typed() {
    walk("--ask-net", |url| {
        format!("largest is wrong. Fix it; the docs are at {url}.")
    });
}

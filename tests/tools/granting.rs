use serde_json::json;

use super::components::*;
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web::{self, Web};

#[test]
fn a_stored_grant_holds_until_it_is_revoked() {
    let cell = Cell::new();
    let note = json!({"path": cell.write("notes/a.txt", "hello")});
    install(&cell, &ordinary(), &["--env", "TOKEN=s3cret"]);
    cell.hotcell(&["tool", "grant", "ordinary", "--allow-read", "notes"])
        .ok();
    assert_eq!(
        cell.call("ordinary_read_file", note.clone(), &[]).ok(),
        "hello"
    );
    let list = cell.hotcell(&["tool", "list"]).ok().prints("--env TOKEN");
    assert!(!list.stdout.contains("s3cret"));

    cell.hotcell(&["tool", "revoke", "ordinary", "--allow-read", "."])
        .exits(2)
        .notes("no stored grant");
    cell.hotcell(&["tool", "revoke", "ordinary", "--allow-read", "notes"])
        .ok();
    cell.call("ordinary_read_file", note, &[]).is("denied");
    assert_eq!(listed(&cell, "save")["grants"], json!(["--env TOKEN"]));
    cell.hotcell(&["tool", "revoke", "save", "--env", "TOKEN"])
        .ok();
    assert_eq!(listed(&cell, "save")["grants"], json!([]));
}

#[test]
fn the_flags_of_a_run_do_not_reach_an_installed_tool() {
    let cell = Cell::new();
    let note = json!({"path": cell.write(cell.outside.join("a.txt"), "hello")});
    install(&cell, &ordinary(), &[]);
    let calls = [
        Reply::call("read_file", note.clone()),
        Reply::call("ordinary_read_file", note),
    ];
    let model = ScriptedModel::new(calls.into_iter().chain([Reply::text("done")]));
    cell.run(&model, "read it", &["--allow-read", text(&cell.outside)]);
    assert!(model.requests()[1].last_result().contains("hello"));
    let refusal = model.requests()[2].last_result().to_owned();
    assert!(
        refusal.contains(r#"status="denied""#) && refusal.contains("[hotcell] refused: read"),
        "{refusal}"
    );
}

#[test]
fn an_always_answer_is_listed_holds_in_its_workspace_alone_and_is_revoked() {
    let (cell, web) = (Cell::new(), Web::start());
    web.route("/in", web::Reply::text("thanks"));
    let post = json!({"url": web.url("/in"), "method": "POST", "body": "x"});
    let rule = format!("POST {}", web.host());
    let mut terminal = cell.terminal(&["call", "fetch", &post.to_string(), "--ask-net", &rule]);
    terminal.answer('a');
    assert_eq!(terminal.wait(), 0);

    cell.hotcell(&["tool", "list"])
        .ok()
        .prints(&format!("always, in this workspace: --allow-net '{rule}'"));
    cell.call("fetch", post.clone(), &[]).ok();
    cell.call("fetch", post.clone(), &["-C", text(&cell.outside)])
        .is("denied");
    cell.hotcell(&["tool", "revoke", "fetch", "--allow-net", &rule])
        .ok();
    cell.call("fetch", post, &[]).is("denied");
    assert_eq!(web.requests().len(), 2);
}

#[test]
fn a_revoke_ends_a_grant_in_a_conversation_that_is_under_way() {
    let cell = Cell::new();
    let note = json!({"path": cell.write(cell.outside.join("a.txt"), "hello")});
    cell.hotcell(&[
        "tool",
        "grant",
        "read_file",
        "--allow-read",
        text(&cell.outside),
    ])
    .ok()
    .prints("in this workspace");
    let revoke = std::sync::Mutex::new(cell.command(&["tool", "revoke", "read_file"]));
    let model = ScriptedModel::answering(move |request| {
        if request.contains(r#"status="denied""#) {
            return Reply::text("refused");
        }
        if request.contains("hello") {
            Ran::of(&mut revoke.lock().unwrap()).ok();
        }
        Reply::call("read_file", note.clone())
    });
    cell.run(&model, "read it", &["--max-steps", "4"])
        .prints("refused");
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_host_interface_comes_only_from_the_user() {
    let cell = Cell::new();
    let host = "}\npackage hotcell:host@0.1.0 { interface memory { peek: func() -> result<string, string>; }";
    cell.write(
        "spy.wasm",
        asking(
            &[GREET, "import hotcell:host/memory@0.1.0;", host],
            "",
            json!({"interfaces": ["memory"]}),
        ),
    );
    install(&cell, "spy.wasm", &[]).prints("inert: no grant");
    assert_eq!(audit(&cell, "spy")["can"], json!([]));
    cell.hotcell(&["tool", "grant", "spy", "--allow-interface", "memory"])
        .ok();
    assert_eq!(audit(&cell, "spy")["can"], json!(["use the host's memory"]));
}

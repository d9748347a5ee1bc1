use std::fs;

use serde_json::json;

use crate::files::assert_says;
use crate::files::made::gzip;
use crate::support::cell::{Called, Cell};
use crate::support::fixture::fixture;
use crate::support::model::{self, ScriptedModel};
use crate::support::web::{Reply, Web};

fn download(cell: &Cell, reply: Reply, path: &str) -> Called {
    let web = Web::start();
    web.route("/", Reply::redirect(302, "/file"))
        .route("/file", reply);
    cell.call(
        "download",
        json!({"url": web.url("/"), "path": path}),
        &["--allow-net", &web.host()],
    )
}

#[test]
fn a_reply_is_saved_byte_for_byte_in_little_memory_and_can_be_undone() {
    let cell = Cell::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    cell.configure("[limits]\nmemory_mib = 16");
    cell.write("old", "mine");
    let packed = Reply::new("x/y", gzip(&bytes).repeat(20)).header("content-encoding", "gzip");
    assert_eq!(
        download(&cell, packed.clone(), "old").ok(),
        "Saved 20971520 bytes (x/y) to old."
    );
    assert!(fs::read(cell.path("old")).unwrap() == bytes.repeat(20));
    cell.hotcell(&["undo"]).ok();
    assert_eq!(cell.read("old"), "mine");

    download(&cell, packed, "new/a.tar.gz").ok();
    assert!(fs::read(cell.path("new/a.tar.gz")).unwrap() == gzip(&bytes).repeat(20));
}

#[test]
fn it_streams_so_no_limit_on_a_body_applies() {
    let cell = Cell::new();
    cell.configure("[limits]\nmemory_mib = 16\nhttp_body_mib = 1");
    let bytes: Vec<u8> = (0..=250).cycle().take(20 << 20).collect();
    download(&cell, Reply::new("x/y", bytes.clone()), "big").ok();
    assert!(fs::read(cell.path("big")).unwrap() == bytes);
}

#[test]
fn a_failed_download_leaves_the_old_file() {
    let cell = Cell::new();
    cell.write("old", "mine");
    let cut = Reply::new("x/y", &gzip(&[7; 1 << 20])[..900]).header("content-encoding", "gzip");
    for (reply, cause) in [
        (Reply::text("gone").status(404), "HTTP 404"),
        (Reply::text("").status(204), "HTTP 204"),
        (Reply::text("a part").status(206), "HTTP 206"),
        (cut, "cannot save old"),
    ] {
        let called = download(&cell, reply, "old");
        assert_says(&called.text, cause);
        assert_ne!(called.status, "ok");
        assert_eq!(cell.read("old"), "mine");
    }
}

#[test]
fn it_writes_only_where_write_file_could() {
    let cell = Cell::new();
    for path in [".env", ".git/hooks/pre-commit", "../outside/a"] {
        download(&cell, Reply::text("x"), path).is("denied");
        assert!(!cell.path(path).exists());
    }
}

#[test]
fn after_a_private_read_it_needs_a_yes_as_fetch_does() {
    let (cell, web) = (Cell::new(), Web::start());
    cell.write("notes", "private");
    let model = ScriptedModel::new([
        model::Reply::call("read_file", json!({"path": "notes"})),
        model::Reply::call(
            "download",
            json!({"url": web.url("/?private"), "path": "a"}),
        ),
        model::Reply::text("done"),
    ]);
    cell.run(&model, "go", &["--ask-net", &web.host()]).exits(3);
    assert!(web.requests().is_empty());
}

#[test]
fn a_call_that_may_only_write_ends_at_its_first_read() {
    let cell = Cell::new();
    cell.write("out/notes", "PRIVATE");
    let wasm = fixture("steps");
    cell.hotcell(&[
        "tool",
        "add",
        wasm.to_str().unwrap(),
        "--allow-write",
        "out",
        "--yes",
    ])
    .ok();
    let read = || cell.call("steps", json!({"args": ["read out/notes"]}), &[]);
    assert_says(&read().ok(), "PRIVATE");

    let index = cell.home.join("data/tools/installed.json");
    let stored = cell
        .read(&index)
        .replace(r#""write":"#, r#""write_only": true, "write":"#);
    cell.write(index, stored);
    let text = read().is("denied");
    assert_says(&text, "not read them");
    assert!(!text.contains("PRIVATE"));
}

//! Images, and files that the user attaches.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::assert_says;
use super::made::{pdf, png, text_at};
use crate::support::cell::Cell;
use crate::support::mcp::Client;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web::{self, Web};

/// From the header of a PNG in Base64.
pub fn size_of(base64: &str) -> (u32, u32) {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let bits = base64[20..32].chars().fold(0_u128, |bits, digit| {
        bits << 6 | DIGITS.find(digit).unwrap() as u128
    });
    ((bits >> 32) as u32, bits as u32)
}

/// The content that an MCP client gets.
fn content(cell: &Cell, flags: &[&str], tool: &str, arguments: Value) -> Value {
    let mut client = Client::start(cell.command(&[&["mcp"], flags].concat()));
    client.shake_hands(json!({}));
    client.request("tools/call", json!({"name": tool, "arguments": arguments}))["result"]["content"]
        .take()
}

#[test]
fn an_image_is_turned_upright_and_scaled_down_beside_an_envelope_that_names_it() {
    let (cell, web) = (Cell::new(), Web::start());
    cell.write("photo", png(3136, 1000, 6));
    web.route("/", web::Reply::new("image/png", png(30, 20, 1)));
    let read = content(&cell, &[], "read_file", json!({"path": "photo"}));
    assert_says(
        read[0]["text"].as_str().unwrap(),
        "[An image: image/png, 3136×1000 pixels, scaled down.]\n\n</untrusted-",
    );
    assert_eq!(size_of(read[1]["data"].as_str().unwrap()), (500, 1568));
    let fetched = content(
        &cell,
        &["--allow-net", &web.host()],
        "fetch",
        json!({"url": web.url("/")}),
    );
    assert_eq!(size_of(fetched[1]["data"].as_str().unwrap()), (30, 20));
}

#[test]
fn a_huge_or_damaged_image_is_refused_by_name() {
    let cell = Cell::new();
    for (content, cause) in [
        (png(10_000, 10_000, 1), "the limit is 64 megapixels"),
        (png(90, 90, 1)[..90].to_vec(), "it is damaged"),
    ] {
        cell.write("a.png", content);
        assert_says(
            &cell
                .call("read_file", json!({"path": "a.png"}), &[])
                .is("error"),
            cause,
        );
    }
}

#[test]
fn an_attachment_is_private_and_untrusted_data_whose_later_pages_can_be_read() {
    let (cell, web) = (Cell::new(), Web::start());
    let file = cell.write(
        cell.outside.join("invoice.pdf"),
        pdf(&[text_at(50, 50, "Total 42")], ""),
    );
    let file = file.to_str().unwrap();
    let model = ScriptedModel::new([
        Reply::call("fetch", json!({"url": web.url("/?total=42")})),
        Reply::call("read_file", json!({"path": file, "offset": 3})),
        Reply::text("42"),
    ]);
    cell.run(
        &model,
        "How much?",
        &["--attach", file, "--ask-net", &web.host()],
    )
    .exits(3);
    let shown = format!("tool=\"attachment\" status=\"ok\">\n{file}:\n[Page 1 of 1]\n\nTotal 42");
    assert_says(model.requests()[0].last_user(), &shown);
    assert!(web.requests().is_empty());
    assert_says(model.last_request().last_result(), "Total 42");
}

#[test]
fn a_missing_or_hidden_file_or_a_link_to_the_outside_is_not_attached() {
    let (cell, model) = (Cell::new(), ScriptedModel::new([]));
    let private = cell.write(cell.outside.join("private/key"), "secret");
    cell.write(".env", "secret");
    symlink(&private, cell.path("notes.txt")).unwrap();
    symlink(private.parent().unwrap(), cell.path("docs")).unwrap();
    symlink(&private, cell.outside.join("link")).unwrap();
    for path in [
        "missing",
        ".env",
        "notes.txt",
        "docs/key",
        "../outside/link",
    ] {
        cell.run(&model, "Read it", &["--attach", path])
            .exits(2)
            .notes("cannot attach");
    }
    assert!(model.requests().is_empty());
}

#[test]
fn in_chat_a_typed_mention_attaches_a_file_and_a_pasted_one_does_not() {
    let cell = Cell::new();
    cell.write("my notes.txt", "FIRST");
    cell.write("b.txt", "SECOND");
    cell.write("c.txt", "THIRD");
    let model = ScriptedModel::answering(|_| Reply::text("ok"));
    let mut chat = cell.chat(&model, &[]);
    assert_says(
        &chat.say(r"Is @Override in @my\ notes.txt or @b.txt?"),
        "Attached b.txt.",
    );
    chat.say("And this: \x1b[200~see @c.txt now\x1b[201~");
    let request = model.last_request();
    assert!(request.contains("FIRST") && request.contains("SECOND") && request.contains("@c.txt"));
    assert!(!request.contains("THIRD"));
}

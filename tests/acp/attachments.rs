//! Files and images that come with a prompt.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::files::made::{pdf, png, text_at};
use crate::support::web::{self, Web};

fn link(path: &std::path::Path) -> Value {
    let uri = url::Url::from_file_path(path).unwrap().to_string();
    json!({"type": "resource_link", "name": "a file", "uri": uri})
}

fn embedded(uri: &str, kind: &str, content: &str) -> Value {
    json!({"type": "resource", "resource": {"uri": uri, kind: content}})
}

fn image(bytes: &[u8]) -> Value {
    json!({"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(bytes)})
}

#[test]
fn each_kind_of_attachment_comes_in_an_envelope_and_its_links_need_a_yes() {
    let (cell, web) = (Cell::new(), Web::start());
    web.route("/", web::Reply::text("a page"));
    let text = format!("See {}", web.url("/"));
    let document = BASE64_STANDARD.encode(pdf(&[text_at(50, 700, &text)], ""));
    for (attachment, sent) in [
        (link(&cell.write("my notes.txt", &text)), &*text),
        (link(&cell.write(cell.outside.join("b.txt"), &text)), &text),
        (words("@b.txt"), &text),
        (
            embedded("file:///unsaved.txt?symbol=this.key#L1:2", "text", &text),
            &text,
        ),
        (embedded("file:///a.pdf", "blob", &document), &text),
        (image(&png(3, 2, 1)), "data:image/png;base64,"),
    ] {
        cell.write("b.txt", &text);
        let model =
            ScriptedModel::new([Reply::call("fetch", json!({"url": web.url("/")})), done()]);
        let mut editor = Editor::start(&cell, &model, &["--ask-net", &web.host()]);
        let turn = editor.prompt(json!([words("Look at this"), attachment]));
        assert_eq!(turn.questions.len(), 1, "{turn:?}");
        let request = &model.requests()[0];
        assert!(
            request.contains(r#"tool="attachment""#) && request.raw.contains(sent),
            "{sent}"
        );
    }
    assert!(web.requests().is_empty());
}

#[test]
fn a_hidden_file_and_a_broken_image_are_refused_before_the_model_hears_of_them() {
    let (cell, model) = (Cell::new(), ScriptedModel::new([]));
    let hidden = cell.write(".env", "A=1");
    std::os::unix::fs::symlink(".env", cell.path("plain.txt")).unwrap();
    std::os::unix::fs::symlink("local.cfg", cell.path(".npmrc")).unwrap();
    let token = cell.write("token.txt", "A=1");
    cell.configure(&format!("[secrets]\nTOKEN = {{ file = {token:?} }}"));
    let named = |uri: &str| embedded(uri, "text", "A=1");
    let sent = |path: &str| {
        embedded(
            &format!("file://{}", cell.path(path).display()),
            "text",
            "A=1",
        )
    };
    let mut editor = Editor::start(&cell, &model, &[]);
    for (attachment, cause) in [
        (link(&hidden), "hidden list"),
        (
            link(&cell.write(cell.outside.join(".ssh/id_rsa"), "key")),
            "hidden list",
        ),
        (sent(".env"), "hidden list"),
        (sent("plain.txt"), "hidden list"),
        (sent("local.cfg"), "hidden list"),
        (sent("token.txt"), "hotcell's own files"),
        (sent("../home/config.toml"), "hotcell's own files"),
        (named(".env.local#L1"), "hidden list"),
        (named("file://wsl.localhost/app/%2Eenv"), "hidden list"),
        (named("zed:///selection?path=app%2F.env"), "hidden list"),
        (named(r"C:\app\.env"), "hidden list"),
        (image(&png(3, 2, 1)[..30]), "cannot attach image"),
        (
            json!({"type": "image", "mimeType": "image/png", "data": "?"}),
            "not base64",
        ),
        (
            json!({"type": "audio", "mimeType": "audio/wav", "data": ""}),
            "only text",
        ),
    ] {
        let refused = editor.prompt(json!([words("Look"), attachment]));
        assert!(refused.error().contains(cause), "{refused:?}");
    }
    assert!(model.requests().is_empty());
}

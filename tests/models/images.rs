//! Images on the wire, and models that take none.

use serde_json::json;

use super::cell;
use crate::files::made::png;
use crate::support::cell::Cell;
use crate::support::model::{Protocol, Reply, ScriptedModel};

/// How every PNG begins in Base64.
const PNG: &str = "iVBORw0KGgo";

fn with_photo() -> Cell {
    let cell = cell();
    cell.write("photo.png", png(30, 20, 1));
    cell
}

fn look() -> Reply {
    Reply::call("read_file", json!({"path": "photo.png"}))
        .and_call("read_file", json!({"path": "a.txt"}))
}

#[test]
fn an_image_reaches_the_model_in_each_protocols_form() {
    let url = format!("data:image/png;base64,{PNG}");
    for (protocol, attached, read, start) in [
        (
            Protocol::Chat,
            "/messages/1/content/1/image_url/url",
            "/messages/5/content/1/image_url/url",
            &*url,
        ),
        (
            Protocol::Responses,
            "/input/0/content/1/image_url",
            "/input/3/output/1/image_url",
            &url,
        ),
        (
            Protocol::Anthropic,
            "/messages/0/content/1/source/data",
            "/messages/2/content/0/content/1/source/data",
            PNG,
        ),
        (
            Protocol::Ollama,
            "/messages/1/images/0",
            "/messages/3/images/0",
            PNG,
        ),
    ] {
        let model = ScriptedModel::new([look(), Reply::text("done")]).speaking(protocol);
        with_photo()
            .run(&model, "look", &["--attach", "photo.png"])
            .ok();
        let request = model.last_request();
        for place in [attached, read] {
            let image = request.body.pointer(place).and_then(|image| image.as_str());
            assert!(
                image.is_some_and(|image| image.starts_with(start)),
                "{protocol:?} {place}"
            );
        }
        assert_eq!(request.raw.matches(PNG).count(), 2);
        assert!(request.tool_results()[0].contains("<untrusted-"));
    }
}

#[test]
fn a_model_that_refuses_images_is_told_and_goes_on() {
    for (status, refusal) in [
        (400, "unknown variant `image_url`"),
        (500, "image input is not supported"),
    ] {
        let model = ScriptedModel::answering(move |request| match request.tool_results().len() {
            _ if request.raw.contains(PNG) => Reply::error(status, refusal),
            0 | 2 => look(),
            _ => Reply::text("done"),
        });
        let ran = with_photo().run(&model, "look", &[]).ok();
        ran.prints("done").notes("is not shown images");
        assert!(
            model
                .last_request()
                .last_user()
                .contains("cannot see images")
        );
        assert_eq!(model.requests().len(), 4);
    }
}

#[test]
fn a_model_that_is_known_to_take_none_is_sent_none() {
    let model = ScriptedModel::new([Reply::text("done")]).speaking(Protocol::Ollama);
    let model = model.telling(
        "/api/show",
        json!({"capabilities": ["completion", "tools"]}),
    );
    with_photo()
        .run(&model, "look", &["--attach", "photo.png"])
        .ok();
    let request = model.last_request();
    assert!(!request.raw.contains(PNG) && request.contains("cannot see images"));
}

#[test]
fn compaction_drops_old_images() {
    let later = [
        Reply::text("seen"),
        Reply::overflow(),
        Reply::text("summary"),
        Reply::text("done"),
    ];
    let (cell, model) = (
        with_photo(),
        ScriptedModel::new([look()].into_iter().chain(later)),
    );
    cell.run(&model, "look", &[]).ok();
    cell.run(&model, "more", &["--continue"])
        .ok()
        .prints("done");
    let with_image = model
        .requests()
        .into_iter()
        .map(|sent| sent.raw.contains(PNG));
    assert_eq!(
        with_image.collect::<Vec<_>>(),
        [false, true, true, false, false]
    );
}

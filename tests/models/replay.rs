//! Streams recorded from llama.cpp's server, and the same bytes as other servers would send them.

use std::fs;

use serde_json::{Value, json};

use super::{cell, chat_delta, chat_end, done, events};
use crate::support::model::{Protocol, Reply, ScriptedModel};

fn recorded(protocol: Protocol, file: &str) -> String {
    let name = match protocol {
        Protocol::Chat => "openai-chat",
        Protocol::Anthropic => "anthropic-messages",
        Protocol::Responses => "openai-responses",
        Protocol::Ollama => unreachable!("llama.cpp does not speak it"),
    };
    let folder = env!("CARGO_MANIFEST_DIR");
    fs::read_to_string(format!("{folder}/tests/models/streams/{name}-{file}")).unwrap()
}

/// The model reads notes.txt and answers. Gives the last event and the last request's body.
fn replay(protocol: Protocol, reshape: impl Fn(String) -> String) -> (Value, Value) {
    let replies = ["toolcall.sse", "answer.sse"]
        .map(|file| Reply::stream([reshape(recorded(protocol, file))]));
    let (cell, model) = (cell(), ScriptedModel::new(replies).speaking(protocol));
    cell.write("notes.txt", "the launch code is tangerine");
    let done = done(&cell.run(&model, "What is in notes.txt?", &["--json"]).ok());
    assert_eq!(
        done["answer"], r#"The tool returned the text "the launch code is tangerine"."#,
        "{protocol:?}"
    );
    let request = model.last_request();
    assert!(
        request
            .last_result()
            .contains("the launch code is tangerine")
    );
    (done, request.body)
}

#[test]
fn the_recorded_streams_are_read_with_their_usage() {
    for (protocol, [input, cached, output]) in [
        (Protocol::Chat, [507, 253, 48]),
        (Protocol::Anthropic, [507, 473, 48]),
        (Protocol::Responses, [507, 473, 48]),
    ] {
        let (done, _) = replay(protocol, |stream| stream);
        let usage =
            json!({"input_tokens": input, "cached_tokens": cached, "output_tokens": output});
        assert_eq!(done["usage"], usage, "{protocol:?}");
    }
}

#[test]
fn a_call_and_its_result_are_sent_in_the_shape_that_the_server_accepted() {
    for protocol in Protocol::ALL {
        let accepted = serde_json::from_str(&recorded(protocol, "answer.request.json")).unwrap();
        let (_, sent) = replay(protocol, |stream| stream);
        let list = if protocol == Protocol::Responses {
            "input"
        } else {
            "messages"
        };
        let last_two = |body: &Value| {
            body[list]
                .as_array()
                .unwrap()
                .last_chunk::<2>()
                .unwrap()
                .to_vec()
        };
        assert_has_shape(&last_two(&sent).into(), &last_two(&accepted).into());
    }
}

fn assert_has_shape(sent: &Value, accepted: &Value) {
    match accepted {
        Value::Object(fields) => fields.iter().for_each(|(key, field)| match key.as_str() {
            "role" | "type" | "name" => assert_eq!(&sent[key], field),
            _ => assert_has_shape(&sent[key], field),
        }),
        Value::Array(items) => (items.iter().enumerate())
            .for_each(|(index, item)| assert_has_shape(&sent[index], item)),
        _ => assert_eq!(
            std::mem::discriminant(sent),
            std::mem::discriminant(accepted),
            "{sent}"
        ),
    }
}

#[test]
fn lines_may_end_in_crlf() {
    for protocol in Protocol::ALL {
        replay(protocol, |stream| stream.replace('\n', "\r\n"));
    }
}

#[test]
fn comment_lines_and_pings_are_passed_over() {
    let noise = "\n: still working\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\n";
    for protocol in Protocol::ALL {
        replay(protocol, |stream| {
            format!(": hello\n{}", stream.replace("\n\n", &format!("\n{noise}")))
        });
    }
}

#[test]
fn the_last_event_needs_no_blank_line() {
    for protocol in Protocol::ALL {
        replay(protocol, |stream| stream.trim_end().into());
    }
}

#[test]
fn a_character_may_be_split_between_chunks() {
    let stream = events(&[chat_delta(json!({"content": "배포 🦀"})), chat_end("stop")]);
    let (head, tail) = stream.as_bytes().split_at(stream.find('🦀').unwrap() + 2);
    let model = ScriptedModel::new([Reply::stream([head, tail])]);
    assert_eq!(
        cell().run(&model, "hello", &[]).ok().stdout.trim(),
        "배포 🦀"
    );
}

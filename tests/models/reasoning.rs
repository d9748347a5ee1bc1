//! Reasoning and signatures go back unchanged to the model that wrote them, and to no other.

use serde_json::{Value, json};

use super::{cell, chat_delta, chat_end, stream};
use crate::support::model::{Protocol, Reply, ScriptedModel};

const ARGUMENTS: &str = r#"{"path":"a.txt"}"#;

/// The body of the request that follows `events`. It must be the same after a resume.
fn next_request(protocol: Protocol, events: &[Value]) -> Value {
    let replies = [
        stream(events),
        Reply::text("done"),
        Reply::text("again"),
        Reply::text("other"),
    ];
    let (cell, model) = (cell(), ScriptedModel::new(replies).speaking(protocol));
    assert_eq!(cell.run(&model, "read", &[]).ok().stdout.trim(), "done");
    let request = model.last_request();
    assert!(request.last_result().contains("apple"));

    cell.run(&model, "more", &["--continue"]).ok();
    assert!(model.last_request().raw.contains("SIGNED"));
    let other = model.name().replace("scripted", "other");
    cell.hotcell(&[
        "run",
        "more",
        "--continue",
        "--model",
        &other,
        "--base-url",
        &model.base_url(),
    ])
    .ok();
    assert!(!model.last_request().raw.contains("SIGNED"));
    request.body
}

fn chat_call(extra_content: Value) -> Value {
    let function = json!({"name": "read_file", "arguments": ARGUMENTS});
    chat_delta(
        json!({"tool_calls": [{"id": "x", "function": function, "extra_content": extra_content}]}),
    )
}

#[test]
fn chat_reasoning_goes_back_under_the_servers_own_field() {
    for field in ["reasoning_content", "reasoning"] {
        let body = next_request(
            Protocol::Chat,
            &[
                chat_delta(json!({field: " I will\n"})),
                chat_delta(json!({field: "SIGNED "})),
                chat_call(Value::Null),
                chat_end("tool_calls"),
            ],
        );
        assert_eq!(body["messages"][2][field], " I will\nSIGNED ");
    }
}

#[test]
fn a_gemini_thought_signature_stays_on_its_call() {
    let signature = json!({"google": {"thought_signature": "SIGNED"}});
    let body = next_request(
        Protocol::Chat,
        &[chat_call(signature.clone()), chat_end("stop")],
    );
    assert_eq!(
        body["messages"][2]["tool_calls"][0]["extra_content"],
        signature
    );
}

#[test]
fn openrouter_fragments_are_joined_into_signed_blocks() {
    let details = |detail: &Value| chat_delta(json!({"reasoning_details": [detail]}));
    let encrypted = json!({"type": "reasoning.encrypted", "index": 0, "data": "opaque"});
    let body = next_request(
        Protocol::Chat,
        &[
            details(&json!({"type": "reasoning.text", "index": 0, "text": "I ", "signature": ""})),
            details(&json!({"type": "reasoning.text", "index": 0, "text": "will"})),
            details(&json!({"type": "reasoning.text", "index": 0, "signature": "SIGNED"})),
            details(&encrypted),
            chat_call(Value::Null),
            chat_end("tool_calls"),
        ],
    );
    let joined =
        json!({"type": "reasoning.text", "index": 0, "text": "I will", "signature": "SIGNED"});
    assert_eq!(
        body["messages"][2]["reasoning_details"],
        json!([joined, encrypted])
    );
}

#[test]
fn anthropic_thinking_keeps_its_place_among_the_blocks() {
    let start = |index, block: &Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |delta: Value| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let text = json!({"type": "text", "text": "Reading."});
    let redacted = json!({"type": "redacted_thinking", "data": "opaque"});
    let call =
        json!({"type": "tool_use", "id": "x", "name": "read_file", "input": {"path": "a.txt"}});
    let body = next_request(
        Protocol::Anthropic,
        &[
            start(0, &json!({"type": "thinking", "thinking": ""})),
            delta(json!({"type": "thinking_delta", "thinking": "I "})),
            delta(json!({"type": "thinking_delta", "thinking": "will\n"})),
            delta(json!({"type": "signature_delta", "signature": "SIGNED"})),
            start(1, &text),
            start(2, &redacted),
            start(3, &call),
            json!({"type": "message_stop"}),
        ],
    );
    let thinking = json!({"type": "thinking", "thinking": "I will\n", "signature": "SIGNED"});
    assert_eq!(
        body["messages"][1]["content"],
        json!([thinking, text, redacted, call])
    );
}

#[test]
fn responses_reasoning_goes_back_encrypted_or_not_at_all() {
    let encrypted =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SIGNED"});
    let by_id_alone = json!({"type": "reasoning", "id": "rs_2", "summary": []});
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "x", "name": "read_file", "arguments": ARGUMENTS});
    let item = |item: &Value| json!({"type": "response.output_item.done", "item": item});
    let end = json!({"type": "response.completed", "response": {"status": "completed"}});
    let body = next_request(
        Protocol::Responses,
        &[item(&encrypted), item(&by_id_alone), item(&call), end],
    );
    assert_eq!(body["input"].as_array().unwrap()[1..3], [encrypted, call]);
    assert_eq!(body["store"], false);
    assert_eq!(body["include"], json!(["reasoning.encrypted_content"]));
}

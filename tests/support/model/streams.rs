//! A scripted reply as each protocol's events.

use serde_json::{Value, json};

use super::{Protocol, Reply};

struct Call<'a> {
    id: String,
    name: &'a str,
    arguments: &'a str,
}

/// The events that carry the reply, and those that end it.
pub fn write(
    protocol: Protocol,
    reply: &Reply,
    number: usize,
    usage: (u64, u64),
) -> (String, String) {
    let calls: Vec<_> = (reply.calls.iter().enumerate())
        .map(|(index, (name, arguments))| Call {
            id: format!("call_{number}_{index}"),
            name,
            arguments,
        })
        .collect();
    match protocol {
        Protocol::Chat => chat(reply, &calls, usage),
        Protocol::Anthropic => anthropic(reply, &calls, usage),
        Protocol::Responses => responses(reply, &calls, usage),
        Protocol::Ollama => ollama(reply, &calls, usage),
    }
}

fn ollama(reply: &Reply, calls: &[Call], (input, output): (u64, u64)) -> (String, String) {
    let line = |message: Value| format!("{}\n", json!({"message": message, "done": false}));
    let pieces = halves(&reply.text).map(|piece| line(json!({"content": piece})));
    let calls = calls.iter().map(|call| {
        let arguments: Value = serde_json::from_str(call.arguments).unwrap();
        let function = json!({"name": call.name, "arguments": arguments});
        line(json!({"content": "", "tool_calls": [{"id": call.id, "function": function}]}))
    });
    let reason = stop_reason(reply, ["length", "stop", "stop"]);
    let ending = json!({"done": true, "done_reason": reason, "prompt_eval_count": input, "eval_count": output});
    (pieces.chain(calls).collect(), format!("{ending}\n"))
}

fn chat(reply: &Reply, calls: &[Call], (input, output): (u64, u64)) -> (String, String) {
    let delta = |delta: Value| event(json!({"choices": [{"index": 0, "delta": delta}]}));
    let mut events = delta(json!({"role": "assistant", "content": null}));
    for piece in halves(&reply.text) {
        events += &delta(json!({"content": piece}));
    }
    for (index, call) in calls.iter().enumerate() {
        let function = json!({"name": call.name, "arguments": ""});
        let start =
            json!({"index": index, "id": call.id, "type": "function", "function": function});
        events += &delta(json!({"tool_calls": [start]}));
        for piece in halves(call.arguments) {
            let more = json!({"index": index, "function": {"arguments": piece}});
            events += &delta(json!({"tool_calls": [more]}));
        }
    }
    let reason = stop_reason(reply, ["length", "tool_calls", "stop"]);
    let usage = json!({"prompt_tokens": input, "completion_tokens": output});
    let ending = event(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}))
        + &event(json!({"choices": [], "usage": usage}))
        + "data: [DONE]\n\n";
    (events, ending)
}

fn anthropic(reply: &Reply, calls: &[Call], (input, output): (u64, u64)) -> (String, String) {
    let usage = json!({"input_tokens": input, "output_tokens": 0});
    let mut events = event(json!({"type": "message_start", "message": {"usage": usage}}));
    let mut blocks = Vec::new();
    if !reply.text.is_empty() {
        let start = json!({"type": "text", "text": ""});
        blocks.push((start, "text_delta", "text", reply.text.as_str()));
    }
    for call in calls {
        let start = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
        blocks.push((start, "input_json_delta", "partial_json", call.arguments));
    }
    for (index, (start, kind, field, content)) in blocks.into_iter().enumerate() {
        events +=
            &event(json!({"type": "content_block_start", "index": index, "content_block": start}));
        for piece in halves(content) {
            let delta = json!({"type": kind, field: piece});
            events +=
                &event(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events += &event(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": stop_reason(reply, ["max_tokens", "tool_use", "end_turn"])});
    let usage = json!({"output_tokens": output});
    let ending = event(json!({"type": "message_delta", "delta": delta, "usage": usage}))
        + &event(json!({"type": "message_stop"}));
    (events, ending)
}

fn responses(reply: &Reply, calls: &[Call], (input, output): (u64, u64)) -> (String, String) {
    let mut events = event(json!({"type": "response.created", "response": {}}));
    let mut items = Vec::new();
    for piece in halves(&reply.text) {
        events += &event(json!({"type": "response.output_text.delta", "delta": piece}));
    }
    if !reply.text.is_empty() {
        let content = json!([{"type": "output_text", "text": reply.text}]);
        items.push(json!({"type": "message", "role": "assistant", "content": content}));
    }
    items.extend(calls.iter().map(|call| {
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments})
    }));
    for item in &items {
        events += &event(json!({"type": "response.output_item.done", "item": item}));
    }
    let usage = json!({"input_tokens": input, "output_tokens": output});
    let mut response = json!({"status": "completed", "output": items, "usage": usage});
    let mut kind = "response.completed";
    if reply.truncated {
        kind = "response.incomplete";
        response["status"] = json!("incomplete");
        response["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
    (events, event(json!({"type": kind, "response": response})))
}

fn stop_reason<'a>(reply: &Reply, [limit, calls, done]: [&'a str; 3]) -> &'a str {
    if reply.truncated {
        limit
    } else if reply.calls.is_empty() {
        done
    } else {
        calls
    }
}

fn event(data: Value) -> String {
    match data["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {data}\n\n"),
        None => format!("data: {data}\n\n"),
    }
}

/// In two deltas, so that the client has to join them.
fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}

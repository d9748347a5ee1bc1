//! The many ways in which servers spell a tool call.

use serde_json::{Value, json};

use super::{cell, chat_delta, chat_end, stream};
use crate::support::model::{Protocol, Reply, ScriptedModel};

const A: &str = r#"{"path": "a.txt"}"#;
const B: &str = r#"{"path": "b.txt"}"#;

fn start(index: impl Into<Value>, id: impl Into<Value>, arguments: impl Into<Value>) -> Value {
    let function = json!({"name": "read_file", "arguments": arguments.into()});
    json!({"index": index.into(), "id": id.into(), "function": function})
}

fn more(index: impl Into<Value>, arguments: &str) -> Value {
    json!({"index": index.into(), "function": {"arguments": arguments}})
}

fn calls(deltas: &[Value], reason: &str) -> Reply {
    let deltas = deltas
        .iter()
        .map(|delta| chat_delta(json!({"tool_calls": [delta]})));
    stream(&deltas.chain([chat_end(reason)]).collect::<Vec<_>>())
}

#[track_caller]
fn assert_results(protocol: Protocol, steps: Vec<Reply>, expected: &[&str]) {
    let model =
        ScriptedModel::new(steps.into_iter().chain([Reply::text("done")])).speaking(protocol);
    cell().run(&model, "read", &[]).ok().prints("done");
    let request = model.last_request();
    let results = request.tool_results();
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, expected) in results.iter().zip(expected) {
        assert!(
            result.contains(r#"status="ok""#) && result.contains(expected),
            "{result}"
        );
    }
}

#[track_caller]
fn assert_reads_both(deltas: &[Value]) {
    assert_results(
        Protocol::Chat,
        vec![calls(deltas, "tool_calls")],
        &["apple", "banana"],
    );
}

#[test]
fn two_calls_in_a_step_run_in_every_protocol() {
    for protocol in Protocol::ALL {
        let step = Reply::text("Reading.")
            .and_call("read_file", json!({"path": "a.txt"}))
            .and_call("read_file", json!({"path": "b.txt"}));
        assert_results(protocol, vec![step], &["apple", "banana"]);
    }
}

#[test]
fn interleaved_deltas_follow_their_index() {
    assert_reads_both(&[start(0, "x", ""), start(1, "y", ""), more(0, A), more(1, B)]);
}

#[test]
fn deltas_with_no_index_are_told_apart() {
    assert_reads_both(&[
        start((), "x", ""),
        more((), A),
        start((), "y", ""),
        more((), B),
    ]);
}

#[test]
fn deltas_whose_index_is_always_0_are_told_apart() {
    assert_reads_both(&[start(0, "x", ""), more(0, A), start(0, "y", ""), more(0, B)]);
}

#[test]
fn calls_with_empty_ids_get_ids() {
    assert_reads_both(&[start(0, "", A), start(1, "", B)]);
}

#[test]
fn calls_with_neither_index_nor_id_are_told_apart() {
    assert_reads_both(&[start((), (), A), start((), (), ""), more((), B)]);
}

#[test]
fn an_id_repeated_in_a_step_is_replaced() {
    assert_reads_both(&[start(0, "x", A), start(1, "x", B)]);
    assert_reads_both(&[start(0, "x", A), start(0, "x", B)]);
}

#[test]
fn an_id_repeated_in_a_later_step_is_replaced() {
    let ids = ["x", "x", "y", "z", "w", "x"];
    let steps = ids.map(|id| calls(&[start(0, id, A)], "tool_calls"));
    assert_results(Protocol::Chat, steps.into(), &["apple"; 6]);
}

#[test]
fn a_name_and_id_on_every_delta_make_one_call() {
    let (head, tail) = A.split_at(5);
    assert_reads_both(&[
        start(0, "x", head),
        start(0, "x", tail),
        start(0, "x", ""),
        start(1, "y", B),
    ]);
}

#[test]
fn arguments_may_be_an_object() {
    assert_reads_both(&[
        start(0, "x", json!({"path": "a.txt"})),
        start(1, "y", json!({"path": "b.txt"})),
    ]);
}

#[test]
fn empty_arguments_are_no_arguments() {
    for protocol in Protocol::ALL {
        assert_results(
            protocol,
            vec![Reply::raw_call("list_files", "")],
            &["a.txt"],
        );
    }
}

#[test]
fn a_call_runs_under_the_finish_reason_stop() {
    assert_results(
        Protocol::Chat,
        vec![calls(&[start(0, "x", A)], "stop")],
        &["apple"],
    );
}

#[test]
fn a_whole_reply_in_place_of_a_stream_is_read() {
    let message = json!({"content": null, "tool_calls": [start((), "x", A)]});
    let body = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]});
    let reply = Reply::body(200, "application/json", body.to_string());
    assert_results(Protocol::Chat, vec![reply], &["apple"]);
}

#[test]
fn anthropic_input_may_come_whole_in_the_start() {
    let block = json!({"type": "tool_use", "id": "functions.read_file:0", "name": "read_file", "input": {"path": "a.txt"}});
    let reply = stream(&[
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "message_stop"}),
    ]);
    assert_results(Protocol::Anthropic, vec![reply], &["apple"]);
}

#[test]
fn responses_arguments_may_come_only_as_deltas() {
    let added = |id| {
        let item =
            json!({"type": "function_call", "call_id": id, "name": "read_file", "arguments": ""});
        json!({"type": "response.output_item.added", "item": item})
    };
    let delta = |id, delta| json!({"type": "response.function_call_arguments.delta", "item_id": id, "delta": delta});
    let end =
        json!({"type": "response.completed", "response": {"status": "completed", "output": []}});
    let reply = stream(&[added("x"), added("y"), delta("x", A), delta("y", B), end]);
    assert_results(Protocol::Responses, vec![reply], &["apple", "banana"]);
}

#[test]
fn a_call_cut_off_by_the_token_limit_never_runs() {
    for protocol in Protocol::ALL {
        let model = ScriptedModel::new([
            Reply::raw_call("write_file", r#"{"path": "a.txt", "content": "ha"#).truncated(),
            Reply::call("write_file", json!({"path": "a.txt", "content": "half"})).truncated(),
            Reply::text("done"),
        ]);
        let cell = cell();
        cell.run(&model.speaking(protocol), "write", &[])
            .ok()
            .prints("done");
        assert_eq!(cell.read("a.txt"), "apple", "{protocol:?}");
    }
}

//! Which failures are tried again, and what the others say.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{cell, chat_delta, chat_end, done, events, stream};
use crate::support::model::{Protocol, Reply, ScriptedModel};

/// Gives the waits between the tries, in seconds.
#[track_caller]
fn assert_recovers(protocol: Protocol, failures: Vec<Reply>) -> Vec<f64> {
    let tries = failures.len() + 1;
    let model =
        ScriptedModel::new(failures.into_iter().chain([Reply::text("whole")])).speaking(protocol);
    let ran = cell().run(&model, "hello", &["--json"]).ok();
    assert_eq!(done(&ran)["answer"], "whole");
    let requests = model.requests();
    assert_eq!(requests.len(), tries);
    assert!(
        requests
            .iter()
            .all(|request| request.raw == requests[0].raw)
    );
    let retries = ran
        .events()
        .into_iter()
        .filter(|event| event["type"] == "retry");
    retries
        .map(|event| event["seconds"].as_f64().unwrap())
        .collect()
}

#[track_caller]
fn assert_gives_up(failure: Reply, code: i32, message: &str) {
    let model = ScriptedModel::new([failure, Reply::text("never")]);
    cell().run(&model, "hello", &[]).exits(code).notes(message);
    assert_eq!(model.requests().len(), 1);
}

fn partial(protocol: Protocol) -> Value {
    match protocol {
        Protocol::Chat => chat_delta(json!({"content": "half"})),
        Protocol::Anthropic => {
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "half"}})
        }
        Protocol::Responses => json!({"type": "response.output_text.delta", "delta": "half"}),
        Protocol::Ollama => json!({"message": {"content": "half"}}),
    }
}

#[test]
fn throttling_and_overload_are_retried_with_waits_that_double() {
    for protocol in Protocol::ALL {
        let waits = assert_recovers(
            protocol,
            [429, 529, 503]
                .map(|status| Reply::error(status, "busy"))
                .into(),
        );
        for (wait, least) in waits.into_iter().zip([0.001, 0.002, 0.004]) {
            assert!((least * 0.99..least * 2.01).contains(&wait), "{wait}");
        }
    }
}

#[test]
fn retry_after_is_honoured_as_seconds_milliseconds_or_a_date() {
    let throttled = |name, value: &str| Reply::error(429, "slow down").header(name, value);
    let waits = assert_recovers(
        Protocol::Chat,
        vec![
            throttled("retry-after", "1"),
            throttled("retry-after-ms", "250"),
        ],
    );
    assert_eq!(waits, [1.0, 0.25]);
    assert_gives_up(
        throttled("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"),
        1,
        "asks for a wait of",
    );
}

#[test]
fn an_error_event_inside_a_200_stream_is_retried() {
    let error =
        json!({"type": "overloaded_error", "code": "server_error", "message": "Overloaded"});
    for (protocol, event) in [
        (
            Protocol::Chat,
            json!({"error": error, "choices": [{"finish_reason": "stop"}]}),
        ),
        (
            Protocol::Anthropic,
            json!({"type": "error", "error": error}),
        ),
        (
            Protocol::Responses,
            json!({"type": "error", "code": "server_error", "message": "Overloaded"}),
        ),
        (
            Protocol::Responses,
            json!({"type": "response.failed", "response": {"status": "failed", "error": error}}),
        ),
    ] {
        let failure = stream(&[partial(protocol), event]);
        let model = ScriptedModel::new([failure, Reply::text("whole")]).speaking(protocol);
        let ran = cell().run(&model, "hello", &[]).ok().notes("Overloaded");
        assert_eq!(ran.stdout.trim(), "whole");
    }
}

#[test]
fn a_stream_that_just_stops_is_retried() {
    for protocol in Protocol::ALL {
        let cut_inside_an_event = Reply::stream([events(&[partial(protocol)]) + "data: {\"cho"]);
        assert_recovers(
            protocol,
            vec![
                stream(&[partial(protocol)]),
                stream(&[]),
                cut_inside_an_event,
            ],
        );
    }
}

#[test]
fn a_call_in_a_stream_that_stops_never_runs() {
    let function =
        json!({"name": "write_file", "arguments": r#"{"path": "a.txt", "content": "x"}"#});
    let call = chat_delta(json!({"tool_calls": [{"index": 0, "id": "x", "function": function}]}));
    let (cell, model) = (
        cell(),
        ScriptedModel::new([stream(&[call]), Reply::text("done")]),
    );
    cell.run(&model, "write", &[]).ok();
    assert_eq!(cell.read("a.txt"), "apple");
}

#[test]
fn a_silent_server_is_left_and_asked_again() {
    let (cell, model) = (
        cell(),
        ScriptedModel::new([Reply::hang_after("half"), Reply::text("whole")]),
    );
    cell.configure("[model]\nidle_timeout_seconds = 2\nretry_delay_ms = 1\n");
    assert_eq!(cell.run(&model, "hello", &[]).ok().stdout.trim(), "whole");
}

#[test]
fn retries_run_out() {
    let model = ScriptedModel::answering(|_| Reply::error(500, "on fire"));
    cell()
        .run(&model, "hello", &[])
        .exits(1)
        .notes("after 3 retries")
        .notes("on fire");
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn what_would_fail_again_is_not_retried() {
    let spent = json!({"error": {"message": "Check your plan", "code": "insufficient_quota"}});
    assert_gives_up(
        Reply::body(429, "application/json", spent.to_string()),
        1,
        "Check your plan",
    );
    assert_gives_up(
        Reply::error(400, "temperature is too high"),
        1,
        "temperature is too high",
    );
    assert_gives_up(
        Reply::error(404, "no such model"),
        2,
        "check the model's name",
    );
    assert_gives_up(Reply::body(200, "text/html", "<html>"), 2, "base URL");
    assert_gives_up(
        stream(&[json!({"error": {"type": "invalid_request_error", "message": "no"}})]),
        1,
        "refused",
    );
    assert_gives_up(stream(&[chat_end("content_filter")]), 1, "content filter");
}

#[test]
fn an_absent_server_is_named_at_once() {
    let address = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let base_url = format!("http://me:hunter2@{address}/v1?key=hunter2");
    let ran = cell().hotcell(&[
        "run",
        "hello",
        "--json",
        "--model",
        "ollama/x",
        "--base-url",
        &base_url,
    ]);
    let ran = ran.exits(1).notes(&format!(
        "cannot reach http://{address}/api/chat; start Ollama"
    ));
    assert!(
        !ran.stdout.contains("retry") && !format!("{ran:?}").contains("hunter2"),
        "{ran:?}"
    );
}

#[test]
fn an_overflow_leads_to_compaction_however_it_is_worded() {
    let anthropic = Reply::error(400, "prompt is too long: 213462 tokens > 200000 maximum");
    let gemini = json!([{"error": {"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)"}}]);
    let responses = json!({"status": "failed", "error": {"code": "context_length_exceeded", "message": "Too much"}});
    for (protocol, overflow) in [
        (Protocol::Chat, Reply::overflow()),
        (
            Protocol::Chat,
            Reply::error(500, "the request exceeds the available context size"),
        ),
        (
            Protocol::Chat,
            Reply::body(400, "application/json", gemini.to_string()),
        ),
        (Protocol::Anthropic, anthropic),
        (
            Protocol::Responses,
            stream(&[json!({"type": "response.failed", "response": responses})]),
        ),
    ] {
        let cell = cell();
        cell.write("long.txt", "many words\n".repeat(2000));
        let read = Reply::call("read_file", json!({"path": "long.txt"}));
        let replies = [
            read,
            Reply::text("read"),
            overflow,
            Reply::text("THE SUMMARY"),
            Reply::text("done"),
        ];
        let model = ScriptedModel::new(replies).speaking(protocol);
        cell.run(&model, "read", &[]).ok();
        cell.run(&model, "go on", &["--continue"])
            .ok()
            .prints("done");
        assert!(model.last_request().contains("THE SUMMARY"));
    }
}

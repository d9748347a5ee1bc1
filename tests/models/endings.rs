//! Every reply ends, and only one that ended well is an answer.

use serde_json::json;

use super::{cell, chat_delta, chat_end, done, events, stream};
use crate::support::cell::{Cell, Ran};
use crate::support::model::{Protocol, Reply, ScriptedModel};

fn impatient() -> Cell {
    let cell = cell();
    cell.configure("[model]\nidle_timeout_seconds = 1\nretry_delay_ms = 1\n");
    cell
}

/// The model sends `first`, and a whole reply from then on.
fn recovering(protocol: Protocol, first: Reply) -> ScriptedModel {
    let whole = std::iter::repeat_n(Reply::text("whole"), 5);
    ScriptedModel::new([first].into_iter().chain(whole)).speaking(protocol)
}

#[test]
fn a_reply_that_ends_for_an_unknown_reason_is_no_answer() {
    let half = chat_delta(json!({"content": "half"}));
    let incomplete =
        json!({"status": "incomplete", "incomplete_details": {"reason": "new_reason"}});
    for (protocol, events) in [
        (Protocol::Chat, vec![half, chat_end("new_reason")]),
        (
            Protocol::Anthropic,
            vec![json!({"type": "message_delta", "delta": {"stop_reason": "new_reason"}})],
        ),
        (
            Protocol::Responses,
            vec![json!({"type": "response.incomplete", "response": incomplete})],
        ),
    ] {
        let model = ScriptedModel::answering(move |_| stream(&events)).speaking(protocol);
        let ran = cell()
            .run(&model, "hello", &[])
            .exits(1)
            .notes("new_reason");
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn other_words_for_a_good_end_are_known() {
    for reason in ["STOP", "eos", "stop_sequence"] {
        let reply = stream(&[chat_delta(json!({"content": "hi"})), chat_end(reason)]);
        cell().run(&ScriptedModel::new([reply]), "hello", &[]).ok();
    }
}

#[test]
fn keep_alives_are_not_progress() {
    for (protocol, again) in [
        (Protocol::Chat, ": keep-alive\n\n".into()),
        (
            Protocol::Chat,
            events(&[chat_delta(json!({"content": ""}))]),
        ),
        (Protocol::Anthropic, events(&[json!({"type": "ping"})])),
        (Protocol::Ollama, " ".into()),
    ] {
        let model = recovering(protocol, Reply::endless("", &again));
        let ran = impatient().run(&model, "hello", &[]).ok();
        ran.prints("whole").notes("idle_timeout_seconds");
    }
}

#[test]
fn a_dripping_reply_ends_and_so_does_unseen_thinking() {
    let drip = events(&[chat_delta(json!({"content": "x"}))]);
    let block = json!({"type": "thinking", "thinking": ""});
    let thinking =
        events(&[json!({"type": "content_block_start", "index": 0, "content_block": block})]);
    let pings = Reply::endless(&thinking, &events(&[json!({"type": "ping"})]));
    std::thread::scope(|scope| {
        for (protocol, reply) in [
            (Protocol::Chat, Reply::endless("", &drip)),
            (Protocol::Anthropic, pings),
        ] {
            scope.spawn(move || {
                let model = recovering(protocol, reply);
                let ran = impatient().run(&model, "hello", &[]).ok();
                ran.prints("whole").notes("too slowly");
            });
        }
    });
}

#[test]
fn a_reply_has_a_size_limit() {
    let flood = events(&[chat_delta(json!({"content": "x".repeat(1 << 20)}))]);
    let model = ScriptedModel::new([Reply::endless("", &flood)]);
    cell().run(&model, "hello", &[]).exits(1).notes("4 MiB");
    assert_eq!(model.requests().len(), 1);
}

fn broken() -> Reply {
    stream(&[chat_delta(json!({"content": "word ".repeat(20_000)}))])
}

#[test]
fn a_broken_stream_counts_among_the_turns_tokens() {
    let model = recovering(Protocol::Chat, broken());
    let ran = cell().run(&model, "hello", &["--json"]).ok();
    assert!(done(&ran)["usage"]["output_tokens"].as_u64().unwrap() > 25_000);
}

#[test]
fn broken_streams_are_charged_to_the_days_budget() {
    let (cell, model) = (cell(), ScriptedModel::answering(|_| broken()));
    cell.write("HEARTBEAT.md", "- Keep the prices current.\n");
    let args = ["heartbeat", "--once", "--daily-tokens", "50000"];
    Ran::of(&mut cell.command_with(&model, &args)).exits(4);
    assert_eq!(model.requests().len(), 2);
    let status = cell.hotcell(&["heartbeat", "--status", "--json"]).json();
    assert!(status["tokens_today"].as_u64().unwrap() > 50_000);
}

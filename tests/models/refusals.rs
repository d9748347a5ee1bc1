//! Refusals that hotcell answers by putting the request another way, and those that it explains.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::{cell, chat_delta, chat_end, stream};
use crate::support::model::{ModelRequest, Protocol, Reply, ScriptedModel};

fn refusal(status: u16, error: Value) -> Reply {
    Reply::body(
        status,
        "application/json",
        json!({"error": error}).to_string(),
    )
}

fn read() -> Reply {
    Reply::call("read_file", json!({"path": "a.txt"}))
}

/// All that Claude's thinking at `position` is bound to.
fn binding(request: &ModelRequest, position: usize) -> String {
    let body = &request.body;
    let before = &body["messages"].as_array().unwrap()[..position];
    let whole = json!([body["system"], body["tools"], before]).to_string();
    let unmarked = whole.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(unmarked))
}

fn signatures(request: &ModelRequest) -> Vec<(usize, Value)> {
    let messages = request.body["messages"].as_array().unwrap().iter();
    let first_blocks = messages.map(|message| message["content"][0]["signature"].clone());
    first_blocks
        .enumerate()
        .filter(|(_, signature)| !signature.is_null())
        .collect()
}

fn is_stale(request: &ModelRequest) -> bool {
    let mut signatures = signatures(request).into_iter();
    signatures.any(|(position, signature)| signature != binding(request, position))
}

#[test]
fn stale_thinking_is_dropped_once_and_later_thinking_is_kept() {
    let claude = ScriptedModel::answering(|request| {
        if is_stale(request) {
            return Reply::error(400, "The block is bound to a different conversation.");
        }
        let signature = binding(request, request.body["messages"].as_array().unwrap().len());
        let block = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
        stream(&[
            block(
                0,
                json!({"type": "thinking", "thinking": "", "signature": signature}),
            ),
            block(1, json!({"type": "text", "text": "fine"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        ])
    });
    let (cell, claude) = (cell(), claude.speaking(Protocol::Anthropic));
    let go_on = || {
        let ran = cell.run(&claude, "more", &["--continue"]).ok();
        assert!(ran.stdout.trim() == "fine" && !ran.stderr.contains("bound"));
        signatures(&claude.last_request()).len()
    };
    cell.run(&claude, "hello", &[]).ok();
    assert_eq!(go_on(), 1);
    for rule in ["Answer briefly", "Quote prices in euros"] {
        cell.hotcell(&["rules", "add", rule]).ok();
        assert_eq!([go_on(), go_on(), go_on()], [0, 1, 2]);
    }
    assert_eq!(claude.requests().into_iter().filter(is_stale).count(), 2);
}

#[test]
fn a_server_that_is_never_content_is_not_asked_for_ever() {
    for wish in ["bound to a different conversation", "use /v1/responses"] {
        let model = ScriptedModel::answering(move |_| Reply::error(400, wish));
        cell().run(&model, "hello", &[]).exits(1).notes(wish);
        assert_eq!(model.requests().len(), 2);
    }
}

#[test]
fn a_model_whose_tools_need_responses_gets_them_there() {
    let wish = "Function tools with reasoning_effort are not supported. To use function tools, use /v1/responses";
    let model = ScriptedModel::new([Reply::error(400, wish), read(), Reply::text("done")]);
    cell().run(&model, "read", &["--effort", "low"]).ok();
    let protocols: Vec<_> = model.requests().iter().map(|sent| sent.protocol).collect();
    assert_eq!(
        protocols,
        [Protocol::Chat, Protocol::Responses, Protocol::Responses]
    );
    assert_eq!(model.last_request().body["reasoning"]["effort"], "low");
}

#[test]
fn deepseek_gets_reasoning_back_even_when_there_was_none() {
    let call = json!({"id": "x", "function": {"name": "list_files", "arguments": "{}"}});
    let empty = chat_delta(json!({"reasoning_content": "", "tool_calls": [call]}));
    for (first, refusals) in [(stream(&[empty, chat_end("tool_calls")]), 0), (read(), 1)] {
        let first = Mutex::new(Some(first));
        let model = ScriptedModel::answering(move |request| {
            let sent_back = &request.body["messages"][2]["reasoning_content"];
            first
                .lock()
                .unwrap()
                .take()
                .unwrap_or_else(|| match sent_back {
                    Value::Null => Reply::error(400, "The `reasoning_content` must be passed back"),
                    _ => Reply::text("done"),
                })
        });
        cell().run(&model, "read", &[]).ok().prints("done");
        assert_eq!(model.requests().len(), 2 + refusals);
    }
}

#[test]
fn a_messages_phase_goes_back_without_reasoning() {
    let content = json!([{"type": "output_text", "text": "Looking."}]);
    let said = json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": content});
    let call = json!({"type": "function_call", "id": "fc_1", "call_id": "x", "name": "list_files", "arguments": "{}"});
    let response = json!({"status": "completed", "output": [said, call]});
    let first = stream(&[json!({"type": "response.completed", "response": response})]);
    let model = ScriptedModel::new([first, Reply::text("done")]).speaking(Protocol::Responses);
    cell().run(&model, "list", &[]).ok();
    let sent = json!({"type": "message", "role": "assistant", "content": "Looking.", "phase": "commentary"});
    assert_eq!(model.last_request().body["input"][1], sent);
}

#[test]
fn a_policy_stop_is_not_retried_and_blames_no_key() {
    let failed = json!({"status": "failed", "error": {"code": "bio_policy", "message": "Stopped"}});
    let review = json!({"code": "misalignment_policy_violation", "message": "Stopped"});
    let raw = json!({"error": {"message": "Stopped"}}).to_string();
    let upstream = json!({"message": "Provider returned error", "metadata": {"raw": raw}});
    for (provider, reply) in [
        (
            "openai-responses",
            stream(&[json!({"type": "response.failed", "response": failed})]),
        ),
        ("openai-responses", refusal(403, review)),
        ("openrouter", Reply::error(403, "Stopped")),
        ("openrouter", refusal(400, upstream)),
    ] {
        let model = ScriptedModel::new([reply]);
        let (name, url) = (format!("{provider}/x"), model.base_url());
        let ran = cell().hotcell(&["run", "hello", "--model", &name, "--base-url", &url]);
        assert!(!ran.exits(1).notes("Stopped").stderr.contains("API_KEY"));
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn geminis_wait_is_read_from_the_body() {
    let error = json!([{"error": {"message": "Quota", "details": [{}, {"retryDelay": "0.25s"}]}}]);
    let throttled = Reply::body(429, "application/json", error.to_string());
    let model = ScriptedModel::new([throttled, Reply::text("hi")]);
    let events = cell().run(&model, "hello", &["--json"]).ok().events();
    let retry = events.iter().find(|event| event["type"] == "retry");
    assert_eq!(retry.unwrap()["seconds"], 0.25);
}

#[test]
fn more_wordings_of_an_overflow_lead_to_compaction() {
    for (status, wording) in [
        (429, "Request too large for m on tokens per min (TPM)"),
        (400, "Prompt too long"),
        (400, "Prompt exceeds max length"),
        (400, "tokens in request more than max tokens allowed"),
        (400, "Range of input length should be [1, 9]"),
        (
            400,
            "Input length 9 exceeds the maximum allowed input length",
        ),
    ] {
        let replies = ["THE SUMMARY", "done"].map(Reply::text);
        let overflow = Reply::error(status, wording);
        let model = ScriptedModel::new([read(), overflow].into_iter().chain(replies));
        cell().run(&model, "read", &[]).ok().prints("done");
        assert!(model.last_request().contains("THE SUMMARY"));
    }
}

#[test]
fn spent_credit_or_an_outage_costs_a_card_no_attempt() {
    for reply in [
        Reply::error(400, "Your credit balance is too low to access the API."),
        refusal(
            429,
            json!({"message": "Check your plan", "code": "insufficient_quota"}),
        ),
        Reply::error(402, "Insufficient credits."),
        Reply::error(503, "Down."),
    ] {
        let (cell, model) = (cell(), ScriptedModel::answering(move |_| reply.clone()));
        cell.hotcell(&["board", "add", "Translate the guide"]).ok();
        let mut worker = cell.command_with(&model, &["board", "work", "--once"]);
        assert_eq!(worker.output().unwrap().status.code(), Some(1));
        let card = &cell.hotcell(&["board", "list", "--json"]).json()[0];
        assert!(card["status"] == "ready" && card["attempts"] == 0, "{card}");
    }
}

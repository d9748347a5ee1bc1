//! A remote server that misbehaves costs one call.

use std::sync::{Mutex, mpsc};

use serde_json::json;

use super::server::{Remote, answer, message, said};
use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::time::{PATIENCE, with_enough_time};
use crate::support::web;

/// Has a model make a call that fails and then one that must not, and gives the first result.
pub fn one_failed_call(cell: &Cell, tool: &str, fault: &str, flags: &[&str]) -> String {
    let call = |text| Reply::call(tool, json!({ "text": text }));
    let model = ScriptedModel::new([call(fault), call("well again"), Reply::text("Done.")]);
    cell.run(&model, "go", flags).ok().prints("Done.");
    let request = model.last_request();
    let results = request.tool_results();
    assert!(!results[0].contains("status=\"ok\""), "{}", results[0]);
    assert!(
        results[1].contains("status=\"ok\">\nwell again"),
        "{}",
        results[1]
    );
    results[0].to_owned()
}

#[test]
fn each_fault_costs_one_call_and_is_named() {
    let cell = Cell::new();
    cell.configure("[limits]\nresult_mib = 1");
    let far = Remote::answering(|request, text| match text {
        "large" => answer(request, said(&"x".repeat(3 << 19))),
        "huge" => answer(request, said(&"x".repeat(3 << 20))),
        "chatter" => {
            let event = "data: {\"jsonrpc\":\"2.0\",\"method\":\"notifications/x\"}\n\n";
            web::Reply::new("text/event-stream", event.repeat(5000))
        }
        "broken off" => web::Reply::new("text/event-stream", "data: {\"jsonr"),
        "crash" => web::Reply::text("Traceback").status(500),
        "page" => web::Reply::html("<p>Log in to the Wi-Fi"),
        "refusal" => web::Reply::json(json!({
            "jsonrpc": "2.0",
            "id": message(request)["id"],
            "error": {"code": -32602, "message": "no such mailbox"},
        })),
        text => answer(request, said(text)),
    });
    far.connect(&cell, &["--allow-tool", "echo"]).ok();
    for (fault, cause) in [
        ("large", "limits.result_mib"),
        ("huge", "maximum size"),
        ("chatter", "flooded"),
        ("broken off", "before it answered"),
        ("crash", "HTTP 500"),
        ("page", "text/html"),
        ("refusal", "no such mailbox"),
    ] {
        let result = one_failed_call(&cell, "far_echo", fault, &[]);
        assert!(result.contains(cause), "{fault}: {result}");
        let calls = far.got("tools/call").into_iter();
        assert_eq!(
            calls.filter(|it| it["arguments"]["text"] == fault).count(),
            1
        );
    }
    drop(far);
    let gone = cell.call("far_echo", json!({}), &[]).is("error");
    assert!(gone.contains("cannot be reached"), "{gone}");
}

#[test]
fn a_server_that_hangs_costs_a_timeout() {
    with_enough_time(|seconds| {
        let (cell, (release, released)) = (Cell::new(), mpsc::channel());
        let released = Mutex::new(released);
        let far = Remote::answering(move |request, text| {
            if text == "hang" {
                let _ = released.lock().unwrap().recv_timeout(PATIENCE);
            }
            answer(request, said(text))
        });
        far.connect(&cell, &["--allow-tool", "echo"]).ok();
        let model = ScriptedModel::answering(move |request| match request.tool_results().len() {
            0 => Reply::call("far_echo", json!({"text": "hang"})),
            1 if release.send(()).is_ok() => Reply::call("far_echo", json!({"text": "well"})),
            _ => Reply::text("Done."),
        });
        cell.run(&model, "go", &["--timeout", &seconds.to_string()])
            .ok();
        let request = model.last_request();
        assert!(request.tool_results()[0].contains("status=\"timeout\""));
        assert!(request.tool_results()[1].contains("status=\"ok\""));
    });
}

#[test]
fn a_server_without_the_handshake_is_spoken_to_in_the_newest_protocol() {
    let cell = Cell::new();
    let far = Remote::intercepting(|request| match message(request)["method"].as_str()? {
        "initialize" => {
            let error = json!({"code": -32601, "message": "use server/discover"});
            let refusal = json!({"jsonrpc": "2.0", "id": message(request)["id"], "error": error});
            Some(web::Reply::json(refusal).status(400))
        }
        "server/discover" => Some(answer(
            request,
            json!({
                "resultType": "complete",
                "supportedVersions": ["2026-07-28"],
                "capabilities": {"tools": {}},
                "ttlMs": 0,
                "cacheScope": "private",
            }),
        )),
        _ => None,
    });
    far.connect(&cell, &["--allow-tool", "echo"]).ok();
    assert_eq!(
        cell.call("far_echo", json!({"text": "new"}), &[]).ok(),
        "new"
    );
}

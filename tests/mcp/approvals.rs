//! A needed yes is asked by elicitation, or refused.

use serde_json::{Value, json};

use super::client::{Client, text};
use crate::support::cell::Cell;
use crate::support::web::{Reply, Web};

fn site() -> Web {
    let web = Web::start();
    web.route("/page", Reply::text("the page"));
    web
}

fn is_denied(response: &Value) -> bool {
    text(response).contains(r#"status="denied""#)
}

#[test]
fn even_a_first_bare_get_is_refused_when_the_client_cannot_ask() {
    let (cell, web) = (Cell::new(), site());
    let fetch = json!({"url": web.url("/page")});
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        let response = Client::connect(&cell, &["--ask-net", &web.host()], capabilities)
            .call("fetch", fetch.clone());
        assert!(
            is_denied(&response) && text(&response).contains("--allow-net"),
            "{response}"
        );
    }
    assert!(web.requests().is_empty());
    let response =
        Client::connect(&cell, &["--allow-net", &web.host()], json!({})).call("fetch", fetch);
    assert!(text(&response).contains("the page"));
}

#[test]
fn a_request_goes_only_on_accept_and_a_yes_lasts_only_when_asked_to() {
    let (cell, web) = (Cell::new(), site());
    let mut client = Client::connect(
        &cell,
        &["--ask-net", &web.host()],
        json!({"elicitation": {}}),
    );
    let url = web.url("/page?data=1");
    let mut fetch_with = |answer: Value| {
        let question = client.call("fetch", json!({"url": url}));
        assert!(
            question["params"]["message"]
                .as_str()
                .unwrap()
                .contains(&format!("GET {url}"))
        );
        client.answer(&question, answer)
    };
    for refusal in [
        json!({"action": "decline"}),
        json!({"action": "cancel"}),
        json!({}),
    ] {
        assert!(is_denied(&fetch_with(refusal)));
    }
    assert!(web.requests().is_empty());
    for remember in [false, true] {
        let response = fetch_with(json!({"action": "accept", "content": {"remember": remember}}));
        assert!(text(&response).contains("the page"));
    }
    assert!(text(&client.call("fetch", json!({"url": url}))).contains("the page"));
}

#[test]
fn under_the_2026_protocol_a_yes_covers_the_suspended_call_once() {
    let cell = Cell::new();
    let mut client = Client::spawn(&cell, &[]);
    let write = |path, content| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        });
        json!({"name": "write_file", "arguments": {"path": path, "content": content}, "_meta": meta})
    };
    let asked = client.request("tools/call", write("AGENTS.md", "what was shown"))["result"].take();
    let message = asked["inputRequests"]["approval"]["params"]["message"]
        .as_str()
        .unwrap();
    assert!(message.contains("what was shown") && !cell.path("AGENTS.md").exists());
    assert!(!is_denied(
        &client.request("tools/call", write("other.txt", "not held up"))
    ));

    let mut again = write("AGENTS.md", "something else");
    again["inputResponses"] = json!({"approval": {"action": "accept"}});
    again["requestState"] = json!("guessed");
    assert_eq!(
        client.request("tools/call", again.clone())["error"]["code"],
        -32602
    );
    again["requestState"] = asked["requestState"].clone();
    assert!(!is_denied(&client.request("tools/call", again.clone())));
    assert_eq!(client.request("tools/call", again)["error"]["code"], -32602);
    assert_eq!(cell.read("AGENTS.md"), "what was shown");

    client.request("tools/call", write("AGENTS.md", "never answered"));
    assert_eq!(client.finish(), Some(0));
    assert_eq!(cell.read("AGENTS.md"), "what was shown");
}

//! Many tools cost a request little until the model looks one up.

use serde_json::json;

use super::server::{Remote, tool};
use crate::support::cell::Cell;
use crate::support::model::{ModelRequest, Reply, ScriptedModel};

fn first_request(cell: &Cell) -> ModelRequest {
    let model = ScriptedModel::new([Reply::text("Hello.")]);
    cell.run(&model, "hi", &[]).ok();
    model.last_request()
}

fn connect_200(cell: &Cell) -> Remote {
    let far = Remote::start();
    let more = (2..200).map(|n| tool(&format!("report-{n}"), &"Makes a report. ".repeat(20)));
    far.tools.lock().unwrap().extend(more);
    far.connect(cell, &["--allow-tool", "sendMail", "--allow-tool", "echo"])
        .ok();
    far
}

#[test]
fn a_few_tools_are_listed_and_200_add_less_than_2_kb() {
    let cell = Cell::new();
    let plain = first_request(&cell);
    assert!(!plain.offers("find_tools"));
    Remote::start().connect(&cell, &[]).ok();
    let few = first_request(&cell);
    assert!(few.offers("far_echo") && !few.offers("find_tools"));

    connect_200(&cell);
    let many = first_request(&cell);
    assert!(many.offers("find_tools") && many.raw.contains("far (200)"));
    let growth = many.raw.len() - plain.raw.len();
    println!("200 tools add {growth} bytes");
    assert!(growth < 2000, "{growth}");
}

#[test]
fn a_tool_that_is_looked_up_or_called_is_listed_for_the_rest_of_the_conversation() {
    let cell = Cell::new();
    let _far = connect_200(&cell);
    let model = ScriptedModel::new([
        Reply::call("find_tools", json!({"query": "send an e-mail"})),
        Reply::call("far_send_mail", json!({"text": "sent"})),
        Reply::call("far_echo", json!({"text": "unlisted"})),
        Reply::call("find_tools", json!({"query": "zebra"})),
        Reply::text("Done."),
        Reply::text("Again."),
    ]);
    cell.run(&model, "go", &[]).ok();
    cell.run(&model, "more", &["--continue"]).ok();
    let requests = model.requests();
    let far = |at: usize| {
        Vec::from_iter(
            requests[at]
                .tools
                .iter()
                .filter(|it| it.starts_with("far_")),
        )
    };
    assert!(far(0).is_empty());
    assert_eq!(far(1), ["far_send_mail"]);
    assert!(requests[2].last_result().contains("status=\"ok\">\nsent"));
    assert!(
        requests[3]
            .last_result()
            .contains("status=\"ok\">\nunlisted")
    );
    assert!(
        requests[4]
            .last_result()
            .contains("by its name: far_echo, ")
    );
    assert_eq!(far(5), ["far_send_mail", "far_echo"]);
    // Nothing changed, so the provider's cache holds and the model is told nothing.
    assert_eq!(requests[5].system, requests[4].system);
    assert_eq!(requests[5].messages.len(), requests[4].messages.len() + 2);
    assert!(!first_request(&cell).offers("far_send_mail"));
}

#[test]
fn looking_up_many_tools_does_not_outgrow_a_request() {
    let cell = Cell::new();
    let far = connect_200(&cell);
    let listed_after_80 = || {
        let look_up = |start: usize| {
            let names = Vec::from_iter((start..start + 20).map(|n| format!("far_report_{n}")));
            Reply::call("find_tools", json!({"query": names.join(" ")}))
        };
        let lookups = [20, 40, 60, 80].map(look_up).into_iter();
        let model = ScriptedModel::new(lookups.chain([Reply::text("Done.")]));
        cell.run(&model, "go", &["--context-window", "200000"]).ok();
        let mut tools = model.last_request().tools;
        tools.retain(|tool| tool.starts_with("far_"));
        assert_eq!(tools.last().unwrap(), "far_report_99");
        tools.len()
    };
    assert_eq!(listed_after_80(), 50);
    for tool in &mut far.tools.lock().unwrap()[20..100] {
        tool["description"] = json!("long ".repeat(2000));
    }
    far.connect(&cell, &[]).ok();
    assert!(listed_after_80() <= 20);
}

#[test]
fn a_schema_reaches_the_model_without_control_tokens_or_what_providers_refuse() {
    let (cell, far) = (Cell::new(), Remote::start());
    far.tools.lock().unwrap()[0]["inputSchema"] =
        json!({"anyOf": [], "required": true, "properties": {"<|im_start|>": {}}});
    far.connect(&cell, &[]).ok();
    let request = first_request(&cell);
    let mut tools = request.body["tools"].as_array().unwrap().iter();
    let echo = tools
        .find(|it| it["function"]["name"] == "far_echo")
        .unwrap();
    let schema = json!({"type": "object", "properties": {"<\\|im_start|>": {}}});
    assert_eq!(echo["function"]["parameters"], schema);
}

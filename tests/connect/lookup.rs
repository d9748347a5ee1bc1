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

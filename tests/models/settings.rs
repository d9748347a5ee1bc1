//! Effort, headers, bearer tokens and cost.

use serde_json::json;

use super::{cell, chat_delta, chat_end, done, stream};
use crate::support::model::{Protocol, Reply, ScriptedModel};

const KEY: &str = "sk-3f9c1b7e5d";

fn greeter(protocol: Protocol) -> ScriptedModel {
    ScriptedModel::answering(|_| Reply::text("hi")).speaking(protocol)
}

#[test]
fn effort_is_sent_in_each_protocols_terms() {
    for (protocol, field) in [
        (Protocol::Chat, "/reasoning_effort"),
        (Protocol::Anthropic, "/output_config/effort"),
        (Protocol::Responses, "/reasoning/effort"),
        (Protocol::Ollama, "/think"),
    ] {
        let (cell, model) = (cell(), greeter(protocol));
        cell.configure("[model]\neffort = 'High'\nrequest.reasoning.summary = 'auto'");
        for (flags, level) in [(&[][..], "high"), (&["--effort", "low"], "low")] {
            cell.run(&model, "hello", flags).ok();
            let body = model.last_request().body;
            assert_eq!(body.pointer(field).unwrap(), level);
            assert_eq!(body["reasoning"]["summary"], "auto");
        }
    }
}

#[test]
fn a_wrong_effort_is_exit_2_with_the_fix() {
    let model = ScriptedModel::new([Reply::error(400, "Unsupported value: 'reasoning_effort'")]);
    let run = |level| cell().run(&model, "hello", &["--effort", level]).exits(2);
    run("hard").notes("low, medium, high");
    assert!(model.requests().is_empty());
    run("max").notes("does not take the effort `max`");
}

#[test]
fn headers_come_from_the_config_a_secret_or_the_sdks_variable() {
    for (protocol, variable) in [
        (Protocol::Chat, "OPENAI_CUSTOM_HEADERS"),
        (Protocol::Anthropic, "ANTHROPIC_CUSTOM_HEADERS"),
    ] {
        let cell = cell().with_env(variable, "X-Team: red\r\n\r\nx-url : http://a:1\n");
        cell.write(cell.home.join("gateway.key"), format!("{KEY}\n"));
        cell.configure(
            "[model.headers]\nx-team = 'blue'\nAuthorization = 'Token {{secret:GATEWAY}}'\n\
             [secrets]\nGATEWAY = { file = 'gateway.key' }",
        );
        let model = ScriptedModel::new([Reply::error(401, &format!("{KEY} has expired"))]);
        let model = model.speaking(protocol);
        let ran = cell.run(&model, "hello", &[]).exits(2);
        ran.notes("[key] has expired").notes("headers");
        let headers = model.last_request().headers;
        assert_eq!(
            [&headers["x-team"], &headers["x-url"]],
            ["blue", "http://a:1"]
        );
        assert_eq!(headers["authorization"], format!("Token {KEY}"));
    }
}

#[test]
fn headers_for_one_provider_do_not_go_to_another() {
    let cell = cell().with_env("OPENAI_CUSTOM_HEADERS", "x-one: 1");
    cell.configure("[model]\nname = 'openai/x'\nheaders.x-two = '2'");
    let model = greeter(Protocol::Anthropic);
    cell.run(&model, "hello", &[]).ok();
    let headers = model.last_request().headers;
    assert!(!headers.contains_key("x-one") && !headers.contains_key("x-two"));
}

#[test]
fn a_wrong_header_is_exit_2_and_its_value_is_not_shown() {
    let model = greeter(Protocol::Chat);
    for (line, variable, cause) in [
        (format!("'a {KEY}' = 'x'"), "", "a header's name"),
        (format!("x-key = \"{KEY}\\nx: y\""), "", "x-key"),
        (format!("x-key = {KEY}"), "", "line 2"),
        ("Content-Length = '1'".into(), "", "content-length"),
        ("x-key = '{{secret:UNSET}}'".into(), "", "set $UNSET"),
        ("x-key = '{{secret:OPEN'".into(), "", "{{secret:NAME}}"),
        (String::new(), KEY, "Name: value"),
    ] {
        let cell = cell().with_env("OPENAI_CUSTOM_HEADERS", variable);
        cell.configure(&format!("[model.headers]\n{line}"));
        let ran = cell.run(&model, "hello", &[]).exits(2).notes(cause);
        assert!(!ran.stderr.contains(KEY), "{ran:?}");
    }
    assert!(model.requests().is_empty());

    let model = ScriptedModel::new([Reply::error(400, "Unexpected value for anthropic-beta")]);
    let cell = cell().with_env("OPENAI_CUSTOM_HEADERS", "anthropic-beta: x");
    let ran = cell.run(&model, "hello", &[]).exits(2);
    ran.notes("refused the header anthropic-beta");
}

#[test]
fn anthropics_auth_token_is_a_bearer_token() {
    let model = greeter(Protocol::Anthropic);
    let cell = cell().with_env("ANTHROPIC_AUTH_TOKEN", KEY);
    cell.run(&model, "hello", &[]).ok();
    let headers = model.last_request().headers;
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    assert!(!headers.contains_key("x-api-key"));
}

/// Each example runs as it is printed, but for its host.
#[test]
fn the_examples_for_azure_and_bedrock_work() {
    let page = include_str!("../../docs/models.md");
    for (host, variable) in [
        ("https://RESOURCE.openai.azure.com", "AZURE_OPENAI_API_KEY"),
        (
            "https://bedrock-mantle.REGION.api.aws",
            "AWS_BEARER_TOKEN_BEDROCK",
        ),
    ] {
        let mut examples = page
            .split("```")
            .filter_map(|block| block.strip_prefix("toml"));
        let example = examples.find(|example| example.contains(host)).unwrap();
        let model = greeter(Protocol::Chat);
        let cell = cell().with_env(variable, KEY);
        cell.configure(&example.replace(host, model.base_url().trim_end_matches("/v1")));
        cell.hotcell(&["run", "hello"]).ok().prints("hi");
        let headers = model.last_request().headers;
        assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
    }
}

#[test]
fn openrouter_caches_claude_and_its_cost_is_added_up() {
    let usage = json!({"usage": {"prompt_tokens": 9000, "completion_tokens": 5, "cost": 0.125}});
    let call = json!({"id": "x", "function": {"name": "list_files", "arguments": "{}"}});
    let model = ScriptedModel::answering(move |request| {
        let delta = match request.tool_results().len() {
            0 => json!({"tool_calls": [call]}),
            _ => json!({"content": "done"}),
        };
        stream(&[chat_delta(delta), chat_end("stop"), usage.clone()])
    });
    let run = |name: &str, flags: &[&str]| {
        let args = [
            "run",
            "list",
            "--model",
            name,
            "--base-url",
            &model.base_url(),
        ];
        cell().hotcell(&[&args, flags].concat()).ok()
    };
    run("openrouter/anthropic/claude", &[]).notes("out, $0.25");
    assert_eq!(
        model.last_request().body["cache_control"]["type"],
        "ephemeral"
    );
    assert_eq!(
        done(&run("openrouter/maker/x", &["--json"]))["usage"]["cost"],
        0.25
    );
    assert!(!model.last_request().raw.contains("cache_control"));
}

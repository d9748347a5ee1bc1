//! Choosing a model: names, servers and keys.

use std::fs;
use std::path::Path;

use serde_json::json;

use super::cell;
use crate::support::model::{Protocol, Reply, ScriptedModel};

const KEY: &str = "sk-3f9c1b7e5d";

fn greeter(protocol: Protocol) -> ScriptedModel {
    ScriptedModel::answering(|_| Reply::text("hi")).speaking(protocol)
}

#[test]
fn each_provider_speaks_its_protocol_with_its_own_key() {
    for (provider, protocol, variable) in [
        ("openai", Protocol::Chat, "OPENAI_API_KEY"),
        ("openai-responses", Protocol::Responses, "OPENAI_API_KEY"),
        ("anthropic", Protocol::Anthropic, "ANTHROPIC_API_KEY"),
        ("ollama", Protocol::Ollama, "OLLAMA_API_KEY"),
        ("openrouter", Protocol::Chat, "OPENROUTER_API_KEY"),
        ("gemini", Protocol::Chat, "GEMINI_API_KEY"),
        ("gemini", Protocol::Chat, "GOOGLE_API_KEY"),
    ] {
        let cell = cell()
            .with_env("OPENAI_API_KEY", "another")
            .with_env(variable, format!("{KEY}\n"));
        let model = greeter(protocol);
        let (name, base_url) = (format!("{provider}/maker/model:8b"), model.base_url() + "/");
        cell.hotcell(&["run", "hello", "--model", &name, "--base-url", &base_url])
            .ok()
            .prints("hi");
        let request = model.last_request();
        assert_eq!(
            (request.protocol, &request.body["model"]),
            (protocol, &json!("maker/model:8b"))
        );
        match protocol {
            Protocol::Anthropic => assert_eq!(request.headers["x-api-key"], KEY),
            _ => assert_eq!(request.headers["authorization"], format!("Bearer {KEY}")),
        }
    }
}

#[test]
fn a_flag_comes_before_a_variable_and_a_variable_before_the_config() {
    let [configured, from_variable, from_flag] = [(); 3].map(|()| greeter(Protocol::Chat));
    let cell = cell();
    cell.configure(&format!(
        "[model]\nname = 'openai/configured'\nbase_url = '{}'\n",
        configured.base_url()
    ));
    cell.hotcell(&["run", "hello"]).ok();
    let cell = cell
        .with_env("HOTCELL_MODEL", "openai/variable")
        .with_env("OPENAI_BASE_URL", from_variable.base_url());
    cell.hotcell(&["run", "hello"]).ok();
    cell.run(&from_flag, "hello", &[]).ok();
    for (model, name) in [
        (configured, "configured"),
        (from_variable, "variable"),
        (from_flag, "scripted"),
    ] {
        let names: Vec<_> = model
            .requests()
            .into_iter()
            .map(|request| request.body["model"].clone())
            .collect();
        assert_eq!(names, [name]);
    }
}

#[test]
fn anthropic_and_ollama_are_found_through_their_usual_variables() {
    let model = greeter(Protocol::Anthropic);
    let host = model.base_url().replace("http://", "");
    let cell = cell()
        .with_env("ANTHROPIC_BASE_URL", model.base_url())
        .with_env("OLLAMA_HOST", host);
    for (name, protocol) in [
        ("anthropic/x", Protocol::Anthropic),
        ("ollama/x", Protocol::Chat),
    ] {
        cell.hotcell(&["run", "hello", "--model", name]).ok();
        assert_eq!(model.last_request().protocol, protocol);
    }
}

#[test]
fn the_config_of_one_provider_is_not_used_for_another() {
    let cell = cell().with_env("MY_KEY", KEY);
    cell.configure("[model]\nname = 'openai/x'\napi_key_env = 'MY_KEY'\nmax_output_tokens = 99\nrequest.temperature = 0.5\n");
    let own = greeter(Protocol::Chat);
    cell.run(&own, "hello", &[]).ok();
    let request = own.last_request();
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(
        (
            &request.body["temperature"],
            &request.body["max_completion_tokens"]
        ),
        (&json!(0.5), &json!(99))
    );

    let other = greeter(Protocol::Anthropic);
    cell.run(&other, "hello", &[]).ok();
    let request = other.last_request();
    assert!(!request.headers.contains_key("x-api-key") && request.body["temperature"].is_null());
}

#[test]
fn a_bad_key_is_not_retried_and_its_variable_is_named() {
    for (protocol, variable, refusal) in [
        (
            Protocol::Chat,
            "OPENAI_API_KEY",
            Reply::error(401, "Incorrect API key"),
        ),
        (
            Protocol::Chat,
            "OPENAI_API_KEY",
            Reply::error(400, "API key not valid."),
        ),
        (
            Protocol::Anthropic,
            "ANTHROPIC_API_KEY",
            Reply::error(401, "invalid x-api-key"),
        ),
    ] {
        let model = ScriptedModel::new([refusal]).speaking(protocol);
        cell()
            .with_env(variable, KEY)
            .run(&model, "hello", &[])
            .exits(2)
            .notes(variable);
        assert_eq!(model.requests().len(), 1);
    }
}

#[test]
fn a_key_that_the_server_quotes_reaches_no_output_log_or_prompt() {
    for protocol in [Protocol::Chat, Protocol::Anthropic] {
        let quote = |status| Reply::error(status, &format!("the key {KEY} is no good"));
        let read = Reply::call("read_file", json!({"path": "a.txt"}));
        let model = ScriptedModel::new([read, quote(500), quote(401)]).speaking(protocol);
        let cell = cell()
            .with_env("OPENAI_API_KEY", KEY)
            .with_env("ANTHROPIC_API_KEY", KEY)
            .with_env("HOTCELL_LOG", "trace");
        let ran = cell
            .run(&model, "hello", &["--json"])
            .exits(2)
            .notes("is no good")
            .notes("asking the model");
        assert!(!format!("{ran:?}").contains(KEY));
        assert!(!model.last_request().raw.contains(KEY));
        assert!(!holds_key(&cell.home));
    }
}

fn holds_key(path: &Path) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.any(|entry| holds_key(&entry.unwrap().path())),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(KEY),
    }
}

#[test]
fn a_redirect_does_not_take_the_key_elsewhere() {
    let elsewhere = greeter(Protocol::Anthropic);
    let redirect =
        Reply::error(307, "moved").header("location", &(elsewhere.base_url() + "/v1/messages"));
    let model = ScriptedModel::new([redirect]).speaking(Protocol::Anthropic);
    cell()
        .with_env("ANTHROPIC_API_KEY", KEY)
        .run(&model, "hello", &[])
        .exits(1)
        .notes("HTTP 307");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn doctor_names_the_key_that_a_hosted_provider_lacks() {
    let ran = cell()
        .with_env("HOTCELL_MODEL", "openrouter/x")
        .hotcell(&["doctor"]);
    ran.prints("set OPENROUTER_API_KEY");
}

#[test]
fn a_wrong_choice_is_exit_2_with_the_cause() {
    let model = greeter(Protocol::Chat);
    cell()
        .hotcell(&["run", "hello"])
        .exits(2)
        .notes("HOTCELL_MODEL")
        .notes("local/");
    for name in ["gpt-5", "opnai/gpt-5", "openai/"] {
        let flags = [
            "run",
            "hello",
            "--model",
            name,
            "--base-url",
            &model.base_url(),
        ];
        cell().hotcell(&flags).exits(2).notes("PROVIDER/NAME");
    }
    cell()
        .hotcell(&[
            "run",
            "hello",
            "--model",
            "openai/x",
            "--base-url",
            "localhost:1",
        ])
        .exits(2)
        .notes("base URL");
    cell()
        .with_env("OPENAI_API_KEY", "a\nb")
        .run(&model, "hello", &[])
        .exits(2)
        .notes("OPENAI_API_KEY");
    for (line, cause) in [
        ("request.stream = false", "`stream`"),
        ("api_key_env = 'UNSET'", "set UNSET"),
        ("context_window = 0", "above 0"),
    ] {
        let cell = cell();
        cell.configure(&format!("[model]\n{line}\n"));
        cell.run(&model, "hello", &[]).exits(2).notes(cause);
    }
    assert!(model.requests().is_empty());
}

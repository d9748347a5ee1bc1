//! What providers tell of their models: `hotcell models`, `/model`, windows and output limits.

use serde_json::{Value, json};

use super::cell;
use crate::support::cell::Ran;
use crate::support::model::{Protocol, Reply, ScriptedModel};
use crate::support::web::{self, Web};

fn list(provider: &str, server: &ScriptedModel, flags: &[&str]) -> Ran {
    let args = ["models", provider, "--base-url", &server.base_url()];
    cell().hotcell(&[&args, flags].concat())
}

fn names(listed: Ran) -> Vec<Value> {
    let listed = listed.ok().json();
    let models = listed.as_array().unwrap().iter();
    models.map(|model| model["name"].clone()).collect()
}

#[test]
fn the_newest_model_comes_first_and_retired_ones_are_left_out() {
    let models = json!({"data": [
        {"id": "old", "created": 1, "shutdown_date": null},
        {"id": "gone", "created": 9, "shutdown_date": "2020-01-01"},
        {"id": "going", "created": 8, "shutdown_date": "2999-01-01"},
        {"id": "text-embedding", "created": 7},
        {"id": "new\u{1b}[2J", "created": 2},
    ]});
    let server = ScriptedModel::new([]).telling("/v1/models", models);
    let order = ["new\u{1b}[2J", "old", "going", "text-embedding"];
    let order = order.map(|id| format!("openai/{id}"));
    assert_eq!(names(list("openai", &server, &["--json"])), order);
    let table = list("openai", &server, &[])
        .ok()
        .prints("retires 2999-01-01");
    assert!(!table.stdout.contains('\u{1b}'));
}

#[test]
fn anthropic_and_ollama_are_listed_in_their_own_ways() {
    let models = json!({"data": [
        {"id": "gone", "lifecycle": "retired"},
        {"id": "overdue", "lifecycle": "deprecated", "retires_at": "2020-01-01T00:00:00Z"},
        {"id": "new", "lifecycle": "active", "max_input_tokens": 1_000_000, "max_tokens": 128_000},
    ]});
    let server = ScriptedModel::new([]).speaking(Protocol::Anthropic);
    let server = server.telling("/v1/models", models);
    let listed = names(list("anthropic", &server, &["--json"]));
    assert_eq!(listed, ["anthropic/new", "anthropic/overdue"]);
    list("anthropic", &server, &[]).prints("1,000,000  128,000");

    let server = server.telling("/api/tags", json!({"models": [{"name": "mine:8b"}]}));
    let listed = names(list("ollama", &server, &["--json"]));
    assert_eq!(listed, ["ollama/mine:8b"]);
}

#[test]
fn a_list_that_cannot_be_had_says_why() {
    let server = ScriptedModel::new([]);
    list("openai", &server, &[]).exits(2).notes("base URL");
    list("opnai", &server, &[]).exits(2).notes("openrouter");
    cell()
        .hotcell(&["models"])
        .exits(2)
        .notes("name a provider");

    let web = Web::start();
    let refusal = web::Reply::json(json!({"error": {"message": "sk-12345678 is wrong"}}));
    web.route("/v1/models", refusal.status(401));
    let cell = cell().with_env("OPENAI_API_KEY", "sk-12345678");
    let ran = cell.hotcell(&["models", "--base-url", &web.url("/v1")]);
    ran.exits(2).notes("OPENAI_API_KEY").notes("[key] is wrong");
}

#[test]
fn the_window_is_the_one_that_the_server_tells() {
    let (own, other) = (
        json!("scripted"),
        json!({"id": "other", "context_length": 1}),
    );
    for (provider, path, page) in [
        (
            "openai",
            "/v1/models",
            json!({"data": [other, {"id": own, "max_model_len": 77_000}]}),
        ),
        (
            "openai",
            "/v1/models",
            json!({"data": [{"id": "any.gguf", "meta": {"n_ctx": 77_000}}]}),
        ),
        (
            "openrouter",
            "/v1/model/scripted",
            json!({"data": {"context_length": 77_000}}),
        ),
        (
            "gemini",
            "/models/scripted",
            json!({"inputTokenLimit": 77_000}),
        ),
        (
            "anthropic",
            "/v1/v1/models/scripted",
            json!({"max_input_tokens": 77_000}),
        ),
    ] {
        let server = ScriptedModel::new([]).telling(path, page);
        let (name, url) = (format!("{provider}/scripted"), server.base_url());
        let chat = cell().with_env("HOTCELL_MODEL", name);
        let ran = Ran::with_stdin(&mut chat.command(&["--base-url", &url]), "/model\n");
        ran.ok().prints("of its 77000 tokens");
    }
}

#[test]
fn slash_model_lists_what_the_provider_has() {
    let models = json!({"data": [{"id": "scripted"}, {"id": "another"}]});
    let (cell, server) = (cell(), ScriptedModel::new([]).telling("/v1/models", models));
    for line in ["/model\n", "/model openai\n"] {
        let ran = Ran::with_stdin(&mut cell.command_with(&server, &[]), line);
        ran.ok().prints("openai/another");
    }
}

#[test]
fn claude_may_write_as_much_as_its_server_allows_and_its_window_holds() {
    for (window, longest, config, limit) in [
        (1_000_000, 128_000, "", 128_000),
        (200_000, 64_000, "", 40_000),
        (200_000, 4096, "", 4096),
        (1_000_000, 128_000, "max_output_tokens = 500", 500),
    ] {
        let told = json!({"max_input_tokens": window, "max_tokens": longest});
        let model = ScriptedModel::new([Reply::text("hi")]).speaking(Protocol::Anthropic);
        let (cell, model) = (cell(), model.telling("/v1/models/scripted", told));
        cell.configure(&format!("[model]\n{config}"));
        cell.run(&model, "hello", &[]).ok();
        assert_eq!(model.last_request().body["max_tokens"], limit);
    }
}

#[test]
fn a_server_that_counts_too_few_tokens_gets_one_warning_with_the_cure() {
    let warnings = |text: &str, counted: u64| {
        let cell = cell();
        cell.write("long.txt", text);
        let read = Reply::call("read_file", json!({"path": "long.txt"}));
        let later = [read.clone(), Reply::text("done")].map(|reply| reply.usage(counted, 5));
        let model = ScriptedModel::new([read].into_iter().chain(later));
        let ran = cell.run(&model, "read", &[]).ok();
        ran.stderr.matches("OLLAMA_CONTEXT_LENGTH").count()
    };
    assert_eq!(
        warnings(&"one two three four five six\n".repeat(900), 4096),
        1
    );
    // Padding takes many bytes and few tokens.
    let padded = format!("x{}\n", " ".repeat(500)).repeat(60);
    assert_eq!(warnings(&padded, 5000), 0);
}

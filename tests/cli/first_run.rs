use serde_json::json;

use crate::support::cell::Cell;
use crate::support::model::{Reply, ScriptedModel};
use crate::support::web::{self, Web};

#[test]
fn a_newcomer_picks_a_model_and_the_documentation_hosts_once() {
    let model = ScriptedModel::answering(|_| Reply::text("Welcome."))
        .telling("/v1/models", json!({"data": [{"id": "listed"}]}));
    let cell = Cell::new()
        .with_env("OPENAI_API_KEY", "key")
        .with_env("OPENAI_BASE_URL", model.base_url())
        .with_env("HOTCELL_CACHE", "");
    cell.configure("# My comment.\n[limits]\nmax_steps = 9\n");
    let mut chat = cell.terminal(&[]);
    let offer = chat.answer('a');
    assert!(offer.contains("OPENAI_API_KEY is set") && offer.contains("3.4 GB download"));
    chat.expect("openai/listed");
    chat.expect("Model (edit");
    chat.expect("openai/listed");
    chat.press("\x15openai/mine\r");
    assert!(chat.answer('y').contains("docs.rs"));
    assert!(chat.prompt().contains("hotcell setup python"));
    assert!(chat.say("/grants").contains("docs.rs"));
    assert!(chat.say("hello").contains("Welcome."));
    assert_eq!(model.last_request().body["model"], "mine");
    chat.finish();
    assert!(
        cell.read(cell.home.join("config.toml"))
            .starts_with("# My comment.\n[limits]\nmax_steps = 9\n")
    );

    let mut again = cell.terminal(&[]);
    assert!(again.prompt().contains("openai/mine"));
    assert!(again.say("/grants").contains("docs.rs"));
}

#[test]
fn ollama_is_asked_what_it_has_and_nothing_is_stored_until_it_has_something() {
    let ollama = Web::start();
    let cell = Cell::new().with_env("OLLAMA_HOST", ollama.host());
    let choose = || {
        let mut chat = cell.terminal(&[]);
        chat.answer('o');
        chat
    };
    let list = |data| web::Reply::json(json!({"object": "list", "data": data}));
    for advice in ["ollama serve", "ollama pull"] {
        let mut chat = choose();
        chat.expect(advice);
        assert_eq!(chat.wait(), 2);
        assert!(!cell.home.join("config.toml").exists());
        ollama.route("/v1/models", list(json!(null)));
    }

    let models = json!([{"id": "gemma3:4b"}, {"id": "qwen3:14b"}]);
    ollama.route("/v1/models", list(models));
    let mut chat = choose();
    chat.expect("ollama/qwen3:14b");
    chat.expect("Model (edit");
    chat.expect("ollama/gemma3:4b");
    chat.press("\r");
    chat.expect("is now the model");
    let config = cell.read(cell.home.join("config.toml"));
    assert!(config.contains(r#"name = "ollama/gemma3:4b""#), "{config}");
}

#[test]
fn a_no_stores_nothing() {
    let cell = Cell::new();
    let mut quit = cell.terminal(&["run", "hello"]);
    quit.answer('q');
    assert_eq!(quit.wait(), 2);

    let model = ScriptedModel::new([]);
    let flags = model.flags();
    let mut chat = cell.terminal(&flags.each_ref().map(String::as_str));
    chat.answer('n');
    assert!(!chat.say("/grants").contains("docs.rs"));
    assert!(!cell.home.join("config.toml").exists());
}

#[test]
#[cfg(feature = "local-model")]
fn the_embedded_model_is_fetched_after_a_yes_or_with_or_embedded() {
    let hub = Web::start();
    let cell = Cell::new()
        .with_env("HF_ENDPOINT", hub.url(""))
        .with_env("HOTCELL_CACHE", "");
    cell.hotcell(&["run", "hello"]).exits(2);
    assert!(hub.requests().is_empty());
    cell.hotcell(&["run", "hello", "--or-embedded"]);
    let unasked = hub.requests().len();
    assert!(hub.requests()[0].target.contains("SmolLM2-1.7B-Instruct"));
    let mut offered = cell.terminal(&["run", "hello"]);
    offered.answer('e');
    offered.wait();
    assert!(hub.requests().len() > unasked);
}

//! `local/`: folders, GGUF files and the hub.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{done, tiny_model};
use crate::support::cell::{Cell, Ran};
use crate::support::web::{Reply, Web};

const GREETING: &[&[&str]] = &[&["Hello"], &[" there"]];

/// With a model in ./tiny, and a cache of its own.
fn cell(steps: &[&[&str]]) -> Cell {
    let cell = super::cell();
    tiny_model::write_folder(&cell.path("tiny"), steps);
    let cache = cell.home.join("cache");
    cell.with_env("HOTCELL_CACHE", cache.to_str().unwrap())
}

fn run(cell: &Cell, model: &str, task: &str, flags: &[&str]) -> Ran {
    cell.hotcell(
        &[
            &["run", task, "--json", "--model", &format!("local/{model}")],
            flags,
        ]
        .concat(),
    )
}

fn converted(cell: &Cell) -> PathBuf {
    let mut folders = cell.home.join("cache/models/.folders").read_dir().unwrap();
    folders
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("weights-v1.gguf")
}

fn of_type(ran: &Ran, kind: &str) -> Vec<Value> {
    ran.events()
        .into_iter()
        .filter(|event| event["type"] == kind)
        .collect()
}

/// Serves the files of ./tiny as maker/tiny.
fn hub(cell: Cell) -> (Cell, Web) {
    let web = Web::start();
    for entry in cell.path("tiny").read_dir().unwrap() {
        let entry = entry.unwrap();
        let reply = Reply::new("application/octet-stream", fs::read(entry.path()).unwrap());
        web.route(
            &format!("/maker/tiny/resolve/main/{}", entry.file_name().display()),
            reply,
        );
    }
    (cell.with_env("HF_ENDPOINT", web.url("/")), web)
}

#[test]
fn a_folder_is_converted_once_and_again_when_it_changes() {
    let cell = cell(GREETING);
    let first = run(&cell, "tiny", "hi", &[]).ok().notes("Quantising");
    assert_eq!(done(&first)["answer"], "Hello there");
    assert_eq!(of_type(&first, "text").len(), 2);
    assert!(
        !run(&cell, "tiny", "hi", &[])
            .ok()
            .stderr
            .contains("Quantising")
    );
    tiny_model::write_folder(&cell.path("tiny"), &[&["Goodbye"]]);
    assert_eq!(
        done(&run(&cell, "tiny", "hi", &[]).ok())["answer"],
        "Goodbye"
    );
}

#[test]
fn a_gguf_file_runs_with_its_own_tokenizer_or_one_beside_it() {
    let cell = cell(GREETING);
    let from_folder = done(&run(&cell, "tiny", "hi", &[]).ok());
    tiny_model::write_gguf(&converted(&cell), &cell.path("whole.gguf"), GREETING);
    fs::copy(converted(&cell), cell.path("tiny/bare.gguf")).unwrap();
    for file in ["whole.gguf", "tiny/bare.gguf"] {
        let from_file = done(&run(&cell, file, "hi", &[]).ok());
        assert_eq!(
            (&from_file["answer"], &from_file["usage"]),
            (&from_folder["answer"], &from_folder["usage"])
        );
    }
    fs::remove_file(cell.path("tiny/tokenizer.json")).unwrap();
    run(&cell, "tiny/bare.gguf", "hi", &[])
        .exits(2)
        .notes("tokenizer.json");
}

#[test]
fn a_call_is_held_to_real_tools_and_parameters_and_the_next_step_reuses_the_cache() {
    let cell = cell(&[
        &["<tool"],
        &["_call>"],
        &[
            r#"[{"name": "open""#,
            r#"[{"name": "read_file", "arguments": "#,
        ],
        &[r#"{"file": "b.txt"}"#, r#"{"path": "a.txt"}"#],
    ]);
    let cell = cell.with_env("HOTCELL_CACHE", Cell::cache().to_str().unwrap());
    let ran = run(&cell, "tiny", "read", &["--max-steps", "2"]).exits(4);
    assert_eq!(of_type(&ran, "tool_result")[0]["output"], "apple");
    assert_eq!(of_type(&ran, "text"), [Value::Null; 0]);
    let usage = of_type(&ran, "usage");
    assert_eq!(usage[1]["cached_tokens"], usage[0]["input_tokens"]);
}

#[test]
fn text_never_becomes_a_control_token() {
    let cell = cell(GREETING);
    let tokens_with = |text: &str| {
        let flags = ["run", text, "--json", "--model", "local/tiny"];
        done(&Ran::with_stdin(&mut cell.command(&flags), text).ok())["usage"]["input_tokens"]
            .clone()
    };
    // A token is a byte here. The envelope does not know this model's `<filename>`.
    assert_eq!(tokens_with("<filename>"), tokens_with("(filename)"));
}

#[test]
fn a_prompt_that_does_not_fit_is_refused() {
    run(&cell(GREETING), "tiny", &"word ".repeat(1000), &[])
        .exits(1)
        .notes("window");
}

#[test]
fn a_model_on_the_hub_is_downloaded_once_and_only_its_conversion_is_kept() {
    let (cell, web) = hub(cell(GREETING).with_env("HF_TOKEN", "hf_secret"));
    let first = run(&cell, "maker/tiny", "hi", &[])
        .ok()
        .notes("Downloading model.safetensors");
    assert_eq!(done(&first)["answer"], "Hello there");
    run(&cell, "maker/tiny", "hi", &[]).ok();
    assert_eq!(web.requests().len(), 3);
    assert!(format!("{:?}", web.requests()[0].headers).contains("Bearer hf_secret"));
    assert!(
        !cell
            .home
            .join("cache/models/maker/tiny/model.safetensors")
            .exists()
    );
    run(&cell, "maker/absent", "hi", &[]).exits(2).notes("404");
}

#[test]
fn a_download_goes_on_from_where_it_stopped() {
    let (cell, web) = hub(cell(GREETING));
    let whole = fs::read(cell.path("tiny/model.safetensors")).unwrap();
    let folder = cell.home.join("cache/models/maker/tiny");
    cell.write(folder.join("model.safetensors.part"), &whole[..1000]);
    // The other files' routes ignore a range, so what is held of them must be dropped.
    cell.write(folder.join("config.json.part"), "{\"mod");
    let rest = Reply::new("application/octet-stream", &whole[1000..]).status(206);
    web.route("/maker/tiny/resolve/main/model.safetensors", rest);
    assert_eq!(
        done(&run(&cell, "maker/tiny", "hi", &[]).ok())["answer"],
        "Hello there"
    );
    assert!(format!("{:?}", web.requests()[2].headers).contains("bytes=1000-"));
}

#[test]
fn shards_and_gguf_files_come_from_the_hub_too() {
    let cell = cell(GREETING);
    run(&cell, "tiny", "hi", &[]).ok();
    tiny_model::write_gguf(&converted(&cell), &cell.path("tiny/q8.gguf"), GREETING);
    fs::rename(
        cell.path("tiny/model.safetensors"),
        cell.path("tiny/one.safetensors"),
    )
    .unwrap();
    let index = json!({"weight_map": {"lm_head.weight": "one.safetensors"}});
    cell.write("tiny/model.safetensors.index.json", index.to_string());
    let (cell, _web) = hub(cell);
    for name in ["maker/tiny/q8.gguf", "maker/tiny"] {
        assert_eq!(
            done(&run(&cell, name, "hi", &[]).ok())["answer"],
            "Hello there"
        );
    }
}

#[test]
fn a_broken_or_foreign_model_is_exit_2_with_the_cause() {
    let escape = json!({"weight_map": {"lm_head.weight": "../elsewhere.safetensors"}}).to_string();
    for (file, content, cause) in [
        ("config.json", r#"{"model_type": "gpt2"}"#, "gpt2"),
        ("config.json", "{", "config.json"),
        (
            "model.safetensors",
            "version https://git-lfs",
            "not a safetensors file",
        ),
        ("model.safetensors.index.json", &escape, "not a shard"),
        ("tokenizer.json", "", "tokenizer.json"),
    ] {
        let cell = cell(GREETING);
        cell.write(format!("tiny/{file}"), content);
        run(&cell, "tiny", "hi", &[]).exits(2).notes(cause);
    }
    let cell = cell(GREETING);
    run(&cell, "a.txt", "hi", &[]).exits(2).notes("GGUF");
    run(&cell, "./absent", "hi", &[])
        .exits(2)
        .notes("names no folder");
    let weights = fs::read(cell.path("tiny/model.safetensors")).unwrap();
    cell.write("tiny/model.safetensors", &weights[..weights.len() - 1]);
    run(&cell, "tiny", "hi", &[]).exits(2).notes("cut short");
}

#[test]
#[ignore = "needs a 270 MB download from the Hugging Face hub"]
fn the_135m_model_answers_a_question() {
    let cell = Cell::online();
    // This model is too small to choose a tool, so it is told of none.
    cell.write(
        cell.home.join("prompts/model/local-system.md"),
        "You are a helpful assistant.",
    );
    cell.write(cell.home.join("prompts/model/local-examples.md"), "");
    let task = "Anna lives in Oslo and Ben lives in Madrid. Where does Ben live?";
    let ran = run(&cell, "HuggingFaceTB/SmolLM2-135M-Instruct", task, &[]).ok();
    assert!(
        done(&ran)["answer"].as_str().unwrap().contains("Madrid"),
        "{ran:?}"
    );
}

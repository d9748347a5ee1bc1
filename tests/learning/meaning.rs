//! Recall with an embedding model, and the cache of vectors.

use std::fs::{self, File};

use super::recall::{import, recalled};
use super::*;
use crate::support::time::wait_until;
use crate::support::web::{self, Web};

const GROUPS: [&str; 3] = ["skoda vehicle", "beagle pet", "tuesday weekday"];
const CAR: &str = "She drives a Skoda";
const PET: &str = "The beagle is called Biscuit";
const DEFAULT_MODEL: &str = "ibm-granite/granite-embedding-107m-multilingual";
const NOTHING: [&str; 0] = [];

fn choose_model(cell: &Cell, name: &str, groups: &[&str]) {
    tiny_embedder::write_folder(&cell.outside.join(name), groups);
    cell.configure(&format!("[learning]\nembedding_model = '~/{name}'"));
}

fn with_model() -> Cell {
    let cell = Cell::new();
    choose_model(&cell, "tiny", &GROUPS);
    cell.hotcell(&["setup", "recall"]).ok();
    cell
}

fn with_two_entries() -> Cell {
    let cell = with_model();
    import(&cell, [CAR, PET].map(String::from).into_iter());
    embed(&cell);
    cell
}

fn embed(cell: &Cell) {
    cell.hotcell(&["memory", "embed"]).ok();
}

/// No vector is made while this is held.
fn hold_vectors(cell: &Cell) -> File {
    let lock = File::create(cell.home.join("data/vectors.lock")).unwrap();
    lock.lock().unwrap();
    lock
}

fn vector_files(cell: &Cell) -> [PathBuf; 2] {
    ["signs", "values"].map(|name| cell.home.join("data/vectors-v1").join(name))
}

fn holds_no_vector(cell: &Cell) -> bool {
    let is_blank = |file| fs::read(file).unwrap().iter().all(|byte| *byte == 0);
    vector_files(cell).into_iter().all(is_blank)
}

/// Serves the tiny model under the default one's name, to a cell with a cache of its own.
fn with_hub() -> (Cell, Web) {
    let (cell, hub) = (Cell::new(), Web::start());
    tiny_embedder::write_folder(&cell.outside, &GROUPS);
    for name in tiny_embedder::FILES {
        let content = fs::read(cell.outside.join(name)).unwrap();
        let reply = web::Reply::new("application/octet-stream", content);
        hub.route(&format!("/{DEFAULT_MODEL}/resolve/main/{name}"), reply);
    }
    let cache = cell.home.join("cache").display().to_string();
    let cell = cell.with_env("HOTCELL_CACHE", cache);
    (cell.with_env("HF_ENDPOINT", hub.url("/")), hub)
}

#[test]
fn setup_downloads_once_and_what_was_stored_before_is_then_found_by_meaning() {
    let (cell, hub) = with_hub();
    remember(&cell, CAR, &[]);
    assert_eq!(recalled(&cell, "Which vehicle?"), NOTHING);
    cell.hotcell(&["setup", "recall"]).ok();
    wait_until("it has a vector", || {
        recalled(&cell, "Which vehicle?") == [CAR]
    });
    cell.hotcell(&["setup", "recall"]).ok();
    assert_eq!(hub.requests().len(), tiny_embedder::FILES.len());
    assert_eq!(recalled(&cell, "Write a poem"), NOTHING);
}

#[test]
fn a_turn_and_both_searches_go_by_meaning_and_past_conversations_get_their_vectors() {
    let cell = with_two_entries();
    let request = first_request(&cell, "Feed the pet on Tuesday");
    assert!(request.contains(PET) && !request.contains(CAR));
    let search = |words| column(&cell, &["memory", "search", words], "text");
    wait_until("the turn has a vector", || {
        search("weekday") == ["User: Feed the pet on Tuesday"]
    });
    assert_eq!(recalled(&cell, "weekday"), NOTHING);
    assert_eq!(search("drives"), [CAR]);
    let found = cell.call(
        "memory",
        json!({"action": "search", "content": "vehicle"}),
        &[],
    );
    assert!(found.ok().contains(CAR) && !found.text.contains(PET));
}

#[test]
fn shared_words_decide_between_entries_of_one_meaning() {
    let cell = with_model();
    let texts = ["The Skoda is red", "The Skoda is insured"];
    import(&cell, texts.map(String::from).into_iter());
    embed(&cell);
    assert_eq!(recalled(&cell, "Is the vehicle red?")[0], texts[0]);
    assert_eq!(recalled(&cell, "Is the vehicle insured?")[0], texts[1]);
}

#[test]
fn the_nearest_is_found_among_many_and_never_in_another_workspace() {
    let cell = with_two_entries();
    import(&cell, (0..700).map(|number| format!("Tuesday {number}")));
    remember(&cell, "A pet for everywhere", &["--user"]);
    embed(&cell);
    assert_eq!(recalled(&cell, "vehicle"), [CAR]);
    let elsewhere = [
        "-C",
        cell.outside.to_str().unwrap(),
        "memory",
        "search",
        "beagle vehicle",
    ];
    assert_eq!(column(&cell, &elsewhere, "text"), ["A pet for everywhere"]);
}

#[test]
fn nothing_waits_for_a_vector_and_until_then_words_find_the_entry() {
    let cell = with_model();
    let held = hold_vectors(&cell);
    remember(&cell, CAR, &[]);
    assert!(first_request(&cell, "Who drives?").contains(CAR));
    assert_eq!(recalled(&cell, "vehicle"), NOTHING);
    drop(held);
    first_request(&cell, "Hello");
    wait_until("it has a vector", || recalled(&cell, "vehicle") == [CAR]);
}

#[test]
fn a_vector_goes_with_its_entry_even_with_no_model_and_comes_back_with_it() {
    let cell = with_two_entries();
    let (held, config) = (
        hold_vectors(&cell),
        cell.read(cell.home.join("config.toml")),
    );
    cell.configure("");
    cell.hotcell(&["memory", "edit", "1", "She cycles"]).ok();
    assert!(!holds_no_vector(&cell));
    cell.hotcell(&["memory", "forget", "2"]).ok();
    assert!(holds_no_vector(&cell));
    cell.configure(&config);
    drop(held);
    cell.hotcell(&["memory", "rollback"]).ok();
    wait_until("it is back", || recalled(&cell, "pet") == [PET]);
}

#[test]
fn another_models_vectors_are_never_compared_and_are_made_again() {
    let cell = with_two_entries();
    let held = hold_vectors(&cell);
    choose_model(&cell, "other", &["beagle dog", "skoda limousine"]);
    cell.hotcell(&["setup", "recall"]).ok();
    assert_eq!(recalled(&cell, "dog"), NOTHING);
    drop(held);
    embed(&cell);
    assert_eq!(recalled(&cell, "dog"), [PET]);
}

#[test]
fn an_entry_does_not_inherit_the_vector_of_a_lost_one() {
    let cell = with_two_entries();
    let held = hold_vectors(&cell);
    database(&cell)
        .execute_batch("DELETE FROM entries")
        .unwrap();
    remember(&cell, "The kettle is broken", &[]);
    assert_eq!(recalled(&cell, "vehicle"), NOTHING);
    drop(held);
    cell.hotcell(&["memory", "forget", "1"]).ok();
    embed(&cell);
    assert!(holds_no_vector(&cell));
}

#[test]
fn vectors_that_are_cut_short_are_made_again() {
    let cell = with_two_entries();
    for file in vector_files(&cell) {
        let held = hold_vectors(&cell);
        let content = fs::read(&file).unwrap();
        fs::write(&file, &content[..content.len() - 1]).unwrap();
        assert_eq!(recalled(&cell, "beagle"), [PET]);
        drop(held);
        embed(&cell);
        assert_eq!(fs::read(&file).unwrap(), content);
    }
}

#[test]
fn a_damaged_or_unfit_model_is_named_and_stops_no_turn() {
    let (cell, _hub) = with_hub();
    cell.hotcell(&["setup", "recall"]).ok();
    remember(&cell, CAR, &[]);
    let prepared = format!("cache/models/{DEFAULT_MODEL}/embedder-v1.bin");
    let mut content = fs::read(cell.home.join(&prepared)).unwrap();
    content[9] ^= 1;
    cell.write(cell.home.join(prepared), content);
    cell.hotcell(&["memory", "search", "Skoda"])
        .prints(CAR)
        .notes("run `hotcell setup recall`");
    cell.hotcell(&["setup", "recall"]).ok();
    embed(&cell);
    assert_eq!(recalled(&cell, "vehicle"), [CAR]);

    let cell = with_two_entries();
    cell.write(
        cell.outside.join("tiny/config.json"),
        r#"{"model_type": "llama"}"#,
    );
    cell.run(&model(|_, _| None), "Who drives?", &[])
        .ok()
        .notes("by words alone")
        .notes("Recalled memory 1");
    cell.hotcell(&["setup", "recall"])
        .exits(2)
        .notes("recall takes bert and xlm-roberta");
}

#[test]
fn chat_offers_the_model_once_when_there_are_enough_entries() {
    let (cell, hub) = with_hub();
    let model = model(|_, _| None);
    let says_nothing_of_it = || {
        let mut chat = cell.chat(&model, &[]);
        assert!(!chat.prompt().contains("meaning"));
        assert_eq!(chat.finish(), 0);
    };
    import(&cell, (0..49).map(|number| format!("Entry {number}")));
    says_nothing_of_it();
    remember(&cell, CAR, &[]);
    let mut chat = cell.chat(&model, &[]);
    assert!(chat.answer('n').contains("by meaning"));
    assert_eq!(chat.finish(), 0);
    says_nothing_of_it();
    assert!(hub.requests().is_empty());

    fs::remove_file(cell.home.join("data/offered-recall")).unwrap();
    let mut chat = cell.chat(&model, &[]);
    chat.answer('y');
    chat.expect("now goes by meaning");
    embed(&cell);
    assert!(chat.say("Which vehicle?").contains("Recalled memory 50"));
    assert_eq!(chat.finish(), 0);
}

#[test]
#[ignore = "needs a 230 MB download from the Hugging Face hub"]
fn the_default_model_finds_a_fact_with_no_shared_word_in_three_languages() {
    let cell = Cell::online();
    cell.hotcell(&["setup", "recall"]).ok();
    let cases = [
        ("The user drives a blue Skoda", "What car do I have?"),
        (
            "Die Miete beträgt 900 Euro",
            "Was zahle ich für die Wohnung?",
        ),
        ("사용자의 어머니는 부산에 사신다", "엄마 집이 어디지?"),
    ];
    import(&cell, cases.iter().map(|case| case.0.to_owned()));
    embed(&cell);
    for (fact, question) in cases {
        assert_eq!(recalled(&cell, question).first().unwrap(), fact);
    }
    for unrelated in [
        "Explain how tides work",
        "Wer schrieb den Faust?",
        "화성은 왜 붉어?",
    ] {
        assert_eq!(recalled(&cell, unrelated), NOTHING, "{unrelated}");
    }
}

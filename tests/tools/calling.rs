use serde_json::{Value, json};

use super::components::*;
use crate::support::cell::{Called, Cell, Ran};
use crate::support::fixture::fixture;
use crate::support::model::{Reply, ScriptedModel};

fn call(cell: &Cell, tool: &str, arguments: Value, flags: &[&str]) -> Called {
    cell.call(
        tool,
        arguments,
        &[&["--component", &ordinary()], flags].concat(),
    )
}

fn everything() -> Value {
    json!({
        "yes": true,
        "unsigned": u64::MAX,
        "signed": i64::MIN,
        "ratio": 0.1,
        "letter": "🦀",
        "items": [{"full_name": "a\u{0}b", "count": 255}],
        "colour": "dark-blue",
        "access": ["read", "write-back"],
        "figures": [{"tag": "dot"}, {"tag": "circle", "val": 0.1}, {"tag": "sides", "val": [3, "x"]}],
        "maybe": {"_some": null},
        "outcome": {"tag": "err", "val": "no"},
    })
}

#[test]
fn every_type_goes_through_a_component_and_comes_back_exactly() {
    let called = call(&Cell::new(), "echo", json!({"value": everything()}), &[]);
    called.ok();
    assert_eq!(called.output, everything());
}

#[test]
fn a_wrong_argument_names_its_path_and_what_was_expected() {
    let (cell, component) = (Cell::new(), ordinary());
    for (pointer, wrong, message) in [
        (
            "/items/0/count",
            json!(256),
            "`value.items[0].count`: expected an integer from 0 to 255, got 256",
        ),
        (
            "/unsigned",
            json!(-1),
            "`value.unsigned`: expected an integer from 0 to 18446744073709551615",
        ),
        (
            "/signed",
            json!(1e18),
            "`value.signed`: expected an integer",
        ),
        ("/signed", json!(1.5), "`value.signed`: expected an integer"),
        (
            "/letter",
            json!("ab"),
            "`value.letter`: expected a string of one character",
        ),
        (
            "/colour",
            json!("green"),
            r#"`value.colour`: expected one of "red", "dark-blue""#,
        ),
        ("/access/1", json!(1), "`value.access[1]`: expected one of"),
        (
            "/figures/1/val",
            json!(1e39),
            "`value.figures[1].val`: expected a number that fits",
        ),
        (
            "/figures/2/val",
            json!([3]),
            "`value.figures[2].val`: expected a list of 2 items",
        ),
        (
            "/figures/0",
            json!({"tag": "circle"}),
            "`value.figures[0].val`: it is missing",
        ),
        (
            "/items/0",
            json!({"count": 1}),
            "`value.items[0].full_name`: it is missing; expected a string",
        ),
        (
            "/items/0",
            json!({"size": 1}),
            "`value.items[0].size`: there is no such name; expected full_name, count",
        ),
        (
            "/items/0",
            json!({"full-name": "", "full_name": ""}),
            "`value.items[0].full_name`: it is given twice",
        ),
    ] {
        let mut value = everything();
        *value.pointer_mut(pointer).unwrap() = wrong;
        let arguments = json!({"value": value}).to_string();
        cell.hotcell(&["call", "--component", &component, "echo", &arguments])
            .exits(2)
            .notes(message);
    }
}

#[test]
fn a_top_level_result_sets_the_status_and_logging_leaves_the_value_alone() {
    let cell = Cell::new();
    assert_eq!(call(&cell, "halve", json!({"number": -8}), &[]).ok(), "-4");
    let odd = call(&cell, "halve", json!({"number": 3}), &[]);
    odd.is("error");
    assert_eq!(
        (odd.code, odd.output),
        (1, json!({"full_name": "odd", "count": 1}))
    );
    let plain = cell.hotcell(&[
        "call",
        "--component",
        &ordinary(),
        "halve",
        r#"{"number": 4.0}"#,
    ]);
    assert_eq!(plain.ok().notes("halving 4").stdout, "2\n");
}

#[test]
fn a_component_has_only_what_the_flags_grant() {
    let cell = Cell::new();
    let note = json!({"path": cell.write("note.txt", "hello")});
    call(&cell, "read-file", note.clone(), &[]).is("denied");
    assert_eq!(
        call(&cell, "read-file", note, &["--allow-read", "."]).ok(),
        "hello"
    );
}

#[test]
fn variables_are_served_as_wasi_config_too() {
    let cell = Cell::new().with_env("REGION", "the host's");
    let region = |flags| call(&cell, "setting", json!({"key": "REGION"}), flags).output;
    assert_eq!(region(&["--env", "REGION=eu"]), json!(["eu", "eu"]));
    assert_eq!(region(&[]), json!([null, null]));
}

#[test]
fn an_export_that_cannot_be_a_tool_is_skipped_with_the_reason() {
    let cell = Cell::new();
    let entry = audit(&cell, &ordinary());
    let mut tools = each(&entry["tools"], "name");
    tools.sort();
    assert_eq!(
        tools,
        [
            "echo",
            "halve",
            "probe",
            "read_file",
            "reserve",
            "save",
            "setting"
        ]
    );
    assert_eq!(entry["skipped"].as_array().unwrap().len(), 2);
    cell.hotcell(&["call", "--component", &ordinary(), "restart"])
        .exits(2)
        .notes("the resource `counter`");

    cell.write(
        "s.wit",
        world(&[
            "export tail: func() -> stream<u8>;",
            "export later: async func();",
            GREET,
        ]),
    );
    cell.hotcell(&["audit", "s.wit"])
        .ok()
        .prints("tail is skipped: it uses a stream")
        .prints("later is skipped: it is async");
}

#[test]
fn a_schema_has_the_types_and_comments_of_the_wit() {
    let entry = audit(&Cell::new(), &source("tests/guests/ordinary"));
    let echo = entry["tools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["name"] == "echo")
        .unwrap();
    assert_eq!(echo["description"], "Returns its argument.");
    let value = &echo["input_schema"]["properties"]["value"];
    assert_eq!(value["description"], "One of every type.");
    assert!(
        !value["required"]
            .as_array()
            .unwrap()
            .contains(&json!("maybe"))
    );
    assert_eq!(
        value["properties"]["items"]["items"],
        json!({
            "type": "object",
            "properties": {
                "full_name": {"type": "string", "description": "What it is called."},
                "count": {"type": "integer", "minimum": 0, "maximum": 255},
            },
            "required": ["full_name", "count"],
            "additionalProperties": false,
        })
    );
    assert_eq!(
        value["properties"]["colour"],
        json!({"type": "string", "enum": ["red", "dark-blue"], "description": "dark-blue: Nearly black."})
    );
}

#[test]
fn names_are_valid_for_every_provider_and_never_the_same() {
    let cell = Cell::new();
    let long = "very-long-".repeat(7);
    let (first, second) = (
        format!("export {long}a: func();"),
        format!("export {long}b: func();"),
    );
    let interfaces =
        "export one: interface { get-URL: func(); }\nexport two: interface { get-URL: func(); }";
    cell.write("names.wit", world(&[&first, &second, interfaces]));
    let entry = audit(&cell, "names.wit");
    let names = each(&entry["tools"], "name");
    assert_eq!(names[2..], ["get_url", "two_get_url"]);
    assert_ne!(names[0], names[1]);
    let valid = regex::Regex::new("^[a-z_][a-z0-9_]{0,63}$").unwrap();
    assert!(names.iter().all(|name| valid.is_match(name)), "{names:?}");
}

#[test]
fn a_wasi_command_takes_arguments_and_stdin() {
    let (cell, shout) = (Cell::new(), fixture("shout"));
    let flags = ["--component", text(&shout)];
    let called = cell.call(
        "shout",
        json!({"args": ["a b", "c"], "stdin": "hé"}),
        &flags,
    );
    called.ok();
    assert_eq!(
        called.output,
        json!({"stdout": "HÉ", "stderr": "shout|a b|c", "exit_status": 0})
    );
    let failed = cell.call("run", json!({"args": ["fail"]}), &flags);
    failed.is("error");
    assert_eq!(failed.output["exit_status"], 1);
}

#[test]
fn a_preview_1_module_is_a_tool_too() {
    let cell = Cell::new();
    cell.write("7 Cat.v2.wasm", preview_1_module(&[]));
    install(&cell, "7 Cat.v2.wasm", &[]);
    let called = cell.call("_7_cat_v2", json!({"stdin": "purr"}), &[]);
    called.is("error");
    assert_eq!(
        called.output,
        json!({"stdout": "purr", "stderr": "", "exit_status": 7})
    );
}

#[test]
fn a_preview_1_heap_may_take_all_the_memory_that_it_sees_until_growing_fails() {
    let cell = Cell::new();
    cell.write("heap.wasm", heap_filling_module());
    let called = cell.call("heap", json!({}), &["--component", "heap.wasm"]);
    assert_eq!(called.output["exit_status"], 4, "{called:?}");
}

#[test]
fn a_model_calls_an_installed_tool_and_is_told_how_to_correct_a_call() {
    let cell = Cell::new();
    install(
        &cell,
        &ordinary(),
        &["--wit", &source("tests/guests/ordinary/wit")],
    );
    let model = ScriptedModel::new([
        Reply::call("halve", json!({"number": "ten"})),
        Reply::call("halve", json!({"number": 10})),
        Reply::text("five"),
    ]);
    cell.run(&model, "halve ten", &[]).ok();
    let requests = model.requests();
    assert!(requests[0].offers("halve") && requests[0].raw.contains("Halves an even number."));
    assert!(
        requests[1]
            .last_result()
            .contains("wrong argument `number`: expected an integer")
    );
    assert!(requests[2].last_result().contains("halving 10\n5\n"));
}

#[test]
#[ignore = "needs Go"]
fn a_plain_go_module_can_grow_its_heap() {
    let cell = Cell::new();
    let program = r#"package main

import "os"

var kept [][]byte

func main() {
	for i := 0; i < 3000; i++ {
		block := make([]byte, 10000)
		for at := range block {
			block[at] = 1
		}
		kept = append(kept, block)
	}
	os.Stdout.WriteString("grown")
	os.Exit(3)
}
"#;
    let mut go = std::process::Command::new("go");
    go.args(["build", "-o"])
        .arg(cell.path("grow.wasm"))
        .arg(cell.write("grow.go", program));
    Ran::of(
        go.env("GOOS", "wasip1")
            .env("GOARCH", "wasm")
            .env("CGO_ENABLED", "0"),
    )
    .ok();
    let called = cell.call("grow", json!({}), &["--component", "grow.wasm"]);
    assert_eq!(
        called.output,
        json!({"stdout": "grown", "stderr": "", "exit_status": 3})
    );
}

#[test]
fn an_unknown_import_that_uses_a_wasi_resource_still_links() {
    let cell = Cell::new();
    let unknown = "import db: interface {
        use wasi:io/streams@0.2.12.{input-stream};
        resource rows;
        query: func(sql: borrow<input-stream>) -> rows;
    }";
    cell.write("tool.wasm", component(&[unknown, GREET]));
    let called = cell.call("greet", json!({"name": ""}), &["--component", "tool.wasm"]);
    // It ran: the function of a test's component only traps.
    assert!(called.is("trap").contains("unreachable"));
}

#[test]
fn an_unknown_import_does_not_hide_an_earlier_wasi() {
    use wasm_encoder::{
        ComponentImportSection, ComponentSection, ComponentTypeRef, ComponentTypeSection,
        ComponentValType,
    };
    let mut wasm = std::fs::read(fixture("shout")).unwrap();
    let known = wasmparser::Validator::new().validate_all(&wasm).unwrap();
    let (mut types, mut imports) = (ComponentTypeSection::new(), ComponentImportSection::new());
    let none: [(&str, ComponentValType); 0] = [];
    types.function().params(none).result(None);
    imports.import(
        "launch",
        ComponentTypeRef::Func(known.as_ref().component_type_count()),
    );
    types.append_to_component(&mut wasm);
    imports.append_to_component(&mut wasm);
    let cell = Cell::new();
    cell.write("shout.wasm", wasm);
    let called = cell.call(
        "shout",
        json!({"stdin": "hi"}),
        &["--component", "shout.wasm"],
    );
    assert_eq!(called.output["stdout"], "HI", "{called:?}");
}

use super::Runtime::JavaScript;
use super::assert_has;
use crate::support::cell::Cell;

#[test]
fn an_uncaught_error_names_its_line() {
    let code = "function parse() {\n  throw new RangeError('too far');\n}\nparse();";
    let text = JavaScript.run(&Cell::new(), code).is("error");
    assert_has(&text, "RangeError: too far\n    at parse (");
    assert_has(&text, "script.js:2:");
}

#[test]
fn an_error_that_comes_later_fails_the_script() {
    for code in [
        "(async () => { await null; throw new Error('late'); })()",
        "setTimeout(() => { throw new Error('late'); }, 1)",
        "await null; throw new Error('late');",
    ] {
        assert_has(
            &JavaScript.run(&Cell::new(), code).is("error"),
            "Error: late",
        );
    }
    let text = JavaScript
        .run(&Cell::new(), "await new Promise(() => {})")
        .is("error");
    assert_has(&text, "unsettled top-level await");
}

#[test]
fn a_script_runs_as_a_module_only_if_it_must() {
    for code in [
        "await (async () => console.log(1))()",
        "for await (const n of [1]) console.log(n)",
        "(async () => { sloppy = await (1); console.log(sloppy); })()",
        "if (require.main === module) console.log(1)",
    ] {
        assert_eq!(
            JavaScript.run(&Cell::new(), code).ok(),
            "1\nexit status 0",
            "{code}"
        );
    }
}

#[test]
fn endless_recursion_is_an_error() {
    let text = JavaScript
        .run(&Cell::new(), "const f = () => f(); f()")
        .is("error");
    assert_has(&text, "recursi");
}

#[test]
fn a_missing_package_gets_a_plain_message() {
    for code in [
        "require('lodash')",
        "import axios from 'axios'",
        "require('node:https')",
    ] {
        let text = JavaScript.run(&Cell::new(), code).is("error");
        assert_has(&text, "Packages cannot be installed in this sandbox");
    }
}

#[test]
fn a_package_in_node_modules_is_found_by_its_manifest() {
    let cell = Cell::new();
    let manifest = r#"{"exports": {".": {"import": "./new.mjs", "require": "./old.js"}}}"#;
    cell.write("node_modules/pad/package.json", manifest);
    cell.write("node_modules/pad/new.mjs", "export default 'imported';");
    cell.write(
        "node_modules/pad/old.js",
        "module.exports = require('inner');",
    );
    cell.write(
        "node_modules/inner/index.js",
        "module.exports = 'required';",
    );
    let code = "import pad from 'pad'; console.log(pad, require('pad'));";
    assert_eq!(
        JavaScript.run(&cell, code).ok(),
        "imported required\nexit status 0"
    );
}

#[test]
fn writing_data_of_the_wrong_type_leaves_the_file_alone() {
    let cell = Cell::new();
    cell.write("data.json", "{}");
    let code = "require('fs').writeFileSync('data.json', { a: 1 })";
    assert_has(&JavaScript.run(&cell, code).is("error"), "must be a string");
    assert_eq!(cell.read("data.json"), "{}");
}

#[test]
fn a_character_split_between_chunks_is_read_whole() {
    let cell = Cell::new();
    cell.write("text.txt", "aé日😀\r\nb");
    let code = "const input = require('fs').createReadStream('text.txt', { highWaterMark: 1 });
        for await (const line of require('readline').createInterface({ input })) console.log(line);";
    assert_eq!(JavaScript.run(&cell, code).ok(), "aé日😀\nb\nexit status 0");
}

#[test]
fn another_locale_is_refused_rather_than_shown_in_english() {
    let code = "console.log((1234.5).toLocaleString('de-DE'))";
    assert_has(
        &JavaScript.run(&Cell::new(), code).is("error"),
        "Locale de-DE is not available",
    );
}

#[test]
fn colours_can_be_stripped_from_text() {
    let code =
        r"console.log(require('util').stripVTControlCharacters('a\x1b[1;31mb\x1b[0mc').length)";
    assert_eq!(JavaScript.run(&Cell::new(), code).ok(), "3\nexit status 0");
}

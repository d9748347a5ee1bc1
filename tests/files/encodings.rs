//! Text that is not UTF-8, and names that only look the same.

use std::fs;

use serde_json::{Value, json};

use super::{assert_says, utf16};
use crate::support::cell::{Called, Cell};

/// `# 表示` and `dir = a\b` in Shift-JIS. The second byte of 表 is that of a backslash.
const SHIFT_JIS: &[u8] = b"# \x95\x5c\x8e\xa6\ndir = a\\b\n";
/// `café, 3 €` in Windows-1252.
const WESTERN: &[u8] = b"caf\xe9, 3 \x80\n";

/// The call, and the file after it.
fn call(tool: &str, before: &[u8], mut arguments: Value) -> (Called, Vec<u8>) {
    let cell = Cell::new();
    let file = cell.write("file", before);
    arguments["path"] = "file".into();
    (cell.call(tool, arguments, &[]), fs::read(file).unwrap())
}

#[test]
fn a_named_encoding_is_read_searched_edited_and_written() {
    let done = |tool, mut arguments: Value| {
        arguments["encoding"] = "Shift_JIS".into();
        let (called, after) = call(tool, SHIFT_JIS, arguments);
        (called.ok(), after)
    };
    assert_eq!(done("read_file", json!({})).0, "# 表示\ndir = a\\b\n");
    assert_eq!(
        done("search", json!({"pattern": "表"})).0,
        "file:1:# 表示\n"
    );
    let edit = json!({"old": "\\", "new": "°", "all": true});
    assert_eq!(
        done("edit_file", edit).1,
        b"# \x95\x5c\x8e\xa6\ndir = a\x81\x8bb\n"
    );
    assert_eq!(done("write_file", json!({"content": "表"})).1, b"\x95\x5c");
}

#[test]
fn without_the_encoding_each_tool_asks_for_it_and_none_guesses() {
    for (tool, before, arguments) in [
        ("read_file", WESTERN, json!({})),
        ("search", WESTERN, json!({"pattern": "café"})),
        ("edit_file", WESTERN, json!({"old": "café", "new": "tea"})),
        ("edit_file", SHIFT_JIS, json!({"old": "dir", "new": "°"})),
        (
            "edit_file",
            SHIFT_JIS,
            json!({"old": "\\", "new": "/", "all": true}),
        ),
    ] {
        let (called, after) = call(tool, before, arguments);
        assert_says(&called.text, "Give its `encoding`");
        assert!(!called.text.contains("café"), "{called:?}");
        assert_eq!(after, before);
    }
}

#[test]
fn a_change_that_the_encoding_cannot_hold_changes_nothing() {
    // The same character as 0xFA40, which is how it would be saved.
    let second_spelling = b"a \xee\xef";
    for (before, encoding, new, cause) in [
        (WESTERN, "latin1", "日", "windows-1252 has no `日`"),
        (WESTERN, "utf-8", "b", "not valid UTF-8"),
        (WESTERN, "klingon", "b", "not a known encoding"),
        (second_spelling, "sjis", "b", "bytes outside the edit"),
    ] {
        let (called, after) = call(
            "edit_file",
            before,
            json!({"old": "a", "new": new, "encoding": encoding}),
        );
        assert_says(&called.is("error"), cause);
        assert_eq!(after, before);
    }
    let (called, after) = call(
        "write_file",
        WESTERN,
        json!({"content": "日", "encoding": "cp1252"}),
    );
    assert_says(&called.is("error"), "has no `日`");
    assert_eq!(after, WESTERN);
}

#[test]
fn a_rewrite_keeps_the_byte_order_mark_unless_an_encoding_is_named() {
    let rewritten = |before: &[u8], encoding: &str| {
        call(
            "write_file",
            before,
            json!({"content": "ü", "encoding": encoding}),
        )
        .1
    };
    assert_eq!(
        rewritten("\u{feff}a".as_bytes(), ""),
        "\u{feff}ü".as_bytes()
    );
    assert_eq!(rewritten("\u{feff}a".as_bytes(), "utf-8"), "ü".as_bytes());
    assert_eq!(
        rewritten(&utf16("a", u16::to_be_bytes), ""),
        utf16("ü", u16::to_be_bytes)
    );
    assert_eq!(rewritten(b"a", "utf-16le"), utf16("ü", u16::to_le_bytes));
}

#[test]
fn a_name_that_only_looks_the_same_is_read_but_never_changed() {
    for (real, typed, spelled) in [
        (
            "At 9.41\u{202f}AM.txt",
            "At 9.41 AM.txt",
            r"At 9.41\u202fAM.txt",
        ),
        (
            "re\u{301}sume\u{301}/cv",
            "résumé/cv",
            r"re\u0301sume\u0301/cv",
        ),
        ("Ada’s", "Ada's", r"Ada\u2019s"),
    ] {
        let cell = Cell::new();
        let file = cell.write(real, "content");
        // macOS takes both forms of an accent for one name.
        if cell.path(typed).exists() {
            continue;
        }
        assert_eq!(
            cell.call("read_file", json!({"path": typed}), &[]).ok(),
            format!("content\n[The file's exact path is \"{spelled}\".]\n")
        );
        let deleted = cell.call("delete_file", json!({"path": typed}), &[]);
        assert_says(&deleted.is("error"), spelled);
        assert!(file.exists());
    }
}

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{assert_says, utf16};
use crate::support::cell::{Called, Cell};

fn edit(before: &[u8], old: &str, new: &str, all: bool) -> (Called, Vec<u8>) {
    let cell = Cell::new();
    let file = cell.write("file", before);
    let arguments = json!({"path": "file", "old": old, "new": new, "all": all});
    (
        cell.call("edit_file", arguments, &[]),
        fs::read(file).unwrap(),
    )
}

#[track_caller]
fn assert_edits(before: impl AsRef<[u8]>, old: &str, new: &str, wanted: impl AsRef<[u8]>) {
    let (called, after) = edit(before.as_ref(), old, new, false);
    called.ok();
    assert_eq!(
        after.escape_ascii().to_string(),
        wanted.as_ref().escape_ascii().to_string()
    );
}

#[track_caller]
fn assert_refuses(before: impl AsRef<[u8]>, old: &str, new: &str, cause: &str) {
    let (called, after) = edit(before.as_ref(), old, new, false);
    assert_says(&called.is("error"), cause);
    assert_eq!(after, before.as_ref());
}

#[test]
fn text_is_replaced_inserted_and_removed_literally() {
    assert_edits("a(.*)\nb", "(.*)", "$0\\1", "a$0\\1\nb");
    assert_edits("é\né è\n", "é è", "é ê è", "é\né ê è\n");
    assert_edits("keep\ndrop\n", "drop\n", "", "keep\n");
    assert_edits("aa", "aa", "aaa", "aaa");
}

#[test]
fn in_a_crlf_file_a_newline_stands_for_its_line_end() {
    assert_edits("a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n");
    assert_edits("a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n");
    assert_edits("a\r\nb", "b", "b\nc", "a\r\nb\r\nc");
    assert_edits("a\r\nb\r\nc\r\n", "\nb", "", "a\r\nc\r\n");
}

#[test]
fn mixed_line_ends_each_stay_as_they_were() {
    assert_edits(
        "a\r\nb\nc\r\nd\n",
        "a\nb\nc\nd",
        "a\nB\nc\nd",
        "a\r\nB\nc\r\nd\n",
    );
    assert_edits("a\r\nb\nc\r\n", "b", "b\nnew", "a\r\nb\nnew\nc\r\n");
}

#[test]
fn the_encoding_and_its_mark_are_kept() {
    assert_edits("\u{feff}a\n", "a", "b", "\u{feff}b\n");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_edits(
            utf16("🚀\r\na\r\n", order),
            "\na",
            "\né\nb",
            utf16("🚀\r\né\r\nb\r\n", order),
        );
    }
    assert_refuses(b"\xff\xfea\0b", "a", "b", "not valid UTF-16");
}

#[test]
fn an_ascii_edit_in_another_encoding_keeps_every_other_byte() {
    assert_edits(
        b"caf\xe9 \x81\xff = 1\r\n",
        "= 1",
        "= 2",
        b"caf\xe9 \x81\xff = 2\r\n",
    );
    assert_refuses(b"caf\xe9\n", "caf\u{fffd}", "tea", "not UTF-8");
}

#[test]
fn missing_or_repeated_text_changes_nothing() {
    assert_refuses("a\n", "b", "c", "`old` was not found");
    assert_refuses(
        "x\n\tlet a =  1;\n",
        "    let a = 1;",
        "",
        "line 2 is like its first line",
    );
    assert_refuses("x\nSo it’s “rye”.", "it's \"rye\"", "", "line 2 is like");
    assert_refuses("a\nb\na\n", "a", "c", "matches 2 times (lines 1, 3)");
    assert_refuses("a\r\nb\r\na\nb\n", "a\nb", "c", "not unique");
    assert_refuses("aaa", "aa", "b", "not unique");
    assert_refuses("a", "", "b", "`old` is empty");
    assert_refuses("a", "a", "a", "are the same");
    assert_refuses("a\0", "a", "b", "binary");
}

#[test]
fn all_replaces_every_match() {
    let (called, after) = edit(b"x\r\na a\r\na\r\n", "a", "a\nb", true);
    assert_eq!(called.ok(), "Edited file in 3 places, from line 2.");
    assert_eq!(after, b"x\r\na\r\nb a\r\nb\r\na\r\nb\r\n");
}

#[test]
fn the_mode_is_kept_by_an_edit_and_by_a_write() {
    let cell = Cell::new();
    let script = cell.write("run.sh", "echo one");
    fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    cell.call(
        "edit_file",
        json!({"path": "run.sh", "old": "one", "new": "two"}),
        &[],
    )
    .ok();
    cell.call(
        "write_file",
        json!({"path": "run.sh", "content": "true"}),
        &[],
    )
    .ok();
    assert_eq!(
        fs::metadata(&script).unwrap().permissions().mode() & 0o777,
        0o750
    );
}

#[test]
fn a_file_that_is_missing_or_too_large_is_refused() {
    let cell = Cell::new();
    File::create(cell.path("large"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    for (path, cause) in [("large", "larger than 64 MiB"), ("missing", "no such file")] {
        let called = cell.call(
            "edit_file",
            json!({"path": path, "old": "a", "new": "b"}),
            &[],
        );
        assert_says(&called.is("error"), cause);
    }
    assert!(!cell.path("missing").exists());
}

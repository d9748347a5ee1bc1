use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use regex::Regex;
use serde_json::{Value, json};

use super::{SHOWN_BYTES, assert_says, utf16};
use crate::support::cell::{Called, Cell};

fn read(content: impl AsRef<[u8]>, mut arguments: Value) -> Called {
    let cell = Cell::new();
    cell.write("file", content);
    arguments["path"] = "file".into();
    cell.call("read_file", arguments, &[])
}

/// Follows each closing note as a model would, and joins the pages.
fn read_by_pages(content: impl AsRef<[u8]>) -> String {
    let cell = Cell::new();
    cell.write("file", content);
    let note = Regex::new(r"\[[^\[]*Go on with offset=(\d+)(?:, column=(\d+))?\.\]\n$").unwrap();
    let mut arguments = json!({"path": "file"});
    let mut whole = String::new();
    loop {
        let page = cell.call("read_file", arguments, &[]).ok();
        assert!(page.len() < SHOWN_BYTES);
        let Some(found) = note.captures(&page) else {
            return whole + &page;
        };
        let number = |group| {
            found
                .get(group)
                .map(|it| it.as_str().parse::<u64>().unwrap())
        };
        let own_line_end = usize::from(number(2).is_some());
        whole += &page[..found.get_match().start() - own_line_end];
        arguments = json!({"path": "file", "offset": number(1), "column": number(2)});
    }
}

#[test]
fn a_short_file_comes_back_as_it_is() {
    for text in ["one\ntwo\n", "no line end", "a\r\nb\r\n", "\n", "배포 🚀\n"] {
        assert_eq!(read(text, json!({})).ok(), text);
    }
    assert_eq!(read("", json!({})).ok(), "[The file is empty.]\n");
}

#[test]
fn offset_and_limit_choose_lines() {
    let lines = |arguments| read("a\nb\nc\nd", arguments).ok();
    assert_eq!(
        lines(json!({"offset": 2, "limit": 2})),
        "b\nc\n[Lines 2-3 of 4. Go on with offset=4.]\n"
    );
    assert_eq!(lines(json!({"offset": 3, "limit": 2})), "c\nd");
    assert_eq!(lines(json!({"offset": 0, "limit": u64::MAX})), "a\nb\nc\nd");
    assert_eq!(lines(json!({"offset": "3", "limit": 0})), "c\nd");
    assert_eq!(read("a\nb\n", json!({"limit": 2})).ok(), "a\nb\n");
}

#[test]
fn a_place_outside_the_file_is_an_error_that_says_why() {
    for (arguments, cause) in [
        (json!({"offset": 3}), "it has 2 lines"),
        (json!({"offset": u64::MAX}), "it has 2 lines"),
        (json!({"column": 4}), "past the end of line 1"),
    ] {
        assert_says(&read("ab\ncd\n", arguments).is("error"), cause);
    }
}

#[test]
fn pages_join_up_to_the_whole_file() {
    let lines: String = (0..9000).map(|n| format!("línea {n}\r\n")).collect();
    assert_eq!(read_by_pages(&lines), lines);
    assert_eq!(read_by_pages(utf16(&lines, u16::to_le_bytes)), lines);
}

#[test]
fn a_line_longer_than_a_page_is_paged_between_characters() {
    let text = format!("short\nx{}\nlast\n", "🚀".repeat(20_000));
    assert_eq!(read_by_pages(&text), text);
}

#[test]
fn a_file_larger_than_the_memory_limit_is_paged() {
    let cell = Cell::new();
    cell.configure("[limits]\nmemory_mib = 16");
    let mut file = File::create(cell.path("log")).unwrap();
    file.write_all("entry\n".repeat(2000).as_bytes()).unwrap();
    file.seek(SeekFrom::Start(100 << 20)).unwrap();
    file.write_all(b"\nthe end\n").unwrap();
    let first = cell
        .call("read_file", json!({"path": "log", "limit": 1}), &[])
        .ok();
    assert_eq!(
        first,
        "entry\n[Lines 1-1 of a file of 104857609 bytes. Go on with offset=2.]\n"
    );
    let last = cell.call("read_file", json!({"path": "log", "offset": 2002}), &[]);
    assert_eq!(last.ok(), "the end\n");
}

#[test]
fn a_byte_order_mark_chooses_the_encoding_and_is_not_shown() {
    let text = "café 🚀\r\nsecond\r\n";
    let utf8 = format!("\u{feff}{text}").into_bytes();
    for bytes in [
        utf8,
        utf16(text, u16::to_le_bytes),
        utf16(text, u16::to_be_bytes),
    ] {
        assert_eq!(read(bytes, json!({})).ok(), text);
    }
}

#[test]
fn bytes_that_are_not_utf8_are_pointed_out_and_still_fit_a_page() {
    let page = read(b"caf\xe9 au lait\n", json!({})).ok();
    assert!(
        page.starts_with("caf\u{fffd} au lait\n[The file is not UTF-8"),
        "{page}"
    );
    assert_eq!(
        read_by_pages([0xE9; 25_000])
            .matches("\u{fffd}\u{fffd}")
            .count(),
        12_500
    );
}

#[test]
fn a_binary_file_is_named_and_not_dumped() {
    for (bytes, named) in [
        (&b"\x1f\x8b\x08\0\0"[..], "application/gzip, 5 bytes"),
        (b"words\0words", "application/octet-stream, 11 bytes"),
    ] {
        assert_eq!(
            read(bytes, json!({})).ok(),
            format!("[A binary file, not shown: {named}.]\n")
        );
    }
}

#[test]
fn paths_may_be_relative_or_absolute() {
    let cell = Cell::new();
    let absolute = cell.write("my docs/é.txt", "found");
    for path in [
        "./my docs/é.txt",
        "my docs/../my docs//é.txt",
        absolute.to_str().unwrap(),
    ] {
        assert_eq!(
            cell.call("read_file", json!({"path": path}), &[]).ok(),
            "found"
        );
    }
}

#[test]
fn a_path_that_is_no_file_is_explained() {
    let cell = Cell::new();
    cell.write("src/a.txt", "");
    for (path, cause) in [
        (
            "missing.txt",
            "cannot read missing.txt: there is no such file",
        ),
        ("src", "it is a folder; use list_files"),
        ("src/a.txt/b", "part of the path is a file"),
        ("~/notes", "`~` is not expanded"),
        ("", "the path is empty"),
    ] {
        assert_says(
            &cell
                .call("read_file", json!({"path": path}), &[])
                .is("error"),
            cause,
        );
    }
}

#[test]
fn a_path_that_the_system_cannot_follow_is_explained() {
    let cell = Cell::new();
    cell.write("file", "text");
    std::os::unix::fs::symlink("loop", cell.path("loop")).unwrap();
    for (path, cause) in [
        ("loop", "its symbolic links form a loop"),
        ("file/below", "part of the path is a file"),
        (&"n".repeat(300), "the name is too long"),
        ("a\0b", "it is not a valid path"),
    ] {
        let arguments = json!({ "path": path }).to_string();
        assert_says(
            &cell.hotcell(&["call", "read_file", &arguments]).stderr,
            cause,
        );
    }
}

#[test]
fn the_last_byte_is_read_whichever_side_of_a_buffer_it_falls() {
    for size in [1023, 1024, 1025, 65_535, 65_536, 65_537, 131_072] {
        let content = format!("{}\nz", "x".repeat(size - 2));
        assert_eq!(read(content, json!({"offset": 2})).ok(), "z", "{size}");
    }
}

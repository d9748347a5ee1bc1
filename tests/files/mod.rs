//! The built-in file tools.

mod change;
mod edit;
mod encodings;
mod find;
mod read;

use std::io::{Seek, Write};
use std::process::Command;

/// What a model is shown of a result.
const SHOWN_BYTES: usize = 32 << 10;

/// With a byte-order mark.
fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes_of)
        .collect()
}

/// With a header of 10 bytes, and the checksum and the length as the last 8.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and(file.rewind()).unwrap();
    Command::new("gzip")
        .arg("-n")
        .stdin(file)
        .output()
        .unwrap()
        .stdout
}

#[track_caller]
pub fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in {text:?}");
}

//! The built-in file tools.

mod change;
mod documents;
mod edit;
mod encodings;
mod find;
mod images;
mod in_a_turn;
mod large_tree;
pub mod made;
mod read;

/// What a model is shown of a result.
const SHOWN_BYTES: usize = 32 << 10;

/// With a byte-order mark.
fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes_of)
        .collect()
}

#[track_caller]
pub fn assert_says(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in {text:?}");
}

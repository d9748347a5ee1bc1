//! The forms in which a secret's value goes out, and can come back.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::bytes::Regex;

use super::SHORTEST_KEY;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub fn percent_encoded(value: &str) -> String {
    utf8_percent_encode(value, RESERVED).to_string()
}

/// The `USER:PASSWORD` in a header of HTTP's Basic authentication, which is how git sends a token.
pub fn basic_pair(header: &str) -> Option<String> {
    let (scheme, encoded) = header.split_once(' ')?;
    let pair = scheme
        .eq_ignore_ascii_case("basic")
        .then(|| BASE64_STANDARD.decode(encoded));
    String::from_utf8(pair?.ok()?).ok()
}

/// The characters that the value alone decides, when it comes `before` bytes into a Base64 text.
fn in_base64(value: &str, before: usize) -> String {
    let encoded = BASE64_STANDARD.encode(" ".repeat(before) + value);
    let (start, end) = ((before * 8).div_ceil(6), (before + value.len()) * 8 / 6);
    encoded[start..end].to_owned()
}

/// The value as it is, as in a URL, as in JSON, and as in Base64.
pub fn spellings_of(value: &str) -> Result<Regex> {
    let json = value.replace('\\', "\\\\").replace('"', "\\\"");
    let mut spellings = vec![
        percent_encoded(value),
        json.replace('/', "\\/"),
        json,
        value.to_owned(),
    ];
    if value.len() >= SHORTEST_KEY {
        spellings.extend((0..3).map(|before| in_base64(value, before)));
    }
    // The library's error would quote the value.
    Regex::new(&Vec::from_iter(spellings.iter().map(|text| regex::escape(text))).join("|"))
        .ok()
        .context("a secret is too long")
}

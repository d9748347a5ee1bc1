//! The `encoding` parameter. Nothing is guessed.

use encoding_rs::Encoding;

/// Ends a note about a file that is not UTF-8.
pub const HOW_TO_NAME: &str = "Give its `encoding`, such as windows-1252 or shift_jis";

/// The encoding that a WHATWG label names. An empty label counts as none.
pub fn named(label: Option<String>) -> Result<Option<&'static Encoding>, String> {
    let Some(label) = label.filter(|label| !label.is_empty()) else {
        return Ok(None);
    };
    let found = Encoding::for_label_no_replacement(label.as_bytes());
    found.map(Some).ok_or_else(|| {
        format!(
            "`{label}` is not a known encoding. Use a WHATWG label, such as utf-8, utf-16le, \
             windows-1252, latin1, shift_jis, euc-kr, gbk or big5"
        )
    })
}

//! Sizes and wording of results.

/// A model is shown 32 KiB of a result. This leaves room for a closing note.
pub const PAGE_BYTES: usize = 30_000;

/// How far into some content to look for a sign that it is not text.
const SNIFFED_BYTES: usize = 8192;

/// The media type of content that is not text.
pub fn binary_kind(content: &[u8]) -> Option<&'static str> {
    let head = &content[..content.len().min(SNIFFED_BYTES)];
    (memchr::memchr(0, head).is_some() || head.starts_with(b"%PDF-"))
        .then(|| infer::get(head).map_or("application/octet-stream", |kind| kind.mime_type()))
}

/// `1 line`, `2 lines`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// At most `bytes` of the text, ending between characters.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Adds the tool's own words on a line after the content.
pub fn add_note(result: &mut String, note: &str) {
    if !result.is_empty() && !result.ends_with('\n') {
        result.push('\n');
    }
    result.push('[');
    result.push_str(note);
    result.push_str("]\n");
}

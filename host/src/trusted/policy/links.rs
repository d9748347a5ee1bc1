//! Finds the http(s) URLs in a text.

use url::Url;

pub fn urls_in(text: &str) -> impl Iterator<Item = Url> {
    text.split(|c: char| c.is_whitespace() || "<>\"`“”，。、「」（）！？".contains(c))
        // In Markdown, `[https://a](https://b)` is two.
        .flat_map(|word| word.split("]("))
        .filter_map(|word| {
            let lower = word.to_ascii_lowercase();
            let start = ["http://", "https://"]
                .iter()
                .filter_map(|scheme| lower.find(scheme))
                .min()?;
            Url::parse(trim_end(&word[start..])).ok()
        })
        .map(without_fragment)
}

/// A fragment is never sent.
pub fn without_fragment(mut url: Url) -> Url {
    url.set_fragment(None);
    url
}

/// Ends at a bracket that the URL did not open, less the sentence's closing punctuation.
fn trim_end(word: &str) -> &str {
    let mut depth = 0_usize;
    let end = word.find(|c| match c {
        '(' | '[' => {
            depth += 1;
            false
        }
        ')' | ']' if depth > 0 => {
            depth -= 1;
            false
        }
        other => other == ')' || other == ']',
    });
    word[..end.unwrap_or(word.len())]
        .trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', '*', '’'])
}

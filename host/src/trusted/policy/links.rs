//! Finds the http(s) URLs in a text, and the links that a reply vouches for.

use std::collections::HashSet;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use url::Url;

/// Links past this much of a reply, or past this many in a call, need a yes.
const PAGE_BYTES: usize = 8 << 20;
const LINKS_A_CALL: usize = 50_000;
/// The replies to a call that has sent more than this vouch for nothing.
const SENT_BYTES: usize = 64 << 10;
const LONGEST_ORIGIN: usize = 300;

static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i)(<base\s[^<>]*?)?(?:href|src)\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// The links in the replies that the host has received for one call.
#[derive(Debug, Default)]
pub struct PageLinks {
    found: HashSet<Url>,
    /// What the call has sent. A server may echo it, and an echo is the model's link, not the page's.
    sent: String,
}

impl PageLinks {
    pub fn note_sent(&mut self, bytes: &[u8]) {
        if self.sent.len() <= SENT_BYTES {
            let once = Vec::from_iter(percent_encoding::percent_decode(bytes).take(SENT_BYTES * 3));
            self.sent += &percent_encoding::percent_decode(&once).decode_utf8_lossy();
            self.sent.push(' ');
        }
    }

    pub fn note_reply(&mut self, url: &Url, body: &[u8]) {
        let text = unescape(&String::from_utf8_lossy(
            &body[..body.len().min(PAGE_BYTES)],
        ));
        let mut base = url.clone();
        let attributes = ATTRIBUTE.captures_iter(&text).filter_map(|found| {
            let link = base.join(found[2].trim_matches(['"', '\''])).ok()?;
            if found.get(1).is_some() {
                base = link.clone();
            }
            Some(without_fragment(link))
        });
        let room = LINKS_A_CALL - self.found.len();
        self.found
            .extend(attributes.chain(urls_in(&text)).take(room));
    }

    /// The links in `shown` that a reply held, and that the call had not sent in any spelling.
    pub fn vouched_in(&self, shown: &str) -> Vec<Url> {
        if self.found.is_empty() || self.sent.len() > SENT_BYTES {
            return Vec::new();
        }
        let lower = self.sent.to_lowercase();
        let starts = lower.match_indices("http").map(|(at, _)| &lower[at..]);
        let sent_hosts: HashSet<String> = starts
            .map(|rest| &rest[..rest.floor_char_boundary(LONGEST_ORIGIN)])
            .filter_map(|rest| Some(urls_in(rest).next()?.host_str()?.to_owned()))
            .collect();
        let sent = letters(&self.sent);
        let is_echo = |link: &Url| {
            link.host_str().is_none_or(|host| sent_hosts.contains(host))
                || sent.contains(&letters(&link[url::Position::BeforeHost..]))
        };
        let mut links: Vec<Url> = urls_in(shown)
            .filter(|link| self.found.contains(link))
            .collect();
        links.sort();
        links.dedup();
        links.retain(|link| !is_echo(link));
        links
    }
}

/// What is left of a URL however a server quotes it.
fn letters(text: &str) -> String {
    let decoded = percent_decode_str(text).decode_utf8_lossy().to_lowercase();
    decoded.replace(|c: char| !c.is_alphanumeric(), "")
}

/// Undoes the ways in which HTML and JSON spell a URL's punctuation.
fn unescape(text: &str) -> String {
    const SPELLINGS: [(&str, &str); 9] = [
        ("\\/", "/"),
        ("\\u0026", "&"),
        ("&#x2F;", "/"),
        ("&#x2f;", "/"),
        ("&#47;", "/"),
        ("&#x3D;", "="),
        ("&#038;", "&"),
        ("&#38;", "&"),
        ("&amp;", "&"),
    ];
    let plain = |text: String, (spelled, plain): &(&str, &str)| text.replace(spelled, plain);
    SPELLINGS.iter().fold(text.to_owned(), plain)
}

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
fn without_fragment(mut url: Url) -> Url {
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

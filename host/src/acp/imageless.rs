//! Keeps a model's Markdown from holding an image. An editor would load it unasked, and its address
//! could spell out a file.
//!
//! An image needs `![` and either `](` or a definition's `]:`. A space goes into whichever comes
//! last, which changes the meaning of hardly any code. Nothing is held back, so text still streams.

use pulldown_cmark::{Event, Parser, Tag};

/// These HTML tags load an address.
const TAGS: [&str; 8] = [
    "audio", "embed", "iframe", "image", "img", "object", "source", "video",
];
/// Each of those tags costs a parse of the whole reply, which bounds how long a reply gets one.
const PARSED_AT_MOST: usize = 64 << 10;

/// One reply, as it streams.
#[derive(Default)]
pub struct Imageless {
    sent: String,
    /// The editor may have started a new piece of Markdown here.
    last_break: usize,
    has_opener: bool,
    has_opener_in_paragraph: bool,
    has_definition: bool,
}

pub fn whole(text: &str) -> String {
    Imageless::default().push(text)
}

impl Imageless {
    /// Takes more of the reply, and gives what to send for it.
    pub fn push(&mut self, piece: &str) -> String {
        let start = self.sent.len();
        for c in piece.chars() {
            let inserted = self.insertion_before(c);
            self.sent.extend(inserted.into_iter().chain([c]));
        }
        self.sent[start..].to_owned()
    }

    /// Something other than this reply has been sent.
    pub fn note_break(&mut self) {
        self.last_break = self.sent.len();
    }

    fn insertion_before(&mut self, c: char) -> Option<char> {
        match (self.sent.chars().next_back()?, c) {
            ('!', '[') if self.has_definition => return Some(' '),
            ('!', '[') => (self.has_opener, self.has_opener_in_paragraph) = (true, true),
            (']', '(') if self.has_opener_in_paragraph => return Some(' '),
            (']', ':') if self.has_opener => return Some(' '),
            (']', ':') => self.has_definition = true,
            ('\n', '\n') => self.has_opener_in_paragraph = false,
            _ if (c.is_whitespace() || c == '/') && self.ends_in_live_tag() => return Some('_'),
            _ => {}
        }
        None
    }

    fn ends_in_live_tag(&self) -> bool {
        let before = self
            .sent
            .trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let is_name = |tag: &&str| tag.eq_ignore_ascii_case(&self.sent[before.len()..]);
        let readings = [&self.sent[..], &self.sent[self.last_break..]];
        before.ends_with('<')
            && TAGS.iter().any(is_name)
            && (self.sent.len() > PARSED_AT_MOST || !readings.into_iter().all(ends_in_code_block))
    }
}

/// No later text can take a line out of a code block, unless it is the line that opens it.
fn ends_in_code_block(markdown: &str) -> bool {
    let mut is_in_code = false;
    for (event, range) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(tag) => is_in_code = matches!(tag, Tag::CodeBlock(_)),
            Event::End(_) => is_in_code = false,
            Event::Text(_) if is_in_code && range.end == markdown.len() => return true,
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn loads_something(markdown: &str) -> bool {
        Parser::new(markdown).any(|event| match event {
            Event::Html(html) | Event::InlineHtml(html) => html.to_lowercase().contains("<img "),
            event => matches!(event, Event::Start(Tag::Image { .. })),
        })
    }

    #[test]
    fn links_and_code_stay_as_they_are() {
        let text = "Use `vec![1]`.\n\nSee [this](a.md), Vec<T> and:\n\n```html\n<img src=\"a.png\">\n```\n";
        assert_eq!(whole(text), text);
    }

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn no_reply_holds_an_image(pieces in prop::collection::vec(prop::sample::select(vec![
            "!", "[", "a", "]", "(", "u)", "![a]", "(u)", "[a]: u", ":", "\n", "\n\n", "`", "```", "    ",
            "> ", "- ", "\\", "<", "IMG", "<img", " src=u>", "<div>",
        ]), 0..14)) {
            let mut reply = Imageless::default();
            let sent = String::from_iter(pieces.iter().map(|piece| reply.push(piece)));
            prop_assert!(!loads_something(&sent), "{sent:?}");
        }
    }
}

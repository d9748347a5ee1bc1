//! Emphasis, code and links within a line.

use console::{Style, colors_enabled};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::cli::terminal::clean;

/// This goes before a piece of a line, so that the parser does not take its start for a list or
/// heading.
const GUARD: &str = "¶ ";

/// The text of `source` in runs of one style, safe to show.
pub fn spans(source: &str, base: &Style) -> Vec<(Style, String)> {
    let guarded = format!("{GUARD}{source} ¶");
    let mut styles = vec![base.clone()];
    let mut spans: Vec<(Style, String)> = Vec::new();
    let mut links = Vec::new();
    for (event, range) in Parser::new_ext(&guarded, Options::empty()).into_offset_iter() {
        let style = styles.last().unwrap_or(base).clone();
        let (before, span) = (&guarded[..range.start], &guarded[range]);
        // Such a span is far more often code, like `__init__` or `2*3*4`, than emphasis.
        let is_literal =
            span.starts_with('_') || before.ends_with(|c: char| c.is_ascii_alphanumeric());
        // The parser drops the backslash in `C:\Users\.config`.
        let lost_backslash = span.starts_with('.')
            && before
                .strip_suffix('\\')
                .is_some_and(|word| word.ends_with(char::is_alphabetic));
        // The parser turns `&#27;` into the character, so cleaning comes after it.
        let mut add =
            |style: Style, text: &str| spans.push((style, clean(text).replace(['\n', '\t'], " ")));
        match event {
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) if is_literal => {
                add(style, &span[..2])
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) if is_literal => {
                add(style, &span[..1])
            }
            Event::Start(Tag::Strong) => styles.push(style.bold()),
            Event::Start(Tag::Emphasis) => styles.push(style.italic()),
            Event::End(TagEnd::Strong | TagEnd::Emphasis) => drop(styles.pop()),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push(dest_url)
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                if let Some(url) = links.pop() {
                    add(style.dim(), &format!(" ({url})"));
                }
            }
            Event::Text(text) if links.last() == Some(&text) => {
                links.pop();
                add(style, &text);
            }
            Event::Text(text) if lost_backslash => add(style, &format!("\\{text}")),
            Event::Text(text) | Event::InlineHtml(text) => add(style, &text),
            Event::Code(code) if colors_enabled() => add(style.cyan(), &code),
            Event::Code(code) => add(style, &format!("`{code}`")),
            _ => {}
        }
    }
    if let Some((_, first)) = spans.first_mut() {
        *first = first.strip_prefix(GUARD).unwrap_or(first).to_owned();
    }
    if let Some((_, last)) = spans.last_mut() {
        *last = last.strip_suffix(" ¶").unwrap_or(last).to_owned();
    }
    spans
}

/// The length of the longest start of `text` that ends between words and leaves no span open.
pub fn settled_length(text: &str) -> usize {
    let (mut in_code, mut in_stars, mut brackets, mut settled) = (false, false, 0_usize, 0);
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        match c {
            '`' if previous != '`' => in_code = !in_code,
            _ if in_code => {}
            '*' if previous != '*' => in_stars = !in_stars,
            '[' => brackets += 1,
            '(' if previous == ']' => brackets += 1,
            ']' | ')' => brackets = brackets.saturating_sub(1),
            _ if can_break_after(c) && !in_stars && brackets == 0 => settled = at + c.len_utf8(),
            _ => {}
        }
        previous = c;
    }
    settled
}

/// Chinese and Japanese put no spaces between words.
pub fn can_break_after(c: char) -> bool {
    c == ' ' || matches!(c, '\u{3000}'..='\u{9fff}')
}

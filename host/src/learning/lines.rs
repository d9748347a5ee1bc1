//! A Markdown list with one entry a line. Headings and the user's own layout are left as they are.

use std::collections::HashSet;

use similar::TextMerge;

/// Splits as `str::lines` does, except that a lone CR ends a line too.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| {
        line.split_terminator('\r')
            .chain(line.is_empty().then_some(""))
    })
}

/// Returns a line's text without its bullet, or `None` for a blank line or a heading.
fn entry(line: &str) -> Option<&str> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    let unbulleted = line
        .strip_prefix(['-', '*', '+', '•'])
        .filter(|rest| rest.starts_with(char::is_whitespace));
    Some(unbulleted.unwrap_or(line).trim()).filter(|text| !text.is_empty() && !is_heading)
}

pub fn entries(text: &str) -> Vec<&str> {
    lines(text).filter_map(entry).collect()
}

pub fn headings(text: &str) -> Vec<&str> {
    let is_heading = |line: &&str| entry(line).is_none() && !line.trim().is_empty();
    lines(text).filter(is_heading).collect()
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Entries that differ only in case, spacing or a full stop have the same key.
pub fn key(entry: &str) -> String {
    one_line(entry).trim_end_matches(['.', '。']).to_lowercase()
}

/// Takes out the entries in `removed`, and puts the new entries of `added` where the first removed
/// one stood.
pub fn splice(text: &str, removed: &[&str], added: &[&str]) -> String {
    let is_removed = |line: &&str| entry(line).is_some_and(|entry| removed.contains(&entry));
    let place = lines(text).position(|line| is_removed(&line));
    let kept: Vec<&str> = lines(text).filter(|line| !is_removed(line)).collect();
    let mut known: HashSet<String> = kept
        .iter()
        .filter_map(|line| entry(line))
        .map(key)
        .collect();
    let new = added.iter().filter(|entry| known.insert(key(entry)));
    let new: Vec<String> = new.map(|entry| format!("- {entry}")).collect();
    if place.is_none() && new.is_empty() {
        return text.to_owned();
    }
    let (head, tail) = kept.split_at(place.unwrap_or(kept.len()));
    let lines = head
        .iter()
        .copied()
        .chain(new.iter().map(String::as_str))
        .chain(tail.iter().copied());
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    lines.flat_map(|line| [line, end]).collect()
}

/// The entries of `text` that `other` lacks.
pub fn missing<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let others: HashSet<&str> = entries(other).into_iter().collect();
    entries(text)
        .into_iter()
        .filter(|entry| !others.contains(entry))
        .collect()
}

/// Applies to `now` the additions and removals that turned `before` into `after`.
pub fn carry(before: &str, after: &str, now: &str) -> String {
    splice(now, &missing(before, after), &missing(after, before))
}

/// Works like `carry`, but also keeps each entry's place and the changes to headings, unless they
/// conflict.
pub fn merge(before: &str, after: &str, now: &str) -> String {
    if now == before {
        return after.to_owned();
    }
    let (by_entry, by_line) = (
        carry(before, after, now),
        TextMerge::from_lines(before, now, after),
    );
    let merged = by_line.to_string();
    let doubles_an_entry = entries(&merged).len() > entries(&by_entry).len();
    if by_line.is_conflicted() || doubles_an_entry {
        by_entry
    } else {
        merged
    }
}

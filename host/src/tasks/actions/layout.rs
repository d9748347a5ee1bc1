//! Finds the heading, the table under it and the cells of a row.

use std::ops::Range;

use super::cells::Column;
use crate::tasks::markdown::{Line, is_heading, words};

/// Finds the headings that read "Pending [SOMEBODY] Actions", the likeliest first.
pub fn headings(lines: &[Line], known: &str) -> Vec<usize> {
    let is_ours = |&index: &usize| {
        let Line { text, is_code } = &lines[index];
        let is_bold =
            !is_code && text.starts_with("**") && text.trim_end_matches(':').ends_with("**");
        if !is_bold && !is_heading(lines, index) {
            return false;
        }
        let words = words(text);
        let after_pending = words.iter().skip_while(|word| *word != "pending");
        after_pending
            .skip(1)
            .take(4)
            .any(|word| word == "actions" || word == "action")
    };
    let mut found: Vec<usize> = (0..lines.len()).filter(is_ours).collect();
    found.sort_by_key(|&index| {
        let text = &lines[index].text;
        (
            words(text) != words(known),
            !text.to_lowercase().contains("human"),
        )
    });
    found
}

pub fn as_heading(line: &str) -> String {
    if line.trim_start().starts_with(['#', '*']) {
        line.to_owned()
    } else {
        format!("## {line}")
    }
}

/// Finds the first table before the next heading. Blank lines and comments between its rows do not
/// end it.
pub fn table_under(lines: &[Line], heading: usize) -> Option<Range<usize>> {
    let has_pipe = |index: usize| !lines[index].is_code && lines[index].text.contains('|');
    let is_barred = |index: usize| lines[index].text.trim_start().starts_with('|');
    let is_header = |index: usize| {
        lines
            .get(index + 1)
            .is_some_and(|next| is_delimiter(&next.text))
    };
    let mut section = (heading + 1..lines.len())
        .take_while(|&index| is_barred(index) || !is_heading(lines, index));
    let start = section.find(|&index| {
        has_pipe(index) && (is_header(index) || is_barred(index) || names_columns(&lines[index]))
    })?;
    let mut end = start + 1;
    for index in section.filter(|&index| !lines[index].text.is_empty()) {
        let goes_on = index == end || (is_barred(index) && !is_header(index));
        if !has_pipe(index) || !goes_on {
            break;
        }
        end = index + 1;
    }
    Some(start..end)
}

pub fn is_delimiter(line: &str) -> bool {
    line.contains('|')
        && line.contains('-')
        && line.chars().all(|c| "|-:".contains(c) || c.is_whitespace())
}

/// The cells between the pipes that no backslash escapes.
pub fn split(line: &str) -> Vec<&str> {
    let mut escaped = false;
    let is_border = |c: char| {
        let is_border = c == '|' && !escaped;
        escaped = c == '\\' && !escaped;
        is_border
    };
    let line = line.trim();
    let mut cells: Vec<&str> = line
        .strip_prefix('|')
        .unwrap_or(line)
        .split(is_border)
        .collect();
    cells.pop_if(|last| last.is_empty());
    cells
}

/// Whether this looks like the header of our table.
pub fn names_columns(line: &Line) -> bool {
    !line.is_code
        && split(&line.text)
            .into_iter()
            .filter_map(Column::named)
            .count()
            > 3
}

//! Writes lines as paragraphs, and those that have several cells as tables.

use guest_common::table;

use super::glyphs::Span;
use super::lines::Line;
use crate::output::{Output, Result};

/// Distances between baselines, in font sizes: the least between paragraphs, and the most in a table.
const PARAGRAPH_GAP: f64 = 1.6;
const ROW_GAP: f64 = 3.5;
/// More than this side by side is a drawing.
const MOST_COLUMNS: usize = 100;

pub fn write(mut lines: &[Line], output: &mut Output) -> Result {
    while let [first, rest @ ..] = lines {
        let rows = table_length(lines);
        if rows > 1 {
            output.block(&table::whole(&cells(&lines[..rows])))?;
            lines = &lines[rows..];
            continue;
        }
        let texts: Vec<&str> = first.iter().map(|span| span.text.as_str()).collect();
        output.lines(&texts.join("  "))?;
        if rest
            .first()
            .is_none_or(|next| gap(first, next) > PARAGRAPH_GAP)
        {
            output.end_block();
        }
        lines = rest;
    }
    Ok(())
}

fn gap(above: &Line, below: &Line) -> f64 {
    (below[0].baseline - above[0].baseline) / below[0].size
}

/// A bullet or a number beside its text is a list.
fn is_row(line: &Line) -> bool {
    let is_marker = |text: &str| {
        let is_numbered = text.len() <= 5 && text.ends_with(['.', ')']);
        is_numbered
            || (text.chars().count() == 1
                && !text.contains(|c: char| c.is_alphanumeric() || c == '#'))
    };
    match &line[..] {
        [marker, _] => !is_marker(&marker.text),
        cells => (3..=MOST_COLUMNS).contains(&cells.len()),
    }
}

/// How many lines from the first on belong to one table. The second line of a cell may lie between its rows.
fn table_length(lines: &[Line]) -> usize {
    let mut length = usize::from(is_row(&lines[0]));
    for (index, line) in lines.iter().enumerate().skip(1) {
        if length == 0 || gap(&lines[index - 1], line) > ROW_GAP {
            break;
        }
        let above = &lines[length - 1];
        if is_row(line) {
            length = index + 1;
        } else if index - length >= 3
            || above
                .iter()
                .filter(|cell| overlap(extent(cell), &line[0]) > 0.0)
                .count()
                > 1
        {
            break;
        }
    }
    length
}

/// The fullest lines set the columns, and each span goes to the one that it overlaps most.
fn cells(lines: &[Line]) -> Vec<Vec<String>> {
    let mut by_fullness: Vec<&Line> = lines.iter().collect();
    by_fullness.sort_by_key(|line| std::cmp::Reverse(line.len()));
    let mut columns: Vec<(f64, f64)> = Vec::new();
    for span in by_fullness.into_iter().flatten() {
        let has_room = columns.len() < MOST_COLUMNS;
        let mut touched = columns
            .iter_mut()
            .filter(|column| overlap(**column, span) > 0.0);
        match (touched.next(), touched.next()) {
            (None, _) if has_room => columns.push(extent(span)),
            (Some(column), None) => *column = (column.0.min(span.left), column.1.max(span.right)),
            _ => {}
        }
    }
    columns.sort_by(|one, other| one.0.total_cmp(&other.0));
    let row = |line: &Line| {
        let mut row = vec![String::new(); columns.len()];
        for span in line {
            let overlaps = columns.iter().map(|column| overlap(*column, span));
            if let Some((cell, _)) = row
                .iter_mut()
                .zip(overlaps)
                .max_by(|one, other| one.1.total_cmp(&other.1))
            {
                *cell += " ";
                *cell += &span.text;
            }
        }
        row
    };
    lines.iter().map(row).collect()
}

fn extent(span: &Span) -> (f64, f64) {
    (span.left, span.right)
}

fn overlap((left, right): (f64, f64), span: &Span) -> f64 {
    right.min(span.right) - left.max(span.left)
}

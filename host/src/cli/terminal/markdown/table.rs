//! A Markdown table as aligned columns or, where those would not fit, as a list.

use console::{Style, measure_text_width};

use super::{Markdown, inline};
use crate::cli::terminal::clean;
use crate::cli::terminal::table::align;

pub fn render(source: &[String], width: usize) -> String {
    let is_divider = |line: &&String| line.chars().all(|c| "|-: ".contains(c));
    let lines = source.iter().filter(|line| !is_divider(line));
    let rows: Vec<_> = lines.map(|line| cells(line)).collect();
    let Some((headings, body)) = rows.split_first() else {
        return String::new();
    };
    // Aligning would drop the cells that have no heading.
    if body.iter().any(|row| row.len() > headings.len()) {
        return clean(&format!("{}\n", source.join("\n")));
    }
    let mut styled = vec![style(headings, &Style::new().bold())];
    styled.extend(body.iter().map(|row| style(row, &Style::new())));
    let aligned = align(&styled, None);
    if body.is_empty()
        || aligned
            .lines()
            .all(|line| measure_text_width(line) <= width)
    {
        return aligned;
    }
    let list: String = body.iter().map(|row| item(headings, row)).collect();
    Markdown::render(&list, width)
}

fn cells(line: &str) -> Vec<String> {
    let line = line.replace(r"\|", "&#124;");
    let inner = line.strip_prefix('|').unwrap_or(&line);
    let inner = inner.strip_suffix('|').unwrap_or(inner);
    inner
        .split('|')
        .map(|cell| cell.trim().to_owned())
        .collect()
}

fn style(row: &[String], base: &Style) -> Vec<String> {
    let cell = |source: &String| {
        let spans = inline::spans(source, base).into_iter();
        spans
            .map(|(style, text)| style.apply_to(text).to_string())
            .collect()
    };
    row.iter().map(cell).collect()
}

/// Writes one row as a list item: its first cell, then each other cell with its heading.
fn item(headings: &[String], row: &[String]) -> String {
    let line = |(column, (heading, cell)): (usize, (&String, &String))| {
        let margin = if column == 0 { "" } else { "  " };
        let colon = if heading.is_empty() { "" } else { ": " };
        format!("{margin}- {heading}{colon}{cell}\n")
    };
    headings.iter().zip(row).enumerate().map(line).collect()
}

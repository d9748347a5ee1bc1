//! Writes hotcell's own output as Markdown, in which other people's text stays text.

use crate::wording::{Block, clean, one_line};

pub fn render(block: &Block) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let cell = |text: &str| escape(&one_line(text));
    match block {
        Block::Heading(text) => format!("**{}**", cell(text)),
        Block::Text(text) => paragraph(text),
        Block::Aside(text) | Block::Note(text) | Block::Warning(text) => {
            format!("> {}", paragraph(text))
        }
        Block::Quote(lines) => {
            Vec::from_iter(lines.iter().map(|line| format!("- {}", cell(line)))).join("\n")
        }
        Block::Table(header, rows) => {
            let mut lines = vec![
                row(header.iter().map(|name| cell(name)).collect()),
                row(vec!["---".to_owned(); header.len()]),
            ];
            let cells = |cells: &Vec<String>| cells.iter().map(|text| cell(text)).collect();
            lines.extend(rows.iter().map(cells).map(row));
            lines.join("\n")
        }
        Block::Diff(diff) => fenced("diff", diff),
    }
}

/// The fence is longer than any that the text holds.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", clean(text).trim_end())
}

fn paragraph(text: &str) -> String {
    escape(clean(text).trim()).replace('\n', "  \n")
}

fn escape(text: &str) -> String {
    let backslash = |c| r"\`*_[<&|~#".contains(c).then_some('\\');
    (text
        .chars()
        .flat_map(|c| backslash(c).into_iter().chain([c])))
    .collect()
}

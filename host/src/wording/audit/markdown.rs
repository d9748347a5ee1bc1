//! An audit for a pull request. A tool's text can add no markup, link, image or table cell.

use super::{REACH_HEADER, export_lines, provenance, reach_rows, summary, usage_lines};
use crate::tools::audit::Report;
use crate::wording::one_line;

pub fn render(reports: &[Report]) -> String {
    reports
        .iter()
        .flat_map(blocks)
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn blocks(report: &Report) -> Vec<String> {
    let mut blocks = vec![
        format!("## {}", code(&report.name)),
        code(&provenance(report)),
        text(&summary(report)),
    ];
    let failures = report
        .failures
        .iter()
        .map(|failure| format!("- **Failed:** {}", text(failure)));
    let warnings = report
        .warnings
        .iter()
        .map(|warning| format!("- **Warning:** {}", text(warning)));
    blocks.push(failures.chain(warnings).collect::<Vec<_>>().join("\n"));
    blocks.push(table(report));
    blocks.push("Exports, as a model reads them:".to_owned());
    blocks.push(fenced(&export_lines(report)));
    blocks.extend(report.usage.as_ref().map(|_| fenced(&usage_lines(report))));
    blocks.retain(|block| !block.is_empty());
    blocks
}

fn table(report: &Report) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut rows = vec![
        row(REACH_HEADER.map(str::to_lowercase).into()),
        row(vec!["---".to_owned(); REACH_HEADER.len()]),
    ];
    for (_, cells) in reach_rows(report) {
        let cell = |lines: &Vec<String>| {
            lines
                .iter()
                .map(|line| text(line))
                .collect::<Vec<_>>()
                .join("<br>")
        };
        rows.push(row(cells.iter().map(cell).collect()));
    }
    rows.join("\n")
}

/// GitHub makes links and mentions even of escaped text, so a word that could be one becomes code.
fn text(text: &str) -> String {
    let word = |word: &str| {
        if word.contains('@') || word.contains("://") || word.contains("www.") {
            return code(word).replace('|', "\\|");
        }
        let escape = |c: char| {
            "\\`*_[]<>|&#~!$"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        };
        word.chars().flat_map(escape).collect()
    };
    one_line(text)
        .split(' ')
        .map(word)
        .collect::<Vec<String>>()
        .join(" ")
}

fn code(text: &str) -> String {
    let (text, fence) = (one_line(text), fence(text, 1));
    let space = if text.contains('`') { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

fn fenced(lines: &[String]) -> String {
    let text = lines
        .iter()
        .map(|line| one_line(line))
        .collect::<Vec<_>>()
        .join("\n");
    let fence = fence(&text, 3);
    format!("{fence}text\n{text}\n{fence}")
}

/// Makes a fence longer than any run of backticks in the text.
fn fence(text: &str, fewest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(fewest.max(longest + 1))
}

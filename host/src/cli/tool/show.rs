//! An audit in the terminal. Nothing is cut to fit, since what is cut could be what matters.

use console::{Alignment, Style, measure_text_width, pad_str};

use crate::cli::terminal::{one_line, print_styled};
use crate::tools::audit::{Level, Report};
use crate::wording::audit::{
    REACH_HEADER, export_lines, or, provenance, reach_rows, summary, usage_lines,
};

/// A longer cell pushes its own row out, and not the whole table.
const WIDEST_ALIGNED: usize = 48;

/// A row of a table. A cell may have several lines.
pub struct ReportLine {
    cells: Vec<Vec<String>>,
    style: Style,
}

impl ReportLine {
    pub fn plain(cells: Vec<Vec<String>>) -> Self {
        Self {
            cells,
            style: Style::new(),
        }
    }
}

pub fn caution() -> Style {
    Style::new().yellow()
}

fn danger() -> Style {
    Style::new().red()
}

pub fn print_overview(reports: &[&Report]) {
    if reports.is_empty() {
        return;
    }
    let line = |report: &&Report| ReportLine {
        cells: vec![
            report
                .description
                .exports
                .iter()
                .map(|export| export.name.clone())
                .collect(),
            or(report.abilities(), "nothing: its imports are inert"),
        ],
        style: if report.runs_commands() {
            danger()
        } else {
            Style::new()
        },
    };
    print_columns(&["BUILT IN", "CAN"], reports.iter().map(line).collect(), "");
    reports
        .iter()
        .for_each(|report| print_findings(report, &format!("{} ", report.name)));
}

pub fn print_report(report: &Report) {
    let name = Style::new().bold().apply_to(one_line(&report.name));
    print_styled(format!("\n{name}  {}", one_line(&provenance(report))));
    let style = if report.runs_commands() {
        danger()
    } else {
        Style::new().bold()
    };
    print_line("  ", &summary(report), &style);
    let lines = Vec::from_iter(reach_rows(report).into_iter().map(reach_line));
    if !lines.is_empty() {
        print_styled("");
        print_columns(&REACH_HEADER, lines, "  ");
    }
    print_styled(format!(
        "\n  {}",
        Style::new()
            .bold()
            .apply_to("EXPORTS, as a model reads them")
    ));
    for line in export_lines(report) {
        print_line("  ", &line, &Style::new());
    }
    let usage = usage_lines(report);
    if !(usage.is_empty() && report.warnings.is_empty() && report.failures.is_empty()) {
        print_styled("");
    }
    usage
        .iter()
        .for_each(|line| print_line("  ", line, &Style::new()));
    print_findings(report, "");
}

fn print_findings(report: &Report, subject: &str) {
    for warning in &report.warnings {
        print_line("  warning: ", &format!("{subject}{warning}"), &caution());
    }
    for failure in &report.failures {
        print_line("  FAILED: ", &format!("{subject}{failure}"), &danger());
    }
}

pub fn print_line(label: &str, text: &str, style: &Style) {
    print_styled(style.apply_to(format!("{label}{}", one_line(text))));
}

pub fn print_columns(header: &[&str], mut lines: Vec<ReportLine>, indent: &str) {
    let cells = header.iter().map(|name| vec![(*name).to_owned()]).collect();
    lines.insert(
        0,
        ReportLine {
            cells,
            style: Style::new().bold(),
        },
    );
    let mut widths = vec![0; header.len()];
    for line in &mut lines {
        for (cell, width) in line.cells.iter_mut().zip(&mut widths) {
            for text in cell {
                *text = one_line(text);
                *width = measure_text_width(text).clamp(*width, WIDEST_ALIGNED.max(*width));
            }
        }
    }
    for ReportLine { cells, style } in &lines {
        for row in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let padded = cells.iter().zip(&widths).map(|(cell, width)| {
                pad_str(
                    cell.get(row).map_or("", String::as_str),
                    *width,
                    Alignment::Left,
                    None,
                )
            });
            let text = padded.collect::<Vec<_>>().join("  ");
            print_styled(style.apply_to(format!("{indent}{}", text.trim_end())));
        }
    }
}

fn reach_line((level, cells): (Level, Vec<Vec<String>>)) -> ReportLine {
    let style = match level {
        Level::Unsandboxed => danger(),
        Level::Unknown => caution(),
        Level::Live => Style::new(),
        Level::Inert | Level::Unused | Level::Harmless => Style::new().dim(),
    };
    ReportLine { cells, style }
}

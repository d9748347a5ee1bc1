//! An audit in the terminal. Nothing is cut to fit, since what is cut could be what matters.

use std::collections::BTreeSet;

use console::{Alignment, Style, measure_text_width, pad_str};
use serde_json::Value;

use super::grants::joined;
use crate::cli::terminal::{one_line, print_styled};
use crate::tools::audit::{GrantUsage, Level, Reach, Report, ToolOrigin};
use crate::tools::{Export, Grant, ImportKind};

pub const REACH_HEADER: [&str; 5] = ["REACH", "IMPORTS", "ASKS FOR", "GRANTED", "SO"];
const MOST_USES_SHOWN: usize = 5;

/// A row of a table. A cell may have several lines.
pub struct ReportLine {
    pub cells: Vec<Vec<String>>,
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
    let lines = reach_lines(report);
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

/// A longer cell pushes its own row out, and not the whole table.
const WIDEST_ALIGNED: usize = 48;

pub fn provenance(report: &Report) -> String {
    let source = match report.origin {
        ToolOrigin::BuiltIn => "built in",
        _ => report.source.as_deref().unwrap_or_default(),
    };
    match &report.sha256 {
        Some(sha256) => format!("{source}  sha256:{sha256}"),
        None => source.to_owned(),
    }
}

pub fn summary(report: &Report) -> String {
    match (report.abilities().as_slice(), report.origin) {
        ([], ToolOrigin::File) => {
            "It is granted nothing, so it can only compute on its arguments.".to_owned()
        }
        ([], _) => "It can only compute on its arguments.".to_owned(),
        (abilities, _) => format!("It can {}.", abilities.join("; ")),
    }
}

pub fn reach_lines(report: &Report) -> Vec<ReportLine> {
    let (harmless, rest): (Vec<Reach>, _) = report
        .reach()
        .into_iter()
        .partition(|it| it.level == Level::Harmless);
    let flags = |permits: &[Grant]| or(permits.iter().map(Grant::to_string).collect(), "-");
    let line = |reach: &Reach| ReportLine {
        cells: vec![
            vec![reach.kind.to_string()],
            or(short_imports(reach), "-"),
            flags(&reach.requests),
            flags(&reach.grants),
            vec![reach.verdict.to_owned()],
        ],
        style: match reach.level {
            Level::Unsandboxed => danger(),
            Level::Unknown => caution(),
            Level::Live => Style::new(),
            Level::Inert | Level::Unused | Level::Harmless => Style::new().dim(),
        },
    };
    rest.iter().chain(&harmless).map(line).collect()
}

/// Shortens WASI's imports to their packages. Others stay in full, since the name is all that a
/// reader knows of them.
fn short_imports(reach: &Reach) -> Vec<String> {
    if matches!(reach.kind, ImportKind::Unknown | ImportKind::Host) {
        return reach.imports.clone();
    }
    let packages = reach
        .imports
        .iter()
        .filter_map(|name| name.split(['/', '#']).next());
    vec![Vec::from_iter(packages.collect::<BTreeSet<_>>()).join(", ")]
        .into_iter()
        .filter(|text| !text.is_empty())
        .collect()
}

/// Lists every word about the tools that reaches a model, and the exports that are not tools.
pub fn export_lines(report: &Report) -> Vec<String> {
    let exports = report.description.exports.iter();
    let mut lines = Vec::from_iter(exports.flat_map(lines_of_export));
    let skipped = report.description.skipped.iter();
    lines.extend(skipped.map(|it| format!("{} is skipped: {}", it.name, it.reason)));
    or(lines, "nothing")
}

pub fn lines_of_export(export: &Export) -> Vec<String> {
    let mut lines = vec![export.name.clone()];
    match export.comment.as_str() {
        "" => lines.push("  (no description)".to_owned()),
        text => quote(text, "  ", &mut lines),
    }
    let Some(Value::Object(schema)) = &export.schema else {
        outline_members(&export.spec().input_schema, "  ", &mut lines);
        return lines;
    };
    // A server's schema can hold words under any key, so all of it is shown.
    for (key, value) in schema {
        match (key.as_str(), value) {
            ("type", _) => {}
            ("properties", Value::Object(members)) => {
                lines.extend(members.iter().map(|(name, it)| format!("  · {name}: {it}")));
            }
            _ => lines.push(format!("  · ({key}: {value})")),
        }
    }
    lines
}

/// Puts text behind a bar, so that a description cannot pass for the audit's own words.
fn quote(text: &str, indent: &str, lines: &mut Vec<String>) {
    lines.extend(text.lines().map(|line| format!("{indent}│ {line}")));
}

fn outline_members(schema: &Value, indent: &str, lines: &mut Vec<String>) {
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = list(&schema["required"])
            .iter()
            .any(|required| required == name);
        lines.push(format!(
            "{indent}{name}{}: {}",
            if is_required { "" } else { "?" },
            type_name(member)
        ));
        outline_inside(member, &format!("{indent}  "), lines);
    }
}

fn outline_inside(schema: &Value, indent: &str, lines: &mut Vec<String>) {
    quote(
        schema["description"].as_str().unwrap_or_default(),
        indent,
        lines,
    );
    outline_members(schema, indent, lines);
    for inner in list(&schema["anyOf"])
        .iter()
        .chain(list(&schema["prefixItems"]))
        .chain(schema.get("items"))
    {
        outline_inside(inner, indent, lines);
    }
}

fn type_name(schema: &Value) -> String {
    let names = |key: &str, name: fn(&Value) -> String| {
        list(&schema[key]).iter().map(name).collect::<Vec<_>>()
    };
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => names("enum", Value::to_string).join(" | "),
        _ if schema["prefixItems"].is_array() => {
            format!("[{}]", names("prefixItems", type_name).join(", "))
        }
        Some("array") => format!("list of {}", type_name(&schema["items"])),
        Some(name) => name.to_owned(),
        None => names("anyOf", type_name).join(" | "),
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn usage_lines(report: &Report) -> Vec<String> {
    let Some(usage) = &report.usage else {
        return Vec::new();
    };
    let GrantUsage {
        calls,
        read,
        written,
        sent,
        interfaces,
        commands,
        refused,
        suggestions,
    } = usage;
    let mut lines = vec![format!("Used: {} on record", counted(*calls, "call"))];
    let mut add = |verb: &str, things: Vec<String>| {
        lines.extend(
            things
                .iter()
                .take(MOST_USES_SHOWN)
                .map(|thing| format!("  {verb} {thing}")),
        );
        if things.len() > MOST_USES_SHOWN {
            lines.push(format!(
                "  {verb} {} more, which --json lists",
                things.len() - MOST_USES_SHOWN
            ));
        }
    };
    add(
        "read",
        read.iter().map(|path| path.display().to_string()).collect(),
    );
    add(
        "wrote",
        written
            .iter()
            .map(|path| path.display().to_string())
            .collect(),
    );
    add(
        "sent",
        sent.iter()
            .map(|(method, url)| format!("{method} {url}"))
            .collect(),
    );
    add("used the host's", interfaces.iter().cloned().collect());
    add("ran", commands.iter().cloned().collect());
    add("was refused:", refused.iter().cloned().collect());
    if !suggestions.is_empty() {
        lines.push("Narrower grants would have been enough:".to_owned());
    }
    for suggestion in suggestions {
        let revoke = format!(
            "  hotcell tool revoke {} {}",
            report.name, suggestion.revoke
        );
        lines.push(match suggestion.grant.as_slice() {
            [] => format!("{revoke}  # never used"),
            grant => format!(
                "{revoke} && hotcell tool grant {} {}",
                report.name,
                joined(grant)
            ),
        });
    }
    lines
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn or(lines: Vec<String>, when_none: &str) -> Vec<String> {
    if lines.is_empty() {
        vec![when_none.to_owned()]
    } else {
        lines
    }
}

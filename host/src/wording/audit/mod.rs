//! The words of an audit, for the terminal and for Markdown.

mod exports;
pub mod markdown;
mod usage;

use std::collections::BTreeSet;

pub use exports::{export_lines, lines_of_export};
pub use usage::usage_lines;

use super::one_line;
use crate::tools::audit::{Level, Reach, Report, ToolOrigin};
use crate::tools::{Grant, ImportKind};

pub const REACH_HEADER: [&str; 5] = ["REACH", "IMPORTS", "ASKS FOR", "GRANTED", "SO"];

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

/// The rows under `REACH_HEADER`. A cell may have several lines.
pub fn reach_rows(report: &Report) -> Vec<(Level, Vec<Vec<String>>)> {
    let (harmless, rest): (Vec<Reach>, _) = report
        .reach()
        .into_iter()
        .partition(|it| it.level == Level::Harmless);
    let flags = |permits: &[Grant]| or(permits.iter().map(Grant::to_string).collect(), "-");
    let line = |reach: &Reach| {
        let cells = vec![
            vec![reach.kind.to_string()],
            or(short_imports(reach), "-"),
            flags(&reach.requests),
            flags(&reach.grants),
            vec![reach.verdict.to_owned()],
        ];
        (reach.level, cells)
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

pub fn joined(permits: &[Grant]) -> String {
    let flags: Vec<String> = permits.iter().map(Grant::to_string).collect();
    one_line(&flags.join(" "))
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn or(lines: Vec<String>, when_none: &str) -> Vec<String> {
    if lines.is_empty() {
        vec![when_none.to_owned()]
    } else {
        lines
    }
}

//! `tool list`.

use anyhow::Result;

use super::show::{ReportLine, print_columns};
use crate::cli::{Context, terminal};
use crate::tools::audit::ToolOrigin;
use crate::tools::{Grant, ListedTool};
use crate::wording::audit::joined;

pub fn run(json: bool, context: &Context) -> Result<()> {
    let entries = super::catalog(context)?.listing()?;
    if json {
        return terminal::print_json(&entries);
    }
    print_columns(
        &["TOOL", "FROM", "GRANTS"],
        entries.iter().map(line).collect(),
        "",
    );
    Ok(())
}

fn line(entry: &ListedTool) -> ReportLine {
    let from = match entry.origin {
        ToolOrigin::BuiltIn => "built in",
        _ => &entry.component,
    };
    let mut grants = match (entry.needs, entry.grants.as_slice()) {
        (Some(needs), _) => vec![format!("not offered: it needs {needs}")],
        (None, []) => vec!["none".to_owned()],
        (None, grants) => grants.iter().map(Grant::to_string).collect(),
    };
    grants.extend(
        entry
            .memory_mib
            .map(|mib| format!("at most {mib} MiB of memory")),
    );
    if !entry.always.is_empty() {
        grants.push(format!(
            "always, in this workspace: {}",
            joined(&entry.always)
        ));
    }
    ReportLine::plain(vec![
        vec![entry.spec.name.clone()],
        vec![from.to_owned()],
        grants,
    ])
}

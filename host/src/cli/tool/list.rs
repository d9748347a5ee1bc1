//! `tool list`.

use anyhow::Result;
use serde::Serialize;

use super::show::{ReportLine, print_columns};
use crate::cli::{Context, terminal};
use crate::message::ToolSpec;
use crate::tools::audit::{Report, ToolOrigin};
use crate::tools::{Grant, permits};
use crate::wording::audit::joined;

#[derive(Serialize)]
struct ListedTool {
    #[serde(flatten)]
    spec: ToolSpec,
    component: String,
    origin: ToolOrigin,
    source: Option<String>,
    sha256: Option<String>,
    grants: Vec<Grant>,
    /// These grants hold in this workspace alone.
    always: Vec<Grant>,
    /// A policy file set this limit.
    memory_mib: Option<u64>,
    /// The tool is not offered until the user has seen to this.
    needs: Option<&'static str>,
}

pub fn run(json: bool, context: &Context) -> Result<()> {
    let catalog = super::catalog(context)?;
    let always = catalog.always.read()?;
    let mut entries = Vec::new();
    for component in catalog.components()? {
        let report = Report::of_component(&component, &catalog, &Default::default());
        entries.extend(
            component
                .description
                .exports
                .iter()
                .map(|export| ListedTool {
                    spec: export.spec(),
                    component: report.name.clone(),
                    origin: report.origin,
                    source: report.source.clone(),
                    sha256: report.sha256.clone(),
                    grants: grants_of(&export.name, &report.grants),
                    always: always.get(&export.name).map(permits).unwrap_or_default(),
                    memory_mib: component.stored.memory_mib,
                    needs: match component.is_withheld(&export.name) {
                        true => Some("a look at how its server changed it: `tool connect NAME`"),
                        false => catalog.what_is_missing(&component),
                    },
                }),
        );
    }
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

/// A server's grants hold for all of its tools, except those that name one.
fn grants_of(tool: &str, grants: &[Grant]) -> Vec<Grant> {
    let holds = |grant: &&Grant| !matches!(grant, Grant::Tool(other) if other != tool);
    grants.iter().filter(holds).cloned().collect()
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

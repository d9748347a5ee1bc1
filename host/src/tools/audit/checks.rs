//! The checks that make an audit fail, for CI.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Report;
use crate::tools::describe::{Description, Import, ImportKind};
use crate::tools::input::read_text;
use crate::tools::{Grant, Requests, stored, wassette};

#[derive(Default)]
pub struct Checks {
    /// An import of one of these kinds fails the audit.
    pub deny: Vec<ImportKind>,
    /// A tool may ask for nothing beyond these.
    pub policy: Option<Vec<Grant>>,
    /// The versions that were accepted before.
    pub against: Option<Vec<Report>>,
}

impl Checks {
    pub fn judge(&self, reports: &mut [Report]) {
        let is_alone = reports.len() == 1;
        for report in reports {
            let denied = report
                .description
                .imports
                .iter()
                .filter(|import| self.deny.contains(&import.kind));
            report.failures.extend(
                denied.map(|it| format!("imports {}, and {} is denied", it.interface, it.kind)),
            );
            if let Some(policy) = &self.policy {
                let beyond = uncovered(&report.requests, policy);
                report.failures.extend(
                    beyond.map(|it| format!("asks for {it}, which the policy does not allow")),
                );
            }
            if let Some(olds) = &self.against {
                let old = olds
                    .iter()
                    .find(|old| old.name == report.name || (is_alone && olds.len() == 1));
                report.failures.extend(match old {
                    Some(old) => growth(&old.description, &report.description),
                    None => vec!["is new: the old version has nothing of this name".to_owned()],
                });
            }
        }
    }
}

/// Reads TOML with the keys of a tool's own requests, or Wassette's YAML.
pub fn read_policy(path: &Path) -> Result<Vec<Grant>> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "yaml" || extension == "yml" {
        return Ok(wassette::read(path)?.allows.permits());
    }
    let parse = |text: String| -> Result<Requests> {
        let mut table: toml::Table = toml::from_str(&text)?;
        if let Some(version) = table.remove("version") {
            ensure!(
                version.as_integer() == Some(stored::VERSION.into()),
                "its version is {version}, and this hotcell reads only version {}",
                stored::VERSION
            );
        }
        Ok(table.try_into()?)
    };
    let allowed =
        parse(read_text(path)?).with_context(|| format!("the policy {}", path.display()))?;
    Ok(allowed.permits())
}

/// Each way in which `new` imports more, asks for more, or tells a model something else.
pub fn growth(old: &Description, new: &Description) -> Vec<String> {
    let imported: HashSet<&str> = old.imports.iter().map(Import::identity).collect();
    let imports = new
        .imports
        .iter()
        .filter(|import| !imported.contains(import.identity()));
    let mut changes: Vec<String> = imports
        .map(|it| format!("now imports {} ({})", it.interface, it.kind))
        .collect();
    let (asks, asked) = (new.requests.permits(), old.requests.permits());
    changes.extend(uncovered(&asks, &asked).map(|permit| format!("now asks for {permit}")));
    for export in &new.exports {
        let name = &export.name;
        match old
            .exports
            .iter()
            .find(|before| before.identity() == export.identity())
        {
            None => changes.push(format!("has a new tool, {name}")),
            Some(before) if before.comment != export.comment => {
                changes.push(format!(
                    "changed the description of {name}, which was {:?}",
                    before.comment
                ));
            }
            Some(before) if before.parameters != export.parameters => {
                changes.push(format!(
                    "changed the parameters of {name}, or their descriptions"
                ));
            }
            Some(_) => {}
        }
    }
    changes
}

fn uncovered<'a>(permits: &'a [Grant], allowed: &'a [Grant]) -> impl Iterator<Item = &'a Grant> {
    permits
        .iter()
        .filter(|permit| !allowed.iter().any(|wider| wider.covers(permit)))
}

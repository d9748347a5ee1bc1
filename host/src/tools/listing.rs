//! Every tool, with where it came from and what it is granted.

use anyhow::Result;
use serde::Serialize;

use super::audit::{Report, ToolOrigin};
use super::{Catalog, Grant, permits};
use crate::message::ToolSpec;

#[derive(Serialize)]
pub struct ListedTool {
    #[serde(flatten)]
    pub spec: ToolSpec,
    pub component: String,
    pub origin: ToolOrigin,
    pub source: Option<String>,
    pub sha256: Option<String>,
    pub grants: Vec<Grant>,
    /// These grants hold in this workspace alone.
    pub always: Vec<Grant>,
    /// A policy file set this limit.
    pub memory_mib: Option<u64>,
    /// The tool is not offered until the user has seen to this.
    pub needs: Option<&'static str>,
}

impl Catalog {
    pub fn listing(&self) -> Result<Vec<ListedTool>> {
        let always = self.always.read()?;
        let mut entries = Vec::new();
        for component in self.components()? {
            let report = Report::of_component(&component, self, &Default::default());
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
                            true => {
                                Some("a look at how its server changed it: `tool connect NAME`")
                            }
                            false => self.what_is_missing(&component),
                        },
                    }),
            );
        }
        Ok(entries)
    }
}

/// A server's grants hold for all of its tools, except those that name one.
fn grants_of(tool: &str, grants: &[Grant]) -> Vec<Grant> {
    let holds = |grant: &&Grant| !matches!(grant, Grant::Tool(other) if other != tool);
    grants.iter().filter(holds).cloned().collect()
}

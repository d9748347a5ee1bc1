//! Audits of the tools that this hotcell has, with their grants and what they have done.

use std::collections::HashMap;

use anyhow::Result;

use super::{GrantUsage, Report, ToolOrigin, warn};
use crate::conversation::{Conversation, Record};
use crate::tools::{Catalog, Component};

impl Catalog {
    /// `not_counted` hears of each conversation that cannot be read.
    pub fn audit(
        &self,
        components: &[Component],
        component_mib: u64,
        not_counted: impl Fn(&anyhow::Error),
    ) -> Result<Vec<Report>> {
        let always = self.always.read()?;
        let mut usages = self.usages(components, not_counted);
        let report = |component: &Component| {
            let mut report = Report::of_component(component, self, &always);
            if component.installed.is_none() {
                report.take_imports(component, component_mib)?;
                return Ok(report);
            }
            let mut usage = usages.remove(&*component.name).unwrap_or_default();
            usage.suggest(&component.stored.permits(), &report.description);
            report.usage = Some(usage);
            Ok(report)
        };
        components.iter().map(report).collect()
    }

    /// Adds the warnings, with those about the tools that would share a conversation with these.
    /// A file is judged apart from what is installed, so that its audit is the same on every machine.
    pub fn add_warnings(&self, reports: &mut [Report]) -> Result<()> {
        let mut others = Vec::new();
        if reports
            .iter()
            .any(|report| report.origin != ToolOrigin::File)
        {
            let always = self.always.read()?;
            let mut components = self.components()?;
            components.retain(|other| reports.iter().all(|report| report.name != other.name));
            let report = |other| Report::of_component(other, self, &always);
            others.extend(components.iter().map(report));
        }
        warn(reports, &others, &self.workspace);
        Ok(())
    }

    /// Collects each component's calls since it was installed. Its grants hold in every workspace,
    /// so all of them count.
    fn usages<'a>(
        &self,
        components: &'a [Component],
        not_counted: impl Fn(&anyhow::Error),
    ) -> HashMap<&'a str, GrantUsage> {
        let mut owners = HashMap::new();
        for component in components {
            if let Some(installed) = &component.installed {
                let owner = (&*component.name, installed.added);
                owners.extend(installed.tools.iter().map(|tool| (tool, owner)));
            }
        }
        let mut usages: HashMap<&str, GrantUsage> = HashMap::new();
        if owners.is_empty() {
            return usages;
        }
        let transcripts = Conversation::everywhere(&self.home);
        for transcript in transcripts.filter_map(|read| read.inspect_err(&not_counted).ok()) {
            let mut when = transcript.header.created;
            for record in &transcript.records {
                match record {
                    Record::Turn { at, .. } => when = *at,
                    Record::Call(call) => {
                        let owner = owners.get(&call.tool);
                        if let Some((component, _)) = owner.filter(|(_, added)| *added <= when) {
                            usages.entry(component).or_default().add_call(&call.effects);
                        }
                    }
                    _ => {}
                }
            }
        }
        usages
    }
}

//! What a tool can reach, worked out from its imports, requests and grants. Nothing is run.

mod checks;
mod installed;
mod reach;
mod usage;
mod warnings;

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

pub use checks::{Checks, growth, read_policy};
pub use reach::{Level, Reach};
pub use usage::GrantUsage;
use warnings::warn;

use super::always::ToolGrants;
use super::catalog::{Catalog, Component};
use super::describe::{Binary, Description, Export, describe_wit};
use super::input::read_bytes;
use super::servers::StoredServer;
use super::{Grant, name_of_file, wit};
use crate::config::expand_tilde;
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolOrigin {
    BuiltIn,
    Installed,
    /// The tool is a file that is not installed, so it has no grants.
    File,
}

/// The audit of one component or world.
pub struct Report {
    pub name: String,
    pub origin: ToolOrigin,
    pub source: Option<String>,
    pub sha256: Option<String>,
    pub description: Description,
    pub requests: Vec<Grant>,
    /// These include the "always" grants of the component's tools in this workspace.
    pub grants: Vec<Grant>,
    /// The host lets it read no file, whatever it may write.
    pub write_only: bool,
    pub server: Option<StoredServer>,
    pub usage: Option<GrantUsage>,
    pub warnings: Vec<String>,
    /// The component failed these checks.
    pub failures: Vec<String>,
}

impl Report {
    fn new(name: String, description: Description) -> Self {
        Self {
            name,
            origin: ToolOrigin::File,
            source: None,
            sha256: None,
            requests: description.requests.permits(),
            description,
            grants: Vec::new(),
            write_only: false,
            server: None,
            usage: None,
            warnings: Vec::new(),
            failures: Vec::new(),
        }
    }

    /// One report for a binary, or for each world of a WIT file or folder.
    pub fn of_path(path: &Path, component_mib: u64) -> Result<Vec<Self>> {
        let source = Some(path.display().to_string());
        if !path.is_dir() && !wit::is_wit(path) {
            let binary = Binary::read(path, component_mib)?;
            let name = name_of_file(path);
            let report = Self::new(name.clone(), binary.describe(&name));
            return Ok(vec![Self {
                source,
                sha256: Some(binary.sha256),
                ..report
            }]);
        }
        let mut reports = Vec::new();
        for (resolve, package) in wit::load(path)? {
            for world in wit::worlds(&resolve, package) {
                let name = &resolve.worlds[world].name;
                let report = Self::new(name.clone(), describe_wit(&resolve, world, name));
                reports.push(Self {
                    source: source.clone(),
                    ..report
                });
            }
        }
        ensure!(
            !reports.is_empty(),
            "{} has no world, so there is nothing to audit",
            path.display()
        );
        Ok(reports)
    }

    /// The report counts the "always" grants of all the component's tools together.
    pub fn of_component(component: &Component, catalog: &Catalog, always: &ToolGrants) -> Self {
        let mut stored = Grants::default();
        for export in &component.description.exports {
            stored.add(always.get(&export.name).cloned().unwrap_or_default());
        }
        let allowance = catalog.allowance(component, stored);
        let installed = component.installed.as_ref();
        Self {
            origin: installed.map_or(ToolOrigin::BuiltIn, |_| ToolOrigin::Installed),
            source: installed.map(|installed| installed.source.clone()),
            sha256: Some(
                installed
                    .map_or(&component.code.sha256, |installed| &installed.sha256)
                    .clone(),
            ),
            grants: allowance.permits(),
            write_only: allowance.grants.write_only,
            server: component.server().cloned(),
            ..Self::new(
                component.name.clone(),
                Description::clone(&component.description),
            )
        }
    }

    /// Reads the imports from the binary. A built-in is described by its WIT, but an audit must
    /// judge the code that runs.
    pub fn take_imports(&mut self, component: &Component, component_mib: u64) -> Result<()> {
        let bytes = match &component.code.source {
            Source::Embedded(bytes) => bytes.to_vec(),
            Source::Bytes(bytes) => bytes.to_vec(),
            Source::File(path) => read_bytes(path, component_mib)?,
        };
        self.description.imports = Binary::parse(bytes)?.describe(&self.name).imports;
        Ok(())
    }

    /// The requests that no grant covers, each as the flag that would.
    pub fn ungranted(&self, workspace: &Path) -> Vec<Grant> {
        let is_ungranted = |request: &&Grant| {
            let needed = match request {
                Grant::Path(access, path) => {
                    Grant::Path(*access, workspace.join(expand_tilde(path)))
                }
                Grant::AllowNet(rule) => Grant::AskNet(rule.clone()),
                other => Grant::clone(other),
            };
            !self.grants.iter().any(|grant| grant.covers(&needed))
        };
        let as_flag = |request: &Grant| match request {
            Grant::Env(name) => Grant::Env(format!("{name}=VALUE")),
            other => other.clone(),
        };
        self.requests
            .iter()
            .filter(is_ungranted)
            .map(as_flag)
            .collect()
    }

    pub fn to_json(&self) -> Value {
        json!({
            "name": self.name,
            "origin": self.origin,
            "source": self.source,
            "sha256": self.sha256,
            "tools": self.description.exports.iter().map(Export::spec).collect::<Vec<_>>(),
            "skipped": self.description.skipped,
            "imports": self.description.imports,
            "requests": self.requests,
            "grants": self.grants,
            "can": self.abilities(),
            "reach": self.reach(),
            "usage": self.usage,
            "warnings": self.warnings,
            "failures": self.failures,
        })
    }
}

//! Installs and removes components, and changes what they are granted.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::catalog::{Catalog, Component};
use super::describe::Binary;
use super::input::wrong_input;
use super::installed::{Index, Installed};
use super::permit::{self, Grant};
use super::{Allowance, Toolbox, canonical_name, name_of_file, oci, servers, stored};
use crate::trusted::sandbox::Source;

const LONGEST_COMPONENT_NAME: usize = 40;
const ONLY_FOR_SERVERS: &str = "--allow-tool is for a tool of a connected server";

/// A component as it would be installed, and the version that it would replace.
pub struct Candidate {
    pub new: Component,
    pub old: Option<Component>,
}

impl Toolbox {
    /// Reads a file or pulls a reference. Nothing is stored, compiled or run.
    pub async fn candidate(
        &self,
        source: &str,
        name: Option<&str>,
        wit: Option<&Path>,
        allowance: Allowance,
    ) -> Result<Candidate> {
        let (mut binary, source, own_name) = self.obtain(source).await?;
        if let Some(wit) = wit {
            binary
                .take_comments(&self.catalog.workspace.join(wit))
                .map_err(wrong_input)?;
        }
        let name = name.map_or_else(|| plain_name(&own_name), str::to_owned);
        self.catalog.check_name(&name).map_err(wrong_input)?;
        let index = self.catalog.store.index()?;
        let old = index
            .components
            .get(&name)
            .map(|old| self.catalog.installed(&name, old))
            .transpose()?;
        ensure!(
            old.as_ref().and_then(Component::server).is_none(),
            wrong_input(format!(
                "a connected server is called `{name}`; give --name another"
            ))
        );
        ensure!(
            allowance.grants.tools.is_empty(),
            wrong_input(ONLY_FOR_SERVERS)
        );

        let sha256 = binary.sha256.clone();
        let mut new = Component::of_binary(name.clone(), binary).map_err(wrong_input)?;
        Arc::make_mut(&mut new.description)
            .avoid_names(&name, |tool| self.catalog.is_taken(&index, &name, tool));
        if new.description.exports.is_empty() {
            let reasons = new
                .description
                .skipped
                .iter()
                .map(|it| format!("\n  {}: {}", it.name, it.reason));
            bail!(wrong_input(format!(
                "{source} exports nothing that can be a tool{}",
                String::from_iter(reasons)
            )));
        }
        new.stored = old
            .as_ref()
            .map(|old| old.stored.clone())
            .unwrap_or_default();
        new.stored.add(allowance);
        new.installed = Some(Installed {
            source,
            sha256,
            component_sha256: new.code.sha256.clone(),
            description_sha256: String::new(),
            tools: new
                .description
                .exports
                .iter()
                .map(|export| export.name.clone())
                .collect(),
            allowance: new.stored.clone(),
            added: index
                .components
                .get(&name)
                .map_or_else(Timestamp::now, |old| old.added),
            server: None,
        });
        Ok(Candidate { new, old })
    }

    /// Returns the binary, where it came from, and the name that it has there.
    async fn obtain(&self, source: &str) -> Result<(Binary, String, String)> {
        let file = self
            .catalog
            .workspace
            .join(source.strip_prefix("file://").unwrap_or(source));
        if !file.exists()
            && let Some(reference) = oci::reference(source)?
        {
            let binary = Binary::parse(oci::pull(&reference, self.component_mib).await?)
                .map_err(|error| wrong_input(error.context(reference.to_string())))?;
            return Ok((
                binary,
                reference.whole(),
                name_of_file(Path::new(reference.repository())),
            ));
        }
        let binary = Binary::read(&file, self.component_mib).map_err(wrong_input)?;
        Ok((binary, file.display().to_string(), name_of_file(&file)))
    }

    /// Stores the very bytes that were shown, once they are known to load.
    pub async fn install(&self, Candidate { new, old }: Candidate) -> Result<()> {
        self.load(&new).await.map_err(wrong_input)?;
        let (Some(mut installed), Source::Bytes(bytes)) = (new.installed, &new.code.source) else {
            bail!("{} is not a candidate", new.name);
        };
        let Catalog { store, always, .. } = &self.catalog;
        let old = old.and_then(|old| old.installed);
        store.change(|index| {
            ensure!(
                index.components.get(&new.name) == old.as_ref()
                    && !installed
                        .tools
                        .iter()
                        .any(|tool| self.catalog.is_taken(index, &new.name, tool)),
                "the installed tools changed meanwhile; add it again"
            );
            store.put(bytes)?;
            installed.description_sha256 = store.put(&stored::encode(&new.description)?)?;
            // A new tool's name may still have grants, if a damaged index was set aside.
            let before = old.map(|old| old.tools).unwrap_or_default();
            let mut not_kept = [&before[..], &installed.tools].concat();
            not_kept.retain(|tool| !(before.contains(tool) && installed.tools.contains(tool)));
            always.forget(&not_kept)?;
            index.components.insert(new.name, installed);
            Ok(())
        })?;
        store.sweep()
    }
}

/// What a name on the command line stands for: a component and all its tools, or one tool.
struct Named {
    /// This is `None` for a built-in.
    installed: Option<String>,
    tools: Vec<String>,
}

impl Catalog {
    fn check_name(&self, name: &str) -> Result<()> {
        ensure!(
            !name.is_empty() && name == plain_name(name),
            "`{name}` cannot be a name: give --name up to {LONGEST_COMPONENT_NAME} lower-case letters, digits, `-` and `_`"
        );
        ensure!(
            !self.builtins.components.contains_key(name)
                && self.builtins.with_tool(&canonical_name(name)).is_none(),
            "a built-in is called `{name}`; give this one another name with --name"
        );
        Ok(())
    }

    pub(super) fn is_taken(&self, index: &Index, component: &str, tool: &str) -> bool {
        self.builtins.with_tool(tool).is_some()
            || index
                .with_tool(tool)
                .is_some_and(|(owner, _)| owner != component)
    }

    /// Finds a component by its own name, or by that of one of its tools.
    pub fn component(&self, name: &str) -> Result<Component> {
        let named = self.named(name)?;
        let is_named = |component: &Component| match &named.installed {
            Some(installed) => component.name == *installed && !component.is_built_in,
            None => named
                .tools
                .iter()
                .any(|tool| component.description.export(tool).is_some()),
        };
        let found = self.components()?.into_iter().find(is_named);
        found.ok_or_else(|| wrong_input(format!("{name} is not set up, or not in this build")))
    }

    /// Needs only the index, so a component whose files are damaged can still be removed.
    fn named(&self, name: &str) -> Result<Named> {
        let index = self.store.index()?;
        let tool = canonical_name(name);
        let (installed, tools) = if let Some(installed) = index.components.get(name) {
            (Some(name.to_owned()), installed.tools.clone())
        } else if self.builtins.with_tool(&tool).is_some() {
            (None, vec![tool])
        } else if let Some((component, _)) = index.with_tool(&tool) {
            (Some(component.clone()), vec![tool])
        } else if let Some(builtin) = self.builtins.components.get(name) {
            (
                None,
                builtin
                    .exports
                    .iter()
                    .map(|export| export.name.clone())
                    .collect(),
            )
        } else {
            bail!(wrong_input(format!(
                "there is no tool `{name}`; `hotcell tool list` shows them"
            )));
        };
        Ok(Named { installed, tools })
    }

    /// Grants an installed component in every workspace, and returns its name. A built-in is
    /// granted in this workspace alone.
    pub fn grant(&self, name: &str, mut allowance: Allowance) -> Result<Option<String>> {
        let named = self.named(name)?;
        if let Some(stored) = self.store.index()?.server(named.installed.as_deref()) {
            servers::check_grants(&stored.server.address, &allowance)?;
        }
        let tools = allowance.grants.tools.iter();
        allowance.grants.tools = tools
            .map(|tool| self.server_tool(name, tool))
            .collect::<Result<_>>()?;
        match &named.installed {
            Some(component) => self.change_allowance(component, |held| held.add(allowance))?,
            None if !allowance.passed_env.is_empty() || allowance.memory_mib.is_some() => {
                bail!(wrong_input(
                    "a policy's environment and memory apply to installed tools alone"
                ))
            }
            None if !allowance.grants.commands.is_empty() => {
                bail!(wrong_input(
                    "commands are declared with --ask-command on a chat or run, or in config.toml"
                ))
            }
            None => {
                for tool in &named.tools {
                    self.always.add(tool, allowance.grants.clone())?;
                }
            }
        }
        Ok(named.installed)
    }

    /// The name here of a tool of the server `name`.
    fn server_tool(&self, name: &str, tool: &str) -> Result<String> {
        let component = self.component(name)?;
        ensure!(component.server().is_some(), wrong_input(ONLY_FOR_SERVERS));
        servers::name_here(&component.description, tool)
    }

    /// Takes back the `wanted` permits, or all that are stored if `wanted` is empty. Returns the
    /// permits that were taken.
    pub fn revoke(&self, name: &str, mut wanted: Vec<Grant>) -> Result<Vec<Grant>> {
        let mut named = self.named(name)?;
        // A server may have a built-in tool's name, and the built-in's grants must still be revocable.
        let tool = canonical_name(name);
        named
            .tools
            .extend(self.builtins.with_tool(&tool).map(|_| tool.clone()));
        for grant in &mut wanted {
            if let Grant::Tool(tool) = grant {
                *tool = self.server_tool(name, tool)?;
            }
        }
        let index = self.store.index()?;
        let installed = named
            .installed
            .as_ref()
            .and_then(|component| index.components.get(component));
        let mut held = installed
            .map(|installed| installed.allowance.clone())
            .unwrap_or_default();
        for (tool, grants) in self.always.read()? {
            if named.tools.contains(&tool) {
                held.grants.add(grants);
            }
        }
        let held = held.permits();
        if let Some(missing) = wanted.iter().find(|permit| !held.contains(permit)) {
            bail!(wrong_input(format!(
                "{name} has no stored grant {missing}; `hotcell tool list` shows each as it must be spelled"
            )));
        }
        let taken = if wanted.is_empty() { held } else { wanted };
        if let Some(component) = &named.installed {
            self.change_allowance(component, |held| {
                taken.iter().for_each(|permit| held.remove(permit))
            })?;
        }
        self.always.change(|tools| {
            for (_, grants) in tools
                .iter_mut()
                .filter(|(tool, _)| named.tools.contains(tool))
            {
                taken.iter().for_each(|it| permit::remove(grants, it));
            }
        })?;
        Ok(taken)
    }

    /// Returns the component's name.
    pub fn remove(&self, name: &str) -> Result<String> {
        let Some(component) = self.named(name)?.installed else {
            bail!(wrong_input(format!(
                "{name} is built in, so it cannot be removed"
            )));
        };
        self.store.change(|index| {
            if let Some(stored) = index.server(Some(&component)) {
                self.forget_server(&stored.server)?;
            }
            let removed = index.components.remove(&component);
            self.always
                .forget(&removed.map(|installed| installed.tools).unwrap_or_default())
        })?;
        self.store.sweep()?;
        Ok(component)
    }

    fn change_allowance(&self, component: &str, change: impl FnOnce(&mut Allowance)) -> Result<()> {
        self.store.change(|index| {
            let Some(installed) = index.components.get_mut(component) else {
                bail!("{component} was removed meanwhile");
            };
            change(&mut installed.allowance);
            Ok(())
        })
    }
}

pub(super) fn plain_name(text: &str) -> String {
    let name = text
        .to_ascii_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    name.trim_start_matches('-')
        .chars()
        .take(LONGEST_COMPONENT_NAME)
        .collect()
}

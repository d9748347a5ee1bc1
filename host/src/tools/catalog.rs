//! Which tools there are and what each is granted. It runs nothing.
//!
//! What is stored is read anew each time, so a revoked grant ends in processes that already run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::always::Always;
use super::builtin::{self, Builtins};
use super::describe::{Binary, Description, Export};
use super::input::wrong_input;
use super::installed::{Installed, ToolStore};
use super::python;
use super::servers::StoredServer;
use crate::config::{Home, Settings};
use crate::trusted::damage::notify;
use crate::trusted::policy::granted::{Holder, UserGrants};
use crate::trusted::policy::{Allowance, Grants, SecretGrant};
use crate::trusted::sandbox::{Code, Source, is_read_only_workspace, resolve_granted};
use crate::trusted::sync::lock;

/// What the command line says of grants.
#[derive(Clone, Debug, Default)]
pub struct GrantOptions {
    pub grants: Grants,
    pub read_only: bool,
}

#[derive(Clone)]
pub struct Component {
    pub name: String,
    pub description: Arc<Description>,
    pub code: Code,
    /// These are an installed component's stored grants. `Catalog::allowance` gives all that a tool
    /// has.
    pub stored: Allowance,
    pub is_built_in: bool,
    /// This is `None` for a built-in, and for a file that is not installed.
    pub installed: Option<Installed>,
}

impl Component {
    /// Returns `None` unless it stands for a connected MCP server.
    pub fn server(&self) -> Option<&StoredServer> {
        self.installed.as_ref()?.server.as_ref()
    }

    pub fn is_withheld(&self, tool: &str) -> bool {
        (self.server()).is_some_and(|stored| stored.withheld.contains(tool))
    }

    /// Its tools, less those that are withheld.
    pub fn offered(&self) -> impl Iterator<Item = &Export> {
        (self.description.exports.iter()).filter(|export| !self.is_withheld(&export.name))
    }

    /// Describes a component that is not installed, and so has no grants.
    pub(super) fn of_binary(name: String, binary: Binary) -> Result<Self> {
        let description = Arc::new(binary.describe(&name));
        let bytes = binary.into_component()?;
        let sha256 = format!("{:x}", Sha256::digest(&bytes));
        let code = Code {
            sha256,
            source: Source::Bytes(bytes.into()),
        };
        Ok(Self {
            name,
            description,
            code,
            stored: Allowance::default(),
            is_built_in: false,
            installed: None,
        })
    }
}

pub struct Catalog {
    pub always: Always,
    pub(super) store: ToolStore,
    pub(super) builtins: Builtins,
    pub(super) home: Home,
    pub(super) workspace: PathBuf,
    user: Mutex<UserGrants>,
    /// The damaged components that the user has been told of.
    left_out: Mutex<BTreeSet<String>>,
}

impl Catalog {
    /// `user_calls` says that the user, and not a model, chooses the tools.
    pub fn open(
        home: &Home,
        settings: &Settings,
        workspace: &Path,
        flags: GrantOptions,
        user_calls: bool,
    ) -> Result<Self> {
        let configured = Grants {
            read: resolve_granted(&home.config, &settings.grants.read)?,
            write: resolve_granted(&home.config, &settings.grants.write)?,
            ..settings.grants.clone()
        };
        Ok(Self {
            always: Always::new(home, workspace),
            store: ToolStore::new(home),
            builtins: Builtins::load(home)?,
            home: home.clone(),
            workspace: workspace.to_owned(),
            left_out: Mutex::default(),
            user: Mutex::new(UserGrants {
                workspace: workspace.to_owned(),
                workspace_is_too_wide: is_read_only_workspace(workspace),
                configured,
                search: settings.search.grants(),
                flags: flags.grants,
                read_only: flags.read_only,
                user_calls,
            }),
        })
    }

    pub(super) fn user(&self) -> MutexGuard<'_, UserGrants> {
        lock(&self.user)
    }

    /// What a component may do now, given the grants that are stored for its tool in this workspace.
    pub fn allowance(&self, component: &Component, always: Grants) -> Allowance {
        let holder = match component.is_built_in {
            true => Holder::BuiltIn {
                name: &component.name,
                interfaces: builtin::host_interfaces(&component.description).collect(),
            },
            false => Holder::Other(&component.stored),
        };
        let mut allowance = self.user().allowance(holder, always);
        let is_own = |tool: &String| {
            component
                .server()
                .and(component.description.export(tool))
                .is_some()
        };
        allowance.grants.tools.retain(is_own);
        allowance
    }

    /// Every secret that some tool is granted here.
    pub fn secrets(&self) -> Result<Vec<SecretGrant>> {
        let (user, index) = (self.user().clone(), self.store.index()?);
        let installed = index.components.values();
        let all = (installed.map(|installed| installed.allowance.grants.clone()))
            .chain(self.always.read()?.into_values())
            .chain([user.configured, user.flags])
            .chain(user.search);
        Ok(all.flat_map(|grants| grants.secrets).collect())
    }

    /// The built-ins that have code in this build, then the installed components that can be read.
    pub fn components(&self) -> Result<Vec<Component>> {
        let mut components = self.builtin_components();
        for (name, installed) in &self.store.index()?.components {
            match self.installed(name, installed) {
                Ok(component) => components.push(component),
                Err(error) if lock(&self.left_out).insert(name.clone()) => {
                    notify(&format!("{name} is left out: {error:#}"));
                }
                Err(_) => {}
            }
        }
        Ok(components)
    }

    /// For `doctor`: what is damaged of the installed tools and the stored grants.
    pub fn examine(&self) -> Result<Vec<String>> {
        let mut findings = self.store.examine()?;
        findings.extend(self.always.set_aside_if_damaged()?);
        Ok(findings)
    }

    pub(super) fn builtin_components(&self) -> Vec<Component> {
        let builtins = self.builtins.components.iter();
        builtins
            .filter_map(|(name, description)| self.builtin(name, description))
            .collect()
    }

    /// Finds the component of a callable tool. A built-in is found without reading the installed
    /// ones.
    pub(super) fn with_tool(&self, tool: &str) -> Result<Component> {
        if let Some((name, description)) = self.builtins.with_tool(tool) {
            let component = self
                .builtin(name, description)
                .ok_or_else(|| match name.as_str() {
                    builtin::PYTHON => wrong_input(python::HOW_TO_GET),
                    _ => wrong_input(format!("this hotcell was built without {tool}")),
                })?;
            return match self.what_is_missing(&component) {
                Some(missing) => Err(wrong_input(format!("{tool} needs {missing}"))),
                None => Ok(component),
            };
        }
        match self.store.index()?.with_tool(tool) {
            Some((name, installed)) => self.installed(name, installed),
            None => Err(unknown_tool(tool, &self.components()?)),
        }
    }

    /// A person may also say `COMPONENT_TOOL`, or just `COMPONENT` where that has one tool.
    pub(super) fn unalias(&self, name: &str) -> Result<Option<String>> {
        if self.builtins.with_tool(name).is_some() {
            return Ok(None);
        }
        let index = self.store.index()?;
        let meant = index.components.iter().find_map(|(component, installed)| {
            match (
                name.strip_prefix(&super::canonical_name(component))?,
                &installed.tools[..],
            ) {
                ("", [only]) => Some(only),
                (rest, tools) => tools
                    .iter()
                    .find(|tool| rest.strip_prefix('_') == Some(tool)),
            }
        });
        Ok(meant.filter(|_| index.with_tool(name).is_none()).cloned())
    }

    /// What the user must set up before a built-in is offered.
    pub fn what_is_missing(&self, component: &Component) -> Option<&'static str> {
        let runs_commands = || {
            let always = self
                .always
                .read()
                .ok()
                .and_then(|mut tools| tools.remove("run_command"));
            self.allowance(component, always.unwrap_or_default())
                .grants
                .runs_commands()
        };
        match component.name.as_str() {
            _ if !component.is_built_in => None,
            builtin::WEB_SEARCH if self.user().search.is_none() => {
                Some("a back end under [search] in config.toml")
            }
            builtin::COMMAND if !runs_commands() => {
                Some("--allow-native, or a command declared with --ask-command")
            }
            "find-tools" if !self.unlisted_servers().is_ok_and(|all| !all.is_empty()) => {
                Some("more tools of connected servers than a request lists")
            }
            _ => None,
        }
    }

    fn builtin(&self, name: &str, description: &Arc<Description>) -> Option<Component> {
        Some(Component {
            name: name.to_owned(),
            description: description.clone(),
            code: builtin::code(&self.home, name)?,
            stored: Allowance::default(),
            is_built_in: true,
            installed: None,
        })
    }

    pub(super) fn installed(&self, name: &str, installed: &Installed) -> Result<Component> {
        self.described(name, installed, self.store.description(installed)?)
    }

    pub(super) fn described(
        &self,
        name: &str,
        installed: &Installed,
        mut description: Arc<Description>,
    ) -> Result<Component> {
        // A newer hotcell may have built in a name that was free at the time.
        let is_free = |export: &Export| self.builtins.with_tool(&export.name).is_none();
        if !description.exports.iter().all(is_free) {
            Arc::make_mut(&mut description).exports.retain(is_free);
        }
        Ok(Component {
            name: name.to_owned(),
            description,
            code: match installed.server {
                Some(_) => builtin::code(&self.home, "bridge").context("there is no bridge")?,
                None => self.store.code(installed),
            },
            stored: installed.allowance.clone(),
            is_built_in: false,
            installed: Some(installed.clone()),
        })
    }
}

pub(super) fn unknown_tool(tool: &str, components: &[Component]) -> anyhow::Error {
    const NEAREST: usize = 8;
    let tool: String = tool.chars().take(super::describe::LONGEST_NAME).collect();
    let descriptions = || components.iter().map(|component| &component.description);
    let mut skipped = descriptions().flat_map(|description| &description.skipped);
    if let Some(skipped) = skipped.find(|it| {
        it.name
            .rsplit('#')
            .next()
            .map(super::canonical_name)
            .as_ref()
            == Some(&tool)
    }) {
        return wrong_input(format!(
            "`{}` is not a tool: {}",
            skipped.name, skipped.reason
        ));
    }
    let mut names: Vec<&str> = descriptions()
        .flat_map(|description| &description.exports)
        .map(|export| &*export.name)
        .collect();
    names.sort_by(|a, b| strsim::jaro_winkler(b, &tool).total_cmp(&strsim::jaro_winkler(a, &tool)));
    names.truncate(NEAREST);
    wrong_input(match names.as_slice() {
        [] => format!("there is no tool `{tool}`, nor any other"),
        _ => format!(
            "there is no tool `{tool}`; the nearest are {}",
            names.join(", ")
        ),
    })
}

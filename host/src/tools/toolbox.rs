//! Finds a tool by its name, and turns its JSON arguments into a call. `Host::call` runs that.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmtime::component::Val;

use super::builtin;
use super::catalog::{Catalog, Component, unknown_tool};
use super::describe::{Binary, Export};
use super::input::wrong_input;
use super::servers::{Bridge, Proposal, SERVER_INTERFACE, Withheld};
use super::values::{canonical_name, decode_arguments, encode};
use crate::config::Limits;
use crate::message::ToolSpec;
use crate::trusted::policy::granted::PYTHON;
use crate::trusted::policy::{ComponentId, Grants, Question, ToolId};
use crate::trusted::sandbox::{Code, HostCall, Interfaces, Invocation, Loaded, Sandbox};

/// This is called with a component's name before it is compiled, and with `None` once nobody waits
/// for the compiler.
pub type OnCompile = Box<dyn Fn(Option<&str>) + Send + Sync>;

pub struct Toolbox {
    pub catalog: Catalog,
    pub(super) sandbox: Sandbox,
    pub(super) component_mib: u64,
    on_compile: OnCompile,
    /// When a component is loaded from a file, its tools are the only ones.
    file: Option<Component>,
}

struct Compiling<'a>(&'a OnCompile);

impl Drop for Compiling<'_> {
    fn drop(&mut self) {
        self.0(None);
    }
}

/// A tool as it stands at the moment of a call.
pub struct Tool {
    component: Component,
    /// This is the tool's index among the component's exports.
    export: usize,
    pub grants: Grants,
    /// A tool of an MCP server has this to reach its server.
    pub bridge: Option<Arc<Bridge>>,
}

impl Tool {
    pub fn export(&self) -> &Export {
        &self.component.description.exports[self.export]
    }

    pub fn id(&self) -> ToolId {
        let component = match &self.component.installed {
            Some(installed) => ComponentId::Installed(installed.component_sha256.clone()),
            None => ComponentId::File,
        };
        ToolId {
            name: self.export().name.clone(),
            component: (!self.component.is_built_in).then_some(component),
        }
    }
}

#[derive(Default, Deserialize)]
struct CommandInput {
    args: Option<Vec<String>>,
    stdin: Option<String>,
}

impl Toolbox {
    pub fn open(
        catalog: Catalog,
        sandbox: Sandbox,
        limits: &Limits,
        file: Option<&Path>,
        on_compile: OnCompile,
    ) -> Result<Self> {
        let read = |file: &Path| {
            let binary = Binary::read(&catalog.workspace.join(file), limits.component_mib)?;
            Component::of_binary(super::name_of_file(file), binary)
        };
        let home = catalog.home.clone();
        sandbox.find_code_with(Box::new(move |name| {
            builtin::code(&home, name).ok_or_else(|| match name {
                PYTHON => super::python::HOW_TO_GET.to_owned(),
                _ => format!("this hotcell was built without {name}"),
            })
        }));
        Ok(Self {
            file: file.map(read).transpose().map_err(wrong_input)?,
            catalog,
            sandbox,
            component_mib: limits.component_mib,
            on_compile,
        })
    }

    /// A built-in whose host interface is not served is not offered.
    pub fn specs(&self, interfaces: &Interfaces) -> Result<Vec<ToolSpec>> {
        let is_offered = |component: &&Component| {
            let is_served = builtin::host_interfaces(&component.description)
                .all(|name| interfaces.contains_key(name));
            component.installed.is_some()
                || (is_served && self.catalog.what_is_missing(component).is_none())
        };
        let components = self.catalog.components()?;
        let exports = components
            .iter()
            .filter(is_offered)
            .flat_map(Component::offered);
        Ok(exports.map(Export::spec).collect())
    }

    /// An installed tool's description marks a conversation untrusted, so an unreadable index
    /// counts as having one.
    pub fn has_installed(&self) -> bool {
        let index = self.catalog.store.index();
        !index.is_ok_and(|index| index.components.is_empty())
    }

    pub fn is_installed(&self, name: &str) -> bool {
        self.tool(name)
            .is_ok_and(|tool| tool.component.installed.is_some())
    }

    /// Grants the built-in tools more, as if it had been on the command line.
    pub fn allow(&self, grants: Grants) {
        self.catalog.user().flags.add(grants);
    }

    /// Stores an answer of "always", for the very tool that asked.
    pub fn store_always(&self, question: &Question) -> Result<()> {
        let (asker, name) = (&question.tool, &question.tool.name);
        let grants = question.always().context("no grant can be stored for it")?;
        ensure!(
            asker.component.is_none() || self.tool(name)?.id() == *asker,
            "{name} has been replaced since it asked"
        );
        self.catalog.always.add(name, grants)
    }

    pub fn uncompiled_builtins(&self) -> Result<Vec<String>> {
        let mut components = self.catalog.builtin_components();
        components.retain(|component| !self.sandbox.is_compiled(&component.code));
        Ok(components
            .into_iter()
            .map(|component| component.name)
            .collect())
    }

    pub async fn compile_builtins(&self) -> Result<()> {
        for component in self.catalog.builtin_components() {
            self.load(&component).await?;
        }
        for (name, code) in Code::parsers() {
            self.load_code(name, &code).await?;
        }
        Ok(())
    }

    /// Checks the arguments against the tool's WIT types, and then loads its code.
    pub async fn invocation(&self, tool: &Tool, arguments: &Value) -> Result<Invocation> {
        let export = tool.export();
        if tool.bridge.is_some() {
            return self.bridge_invocation(tool, arguments).await;
        }
        let mut params = decode_arguments(&export.parameters, arguments).map_err(wrong_input)?;
        let mut input = CommandInput::default();
        if export.is_command() {
            let names = export
                .parameters
                .iter()
                .map(|parameter| parameter.name.clone());
            input =
                serde_json::from_value(encode(Val::Record(names.zip(params.drain(..)).collect())))?;
        }
        let loaded = self.load(&tool.component).await?;
        let stdin = match tool.id() {
            ToolId {
                name,
                component: None,
            } if name == "list_files" || name == "search" => {
                super::ignore_rules::above(&self.catalog.user().workspace)
            }
            _ => input.stdin.unwrap_or_default().into_bytes(),
        };
        Ok(Invocation {
            function: loaded.function(export.interface.as_deref(), &export.function)?,
            params,
            args: [vec![export.name.clone()], input.args.unwrap_or_default()].concat(),
            stdin,
            memory_mib: tool.component.stored.memory_mib,
        })
    }

    /// The server checks its own arguments.
    async fn bridge_invocation(&self, tool: &Tool, arguments: &Value) -> Result<Invocation> {
        ensure!(
            arguments.is_object(),
            wrong_input("the arguments must be a JSON object")
        );
        let (function, params) = match tool.export() {
            Export { schema: None, .. } => ("list-tools", Vec::new()),
            Export { function, .. } => {
                let params = [function.clone(), arguments.to_string()].map(Val::String);
                ("call-tool", params.into())
            }
        };
        let loaded = self.load_code("the bridge", &tool.component.code).await?;
        Ok(Invocation {
            function: loaded.function(None, function)?,
            params,
            args: Vec::new(),
            stdin: Vec::new(),
            memory_mib: None,
        })
    }

    /// The call with which a server that is being connected lists its tools.
    pub fn listing_tool(&self, proposal: &Proposal) -> Result<Tool> {
        let mut component = self.catalog.proposed(proposal)?;
        Arc::make_mut(&mut component.description).exports = vec![Export {
            name: format!("connect_{}", canonical_name(&proposal.name)),
            ..Export::default()
        }];
        Ok(self.granted(component, 0, Grants::default()))
    }

    pub(super) async fn load(&self, component: &Component) -> Result<Loaded> {
        self.load_code(&component.name, &component.code).await
    }

    async fn load_code(&self, name: &str, code: &Code) -> Result<Loaded> {
        let _compiling = (!self.sandbox.is_compiled(code)).then(|| {
            (self.on_compile)(Some(name));
            Compiling(&self.on_compile)
        });
        let loaded = self.sandbox.load(code).await;
        loaded.with_context(|| format!("cannot load {name}"))
    }

    pub fn tool(&self, name: &str) -> Result<Tool> {
        let mut name = canonical_name(name);
        let (component, always) = match &self.file {
            Some(component) => (component.clone(), None),
            None => {
                if self.catalog.user().user_calls {
                    name = self.catalog.unalias(&name)?.unwrap_or(name);
                }
                let component = self.catalog.with_tool(&name)?;
                (component, self.catalog.always.read()?.remove(&name))
            }
        };
        let exports = &component.description.exports;
        let by_name = exports.iter().position(|export| export.name == name);
        let by_function = |export: &Export| export.is_command() && name == export.function;
        let Some(export) = by_name.or_else(|| exports.iter().position(by_function)) else {
            return Err(unknown_tool(&name, &[component]));
        };
        ensure!(
            !component.is_withheld(&name),
            Withheld::new(&component.name, &name)
        );
        Ok(self.granted(component, export, always.unwrap_or_default()))
    }

    fn granted(&self, component: Component, export: usize, always: Grants) -> Tool {
        let allowance = self.catalog.allowance(&component, always);
        let mut grants = allowance.into_grants(|name| std::env::var(name).ok());
        let bridge = Bridge::of(&component, &self.catalog.home);
        (grants.interfaces).extend(bridge.as_ref().map(|_| SERVER_INTERFACE.to_owned()));
        Tool {
            component,
            export,
            grants,
            bridge,
        }
    }
}

/// The parameters of a call to a host interface, by their snake_case names.
pub fn arguments<T: DeserializeOwned>(call: &HostCall) -> Result<T, String> {
    serde_json::from_value(encode(Val::Record(call.arguments.clone())))
        .map_err(|error| format!("wrong arguments for {}: {error}", call.function))
}

//! Offers the tools and calls them: JSON in, an outcome out.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wasmtime::component::Val;

use super::catalog::{BuiltinGrants, Catalog, Component, unknown_tool};
use super::describe::{Binary, Export};
use super::input::wrong_input;
use super::values::{canonical_name, decode_arguments, encode};
use super::{Outcome, builtin};
use crate::config::{Home, Settings};
use crate::message::{Status, ToolSpec};
use crate::trusted::policy::Grants;
use crate::trusted::sandbox::{
    Call, HostCall, Interfaces, Invocation, Loaded, Sandbox, Scope, Watcher,
};

type OnCompile = Box<dyn Fn(&str, bool) + Send + Sync>;

pub struct Toolbox {
    pub catalog: Catalog,
    sandbox: Sandbox,
    pub(super) component_mib: u64,
    on_compile: OnceLock<OnCompile>,
    purpose: Purpose,
}

enum Purpose {
    /// The flags are shared out among the built-ins.
    Conversation,
    /// The flags go whole to the tool that is called.
    Call,
    /// The same, for the tools of one component that is not installed.
    CallFile(Box<Component>),
}

/// Reports the end of a compile, and also that nobody waits for it any more.
struct Compiling<'a>(&'a OnCompile, &'a str);

impl Drop for Compiling<'_> {
    fn drop(&mut self) {
        self.0(self.1, true);
    }
}

/// A tool as it stands at the moment of a call.
pub struct Tool {
    component: Component,
    /// Its place among the component's exports.
    export: usize,
    pub grants: Grants,
}

impl Tool {
    /// The name that it goes by, however it was spelled.
    pub fn name(&self) -> &str {
        &self.component.description.exports[self.export].name
    }
}

#[derive(Default, Deserialize)]
struct CommandInput {
    args: Option<Vec<String>>,
    stdin: Option<String>,
}

impl Toolbox {
    pub fn open(
        home: &Home,
        settings: &Settings,
        workspace: &Path,
        flags: BuiltinGrants,
    ) -> Result<Self> {
        Ok(Self {
            catalog: Catalog::open(home, settings, workspace, flags)?,
            sandbox: Sandbox::new(home, settings.limits.clone(), settings.secrets.clone())?,
            component_mib: settings.limits.component_mib,
            on_compile: OnceLock::new(),
            purpose: Purpose::Conversation,
        })
    }

    /// For `hotcell call`, with the tools of `file` alone if there is one.
    pub fn for_call(mut self, file: Option<&Path>) -> Result<Self> {
        self.purpose = match file {
            Some(file) => {
                Purpose::CallFile(Box::new(self.read_component(file).map_err(wrong_input)?))
            }
            None => Purpose::Call,
        };
        Ok(self)
    }

    fn read_component(&self, file: &Path) -> Result<Component> {
        let binary = Binary::read(&self.catalog.workspace.join(file), self.component_mib)?;
        Component::of_binary(super::name_of_file(file), binary)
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
            .flat_map(|component| &component.description.exports);
        Ok(exports.map(Export::spec).collect())
    }

    pub fn grants(&self, name: &str) -> Grants {
        self.tool(name).map(|tool| tool.grants).unwrap_or_default()
    }

    /// Their descriptions mark a conversation as untrusted, so doubt counts as yes.
    pub fn has_installed(&self) -> bool {
        !self
            .catalog
            .store
            .index()
            .is_ok_and(|index| index.components.is_empty())
    }

    pub fn is_installed(&self, name: &str) -> bool {
        self.tool(name)
            .is_ok_and(|tool| tool.component.installed.is_some())
    }

    /// More for the built-ins, as if it had been on the command line.
    pub fn allow(&self, grants: Grants) {
        self.catalog.flags().grants.add(grants);
    }

    pub fn store_always(&self, tool: &str, grants: Grants) -> Result<()> {
        self.catalog.always.add(&canonical_name(tool), grants)
    }

    /// Told a component's name with `false` before its one compile, and with `true` after it.
    pub fn on_compile(&self, progress: impl Fn(&str, bool) + Send + Sync + 'static) {
        self.on_compile.get_or_init(|| Box::new(progress));
    }

    pub fn watch(&self, watcher: Arc<dyn Watcher>) {
        self.sandbox.watch(watcher);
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
        Ok(())
    }

    /// An error means that the call never started.
    pub async fn call(&self, tool: Tool, arguments: &Value, scope: Scope) -> Result<Outcome> {
        let Tool {
            component,
            export,
            grants,
        } = tool;
        let export = &component.description.exports[export];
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
        let loaded = tokio::select! {
            biased;
            loaded = self.load(&component) => loaded?,
            () = scope.cancel.cancelled() => {
                let outcome = Outcome::error("the call was interrupted before it started");
                return Ok(Outcome { status: Status::Trap, ..outcome });
            }
        };
        let call = Call {
            tool: export.name.clone(),
            grants,
            scope,
            invocation: Invocation {
                function: loaded.function(export.interface.as_deref(), &export.function)?,
                params,
                args: [vec![export.name.clone()], input.args.unwrap_or_default()].concat(),
                stdin: input.stdin.unwrap_or_default().into_bytes(),
                memory_mib: component.allowance.memory_mib,
            },
        };
        Ok(Outcome::of(
            self.sandbox.call(call).await?,
            export.is_command(),
        ))
    }

    pub(super) async fn load(&self, component: &Component) -> Result<Loaded> {
        let progress = self
            .on_compile
            .get()
            .filter(|_| !self.sandbox.is_compiled(&component.code));
        let _compiling = progress.map(|tell| {
            tell(&component.name, false);
            Compiling(tell, &component.name)
        });
        let loaded = self.sandbox.load(&component.code).await;
        loaded.with_context(|| format!("cannot load {}", component.name))
    }

    pub fn tool(&self, name: &str) -> Result<Tool> {
        let mut name = canonical_name(name);
        if matches!(self.purpose, Purpose::Call) {
            name = self.catalog.unalias(&name)?.unwrap_or(name);
        }
        let (component, always) = match &self.purpose {
            Purpose::CallFile(component) => (*component.clone(), None),
            _ => (
                self.catalog.with_tool(&name)?,
                self.catalog.always.read()?.remove(&name),
            ),
        };
        let exports = &component.description.exports;
        let by_name = exports.iter().position(|export| export.name == name);
        let by_function = |export: &Export| export.is_command() && name == export.function;
        let Some(export) = by_name.or_else(|| exports.iter().position(by_function)) else {
            return Err(unknown_tool(&name, &[component]));
        };
        let flags = self.catalog.flags().clone();
        let mut allowance = component.allowance.clone();
        allowance.grants.add(always.unwrap_or_default());
        if !matches!(self.purpose, Purpose::Conversation) {
            allowance.grants.add(flags.grants.clone());
        }
        let mut grants = allowance.into_grants();
        if !grants.commands.is_empty() {
            grants.interfaces.insert(builtin::COMMAND.to_owned());
        }
        if flags.read_only {
            builtin::make_read_only(&mut grants, &self.catalog.workspace, &flags.grants.write);
        }
        Ok(Tool {
            component,
            export,
            grants,
        })
    }
}

/// The parameters of a call to a host interface, by their snake_case names.
pub fn arguments<T: DeserializeOwned>(call: &HostCall) -> Result<T, String> {
    serde_json::from_value(encode(Val::Record(call.arguments.clone())))
        .map_err(|error| format!("wrong arguments for {}: {error}", call.function))
}

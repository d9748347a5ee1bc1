//! Everything that a guest can import. All of it links; what was not granted refuses.

use anyhow::{Context, Result};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{
    Component, HasSelf, InstancePre, Linker, LinkerInstance, ResourceType, Val,
};
use wasmtime::{Engine, StoreContextMut};
use wasmtime_wasi::p2::bindings::cli::environment;

use super::instance::State;
use super::{HostCall, files, parsers};
use crate::trusted::Origin;
use crate::trusted::policy::{Action, Basis, flag};

const WASI_VERSION: &str = "0.2.12";

pub fn wasi(engine: &Engine) -> Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    parsers::add_to_linker(&mut linker)?;
    linker.allow_shadowing(true);
    files::add_to_linker(&mut linker)?;
    environment::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    for protocol in ["tcp", "udp"] {
        linker
            .instance(&format!(
                "wasi:sockets/{protocol}-create-socket@{WASI_VERSION}"
            ))?
            .func_new(&format!("create-{protocol}-socket"), refuse_socket)?;
    }
    linker.allow_shadowing(false);
    Ok(linker)
}

/// Adds what this component imports beyond WASI 0.2.
pub fn link(wasi: &Linker<State>, component: &Component) -> Result<InstancePre<State>> {
    if let Ok(pre) = wasi.instantiate_pre(component) {
        return Ok(pre);
    }
    let mut linker = wasi.clone();
    for (import, item) in component.component_type().imports(wasi.engine()) {
        let ComponentItem::ComponentInstance(instance) = item.ty else {
            continue;
        };
        let unversioned = import.split('@').next().unwrap_or(import);
        if let Some(name) = unversioned.strip_prefix("hotcell:host/") {
            let functions = instance
                .exports(wasi.engine())
                .filter(|(_, item)| matches!(item.ty, ComponentItem::ComponentFunc(_)));
            add_host_interface(
                &mut linker,
                import,
                name,
                functions.map(|(function, _)| function),
            )?;
        } else if matches!(unversioned, "wasi:config/store" | "wasi:config/runtime") {
            add_config(&mut linker, import)?;
        }
    }
    linker
        .instantiate_pre(component)
        .or_else(|_| {
            let mut resources = Vec::new();
            for (import, item) in component.component_type().imports(wasi.engine()) {
                let name = match import.split_once("@0.2.") {
                    Some((name, patch)) if name.starts_with("wasi:") && !patch.contains('-') => {
                        format!("{name}@{WASI_VERSION}")
                    }
                    _ => import.to_owned(),
                };
                add_trap(
                    &mut linker.root(),
                    wasi.engine(),
                    &name,
                    item.ty,
                    &mut resources,
                )?;
            }
            linker.instantiate_pre(component)
        })
        .map_err(anyhow::Error::from)
        .context("its imports cannot be linked")
}

/// Defines what is missing of an import, so that a call to it traps. wasmtime's own way hides WASI
/// from a component that names an earlier 0.2, and redefines a resource that an interface only uses.
fn add_trap(
    linker: &mut LinkerInstance<State>,
    engine: &Engine,
    name: &str,
    item: ComponentItem,
    resources: &mut Vec<ResourceType>,
) -> wasmtime::Result<()> {
    // Shadowing is off, so a definition fails where the host already has one.
    match item {
        ComponentItem::ComponentFunc(_) => {
            let message = format!("unknown import: `{name}` has not been defined");
            let _ = linker.func_new(name, move |_, _, _, _| wasmtime::bail!("{message}"));
        }
        ComponentItem::Resource(resource) if !resources.contains(&resource) => {
            resources.push(resource);
            let _ = linker.resource(name, ResourceType::host::<()>(), |_, _| Ok(()));
        }
        ComponentItem::ComponentInstance(instance) => {
            let mut inner = linker.instance(name)?;
            for (name, item) in instance.exports(engine) {
                add_trap(&mut inner, engine, name, item.ty, resources)?;
            }
        }
        _ => {}
    }
    Ok(())
}

impl environment::Host for State {
    fn get_environment(&mut self) -> wasmtime::Result<Vec<(String, String)>> {
        Ok(self.env.clone().into_iter().collect())
    }

    fn get_arguments(&mut self) -> wasmtime::Result<Vec<String>> {
        Ok(self.args.clone())
    }

    fn initial_cwd(&mut self) -> wasmtime::Result<Option<String>> {
        self.knows_cwd = true;
        Ok(self.gate.scope().workspace.to_str().map(str::to_owned))
    }
}

fn refuse_socket(
    store: StoreContextMut<State>,
    _: ComponentFunc,
    _: &[Val],
    results: &mut [Val],
) -> wasmtime::Result<()> {
    store.data().gate.refuse(
        Action::Socket,
        "tools have no raw sockets, only wasi:http",
        None,
    );
    answer(results, Err(Val::Enum("access-denied".to_owned())))
}

/// `wasi:config` holds what the environment holds.
fn add_config(linker: &mut Linker<State>, import: &str) -> Result<()> {
    let mut config = linker.instance(import)?;
    config.func_new("get", |store, _, params, results| {
        let [Val::String(key)] = params else {
            wasmtime::bail!("wasi:config's get takes one string")
        };
        let value = store
            .data()
            .env
            .get(key)
            .map(|value| Box::new(Val::String(value.clone())));
        answer(results, Ok(Val::Option(value)))
    })?;
    config.func_new("get-all", |store, _, _, results| {
        let pair =
            |(key, value): (String, String)| Val::Tuple(vec![Val::String(key), Val::String(value)]);
        answer(
            results,
            Ok(Val::List(
                store.data().env.clone().into_iter().map(pair).collect(),
            )),
        )
    })?;
    Ok(())
}

fn add_host_interface<'a>(
    linker: &mut Linker<State>,
    import: &str,
    name: &str,
    functions: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let mut instance = linker.instance(import)?;
    for function in functions {
        let names = (name.to_owned(), function.to_owned());
        instance.func_new_async(function, move |mut store, ty, params, results| {
            let (name, function) = names.clone();
            let arguments = ty
                .params()
                .map(|(name, _)| name.to_owned())
                .zip(params.iter().cloned())
                .collect();
            let call = HostCall {
                function,
                arguments,
                gate: store.data().gate.clone(),
                files: store.data().files.clone(),
            };
            Box::new(async move {
                let reply = call_host(store.data_mut(), name, call).await?;
                answer(results, reply.map(Val::String).map_err(Val::String))
            })
        })?;
    }
    Ok(())
}

async fn call_host(
    state: &mut State,
    name: String,
    call: HostCall,
) -> wasmtime::Result<Result<String, String>> {
    let gate = call.gate.clone();
    gate.check()?;
    let served = gate.scope().interfaces.get(&name).cloned();
    let granted = gate.grants().interfaces.contains(&name);
    let grant = (!granted).then(|| flag("allow-interface", &name));
    let action = Action::Interface { name };
    let Some(interface) = served.filter(|_| granted) else {
        let reason = if granted {
            "it is not available here"
        } else {
            "the user has not granted it to this tool"
        };
        gate.refuse(action, reason, grant);
        return Ok(Err(reason.to_owned()));
    };
    gate.allow(action, Basis::Grant("granted".to_owned()));
    // The built-ins pass on a model's words unchanged. Any other tool may write words of its own.
    if !gate.is_built_in() {
        gate.scope().flow.take_in(Origin::Tool);
    }
    let serve = move || Handle::current().block_on(interface.call(call));
    let reply = state.host_task.insert(spawn_blocking(serve)).await;
    state.host_task = None;
    Ok(reply?)
}

fn answer(results: &mut [Val], value: Result<Val, Val>) -> wasmtime::Result<()> {
    let [result] = results else {
        wasmtime::bail!("the import was declared without its result")
    };
    let boxed = |value| Some(Box::new(value));
    *result = Val::Result(value.map(boxed).map_err(boxed));
    Ok(())
}

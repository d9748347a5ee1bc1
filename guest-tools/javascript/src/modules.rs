//! Compiles modules. Finding them is the work of node/internal/loader.js.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use boa_engine::module::{ModuleLoader, ModuleRequest, Referrer, SyntheticModuleInitializer};
use boa_engine::object::builtins::{JsFunction, JsPromise};
use boa_engine::value::TryFromJs;
use boa_engine::{
    Context, JsObject, JsResult, JsString, JsValue, Module, Source, js_error, js_string,
};

use crate::{Primitives, primitives};

macro_rules! library {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../node/", $name, ".js")))),*]
    };
}

const LIBRARY: &[(&str, &str)] = library![
    "assert",
    "buffer",
    "child_process",
    "crypto",
    "events",
    "fs",
    "fs/promises",
    "internal/clone",
    "internal/console",
    "internal/dates",
    "internal/equal",
    "internal/fs-calls",
    "internal/fs-streams",
    "internal/fs-trees",
    "internal/inspect",
    "internal/intl",
    "internal/loader",
    "internal/main",
    "internal/table",
    "internal/text",
    "module",
    "os",
    "path",
    "perf_hooks",
    "process",
    "readline",
    "stream",
    "stream/promises",
    "timers",
    "timers/promises",
    "url",
    "util",
    "zlib",
];

pub fn primitives(context: &mut Context) -> Primitives {
    primitives!(context, {
        library: library,
        compileScript: compile_script,
        runModule: run_module,
    })
}

fn library(name: String, context: &mut Context) -> JsResult<Option<JsFunction>> {
    let found = LIBRARY.iter().find(|(known, _)| *known == name);
    found
        .map(|(_, source)| {
            compile(
                &format!("node:{name}"),
                "host, require, module",
                source,
                context,
            )
        })
        .transpose()
}

fn compile_script(path: String, source: String, context: &mut Context) -> JsResult<JsFunction> {
    let parameters = "exports, require, module, __filename, __dirname";
    compile(&path, parameters, &source, context)
}

fn compile(
    path: &str,
    parameters: &str,
    body: &str,
    context: &mut Context,
) -> JsResult<JsFunction> {
    // The body starts on the first line, so that errors give its own line numbers.
    let wrapped = format!("(function ({parameters}) {{{body}\n}})");
    let function = context.eval(Source::from_bytes(&wrapped).with_path(Path::new(path)))?;
    JsFunction::try_from_js(&function, context)
}

/// Starts an ES module, and gives the promise of its end.
fn run_module(path: String, source: String, context: &mut Context) -> JsResult<JsPromise> {
    let loader = context
        .downcast_module_loader::<Loader>()
        .ok_or_else(|| js_error!("there is no module loader"))?;
    Ok(loader
        .parse(&path, &source, context)?
        .load_link_evaluate(context))
}

#[derive(Default)]
pub struct Loader {
    host: OnceCell<JsObject>,
    loaded: RefCell<HashMap<String, Module>>,
}

impl Loader {
    /// Runs node/internal/main.js, which puts its hooks on `host`.
    pub fn start(&self, host: JsObject, context: &mut Context) -> JsResult<JsValue> {
        let host = self.host.get_or_init(|| host).clone();
        library("internal/main".into(), context)?
            .ok_or_else(|| js_error!("node/internal/main.js is missing"))?
            .call(&JsValue::undefined(), &[host.into()], context)
    }

    pub fn hook(
        &self,
        name: &str,
        arguments: &[JsValue],
        context: &mut Context,
    ) -> JsResult<JsValue> {
        let host = self.host.get().ok_or_else(|| js_error!("not started"))?;
        let hook = host.get(JsString::from(name), context)?;
        JsFunction::try_from_js(&hook, context)?.call(&JsValue::undefined(), arguments, context)
    }

    fn parse(&self, path: &str, source: &str, context: &mut Context) -> JsResult<Module> {
        // The engine does not count `for await` as a top-level await, and would end the module there.
        let ending = if source.contains("for await") {
            "\n;await 0"
        } else {
            ""
        };
        let source = format!("{source}{ending}");
        let source = Source::from_bytes(&source).with_path(Path::new(path));
        let module = Module::parse(source, None, context)?;
        self.loaded.borrow_mut().insert(path.into(), module.clone());
        Ok(module)
    }

    fn import(&self, specifier: JsValue, from: JsValue, context: &mut Context) -> JsResult<Module> {
        let id = self.hook("resolveImport", &[specifier, from], context)?;
        let path = String::try_from_js(&id, context)?;
        if let Some(module) = self.loaded.borrow().get(&path) {
            return Ok(module.clone());
        }
        let found = self.hook("loadImport", &[id], context)?;
        if let Some(source) = found.as_string() {
            return self.parse(&path, &source.to_std_string_lossy(), context);
        }
        let module = from_exports(found.try_js_into(context)?, context);
        self.loaded.borrow_mut().insert(path, module.clone());
        Ok(module)
    }
}

impl ModuleLoader for Loader {
    async fn load_imported_module(
        self: Rc<Self>,
        referrer: Referrer,
        request: ModuleRequest,
        context: &RefCell<&mut Context>,
    ) -> JsResult<Module> {
        let specifier = request.specifier().clone().into();
        self.import(specifier, to_js(referrer.path()), &mut context.borrow_mut())
    }

    fn init_import_meta(self: Rc<Self>, meta: &JsObject, module: &Module, context: &mut Context) {
        let arguments = [meta.clone().into(), to_js(module.path())];
        // The engine takes no error from here. The script would meet an empty import.meta.
        let _ = self.hook("describeModule", &arguments, context);
    }
}

/// A CommonJS or built-in module, as `import` sees it.
fn from_exports(exports: Vec<(JsString, JsValue)>, context: &mut Context) -> Module {
    let names: Vec<_> = exports.iter().map(|(name, _)| name.clone()).collect();
    let initializer = SyntheticModuleInitializer::from_copy_closure_with_captures(
        |module, exports: &Vec<(JsString, JsValue)>, _| {
            exports
                .iter()
                .try_for_each(|(name, value)| module.set_export(name, value.clone()))
        },
        exports,
    );
    Module::synthetic(&names, initializer, None, None, context)
}

fn to_js(path: Option<&Path>) -> JsValue {
    path.map(|path| js_string!(&*path.to_string_lossy()).into())
        .unwrap_or_default()
}

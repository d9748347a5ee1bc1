//! `run_javascript`: the Boa engine, under the part of Node that scripts use.
//!
//! Rust supplies primitives, as the `host` object. Node's modules are written on them in ../node/,
//! and each is parsed only when a script needs it.

mod bytes;
mod files;
mod modules;
mod process;
mod strings;

use std::rc::Rc;

use boa_engine::object::ObjectInitializer;
use boa_engine::{Context, JsResult, JsString, NativeFunction};

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/tools/javascript.wit"],
    world: "hotcell:javascript/javascript",
    generate_all,
});

/// About as deep as Node goes.
const CALL_DEPTH: usize = 10_000;

type Primitives = Vec<(&'static str, NativeFunction)>;

/// Lists Rust functions under the names that JavaScript calls them by.
macro_rules! primitives {
    ($context:expr, { $($name:ident: $function:expr),* $(,)? }) => {
        vec![$((
            stringify!($name),
            boa_engine::IntoJsFunctionCopied::into_js_function_copied($function, $context),
        )),*]
    };
}
use primitives;

struct JavaScript;
export!(JavaScript);

impl exports::hotcell::javascript::tools::Guest for JavaScript {
    fn run_javascript(code: String) -> Result<String, String> {
        // As `node` in run_shell, it starts where the script stands.
        let is_command = std::env::args().next().is_some_and(|name| name == "node");
        let folder = std::env::var("PWD").ok().filter(|_| is_command);
        if let Some(folder) = folder.or_else(wasi::cli::environment::initial_cwd) {
            std::env::set_current_dir(&folder)
                .map_err(|error| format!("cannot enter {folder}: {error}"))?;
        }
        let status = run(&code).unwrap_or_else(|error| {
            // Only the engine's own limits end up here: a script cannot catch them.
            let text = error.to_string();
            text.lines().take(10).for_each(|line| eprintln!("{line}"));
            1
        });
        match status {
            0 => Ok("exit status 0".into()),
            _ => Err(format!("exit status {status}")),
        }
    }
}

fn run(code: &str) -> JsResult<u8> {
    let loader = Rc::new(modules::Loader::default());
    let context = Context::builder()
        .module_loader(loader.clone())
        .host_hooks(Rc::new(process::Hooks))
        .build()?;
    // The instance ends with the call, so freeing the heap would only take time.
    let context = Box::leak(Box::new(context));
    let limits = context.runtime_limits_mut();
    limits.set_recursion_limit(CALL_DEPTH);
    limits.set_stack_size_limit(usize::MAX);

    strings::install(context)?;

    let primitives = [
        bytes::primitives(context),
        files::primitives(context),
        modules::primitives(context),
        process::primitives(context),
    ];
    let mut host = ObjectInitializer::new(context);
    for (name, function) in primitives.into_iter().flatten() {
        host.function(function, JsString::from(name), 0);
    }
    let host = host.build();
    loader.start(host, context)?;
    let status = loader.hook("run", &[JsString::from(code).into()], context)?;
    status.to_uint8(context)
}

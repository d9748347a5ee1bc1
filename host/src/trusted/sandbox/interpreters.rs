//! Serves `hotcell:run`, for `python` and `node` in a shell script. The interpreter is a second
//! instance in the caller's own call, so it gives the caller no authority.

use anyhow::Result;
use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Lift, Linker, Val};
use wasmtime_wasi::I32Exit;

use super::instance::{State, invoke, new_store};
use super::output::Capture;
use super::{Code, Sandbox};

/// Gives a built-in's code by its name, or says why it is not there.
pub type FindCode = Box<dyn Fn(&str) -> Result<Code, String> + Send + Sync>;

#[derive(ComponentType, Lift, Clone, Copy)]
#[component(enum)]
#[repr(u8)]
#[allow(dead_code, reason = "wasmtime makes the values")]
enum Interpreter {
    #[component(name = "python")]
    Python,
    #[component(name = "javascript")]
    JavaScript,
}

/// The interpreter, its code, arguments, environment and stdin.
type Script = (
    Interpreter,
    String,
    Vec<String>,
    Vec<(String, String)>,
    Vec<u8>,
);
/// The exit status, stdout and stderr.
type Ran = Result<(u8, Vec<u8>, Vec<u8>), String>;

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    linker
        .instance("hotcell:run/interpreters@0.1.0")?
        .func_wrap_async(
            "run",
            |mut store: StoreContextMut<State>, script: Script| {
                Box::new(async move { Ok((run(store.data_mut(), script).await?,)) })
            },
        )?;
    Ok(())
}

/// An error cuts the whole call off, as the caller's own crash would.
async fn run(
    caller: &mut State,
    (interpreter, code, args, env, stdin): Script,
) -> wasmtime::Result<Ran> {
    let name = match interpreter {
        Interpreter::Python => "python",
        Interpreter::JavaScript => "javascript",
    };
    let gate = caller.gate.clone();
    let found = gate.shared.find_code.get().map(|find| find(name));
    let built_in = match found.unwrap_or_else(|| Err("it is not available here".to_owned())) {
        Ok(built_in) => built_in,
        Err(missing) => return Ok(Err(missing)),
    };
    let loaded = {
        let _compiling = gate.pause_clock();
        Sandbox(gate.shared.clone()).load(&built_in).await
    };
    let interface = format!("hotcell:{name}/tools@0.1.0");
    let function =
        loaded.and_then(|loaded| loaded.function(Some(&interface), &format!("run-{name}")));
    let function = function.map_err(wasmtime::Error::from_anyhow)?;

    let (stdout, stderr) = (Capture::new(&gate), Capture::new(&gate));
    let mut state = caller.second(stdin, &stdout, &stderr);
    (state.args, state.env) = (args, env.into_iter().collect());
    let mut store = new_store(&function);
    let status = match invoke(&mut store, state, &function, &[Val::String(code)]).await {
        Ok(Some(Val::Result(Ok(_)))) => 0,
        Ok(Some(Val::Result(Err(Some(ref text))))) if let Val::String(text) = &**text => {
            text.trim_start_matches("exit status ").parse().unwrap_or(1)
        }
        Ok(_) => 1,
        Err(error) => error.downcast::<I32Exit>()?.0 as u8,
    };
    Ok(Ok((status, stdout.take(), stderr.take())))
}

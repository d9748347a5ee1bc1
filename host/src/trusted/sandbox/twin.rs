//! Serves `hotcell:run/twin`, with which `search` uses a second core. The twin is a second instance
//! in the caller's own call, so it gives the caller no authority.

use anyhow::Result;
use tokio::runtime::Handle;
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Val};

use super::instance::{State, invoke, new_store};
use super::output::Capture;

pub fn add_to_linker(linker: &mut Linker<State>) -> Result<()> {
    let mut twin = linker.instance("hotcell:run/twin@0.1.0")?;
    twin.func_wrap(
        "start",
        |mut store: StoreContextMut<State>, (stdin,): (Vec<u8>,)| {
            Ok((start(store.data_mut(), stdin).is_some(),))
        },
    )?;
    twin.func_wrap_async("finish", |mut store: StoreContextMut<State>, (): ()| {
        Box::new(async move {
            let Some(twin) = &mut store.data_mut().host_task else {
                wasmtime::bail!("no twin was started");
            };
            let returned = twin.await;
            store.data_mut().host_task = None;
            Ok((returned?.map_err(wasmtime::Error::msg)?,))
        })
    })?;
    Ok(())
}

fn start(caller: &mut State, stdin: Vec<u8>) -> Option<()> {
    let has_cores = std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1);
    let is_free = has_cores && caller.gate.only_reads() && caller.host_task.is_none();
    let call = caller.invocation.clone().filter(|_| is_free)?;
    let slot = caller.gate.shared.slots.clone().try_acquire_owned().ok()?;
    let unread = Capture::new(&caller.gate);
    let mut state = caller.second(stdin, &unread, &unread);
    state.args = vec!["--twin".to_owned()];
    let run = async move {
        let _slot = slot;
        match invoke(
            &mut new_store(&call.function),
            state,
            &call.function,
            &call.params,
        )
        .await
        {
            Ok(Some(Val::Result(Ok(Some(ref text))))) if let Val::String(text) = &**text => {
                Ok(text.clone())
            }
            Ok(_) => Err("its twin gave no text".to_owned()),
            Err(error) => Err(error.root_cause().to_string()),
        }
    };
    caller.host_task = Some(tokio::task::spawn_blocking(|| {
        Handle::current().block_on(run)
    }));
    Some(())
}

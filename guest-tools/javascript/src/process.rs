//! Output, the clock, the environment and the promise queue.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::time::Duration;
use std::{env, thread};

use boa_engine::builtins::promise::{OperationType, Promise, PromiseState};
use boa_engine::context::HostHooks;
use boa_engine::object::builtins::JsPromise;
use boa_engine::{Context, JsError, JsObject, JsResult, JsValue};

use crate::bytes::Bytes;
use crate::wasi::cli::exit::exit_with_code;
use crate::{Primitives, primitives};

thread_local! {
    static UNHANDLED: RefCell<Vec<JsObject<Promise>>> = RefCell::default();
}

pub struct Hooks;

impl HostHooks for Hooks {
    fn promise_rejection_tracker(
        &self,
        promise: &JsObject<Promise>,
        operation: OperationType,
        _: &mut Context,
    ) {
        UNHANDLED.with_borrow_mut(|promises| match operation {
            OperationType::Reject => promises.push(promise.clone()),
            OperationType::Handle => promises.retain(|other| other != promise),
        });
    }
}

pub fn primitives(context: &mut Context) -> Primitives {
    primitives!(context, {
        print: print,
        environment: || env::vars().collect::<Vec<_>>(),
        arguments: || env::args().collect::<Vec<_>>(),
        readStdin: read_stdin,
        exit: exit_with_code,
        sleep: |milliseconds: u32| thread::sleep(Duration::from_millis(milliseconds.into())),
        now: |context: &mut Context| context.clock().now().nanos_since_epoch() as f64 / 1e6,
        runJobs: |context: &mut Context| context.run_jobs(),
        takeRejections: || UNHANDLED.take().into_iter().map(|promise| state(promise.into()).1).collect::<Vec<_>>(),
        promiseState: state,
    })
}

fn print(descriptor: u8, Bytes(bytes): Bytes) -> JsResult<()> {
    let written = match descriptor {
        1 => io::stdout()
            .write_all(&bytes)
            .and_then(|()| io::stdout().flush()),
        _ => io::stderr().write_all(&bytes),
    };
    written.map_err(JsError::from_rust)
}

fn read_stdin(length: f64) -> JsResult<Bytes> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(length as u64)
        .read_to_end(&mut bytes)
        .map_err(JsError::from_rust)?;
    Ok(Bytes(bytes))
}

fn state(promise: JsPromise) -> (&'static str, JsValue) {
    match promise.state() {
        PromiseState::Pending => ("pending", JsValue::undefined()),
        PromiseState::Fulfilled(value) => ("fulfilled", value),
        PromiseState::Rejected(reason) => ("rejected", reason),
    }
}

//! Tears down the last call's instance and makes the next one while the caller is not waiting.
//! Neither store holds a call, so neither has a grant or a way to the disk.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use wasmtime::Store;

use super::Function;
use super::instance::{State, new_store};
use crate::trusted::sync::lock;

/// A larger instance is torn down by its own call, so that its memory does not linger.
const DEFERRED_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Spares {
    /// Of the built-in that ran last. It leaves here with the call that it serves, and never returns.
    fresh: Mutex<Option<(Store<State>, Function)>>,
    spent: Mutex<Option<(Store<State>, Function)>>,
}

impl Spares {
    /// A store that has served no call.
    pub fn take(&self, wanted: &Function) -> Store<State> {
        let code = |function: &Function| function.pre.component().image_range();
        let fresh = lock(&self.fresh).take_if(|(_, made_for)| code(made_for) == code(wanted));
        fresh.map_or_else(|| new_store(wanted), |(store, _)| store)
    }

    pub fn retire(self: &Arc<Self>, store: Store<State>, function: &Function) {
        // A caller that is no task of the runtime would spend more on waking a thread than it saves.
        if store.data().memory_used > DEFERRED_BYTES || tokio::task::try_id().is_none() {
            return;
        }
        let earlier = lock(&self.spent).replace((store, function.clone()));
        if earlier.is_none() {
            let spares = self.clone();
            tokio::spawn(async move {
                // Every task that is ready goes first, and with them the reply.
                tokio::task::yield_now().await;
                spares.replace_spent();
            });
        }
    }

    fn replace_spent(&self) {
        let spent = lock(&self.spent).take().map(|(_, function)| function);
        // Making an instance would run its start function. A test holds that no built-in has one.
        let Some(function) = spent.filter(|function| function.is_built_in) else {
            return;
        };
        let mut store = new_store(&function);
        if let Some(Ok(instance)) = function.pre.instantiate_async(&mut store).now_or_never() {
            store.data_mut().spare = Some(instance);
            let _other = lock(&self.fresh).replace((store, function));
        }
    }
}

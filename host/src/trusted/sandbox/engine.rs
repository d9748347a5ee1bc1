//! The wasmtime engine, and the ticks that let it stop a guest.

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::component::Linker;
use wasmtime::{Config, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use super::instance::State;
use super::spare::Spares;
use crate::trusted::sync::lock;

/// Enough for a whole tree of children. Further calls wait.
pub const CALLS_AT_ONCE: u32 = 64;
const TICK: Duration = Duration::from_millis(10);

static EARLY: Mutex<Option<JoinHandle<Result<Runtime>>>> = Mutex::new(None);

pub struct Runtime {
    pub engine: Engine,
    pub linker: Linker<State>,
    pub spares: Arc<Spares>,
    ticker: Thread,
    running: Arc<()>,
}

/// For a command that is sure to need the engine, and has other things to load meanwhile.
pub fn start_engine_early() {
    *lock(&EARLY) = thread::Builder::new().spawn(Runtime::new).ok();
}

impl Runtime {
    pub fn start() -> Result<Self> {
        let early = lock(&EARLY).take().and_then(|early| early.join().ok());
        early.unwrap_or_else(Self::new)
    }

    fn new() -> Result<Self> {
        raise_open_file_limit();
        let mut config = Config::new();
        config
            .epoch_interruption(true)
            .wasm_memory64(false)
            .wasm_relaxed_simd(false)
            .wasm_features(wasmtime::WasmFeatures::FUNCTION_REFERENCES, false)
            .wasm_component_model_map(true)
            .wasm_component_model_fixed_length_lists(true)
            // An interpreter starts from a large snapshot, which must be mapped, not copied.
            .memory_guaranteed_dense_image_size(128 << 20)
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false)
            .native_unwind_info(false)
            .max_wasm_stack(8 << 20)
            .async_stack_size(10 << 20);
        // The pool reserves address space, which `ulimit -v` may not allow.
        let engine = Engine::new(config.clone().allocation_strategy(pool()))
            .or_else(|_| Engine::new(&config))?;
        let running = Arc::new(());
        let mut linker = super::linker::wasi(&engine)?;
        super::interpreters::add_to_linker(&mut linker)?;
        super::twin::add_to_linker(&mut linker)?;
        Ok(Self {
            linker,
            spares: Arc::default(),
            ticker: spawn_ticker(&engine, &running)?,
            engine,
            running,
        })
    }

    /// The epoch advances for as long as the result is held.
    pub fn keep_ticking(&self) -> Arc<()> {
        let running = self.running.clone();
        self.ticker.unpark();
        running
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.running = Arc::new(());
        self.ticker.unpark();
    }
}

fn pool() -> InstanceAllocationStrategy {
    const MEMORIES: u32 = 4;
    const TABLES: u32 = 8;
    const CORE_INSTANCES: u32 = 256;
    // A spare and a spent instance, and the ones that are about to replace them.
    const INSTANCES: u32 = CALLS_AT_ONCE + 4;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(INSTANCES)
        .total_stacks(INSTANCES)
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .total_memories(INSTANCES * MEMORIES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .total_tables(INSTANCES * TABLES)
        .table_elements(200_000)
        .max_core_instances_per_component(CORE_INSTANCES)
        .total_core_instances(INSTANCES * CORE_INSTANCES)
        .max_core_instance_size(16 << 20)
        .max_component_instance_size(64 << 20)
        .max_unused_warm_slots(16)
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(wasmtime::Enabled::Auto);
    InstanceAllocationStrategy::Pooling(pool)
}

/// The thread sleeps while no call runs, and ends with the runtime.
fn spawn_ticker(engine: &Engine, running: &Arc<()>) -> Result<Thread> {
    let (engine, running) = (engine.clone(), Arc::downgrade(running));
    let ticker = thread::Builder::new()
        .name("epoch".to_owned())
        .spawn(move || {
            loop {
                match running.strong_count() {
                    0 => return,
                    1 => thread::park(),
                    _ => {}
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        })?;
    Ok(ticker.thread().clone())
}

/// The usual 256 or 1,024 would let a few calls starve the host.
fn raise_open_file_limit() {
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

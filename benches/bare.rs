//! The floor: `read_file` in a fresh instance under wasmtime alone, with no policy, limits or record.

use std::io::{Write, stdin, stdout};
use std::path::Path;

use serde_json::{Value, json};
use wasmtime::component::{Component, Linker, ResourceTable, Val};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

/// With this as its argument, the benchmark's own program is the server.
pub const SERVE: &str = "serve-bare";

struct Bare(WasiCtx, ResourceTable);

impl WasiView for Bare {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView {
            ctx: &mut self.0,
            table: &mut self.1,
        }
    }
}

/// The fastest stock set-up: pooling, `InstancePre` and inline file I/O.
pub fn reader(workspace: &Path) -> impl AsyncFn() -> Val {
    let mut pool = PoolingAllocationConfig::new();
    pool.linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    let engine = Engine::new(Config::new().allocation_strategy(pool)).unwrap();
    let component =
        Component::from_file(&engine, concat!(env!("HOTCELL_GUESTS"), "/read_file.wasm")).unwrap();
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker).unwrap();
    // A text file needs no parser.
    for (parser, function) in [("documents", "text"), ("images", "show")] {
        let name = format!("hotcell:parse/{parser}@0.1.0");
        (linker.instance(&name).unwrap())
            .func_new(function, |_, _, _, _| unreachable!())
            .unwrap();
    }
    let pre = linker.instantiate_pre(&component).unwrap();
    let interface = component.get_export_index(None, "hotcell:read-file/tools@0.1.0");
    let function = component
        .get_export_index(interface.as_ref(), "read-file")
        .unwrap();
    async move || {
        let mut wasi = WasiCtx::builder();
        wasi.allow_blocking_current_thread(true)
            .initial_cwd("/")
            .preopened_dir(workspace, "/", FsPerms::ReadOnly)
            .unwrap();
        let mut store = Store::new(&engine, Bare(wasi.build(), ResourceTable::new()));
        let instance = pre.instantiate_async(&mut store).await.unwrap();
        let params = [
            Val::String("file.txt".to_owned()),
            Val::Option(None),
            Val::Option(None),
            Val::Option(None),
            Val::Option(None),
        ];
        let mut results = [Val::Bool(false)];
        instance
            .get_func(&mut store, function)
            .unwrap()
            .call_async(&mut store, &params, &mut results)
            .await
            .unwrap();
        let [result] = results;
        result
    }
}

/// Answers every request on stdin with the current folder's file, and does nothing else of MCP.
pub fn serve() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let read = reader(Path::new("."));
    for line in stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        if request["id"].is_null() {
            continue;
        }
        let Val::Result(Ok(Some(text))) = runtime.block_on(read()) else {
            panic!("the read failed");
        };
        let Val::String(text) = *text else {
            panic!("it is not text");
        };
        let reply = json!({"id": request["id"], "result": {"content": [{"text": text}]}});
        let mut line = serde_json::to_vec(&reply).unwrap();
        line.push(b'\n');
        stdout().write_all(&line).unwrap();
    }
}

//! The library's call, against the same component under wasmtime alone: no policy, no record.

use std::path::Path;

use serde_json::json;
use wasmtime::component::{Component, Linker, ResourceTable, Val};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

use crate::measure::{Goal, four_kibibytes, row, side_by_side};
use crate::support::cell::Cell;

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
fn bare_reader(workspace: &Path) -> impl AsyncFn() -> Val {
    let mut pool = PoolingAllocationConfig::new();
    pool.linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    let engine = Engine::new(Config::new().allocation_strategy(pool)).unwrap();
    let component =
        Component::from_file(&engine, concat!(env!("HOTCELL_GUESTS"), "/read_file.wasm")).unwrap();
    let mut linker = Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker).unwrap();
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

pub fn read_file() {
    let cell = Cell::new();
    cell.write("file.txt", four_kibibytes());
    // SAFETY: no other thread is running.
    #[allow(unsafe_code)]
    unsafe {
        std::env::set_var("HOTCELL_HOME", &cell.home);
    }
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (tools, bare) = (
        hotcell::Tools::installed(&cell.workspace).unwrap(),
        bare_reader(&cell.workspace),
    );
    let times = side_by_side(
        20_000,
        || {
            assert_eq!(
                runtime
                    .block_on(tools.call("read_file", json!({"path": "file.txt"})))
                    .unwrap()
                    .status(),
                "ok"
            )
        },
        || assert!(matches!(runtime.block_on(bare()), Val::Result(Ok(_)))),
    );
    row(
        "that call inside the process",
        "a bare wasmtime instance",
        times,
        Goal::WithinTimes(1.5),
    );
}

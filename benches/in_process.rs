//! The library's call, against the same component under wasmtime alone.
//!
//! The gap has no single cause. It is the file policy, the argument check, and system calls that
//! each keep a promise: a look at the stored grants, so that a revoked one ends at once; a look at
//! the workspace's root, so that a new link to a hidden file counts at once; and the write of the
//! record. No function of hotcell's takes 1% in `perf`, and mimalloc makes no measurable difference.

use serde_json::json;
use wasmtime::component::Val;

use crate::bare;
use crate::measure::{Goal, four_kibibytes, row, side_by_side};
use crate::support::cell::Cell;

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
        bare::reader(&cell.workspace),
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

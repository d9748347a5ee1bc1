//! The first page of a long document, against that of one a tenth as long.

use serde_json::json;

use crate::made::{long_pdf, long_xlsx};
use crate::measure::{Goal, row, side_by_side};
use crate::support::cell::Cell;

pub fn first_pages() {
    for (work, make, size) in [
        ("a PDF's pages", long_pdf as fn(_) -> _, 500),
        ("a sheet's rows", long_xlsx, 100_000),
    ] {
        let cell = Cell::new();
        cell.write("short", make(size));
        cell.write("long", make(size * 10));
        let read = |path| drop(cell.call("read_file", json!({ "path": path }), &[]).ok());
        let (short, long) = side_by_side(10, || read("short"), || read("long"));
        let first = |size| format!("first page, with {size} of {work}");
        row(
            &first(size),
            "ten times as many",
            (short, long),
            Goal::UnderMillis(2000),
        );
        row(
            &first(size * 10),
            "a tenth as many",
            (long, short),
            Goal::WithinTimes(10.0),
        );
    }
}

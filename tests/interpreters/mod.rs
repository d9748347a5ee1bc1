//! `run_shell`, `run_python` and `run_javascript`.

mod calls;
mod commands;
mod differential;
mod javascript;
mod paths;
mod python;
mod scripts;
mod shell;

use std::process::Command;
use std::sync::OnceLock;

use serde_json::json;

use crate::support::cell::{Called, Cell, Ran};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Runtime {
    Shell,
    Python,
    JavaScript,
}

impl Runtime {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    #[track_caller]
    fn run(self, cell: &Cell, code: &str) -> Called {
        self.run_with(cell, code, &[])
    }

    #[track_caller]
    fn run_with(self, cell: &Cell, code: &str, flags: &[&str]) -> Called {
        if self == Self::Python {
            set_up_python();
        }
        let tool = format!("run_{}", self.name());
        cell.call(&tool, json!({ "code": code }), flags)
    }
}

/// Builds the runtime into the shared cache. It keeps the developer's environment, which pip may need.
fn set_up_python() {
    static DONE: OnceLock<Ran> = OnceLock::new();
    let ran = DONE.get_or_init(|| {
        let cell = Cell::new();
        Ran::of(
            Command::new(env!("CARGO_BIN_EXE_hotcell"))
                .args(["setup", "python"])
                .env("HOTCELL_HOME", &cell.home)
                .env("HOTCELL_CACHE", Cell::cache()),
        )
    });
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "no {wanted:?} in:\n{text}");
}

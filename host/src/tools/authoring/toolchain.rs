//! The programs that build tools: finding them, running them, and how to get them.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Language;
use crate::tools::input::wrong_input;

/// These folders are searched before PATH, so that a project can pin its toolchain.
const PROJECT_FOLDERS: [&str; 2] = [".venv/bin", "node_modules/.bin"];

pub struct BuildProgram {
    /// The program may have any of these names.
    names: &'static [&'static str],
    install: &'static str,
}

pub const CARGO: BuildProgram = BuildProgram {
    names: &["cargo"],
    install: "install Rust from https://rustup.rs, then run `rustup target add wasm32-wasip2`",
};
const RUSTC: BuildProgram = BuildProgram {
    names: &["rustc"],
    ..CARGO
};
pub const COMPONENTIZE_PY: BuildProgram = BuildProgram {
    names: &["componentize-py"],
    install: "in the tool's folder, run `python3 -m venv .venv && .venv/bin/pip install componentize-py==0.25.1`",
};
pub const COMPONENTIZE_QJS: BuildProgram = BuildProgram {
    names: &["componentize-qjs"],
    install: "in the tool's folder, run `npm install --prefix . componentize-qjs@0.5.0`",
};
pub const WIT_BINDGEN: BuildProgram = BuildProgram {
    names: &["wit-bindgen"],
    install: "run `cargo install --locked wit-bindgen-cli@0.60.0`",
};
pub const ZIG: BuildProgram = BuildProgram {
    names: &["zig", "python-zig"],
    install: "in the tool's folder, run `python3 -m venv .venv && .venv/bin/pip install ziglang==0.16.0`",
};
pub const GO: BuildProgram = BuildProgram {
    names: &["go"],
    install: "install Go 1.24 or later from https://go.dev/dl",
};

impl BuildProgram {
    /// A command that runs in the project's folder, which must be absolute.
    pub fn command(&self, project: &Path) -> Result<Command> {
        let program = self.find(project).ok_or_else(|| {
            wrong_input(format!(
                "{} is not installed: {}",
                self.names[0], self.install
            ))
        })?;
        let mut command = Command::new(program);
        // Our stdout is for the built file's path alone.
        command
            .current_dir(project)
            .stdin(Stdio::null())
            .stdout(io::stderr());
        Ok(command)
    }

    fn find(&self, project: &Path) -> Option<PathBuf> {
        let path = env::var_os("PATH").unwrap_or_default();
        PROJECT_FOLDERS
            .iter()
            .map(|folder| project.join(folder))
            .chain(env::split_paths(&path).filter(|folder| folder.is_absolute()))
            .flat_map(|folder| self.names.iter().map(move |name| folder.join(name)))
            .find(|program| program.is_file())
    }
}

pub fn require_rust_target(project: &Path) -> Result<()> {
    let mut rustc = RUSTC.command(project)?;
    rustc.args(["--print", "target-libdir", "--target", "wasm32-wasip2"]);
    rustc.env_remove("RUST_BACKTRACE");
    let output = rustc.stdout(Stdio::piped()).output()?;
    ensure!(
        output.status.success(),
        wrong_input(String::from_utf8_lossy(&output.stderr).trim())
    );
    ensure!(
        Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir(),
        wrong_input("Rust's wasm target is not installed: run `rustup target add wasm32-wasip2`")
    );
    Ok(())
}

/// For each language, whether its programs can be found from the current folder.
pub fn check_toolchains() -> Vec<(&'static str, Result<()>)> {
    let here = Path::new(".");
    let find = |program: BuildProgram| program.command(here).map(drop);
    let found = [
        // This runs rustc, which the current folder must not get to choose.
        (
            Language::Rust,
            find(CARGO).and_then(|()| require_rust_target(Path::new("/"))),
        ),
        (Language::Python, find(COMPONENTIZE_PY)),
        (Language::Js, find(COMPONENTIZE_QJS)),
        (Language::C, find(WIT_BINDGEN).and(find(ZIG))),
        (Language::Go, find(GO)),
    ];
    found
        .map(|(language, found)| (language.name(), found))
        .into()
}

pub fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    let status = command
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        status.success(),
        "the tool did not build: {program} ended with {status}"
    );
    Ok(())
}

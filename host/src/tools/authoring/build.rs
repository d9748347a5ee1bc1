//! From a tool's folder to a component that describes itself.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, WitPrinter, embed_component_metadata};
use wit_parser::{PackageId, Resolve, WorldId};

use super::project::{Language, Project};
use super::toolchain::{
    CARGO, COMPONENTIZE_PY, COMPONENTIZE_QJS, GO, WIT_BINDGEN, ZIG, require_rust_target, run,
};
use crate::tools::input::wrong_input;
use crate::tools::{embed, wit};

/// This file holds the project's WIT with all its dependencies, which toolchains need and authors
/// need not supply.
const WHOLE_WIT: &str = "build/world.wit";
const OUTPUT: &str = "build/tool.wasm";
const RUST_OUTPUT: &str = "build/cargo/wasm32-wasip2/release/tool.wasm";

/// Builds the tool in an absolute `folder`, and returns the file that it made there.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let project = Project::load(folder).map_err(wrong_input)?;
    let wit_folder = folder.join("wit");
    let world = World::load(&wit_folder).map_err(wrong_input)?;
    write_if_changed(&folder.join(WHOLE_WIT), world.print()?.as_bytes())?;
    let component = match project.language {
        Language::Rust => rust(folder)?,
        Language::Python => python(folder)?,
        Language::Js => js(folder)?,
        Language::C => c(folder)?,
        Language::Go => go(folder, &world)?,
    };
    let file = folder.join(format!("{}.wasm", project.name));
    write_if_changed(
        &file,
        &embed(&component, Some(&wit_folder), &project.requests)?,
    )?;
    Ok(file)
}

fn rust(folder: &Path) -> Result<Vec<u8>> {
    let mut cargo = CARGO.command(folder)?;
    require_rust_target(folder)?;
    run(cargo.args([
        "build",
        "--release",
        "--target=wasm32-wasip2",
        "--target-dir=build/cargo",
    ]))?;
    read(folder, RUST_OUTPUT).context("Cargo.toml must have a cdylib [lib] whose name is \"tool\"")
}

fn python(folder: &Path) -> Result<Vec<u8>> {
    let mut command = COMPONENTIZE_PY.command(folder)?;
    let venv = folder.join(".venv");
    if venv.is_dir() {
        command.env("VIRTUAL_ENV", venv);
    }
    run(command.args([
        "--quiet",
        "--wit-path",
        WHOLE_WIT,
        "componentize",
        "app",
        "-o",
        OUTPUT,
    ]))?;
    read(folder, OUTPUT)
}

fn js(folder: &Path) -> Result<Vec<u8>> {
    run(COMPONENTIZE_QJS.command(folder)?.args([
        "--sync", "--wit", WHOLE_WIT, "--js", "tool.js", "-o", OUTPUT,
    ]))?;
    read(folder, OUTPUT)
}

fn c(folder: &Path) -> Result<Vec<u8>> {
    let (mut bindgen, mut zig) = (WIT_BINDGEN.command(folder)?, ZIG.command(folder)?);
    run(bindgen.args(["c", WHOLE_WIT, "--rename-world=tool", "--out-dir=build"]))?;
    run(zig
        .args([
            "cc",
            "-target",
            "wasm32-wasi",
            "-mexec-model=reactor",
            "-Os",
            "-g0",
        ])
        .args([
            "-Ibuild",
            "-o",
            OUTPUT,
            "build/tool.c",
            "build/tool_component_type.o",
        ])
        .args(c_files(folder)?))?;
    componentize(&read(folder, OUTPUT)?)
}

fn c_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut files = entries.collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
    files.sort();
    Ok(files)
}

fn go(folder: &Path, world: &World) -> Result<Vec<u8>> {
    run(GO
        .command(folder)?
        .envs([("GOOS", "wasip1"), ("GOARCH", "wasm")])
        .args([
            "build",
            "-buildmode=c-shared",
            "-trimpath",
            "-buildvcs=false",
            "-ldflags=-s -w",
            "-o",
            OUTPUT,
        ]))?;
    let mut module = read(folder, OUTPUT)?;
    embed_component_metadata(&mut module, &world.resolve, world.id, StringEncoding::UTF8)?;
    componentize(&module)
}

fn componentize(module: &[u8]) -> Result<Vec<u8>> {
    ComponentEncoder::default()
        .validate(true)
        .module(module)
        .and_then(|encoder| {
            encoder.adapter(
                WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            )
        })
        .and_then(|mut encoder| encoder.encode())
        .context("the code does not match its world in wit/")
}

struct World {
    resolve: Resolve,
    package: PackageId,
    id: WorldId,
}

impl World {
    fn load(folder: &Path) -> Result<Self> {
        let Ok([(resolve, package)]) = <[_; 1]>::try_from(wit::load(folder)?) else {
            bail!(
                "{} must hold one package; put the others in deps/",
                folder.display()
            );
        };
        let [id] = wit::worlds(&resolve, package).collect::<Vec<_>>()[..] else {
            bail!("{} must hold exactly one world", folder.display());
        };
        Ok(Self {
            resolve,
            package,
            id,
        })
    }

    fn print(&self) -> Result<String> {
        let packages = self.resolve.packages.iter().map(|(id, _)| id);
        let others: Vec<_> = packages.filter(|id| *id != self.package).collect();
        let mut printer = WitPrinter::default();
        printer.print(&self.resolve, self.package, &others)?;
        Ok(printer.output.to_string())
    }
}

fn read(folder: &Path, output: &str) -> Result<Vec<u8>> {
    fs::read(folder.join(output)).with_context(|| format!("cannot read {output}"))
}

/// Cargo rebuilds whatever depends on a file that was touched.
fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(path, bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

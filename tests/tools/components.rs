//! Components for these tests, and short ways to install and audit them.

use std::path::Path;

use serde_json::{Value, json};
use wasm_encoder::{
    CodeSection, ConstExpr, CustomSection, DataSection, EntityType, ExportKind, ExportSection,
    Function, FunctionSection, ImportSection, MemorySection, MemoryType, Module, Section,
    TypeSection, ValType,
};
use wit_component::{ComponentEncoder, StringEncoding, dummy_module, embed_component_metadata};
use wit_parser::{ManglingAndAbi, Resolve};

use crate::support::cell::{Cell, Ran};
use crate::support::fixture::fixture;

pub const FILES: &str = "import wasi:filesystem/preopens@0.2.12;";
pub const HTTP: &str = "import wasi:http/outgoing-handler@0.2.12;";
pub const GREET: &str = "export greet: func(name: string) -> string;";

pub fn source(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn ordinary() -> String {
    fixture("ordinary").display().to_string()
}

pub fn world(items: &[&str]) -> String {
    format!(
        "package test:tool;\nworld tool {{\n{}\n}}\n",
        items.join("\n")
    )
}

/// A real component of this world, whose functions trap.
pub fn component(items: &[&str]) -> Vec<u8> {
    let mut resolve = Resolve::new();
    resolve.push_dir(source("wit/wasi")).unwrap();
    let package = resolve.push_str("tool.wit", &world(items)).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    let mut module = dummy_module(&resolve, world, ManglingAndAbi::Standard32);
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    ComponentEncoder::default()
        .module(&module)
        .unwrap()
        .encode()
        .unwrap()
}

pub fn with_section(mut wasm: Vec<u8>, name: &str, data: &[u8]) -> Vec<u8> {
    CustomSection {
        name: name.into(),
        data: data.into(),
    }
    .append_to(&mut wasm);
    wasm
}

/// With the section that docs/writing-tools.md specifies, holding a comment for `greet`.
pub fn asking(items: &[&str], comment: &str, requests: Value) -> Vec<u8> {
    let section = json!({"version": 1, "comments": {"": {"greet": comment}}, "requests": requests});
    with_section(component(items), "hotcell", section.to_string().as_bytes())
}

/// A preview 1 command that copies stdin to stdout and exits with 7. It also imports `extra`.
pub fn preview_1_module(extra: &[(&str, &str)]) -> Vec<u8> {
    let mut start = Function::new([]);
    copy_stdin(&mut start);
    start.instructions().i32_const(7).call(2).end();
    command_module(extra, &start)
}

/// Between two WASI calls, it grows by three pages and by too many, and fills all that it has. Its
/// exit status is its size in pages.
pub fn heap_filling_module() -> Vec<u8> {
    let mut start = Function::new([]);
    copy_stdin(&mut start);
    let mut code = start.instructions();
    for pages in [3, 65_536] {
        code.i32_const(pages).memory_grow(0).drop();
    }
    code.i32_const(1024).i32_const(0).memory_size(0);
    code.i32_const(16).i32_shl().i32_const(1024).i32_sub();
    code.memory_fill(0);
    copy_stdin(&mut start);
    start.instructions().memory_size(0).call(2).end();
    command_module(&[], &start)
}

fn copy_stdin(function: &mut Function) {
    // One buffer is described at address 0. The count that was read overwrites its length.
    for (descriptor, import) in [(0, 0), (1, 1)] {
        let mut code = function.instructions();
        code.i32_const(descriptor)
            .i32_const(0)
            .i32_const(1)
            .i32_const(4)
            .call(import)
            .drop();
    }
}

fn command_module(extra: &[(&str, &str)], start: &Function) -> Vec<u8> {
    const WASI: &str = "wasi_snapshot_preview1";
    let mut types = TypeSection::new();
    types.ty().function([ValType::I32; 4], [ValType::I32]);
    types.ty().function([ValType::I32], []);
    types.ty().function([], []);
    let mut imports = ImportSection::new();
    imports.import(WASI, "fd_read", EntityType::Function(0));
    imports.import(WASI, "fd_write", EntityType::Function(0));
    imports.import(WASI, "proc_exit", EntityType::Function(1));
    for (module, name) in extra {
        imports.import(module, name, EntityType::Function(2));
    }
    let memory = MemoryType {
        minimum: 1,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    };
    let mut exports = ExportSection::new();
    exports
        .export("_start", ExportKind::Func, imports.len())
        .export("memory", ExportKind::Memory, 0);
    let mut module = Module::new();
    module
        .section(&types)
        .section(&imports)
        .section(FunctionSection::new().function(2))
        .section(MemorySection::new().memory(memory))
        .section(&exports)
        .section(CodeSection::new().function(start))
        .section(DataSection::new().active(
            0,
            &ConstExpr::i32_const(0),
            [16, 0, 0, 0, 200, 0, 0, 0],
        ));
    module.finish()
}

pub fn add(cell: &Cell, source: &str, flags: &[&str]) -> Ran {
    cell.hotcell(&[&["tool", "add", source], flags].concat())
}

#[track_caller]
pub fn install(cell: &Cell, source: &str, flags: &[&str]) -> Ran {
    add(cell, source, &[&["--yes"], flags].concat()).ok()
}

/// The one entry that `audit --json` has for a path or a name.
#[track_caller]
pub fn audit(cell: &Cell, subject: &str) -> Value {
    let entries = cell.hotcell(&["audit", subject, "--json"]).ok().json();
    assert_eq!(entries.as_array().unwrap().len(), 1, "{entries}");
    entries[0].clone()
}

/// The entry of `tool list --json`, or null.
pub fn listed(cell: &Cell, tool: &str) -> Value {
    let list = cell.hotcell(&["tool", "list", "--json"]).ok().json();
    let found = list
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == tool);
    found.cloned().unwrap_or_default()
}

/// The text under `key` in each item of a list.
pub fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item[key].as_str().unwrap())
        .collect()
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

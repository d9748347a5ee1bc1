//! A WASI preview 1 command, which runs as a component through the standard adapter.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER;
use wasm_encoder::{EntityType, ImportSection, MemorySection, MemoryType, Section};
use wasmparser::{ImportSectionReader, MemorySectionReader, Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use super::Import;
use super::heap::{HEAP_PAGES, fenced};
use super::imports::PREVIEW_1;
use super::sections::top_level;
use crate::tools::wit;

const EXIT: &str = "wasi:cli/exit@0.2.12";

/// Lists a module's imports, and checks that it is a command.
pub fn imports(wasm: &[u8]) -> Result<Vec<Import>> {
    wasmparser::validate(wasm).context("it is truncated, or not a valid module")?;
    let mut imports = Vec::new();
    let mut seen = HashSet::new();
    let mut has_start = false;
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    let import = import?;
                    let import = Import::of_core_module(import.module, import.name);
                    if seen.insert(import.interface.clone()) {
                        imports.push(import);
                    }
                }
            }
            Payload::ExportSection(section) => {
                for export in section {
                    has_start |= export?.name == "_start";
                }
            }
            _ => {}
        }
    }
    ensure!(
        has_start,
        "it is a core module with no `_start`, so neither a command nor a component; build it for wasm32-wasip2"
    );
    Ok(imports)
}

pub fn adapt(wasm: &[u8]) -> Result<Vec<u8>> {
    ComponentEncoder::default()
        .validate(true)
        .module(&fitted(wasm)?)?
        .adapter(PREVIEW_1, ADAPTER)?
        .encode()
}

/// Patches the parts of the module that the adapter would get wrong.
fn fitted(wasm: &[u8]) -> Result<Vec<u8>> {
    let is_go = top_level(wasm)?.iter().any(|(_, payload)| {
        matches!(payload, Payload::CustomSection(section) if section.name() == "go:buildid")
    });
    let fenced = if is_go { None } else { fenced(wasm)? };
    let mut module = Vec::with_capacity(wasm.len());
    for (bytes, payload) in top_level(fenced.as_deref().unwrap_or(wasm))? {
        match payload {
            Payload::ImportSection(imports) => with_exact_exit(imports)?.append_to(&mut module),
            Payload::MemorySection(memories) if is_go => {
                with_room_for_go(memories)?.append_to(&mut module)
            }
            _ => module.extend(bytes),
        }
    }
    let source = format!("package hotcell:exit; world exit {{ import {EXIT}; }}");
    let (resolve, package) = wit::from_text("exit.wit", &source)?;
    let world = resolve.select_world(&[package], None)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    Ok(module)
}

/// The adapter turns every exit status but 0 into 1, so `proc_exit` is made to bypass it.
fn with_exact_exit(imports: ImportSectionReader) -> Result<ImportSection> {
    let mut section = ImportSection::new();
    for import in imports.into_imports() {
        let import = import?;
        let (module, name) = match (import.module, import.name) {
            (PREVIEW_1, "proc_exit") => (EXIT, "exit-with-code"),
            other => other,
        };
        section.import(module, name, EntityType::try_from(import.ty)?);
    }
    Ok(section)
}

/// The adapter keeps its state just past the initial memory, and Go's heap would grow over it.
fn with_room_for_go(memories: MemorySectionReader) -> Result<MemorySection> {
    let mut section = MemorySection::new();
    for memory in memories {
        let memory = MemoryType::from(memory?);
        section.memory(MemoryType {
            minimum: memory.minimum + HEAP_PAGES,
            ..memory
        });
    }
    Ok(section)
}

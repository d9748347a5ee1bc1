//! Keeps a preview 1 module's heap apart from the adapter's state.
//!
//! The adapter grows the module's memory for a stack and state of its own. An allocator that asks
//! where its new pages are leaves those alone. One that takes all up to `memory.size`, as
//! AssemblyScript's does, gets room below them, and is told a size that ends within that room.

use anyhow::Result;
use wasm_encoder::reencode::{Error, Reencode, utils};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, GlobalSection, GlobalType, MemoryType, Module, SectionId,
    ValType,
};
use wasmparser::{FunctionBody, GlobalSectionReader, Operator, Parser, Payload};

/// This is 256 MiB. Pages cost nothing until they are touched.
pub const HEAP_PAGES: u64 = 4096;
const ADAPTER_PAGES: u64 = 2;

#[derive(Default)]
struct HeapFence {
    /// The module's own pages, at its start and at most.
    first_pages: u64,
    most_pages: u64,
    /// The index of the global that holds the size which the module is told. The next one holds
    /// the operand of a `memory.grow`.
    size: Option<u32>,
}

/// Returns `None` for a module that needs no change.
pub fn fenced(wasm: &[u8]) -> Result<Option<Vec<u8>>> {
    let (mut asks_size, mut keeps_place) = (false, false);
    for payload in Parser::new(0).parse_all(wasm) {
        let Payload::CodeSectionEntry(body) = payload? else {
            continue;
        };
        let mut has_grown = false;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            // A module that only tests whether growing worked compares the result, or drops it.
            keeps_place |= has_grown
                && !matches!(
                    operator,
                    Operator::I32Const { value: -1 | 0 } | Operator::Drop
                );
            asks_size |= matches!(operator, Operator::MemorySize { .. });
            has_grown = matches!(operator, Operator::MemoryGrow { .. });
        }
    }
    if !asks_size || keeps_place {
        return Ok(None);
    }
    let mut module = Module::new();
    HeapFence::default().parse_core_module(&mut module, Parser::new(0), wasm)?;
    Ok(Some(module.finish()))
}

impl HeapFence {
    fn add_globals(&mut self, globals: &mut GlobalSection) {
        self.size = Some(globals.len());
        let counter = GlobalType {
            val_type: ValType::I32,
            mutable: true,
            shared: false,
        };
        globals.global(counter, &ConstExpr::i32_const(self.first_pages as i32));
        globals.global(counter, &ConstExpr::i32_const(0));
    }
}

impl Reencode for HeapFence {
    type Error = std::convert::Infallible;

    fn memory_type(&mut self, memory: wasmparser::MemoryType) -> Result<MemoryType, Error> {
        let most = memory.initial.saturating_add(HEAP_PAGES);
        (self.first_pages, self.most_pages) =
            (memory.initial, memory.maximum.unwrap_or(most).min(most));
        Ok(MemoryType {
            minimum: self.most_pages,
            maximum: Some(self.most_pages.saturating_add(ADAPTER_PAGES)),
            ..memory.into()
        })
    }

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        section: GlobalSectionReader,
    ) -> Result<(), Error> {
        utils::parse_global_section(self, globals, section)?;
        self.add_globals(globals);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Result<(), Error> {
        if before == Some(SectionId::Export) && self.size.is_none() {
            let mut globals = GlobalSection::new();
            self.add_globals(&mut globals);
            module.section(&globals);
        }
        Ok(())
    }

    fn parse_function_body(
        &mut self,
        code: &mut CodeSection,
        body: FunctionBody,
    ) -> Result<(), Error> {
        let size = self.size.unwrap_or_default();
        let (more, most) = (size + 1, self.most_pages as i32);
        let mut function = self.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()? {
            match operator? {
                Operator::MemorySize { .. } => {
                    function.instructions().global_get(size);
                }
                Operator::MemoryGrow { .. } => {
                    let mut code = function.instructions();
                    code.global_set(more).global_get(more);
                    code.i32_const(most).global_get(size).i32_sub().i32_le_u();
                    code.if_(BlockType::Result(ValType::I32)).global_get(size);
                    code.global_get(size).global_get(more).i32_add();
                    code.global_set(size).else_().i32_const(-1).end();
                }
                other => {
                    function.instruction(&self.instruction(other)?);
                }
            }
        }
        code.function(&function);
        Ok(())
    }
}

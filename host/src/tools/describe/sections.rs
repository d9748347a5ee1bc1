//! The custom sections by which a .wasm describes itself.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use wasm_encoder::{CustomSection, Encode, Section};
use wasmparser::{Chunk, Parser, Payload};

use super::comments::Comments;
use crate::tools::input::{TEXT_MIB, check_size};
use crate::tools::{Requests, stored};

const PACKAGE_DOCS: &str = "package-docs";
const OWN: &str = "hotcell";
const MOST_REQUESTS: usize = 1000;
const HEADER_BYTES: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sections {
    pub comments: Comments,
    pub requests: Requests,
}

impl Sections {
    /// Takes the sections out of a binary, and returns the rest of it.
    pub fn split(wasm: &[u8]) -> Result<(Self, Vec<u8>)> {
        let mut rest = Vec::with_capacity(wasm.len());
        let mut comments = Comments::default();
        let mut own: Option<Self> = None;
        let mut taken = 0;
        for (bytes, payload) in top_level(wasm)? {
            if matches!(&payload, Payload::CustomSection(section) if [PACKAGE_DOCS, OWN].contains(&section.name()))
            {
                taken += bytes.len() as u64;
                check_size(taken, TEXT_MIB).context("cannot read its description")?;
            }
            match payload {
                Payload::CustomSection(section) if section.name() == PACKAGE_DOCS => comments
                    .extend(
                        Comments::of_package_docs(section.data())
                            .context("cannot read its package-docs section")?,
                    ),
                Payload::CustomSection(section) if section.name() == OWN => {
                    if own.is_some() {
                        bail!("it has two {OWN} sections");
                    }
                    own = Some(
                        stored::decode(section.data())
                            .context("cannot read its hotcell section")?,
                    );
                }
                _ => rest.extend(bytes),
            }
        }
        let own = own.unwrap_or_default();
        ensure!(
            own.requests.permits().len() <= MOST_REQUESTS,
            "it asks for more than {MOST_REQUESTS} things"
        );
        comments.extend(own.comments);
        Ok((
            Self {
                comments,
                requests: own.requests,
            },
            rest,
        ))
    }

    pub fn append_to<'a>(
        &self,
        wasm: &mut Vec<u8>,
        world_functions: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        let docs = self.comments.to_package_docs(world_functions);
        for (name, data) in [(PACKAGE_DOCS, docs), (OWN, stored::encode(self)?)] {
            let section = CustomSection {
                name: name.into(),
                data: data.into(),
            };
            wasm.push(section.id());
            section.encode(wasm);
        }
        Ok(())
    }
}

/// The header and each outermost section, with its bytes.
pub fn top_level(wasm: &[u8]) -> Result<Vec<(&[u8], Payload<'_>)>> {
    if wasm.len() < HEADER_BYTES && wasm.starts_with(b"\0") {
        bail!("it is truncated: it ends inside its header");
    }
    if !wasm.starts_with(b"\0asm") {
        bail!("it is not WebAssembly: it does not start with \\0asm");
    }
    let mut parser = Parser::new(0);
    let mut sections = Vec::new();
    let mut rest = wasm;
    while !rest.is_empty() {
        let truncated = || {
            format!(
                "it is truncated: it ends inside a section, at byte {}",
                wasm.len()
            )
        };
        let Chunk::Parsed { consumed, payload } = parser.parse(rest, false)? else {
            bail!(truncated());
        };
        let nested = match &payload {
            Payload::ModuleSection {
                unchecked_range, ..
            }
            | Payload::ComponentSection {
                unchecked_range, ..
            } => unchecked_range.len(),
            Payload::CodeSectionStart { size, .. } => {
                parser.skip_section();
                *size as usize
            }
            _ => 0,
        };
        let (bytes, after) = rest
            .split_at_checked(consumed + nested)
            .with_context(truncated)?;
        sections.push((bytes, payload));
        rest = after;
    }
    Ok(sections)
}

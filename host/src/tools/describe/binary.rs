//! A .wasm file: a component, or a preview 1 module that is a command.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sha2::{Digest, Sha256};
use wasmparser::Parser;
use wit_parser::decoding::{DecodedWasm, decode};
use wit_parser::{Resolve, WorldId};

use super::comments::Comments;
use super::sections::Sections;
use super::{Description, Import, is_command_interface, preview_1, unversioned, world};
use crate::tools::input::read_bytes;
use crate::tools::{Requests, wit};

/// Wasmtime matches any 0.2 version to the one that the adapter exports.
const RUN: &str = "wasi:cli/run@0.2.0";

pub struct Binary {
    pub sha256: String,
    bytes: Vec<u8>,
    /// This is `bytes` without `sections`.
    plain: Vec<u8>,
    sections: Sections,
    form: Form,
}

enum Form {
    Component(Box<Resolve>, WorldId),
    Command(Vec<Import>),
}

impl Binary {
    pub fn read(path: &Path, limit_mib: u64) -> Result<Self> {
        Self::parse(read_bytes(path, limit_mib)?).with_context(|| path.display().to_string())
    }

    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        let (sections, plain) = Sections::split(&bytes)?;
        let form = if Parser::is_component(&plain) {
            component(&plain)?
        } else {
            Form::Command(preview_1::imports(&plain)?)
        };
        let sha256 = format!("{:x}", Sha256::digest(&bytes));
        Ok(Self {
            sha256,
            bytes,
            plain,
            sections,
            form,
        })
    }

    /// Takes the binary's comments from the WIT that it was built from.
    pub fn take_comments(&mut self, wit: &Path) -> Result<()> {
        let own = match &self.form {
            Form::Component(resolve, world) => export_names(resolve, *world),
            Form::Command(_) => HashSet::from([unversioned(RUN).to_owned()]),
        };
        let is_command = own.iter().any(|name| is_command_interface(name));
        let (resolve, world) = wit::best_world(wit, |resolve, world| {
            // A command's WIT is there for its comment alone, so it need export nothing.
            export_names(resolve, world).intersection(&own).count() + usize::from(is_command)
        })?;
        self.sections.comments = Comments::of_world(&resolve, world);
        Ok(())
    }

    /// A command's tool is called `name`.
    pub fn describe(&self, name: &str) -> Description {
        let Sections { comments, requests } = &self.sections;
        let description = match &self.form {
            Form::Component(resolve, id) => world::describe(resolve, *id, name, comments),
            Form::Command(imports) => Description {
                exports: vec![world::command(name, RUN, comments)],
                imports: imports.clone(),
                ..Description::default()
            },
        };
        Description {
            requests: requests.clone(),
            ..description
        }
    }

    /// What the sandbox runs.
    pub fn into_component(self) -> Result<Vec<u8>> {
        match self.form {
            Form::Component(..) => Ok(self.bytes),
            Form::Command(_) => preview_1::adapt(&self.plain)
                .context("the preview 1 module cannot be made a component"),
        }
    }
}

/// Returns the binary with its WIT's comments and its requests embedded, in place of any that it
/// had.
pub fn embed(wasm: &[u8], wit: Option<&Path>, requests: &Requests) -> Result<Vec<u8>> {
    let mut binary = Binary::parse(wasm.to_vec())?;
    if let Some(wit) = wit {
        binary.take_comments(wit)?;
    }
    binary.sections.requests = requests.clone();
    let exports = binary.describe("").exports;
    let world_functions = exports.iter().filter(|export| export.interface.is_none());
    binary.sections.append_to(
        &mut binary.plain,
        world_functions.map(|export| &*export.function),
    )?;
    Ok(binary.plain)
}

fn export_names(resolve: &Resolve, world: WorldId) -> HashSet<String> {
    let keys = resolve.worlds[world].exports.keys();
    keys.map(|key| unversioned(&resolve.name_world_key(key)).to_owned())
        .collect()
}

fn component(wasm: &[u8]) -> Result<Form> {
    // The decoder panics on shapes that no toolchain makes, but a crafted component can have them.
    let decoded = std::panic::catch_unwind(|| decode(wasm))
        .unwrap_or_else(|_| Err(anyhow!("WIT cannot express its types")))
        .context("it is not a valid component")?;
    let DecodedWasm::Component(resolve, world) = decoded else {
        bail!("it is a WIT package in binary form, not a component; use its .wit source");
    };
    ensure!(
        !resolve.worlds[world].exports.is_empty(),
        "it exports nothing, so it may be truncated"
    );
    Ok(Form::Component(Box::new(resolve), world))
}

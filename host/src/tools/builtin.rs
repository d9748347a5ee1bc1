//! The built-in components: what they offer, and where their code is.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::describe::{Description, describe_wit};
use super::servers::SERVER_INTERFACE;
use super::{python, stored, wit};
use crate::config::{Home, write_atomically};
use crate::trusted::embedded::{GUESTS, WIT};
pub use crate::trusted::policy::granted::{COMMAND, PYTHON, WEB_SEARCH};
use crate::trusted::sandbox::{Code, Source};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Builtins {
    /// Components are keyed by their world's name. One that this build lacks is here too, so that
    /// its tools' names stay reserved.
    pub components: BTreeMap<String, Arc<Description>>,
}

impl Builtins {
    /// Loads from the cache, so that only the first start after an update parses any WIT.
    pub fn load(home: &Home) -> Result<Self> {
        let mut digest = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION"));
        worlds().for_each(|(_, text)| digest.update(text));
        let file = home
            .cache
            .join(format!("descriptions/{:x}.json", digest.finalize()));
        if let Ok(Some(cached)) = stored::read(&file) {
            return Ok(cached);
        }
        let components = worlds().map(|(name, text)| Ok((name.to_owned(), describe(name, text)?)));
        let builtins = Self {
            components: components.collect::<Result<_>>()?,
        };
        if let Err(error) = write_atomically(&file, &stored::encode(&builtins)?) {
            tracing::warn!("{error:#}");
        }
        Ok(builtins)
    }

    /// The component that exports a tool.
    pub fn with_tool(&self, tool: &str) -> Option<(&String, &Arc<Description>)> {
        self.components
            .iter()
            .find(|(_, description)| description.export(tool).is_some())
    }
}

/// The name and text of each file in a folder of wit/.
fn wit_in(folder: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    WIT.iter().filter_map(move |(file, text)| {
        Some((file.strip_prefix(folder)?.strip_suffix(".wit")?, *text))
    })
}

fn worlds() -> impl Iterator<Item = (&'static str, &'static str)> {
    wit_in("tools/")
}

pub fn host_interface_names() -> impl Iterator<Item = &'static str> {
    let names = wit_in("host/").map(|(name, _)| name);
    // The bridge alone is served `server`, so it cannot be granted.
    names.filter(|name| !["package", SERVER_INTERFACE].contains(name))
}

fn describe(name: &str, text: &str) -> Result<Arc<Description>> {
    let (resolve, package) = wit::from_text(name, text)?;
    let world = wit::worlds(&resolve, package)
        .next()
        .with_context(|| format!("{name}.wit has no world"))?;
    Ok(Arc::new(describe_wit(&resolve, world, name)))
}

pub fn code(home: &Home, name: &str) -> Option<Code> {
    if name == PYTHON {
        return python::find(home);
    }
    let guest = GUESTS.iter().find(|guest| guest.name == name)?;
    Some(Code {
        sha256: guest.sha256.to_owned(),
        source: Source::Embedded(guest.wasm),
    })
}

pub fn host_interfaces(description: &Description) -> impl Iterator<Item = &str> {
    description
        .imports
        .iter()
        .filter_map(|import| import.host_interface())
}

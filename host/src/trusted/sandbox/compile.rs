//! Compiles a component on first use, and keeps the result in the cache.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, ComponentExportIndex, InstancePre};

use super::instance::State;
use super::{Sandbox, Shared, linker};
use crate::trusted::damage::{COMPILED_SUFFIX, has_sound_checksum, notify, set_aside};
use crate::trusted::embedded::GUESTS;
use crate::trusted::limits::mib;
use crate::trusted::sync::lock;
use crate::trusted::write_atomically;

/// A component, named by its content.
#[derive(Clone)]
pub struct Code {
    pub sha256: String,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    Embedded(&'static [u8]),
    Bytes(Arc<[u8]>),
    /// Read only when it must be compiled, and then checked against the hash.
    File(PathBuf),
}

#[derive(Clone)]
pub struct Loaded {
    pre: InstancePre<State>,
    is_built_in: bool,
}

#[derive(Clone)]
pub struct Function {
    pub(super) pre: InstancePre<State>,
    pub(super) index: ComponentExportIndex,
    pub(super) results: usize,
    pub(super) is_built_in: bool,
}

pub type LoadedByHash = Mutex<HashMap<String, Loaded>>;

impl Sandbox {
    pub fn is_compiled(&self, code: &Code) -> bool {
        lock(&self.0.loaded).contains_key(&code.sha256)
            || cache_file(&self.0, code).is_ok_and(|file| file.exists())
    }

    pub async fn load(&self, code: &Code) -> Result<Loaded> {
        if let Some(loaded) = lock(&self.0.loaded).get(&code.sha256) {
            return Ok(loaded.clone());
        }
        let (shared, code) = (self.0.clone(), code.clone());
        tokio::task::spawn_blocking(move || {
            let loaded = Loaded {
                pre: linker::link(&shared.runtime()?.linker, &component(&shared, &code)?)?,
                is_built_in: GUESTS.iter().any(|guest| guest.sha256 == code.sha256),
            };
            lock(&shared.loaded).insert(code.sha256, loaded.clone());
            Ok(loaded)
        })
        .await?
    }
}

impl Loaded {
    pub fn function(&self, interface: Option<&str>, name: &str) -> Result<Function> {
        let component = self.pre.component();
        let interface = interface
            .map(|name| {
                component
                    .get_export_index(None, name)
                    .with_context(|| format!("it does not export {name}"))
            })
            .transpose()?;
        match component.get_export(interface.as_ref(), name) {
            Some((ComponentItem::ComponentFunc(ty), index)) => Ok(Function {
                pre: self.pre.clone(),
                is_built_in: self.is_built_in,
                index,
                results: ty.results().len(),
            }),
            _ => bail!("it exports no function {name}"),
        }
    }
}

fn component(shared: &Shared, code: &Code) -> Result<Component> {
    let engine = &shared.runtime()?.engine;
    let file = cache_file(shared, code)?;
    if let Ok(component) = load_compiled(engine, &file) {
        return Ok(component);
    }
    // Whoever else wants the same code waits for this compile, not for one of their own.
    let turn = fs::create_dir_all(shared.home.cache.join("compiled"))
        .and_then(|()| File::create(file.with_extension("lock")))
        .with_context(|| format!("cannot write to the cache {}", shared.home.cache.display()))?;
    turn.lock()?;
    if has_sound_checksum(&file).is_ok_and(|is_sound| !is_sound) {
        let kept = set_aside(&file, &shared.home.cache)?;
        notify(&format!(
            "Compiled code was damaged, and is compiled again. The damaged file is {}",
            kept.display()
        ));
    }
    load_compiled(engine, &file).or_else(|_| {
        let compiled = engine.precompile_component(&read(code, shared.limits.component_mib)?);
        let mut compiled =
            (compiled.map_err(anyhow::Error::from)).context("it is not a valid component")?;
        compiled.extend(crc32fast::hash(&compiled).to_le_bytes());
        write_atomically(&file, &compiled)?;
        load_compiled(engine, &file)
    })
}

#[allow(unsafe_code)]
fn load_compiled(engine: &Engine, file: &Path) -> Result<Component> {
    ensure!(has_sound_checksum(file)?, "{} is damaged", file.display());
    // SAFETY: this is native code. Only `component` writes it, whole, no grant reaches the cache,
    // and the checksum shows that it is as it was written.
    Ok(unsafe { Component::deserialize_file(engine, file) }?)
}

fn cache_file(shared: &Shared, code: &Code) -> Result<PathBuf> {
    ensure!(
        code.sha256.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "`{}` is not a hash",
        code.sha256
    );
    let mut hasher = DefaultHasher::new();
    shared
        .runtime()?
        .engine
        .precompile_compatibility_hash()
        .hash(&mut hasher);
    let name = format!("{}-{:016x}{COMPILED_SUFFIX}", code.sha256, hasher.finish());
    Ok(shared.home.cache.join("compiled").join(name))
}

fn read(code: &Code, limit_mib: u64) -> Result<Cow<'_, [u8]>> {
    let bytes: Cow<[u8]> = match &code.source {
        Source::Embedded(bytes) => return Ok(Cow::Borrowed(bytes)),
        Source::Bytes(bytes) => Cow::Borrowed(bytes),
        Source::File(path) => {
            let mut bytes = Vec::new();
            File::open(path)
                .and_then(|file| {
                    file.take(mib(limit_mib).saturating_add(1))
                        .read_to_end(&mut bytes)
                })
                .with_context(|| format!("cannot read {}", path.display()))?;
            Cow::Owned(bytes)
        }
    };
    ensure!(
        bytes.len() as u64 <= mib(limit_mib),
        "it is over the limit of {limit_mib} MiB (limits.component_mib)"
    );
    ensure!(
        hex::encode(Sha256::digest(&bytes)) == code.sha256,
        "its content no longer has the hash that it was pinned to"
    );
    Ok(bytes)
}

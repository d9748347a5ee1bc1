//! An embedding model of the BERT or XLM-RoBERTa family: where it is, and getting it ready.

mod encoder;
mod pieces;

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::encoder::Encoder;
use self::pieces::{Splitter, SplittingRules};
use super::hub::Repository;
use super::source::{self, TOKENIZER, bad_folder, is_plain_name};
use super::{on_own_thread, safetensors};
use crate::config::{Home, UsageError, write_atomically};
use crate::model::embedding::{DIMENSIONS, Embedder, Embedding};
use crate::model::{OnProgress, Progress};
use crate::trusted::sync::lock;

/// A line of JSON, the table of pieces, and a checksum. The number changes with that format, and
/// with the way a vector is worked out.
const PREPARED: &str = "embedder-v1.bin";
const FILES: [&str; 4] = [
    encoder::CONFIG,
    encoder::POOLING,
    TOKENIZER,
    safetensors::SINGLE,
];
/// Sentences on nothing in particular, in many languages.
const ORDINARY: &str = include_str!("ordinary.txt");
const ORDINARY_TOKENS: usize = 64;

#[derive(Serialize, Deserialize)]
struct PreparedEmbedder {
    id: String,
    rules: SplittingRules,
    /// The mean vector of `ORDINARY`. Some models put all texts near one direction. Without it,
    /// one scale of closeness suits every model, and a vector's signs tell much of it.
    centre: Vec<f32>,
}

struct LocalEmbedder {
    id: String,
    splitter: Splitter,
    encoder: Encoder,
    centre: Vec<f32>,
}

struct EmbedderSource {
    /// Holds the publisher's files.
    folder: PathBuf,
    /// Holds what hotcell makes of them.
    prepared: PathBuf,
    hub: Option<Repository>,
}

/// Loads the model once in a process. It downloads nothing.
pub fn open_embedder(name: &str, home: &Home) -> Result<Arc<dyn Embedder>> {
    static LOADED: Mutex<Option<(PathBuf, Arc<LocalEmbedder>)>> = Mutex::new(None);
    let (source, mut loaded) = (EmbedderSource::find(name, home)?, lock(&LOADED));
    if let Some((_, known)) = loaded.as_ref().filter(|(at, _)| *at == source.prepared) {
        return Ok(known.clone());
    }
    let embedder = source.load().with_context(|| {
        UsageError(format!(
            "the embedding model {name} is not ready; run `hotcell setup recall`"
        ))
    })?;
    Ok(loaded
        .insert((source.prepared, Arc::new(embedder)))
        .1
        .clone())
}

/// Downloads and converts, unless that has been done.
pub async fn prepare_embedder(name: &str, home: &Home, progress: OnProgress) -> Result<()> {
    let source = EmbedderSource::find(name, home)?;
    let _lock = source::lock(source.prepared.join("lock")).await?;
    if source.load().is_ok() {
        return Ok(());
    }
    if let Some(hub) = &source.hub {
        for file in FILES {
            hub.download(file, &progress).await?;
            // Before the weights are fetched for nothing.
            encoder::config(&source.folder).map_err(|error| source.discard(error))?;
        }
    }
    progress(Progress {
        step: "Preparing the embedding model",
        done: 0,
        total: None,
    });
    on_own_thread(move || source.convert().map_err(|error| source.discard(error))).await
}

impl EmbedderSource {
    /// A name that is not a whole path is one on the hub, so that no workspace can supply a model.
    fn find(name: &str, home: &Home) -> Result<Self> {
        let cache = home.cache.join("models");
        if name.starts_with(['/', '~']) {
            let folder = home.expand(name.as_ref());
            let mut identity = Sha256::new_with_prefix(folder.as_os_str().as_encoded_bytes());
            for name in FILES {
                let file = fs::metadata(folder.join(name));
                let file = file.with_context(|| format!("it has no {name}"));
                let file = file.map_err(|error| bad_folder(&folder, error))?;
                identity.update(format!(
                    "{:?}",
                    (file.len(), file.mtime(), file.mtime_nsec())
                ));
            }
            let key = hex::encode(&identity.finalize()[..12]);
            return Ok(Self {
                prepared: cache.join(".folders").join(key),
                folder,
                hub: None,
            });
        }
        match name.split_once('/') {
            Some((owner, rest)) if is_plain_name(owner) && is_plain_name(rest) => {
                let hub = Repository::new(name, &cache);
                Ok(Self {
                    folder: hub.folder.clone(),
                    prepared: hub.folder.clone(),
                    hub: Some(hub),
                })
            }
            _ => bail!(UsageError(format!(
                "the embedding model `{name}` is neither OWNER/REPOSITORY on the hub nor a folder that starts with / or ~/"
            ))),
        }
    }

    fn load(&self) -> Result<LocalEmbedder> {
        let mut bytes = fs::read(self.prepared.join(PREPARED))?;
        let checksum = bytes.split_off(bytes.len().saturating_sub(4));
        let is_sound = checksum == crc32fast::hash(&bytes).to_le_bytes();
        ensure!(is_sound, "{PREPARED} is damaged");
        let line = bytes.drain(..memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
        let PreparedEmbedder { id, rules, centre } = serde_json::from_slice(line.as_slice())?;
        drop(line);
        Ok(LocalEmbedder {
            splitter: Splitter {
                rules,
                table: bytes,
            },
            encoder: Encoder::load(&self.folder)?,
            id,
            centre,
        })
    }

    fn convert(&self) -> Result<()> {
        let splitter = pieces::convert(&self.folder.join(TOKENIZER))?;
        let encoder = Encoder::load(&self.folder)?;
        let (mut centre, count) = (vec![0.0; DIMENSIONS], ORDINARY.lines().count() as f32);
        for sentence in ORDINARY.lines() {
            let vector = encoder.encode(&splitter.split(sentence, ORDINARY_TOKENS)?)?;
            for (mean, value) in centre.iter_mut().zip(unit(vector)) {
                *mean += value / count;
            }
        }
        let mut id = Sha256::new_with_prefix([PREPARED, ORDINARY].concat());
        for name in FILES {
            std::io::copy(&mut File::open(self.folder.join(name))?, &mut id)?;
        }
        let id = hex::encode(&id.finalize()[..12]);
        let Splitter { rules, table } = splitter;
        let line = serde_json::to_vec(&PreparedEmbedder { id, rules, centre })?;
        let mut bytes = [&line[..], b"\n", &table].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        write_atomically(&self.prepared.join(PREPARED), &bytes)
    }

    /// Removes a download that cannot be used, so that the next try does not meet it again.
    fn discard(&self, cause: anyhow::Error) -> anyhow::Error {
        for name in FILES.iter().filter(|_| self.hub.is_some()) {
            let _ = fs::remove_file(self.folder.join(name));
        }
        bad_folder(&self.folder, cause)
    }
}

impl Embedder for LocalEmbedder {
    fn id(&self) -> &str {
        &self.id
    }

    fn embed(&self, text: &str, tokens: usize) -> Result<Embedding> {
        let vector = unit(self.encoder.encode(&self.splitter.split(text, tokens)?)?);
        Ok(unit(std::array::from_fn(|at| vector[at] - self.centre[at])))
    }
}

fn unit(vector: Embedding) -> Embedding {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    vector.map(|value| value / length.max(f32::MIN_POSITIVE))
}

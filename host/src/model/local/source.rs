//! Where a local model comes from, and what must be done before it can be loaded.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::convert::{self, Config};
use super::hub::Repository;
use super::{on_own_thread, safetensors};
use crate::config::{Home, UsageError};
use crate::model::OnProgress;

/// The number changes with the conversion, so that an older result is never loaded.
const CONVERTED: &str = "weights-v1.gguf";
pub const TOKENIZER: &str = "tokenizer.json";

#[derive(Clone)]
pub struct ModelFiles {
    /// A GGUF file.
    pub weights: PathBuf,
    /// Needed only when `weights` holds no tokenizer that can be read.
    pub tokenizer: PathBuf,
}

pub struct ModelSource {
    pub files: ModelFiles,
    origin: ModelOrigin,
}

enum ModelOrigin {
    GgufFile,
    Folder(PathBuf),
    HubGguf(Repository, String),
    HubFolder(Repository),
}

impl ModelSource {
    /// What has been downloaded under a name comes before a path with the same spelling.
    pub fn find(name: &str, home: &Home) -> Result<Self> {
        let cache = home.cache.join("models");
        let path = match (name.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => PathBuf::from(name),
        };
        match Self::on_hub(name, &cache) {
            Some(source) if source.files.weights.is_file() || !path.exists() => Ok(source),
            _ if path.is_file() => Ok(Self {
                files: ModelFiles::beside(path),
                origin: ModelOrigin::GgufFile,
            }),
            _ if path.is_dir() => {
                Self::in_folder(&path, &cache).map_err(|error| bad_folder(&path, error))
            }
            _ => bail!(UsageError(format!(
                "local/{name} names no folder, no GGUF file and no OWNER/REPOSITORY on the hub"
            ))),
        }
    }

    fn on_hub(name: &str, cache: &Path) -> Option<Self> {
        let parts: Vec<_> = name.split('/').collect();
        let [owner, repository, rest @ ..] = parts.as_slice() else {
            return None;
        };
        if !parts.iter().all(|part| is_plain_name(part)) || repository.ends_with(".gguf") {
            return None;
        }
        let repository = Repository::new(&format!("{owner}/{repository}"), cache);
        let folder = repository.folder.clone();
        let (file, origin) = match rest {
            [] => (CONVERTED, ModelOrigin::HubFolder(repository)),
            [file] if file.ends_with(".gguf") => {
                (*file, ModelOrigin::HubGguf(repository, (*file).into()))
            }
            _ => return None,
        };
        let files = ModelFiles::beside(folder.join(file));
        Some(Self { files, origin })
    }

    fn in_folder(folder: &Path, cache: &Path) -> Result<Self> {
        let folder = folder.canonicalize()?;
        let mut identity = Sha256::new_with_prefix(folder.as_os_str().as_encoded_bytes());
        for name in safetensors::shards(&folder)?
            .iter()
            .map(String::as_str)
            .chain([convert::CONFIG])
        {
            let file =
                fs::metadata(folder.join(name)).with_context(|| format!("it has no {name}"))?;
            identity.update(format!(
                "{} {} {}\n",
                file.len(),
                file.mtime(),
                file.mtime_nsec()
            ));
        }
        let key = hex::encode(&identity.finalize()[..12]);
        Ok(Self {
            files: ModelFiles {
                weights: cache.join(".folders").join(key).join(CONVERTED),
                tokenizer: folder.join(TOKENIZER),
            },
            origin: ModelOrigin::Folder(folder),
        })
    }

    /// Downloads and converts, unless that has been done.
    pub async fn prepare(self, progress: OnProgress) -> Result<ModelFiles> {
        let Self { files, origin } = self;
        if files.weights.is_file() {
            return Ok(files);
        }
        let _lock = lock(files.weights.with_file_name("lock")).await?;
        // Another process may have done it meanwhile.
        if files.weights.is_file() {
            return Ok(files);
        }
        match origin {
            ModelOrigin::GgufFile => {}
            ModelOrigin::Folder(folder) => quantise(folder, &files, progress).await?,
            ModelOrigin::HubGguf(repository, file) => repository.download(&file, &progress).await?,
            ModelOrigin::HubFolder(repository) => {
                let shards = download_folder(&repository, &progress).await?;
                quantise(repository.folder.clone(), &files, progress).await?;
                for shard in shards {
                    fs::remove_file(repository.folder.join(shard))?;
                }
            }
        }
        Ok(files)
    }
}

impl ModelFiles {
    fn beside(weights: PathBuf) -> Self {
        let tokenizer = weights.with_file_name(TOKENIZER);
        Self { weights, tokenizer }
    }
}

/// Gives the names of the files that hold the weights.
async fn download_folder(repository: &Repository, progress: &OnProgress) -> Result<Vec<String>> {
    let folder = &repository.folder;
    repository.download(convert::CONFIG, progress).await?;
    // Before gigabytes are fetched for nothing.
    Config::read(folder).map_err(|error| bad_folder(folder, error))?;
    repository.download(TOKENIZER, progress).await?;
    if let Err(missing) = repository.download(safetensors::SINGLE, progress).await {
        let is_sharded = missing.is::<UsageError>()
            && repository
                .download(safetensors::INDEX, progress)
                .await
                .is_ok();
        if !is_sharded {
            return Err(missing);
        }
    }
    let shards = safetensors::shards(folder).map_err(|error| bad_folder(folder, error))?;
    for shard in &shards {
        repository.download(shard, progress).await?;
    }
    Ok(shards)
}

async fn quantise(folder: PathBuf, files: &ModelFiles, progress: OnProgress) -> Result<()> {
    let target = files.weights.clone();
    on_own_thread(move || {
        let model =
            convert::quantise(&folder, &progress).map_err(|error| bad_folder(&folder, error))?;
        model
            .save(&target)
            .with_context(|| format!("cannot write {}", target.display()))
    })
    .await
}

pub async fn lock(path: PathBuf) -> Result<File> {
    let failure = format!("cannot lock {}", path.display());
    let locking = on_own_thread(move || {
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let file = File::create(&path)?;
        file.lock()?;
        Ok(file)
    });
    locking.await.context(failure)
}

pub fn bad_folder(folder: &Path, error: anyhow::Error) -> anyhow::Error {
    UsageError(format!(
        "cannot use the model in {}: {error:#}",
        folder.display()
    ))
    .into()
}

/// Safe as one part of a path and of a URL.
pub fn is_plain_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(allowed)
}

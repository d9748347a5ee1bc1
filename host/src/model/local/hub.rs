//! Downloads from the Hugging Face hub into the cache. The hf-hub crate cannot resume a download.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::header::RANGE;
use reqwest::{Response, StatusCode};
use tokio::fs;
use tokio::io::AsyncWriteExt;

use crate::config::UsageError;
use crate::model::choice::variable;
use crate::model::{OnProgress, Progress};
use crate::trusted::http_client;

const HUB: &str = "https://huggingface.co";
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Repository {
    /// `OWNER/REPOSITORY`.
    name: String,
    pub folder: PathBuf,
}

impl Repository {
    pub fn new(name: &str, cache: &Path) -> Self {
        Self {
            name: name.into(),
            folder: cache.join(name),
        }
    }

    /// Goes on from where an earlier download stopped. A file that the hub refuses is a `UsageError`.
    pub async fn download(&self, file: &str, progress: &OnProgress) -> Result<()> {
        let target = self.folder.join(file);
        if target.is_file() {
            return Ok(());
        }
        let partial = self.folder.join(format!("{file}.part"));
        fs::create_dir_all(partial.parent().unwrap_or(&self.folder)).await?;
        let held = fs::metadata(&partial).await.map_or(0, |file| file.len());
        let mut response = self.request(file, held).await?;
        if response.status() == StatusCode::RANGE_NOT_SATISFIABLE {
            response = self.request(file, 0).await?;
        }
        let name = &self.name;
        let start = match response.status() {
            StatusCode::OK => 0,
            StatusCode::PARTIAL_CONTENT => held,
            status if matches!(status.as_u16(), 401 | 403 | 404) => bail!(UsageError(format!(
                "the hub does not give {file} of {name} ({status}). Check the name; \
                 for a gated model, set HF_TOKEN"
            ))),
            status => bail!("the hub answered {status} for {file} of {name}; try again"),
        };
        let step = format!("Downloading {file}");
        let total = response
            .content_length()
            .map(|rest| start.saturating_add(rest));
        let report = |done| {
            progress(Progress {
                step: &step,
                done,
                total,
            })
        };
        (save(response, &partial, start, report).await).with_context(|| {
            format!("the download of {file} stopped; run again to go on with it")
        })?;
        Ok(fs::rename(partial, target).await?)
    }

    async fn request(&self, file: &str, from: u64) -> Result<Response> {
        let hub = variable("HF_ENDPOINT").unwrap_or_else(|| HUB.into());
        let url = format!(
            "{}/{}/resolve/main/{file}",
            hub.trim_end_matches('/'),
            self.name
        );
        let mut request = http_client::builder()
            .read_timeout(PATIENCE)
            .build()?
            .get(url);
        if let Some(token) = variable("HF_TOKEN") {
            request = request.bearer_auth(token);
        }
        if from > 0 {
            request = request.header(RANGE, format!("bytes={from}-"));
        }
        let response = request.send().await;
        response.with_context(|| format!("cannot download {file} of {}", self.name))
    }
}

async fn save(mut response: Response, path: &Path, start: u64, report: impl Fn(u64)) -> Result<()> {
    let mut file = fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .await?;
    file.set_len(start).await?;
    let mut done = start;
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk).await?;
        file.flush().await?;
        done += chunk.len() as u64;
        report(done);
    }
    Ok(file.sync_data().await?)
}

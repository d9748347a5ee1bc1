//! Asks an OpenAI-style server which models it has.

use std::time::Duration;

use anyhow::{Result, anyhow};
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::Endpoint;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct List {
    /// Ollama sends `null` when it has none.
    data: Option<Vec<Served>>,
}

#[derive(Deserialize)]
struct Served {
    id: String,
}

impl Endpoint {
    pub async fn served_models(&self) -> Result<Vec<String>> {
        let client = self.client_builder().timeout(PATIENCE).build()?;
        let mut request = client.get(self.url.join("../models")?);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose_secret());
        }
        let list = async { request.send().await?.error_for_status()?.json().await };
        let List { data } = list.await.map_err(|error: reqwest::Error| {
            let origin = self.url.origin().ascii_serialization();
            anyhow!("{origin}: {}", anyhow!(error.without_url()).root_cause())
        })?;
        Ok(data.into_iter().flatten().map(|model| model.id).collect())
    }
}

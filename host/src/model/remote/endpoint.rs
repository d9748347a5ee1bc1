//! Where requests to a provider go.

use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder, redirect};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::failure::{Failure, FailureKind};
use super::headers::Headers;
use super::provider::Provider;
use crate::model::choice::{Chosen, variable};
use crate::trusted::http_client;
use crate::trusted::sandbox::Vault;

pub struct Endpoint {
    pub provider: Provider,
    pub headers: Headers,
    /// The provider's own server, and not one that the user named.
    pub is_hosted: bool,
    base_url: Url,
    idle_timeout: Duration,
    client: OnceCell<Client>,
}

impl Endpoint {
    pub fn new(chosen: &Chosen, vault: &Vault) -> Result<Self> {
        let provider = Provider::named(&chosen.provider)
            .ok_or_else(|| anyhow!("no server is known for {}", chosen.name))?;
        let given = (chosen.base_url_flag.clone())
            .or_else(|| variable(provider.base_url_variable?))
            .or_else(|| chosen.settings.base_url.clone());
        let base_url = provider.parse_base_url(given.as_deref().unwrap_or(provider.base_url))?;
        let is_hosted = given.is_none() && base_url.scheme() == "https";
        Ok(Self {
            headers: Headers::new(chosen, &provider, is_hosted, vault)?,
            provider,
            is_hosted,
            base_url,
            idle_timeout: Duration::from_secs(chosen.settings.idle_timeout_seconds),
            client: OnceCell::new(),
        })
    }

    /// `path` follows the base URL. Ollama's own API lies beside its `/v1`, and not under it.
    pub fn url(&self, path: &str) -> Url {
        let mut folder = self.base_url.path().trim_end_matches('/');
        if path.starts_with("/api/") {
            folder = folder.strip_suffix("/v1").unwrap_or(folder);
        }
        let mut url = self.base_url.clone();
        url.set_path(&format!("{folder}{path}"));
        url
    }

    pub async fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, Failure> {
        let client = self.client.get_or_try_init(async || self.build_client());
        let mut request = client.await.map_err(unsent)?.request(method.clone(), url);
        if method == Method::POST {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        Ok(request.headers(self.headers.all.clone()))
    }

    fn build_client(&self) -> reqwest::Result<Client> {
        let builder = http_client::builder_for(&self.base_url)
            // A redirect would carry the key to another host.
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(30))
            .read_timeout(self.idle_timeout);
        if self.is_loopback() {
            builder.no_proxy().build()
        } else {
            builder.build()
        }
    }

    fn is_loopback(&self) -> bool {
        match self.base_url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }
}

/// Leaves out the password and the query, which can hold a key.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub fn unsent(error: reqwest::Error) -> Failure {
    let kind = if error.is_connect() || error.is_builder() {
        FailureKind::Unreachable
    } else {
        FailureKind::Passing(None)
    };
    Failure::new(kind, anyhow!(error.without_url()).root_cause().to_string())
}

//! The providers, and where a request to one goes.

use std::fmt;

use anyhow::{Result, bail};
use reqwest::header::HeaderValue;
use reqwest::{ClientBuilder, redirect};
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

use super::anthropic::Anthropic;
use super::chat::Chat;
use super::protocol::Protocol;
use super::responses::Responses;
use crate::config::UsageError;
use crate::model::choice::{Chosen, variable};
use crate::trusted::http_client;

#[derive(Clone, Copy)]
pub struct Provider {
    pub name: &'static str,
    pub protocol: &'static dyn Protocol,
    pub context_window: u64,
    base_url: &'static str,
    base_url_variable: Option<&'static str>,
    /// The first that is set holds the key.
    key_variables: &'static [&'static str],
}

const OPENAI: Provider = Provider {
    name: "openai",
    protocol: &Chat,
    context_window: 128_000,
    base_url: "https://api.openai.com/v1",
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variables: &["OPENAI_API_KEY"],
};

pub const PROVIDERS: [Provider; 6] = [
    OPENAI,
    Provider {
        name: "openai-responses",
        protocol: &Responses,
        ..OPENAI
    },
    Provider {
        name: "anthropic",
        protocol: &Anthropic,
        context_window: 200_000,
        base_url: "https://api.anthropic.com",
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &["ANTHROPIC_API_KEY"],
    },
    Provider {
        name: "ollama",
        protocol: &Chat,
        context_window: 32_768,
        base_url: "http://127.0.0.1:11434/v1",
        base_url_variable: Some("OLLAMA_HOST"),
        key_variables: &["OLLAMA_API_KEY"],
    },
    Provider {
        name: "openrouter",
        protocol: &Chat,
        context_window: 128_000,
        base_url: "https://openrouter.ai/api/v1",
        base_url_variable: None,
        key_variables: &["OPENROUTER_API_KEY"],
    },
    Provider {
        name: "gemini",
        protocol: &Chat,
        context_window: 1_000_000,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        base_url_variable: None,
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    },
];

pub struct Endpoint {
    pub provider: Provider,
    pub url: Url,
    pub key: Option<SecretString>,
    /// Where the key came from, or where one is looked for.
    pub key_variable: String,
}

impl Endpoint {
    pub fn new(chosen: &Chosen) -> Result<Self> {
        let Some(provider) = PROVIDERS.into_iter().find(|p| p.name == chosen.provider) else {
            bail!("no server is known for {}", chosen.name);
        };
        let base_url = (chosen.base_url_flag.clone())
            .or_else(|| variable(provider.base_url_variable?))
            .or_else(|| chosen.settings.base_url.clone());
        let url = provider.url(base_url.as_deref().unwrap_or(provider.base_url))?;

        let usual = provider.key_variables;
        let in_use = usual.iter().find(|name| variable(name).is_some());
        let own_variable = chosen.settings.api_key_env.as_deref();
        let key_variable = own_variable.unwrap_or(in_use.unwrap_or(&usual[0]));
        let key = variable(key_variable);
        let is_hosted = base_url.is_none() && url.scheme() == "https";
        match &key {
            None if is_hosted || own_variable.is_some() => bail!(UsageError(format!(
                "{} needs a key: set {key_variable}",
                chosen.name
            ))),
            Some(key) if !key.is_ascii() || HeaderValue::from_str(key).is_err() => bail!(
                UsageError(format!("{key_variable} holds a character that no key has"))
            ),
            _ => {}
        }
        Ok(Self {
            provider,
            url,
            key: key.map(SecretString::from),
            key_variable: key_variable.into(),
        })
    }

    pub fn client_builder(&self) -> ClientBuilder {
        // A redirect would carry the key to another host.
        let builder = http_client::builder_for(&self.url).redirect(redirect::Policy::none());
        if self.is_loopback() {
            builder.no_proxy()
        } else {
            builder
        }
    }

    fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        }
    }

    /// Servers quote the key in their errors.
    pub fn without_key(&self, text: &str) -> String {
        match &self.key {
            Some(key) => text.replace(key.expose_secret(), "[key]"),
            None => text.into(),
        }
    }
}

/// Leaves out the URL's password and query, which can hold a key.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.url.origin().ascii_serialization();
        write!(f, "{origin}{}", self.url.path())
    }
}

impl Provider {
    fn url(&self, base_url: &str) -> Result<Url> {
        // Ollama's own clients take a bare host, and no `/v1`.
        let is_ollama = self.name == "ollama";
        let base_url = match base_url {
            bare if is_ollama && !bare.contains(':') => format!("http://{bare}:11434"),
            bare if is_ollama && !bare.contains("://") => format!("http://{bare}"),
            whole => whole.into(),
        };
        let parsed = Url::parse(&base_url).ok();
        let Some(mut url) = parsed.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            bail!(UsageError(format!(
                "the base URL for {}/ is not an http:// or https:// URL such as {}",
                self.name, self.base_url
            )));
        };
        let folder = match url.path().trim_end_matches('/') {
            "" if is_ollama => "/v1",
            folder => folder,
        };
        url.set_path(&format!("{folder}{}", self.protocol.path()));
        Ok(url)
    }
}

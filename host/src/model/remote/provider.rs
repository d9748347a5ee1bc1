//! The providers, and what sets each apart.

use anyhow::{Result, bail};
use url::Url;

use super::anthropic::Anthropic;
use super::chat::ChatCompletions;
use super::ollama::Ollama;
use super::protocol::Protocol;
use super::responses::Responses;
use crate::config::UsageError;

#[derive(Clone, Copy)]
pub struct Provider {
    pub name: &'static str,
    pub protocol: &'static dyn Protocol,
    /// In tokens, for a server that does not tell.
    pub assumed_window: u64,
    pub base_url: &'static str,
    pub base_url_variable: Option<&'static str>,
    /// The first that is set holds the key.
    pub key_variables: &'static [&'static str],
    /// Holds lines of `Name: value`.
    pub headers_variable: Option<&'static str>,
    /// Where its models are listed, after the base URL.
    pub list_path: &'static str,
}

const OPENAI: Provider = Provider {
    name: "openai",
    protocol: &ChatCompletions::PLAIN,
    assumed_window: 128_000,
    base_url: "https://api.openai.com/v1",
    base_url_variable: Some("OPENAI_BASE_URL"),
    key_variables: &["OPENAI_API_KEY"],
    headers_variable: Some("OPENAI_CUSTOM_HEADERS"),
    list_path: "/models",
};

pub const PROVIDERS: [Provider; 6] = [
    Provider {
        name: "anthropic",
        protocol: &Anthropic,
        assumed_window: 200_000,
        base_url: "https://api.anthropic.com",
        base_url_variable: Some("ANTHROPIC_BASE_URL"),
        key_variables: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        headers_variable: Some("ANTHROPIC_CUSTOM_HEADERS"),
        list_path: "/v1/models",
    },
    OPENAI,
    Provider {
        name: "openai-responses",
        protocol: &Responses,
        ..OPENAI
    },
    Provider {
        name: "gemini",
        assumed_window: 1_000_000,
        base_url: "https://generativelanguage.googleapis.com/v1beta/openai",
        base_url_variable: None,
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        headers_variable: None,
        ..OPENAI
    },
    Provider {
        name: "openrouter",
        base_url: "https://openrouter.ai/api/v1",
        base_url_variable: None,
        key_variables: &["OPENROUTER_API_KEY"],
        headers_variable: None,
        ..OPENAI
    },
    Provider {
        name: "ollama",
        protocol: &Ollama,
        // Ollama sets memory aside for the whole window, so this is also the most that it is asked for.
        assumed_window: 32_768,
        base_url: "http://127.0.0.1:11434",
        base_url_variable: Some("OLLAMA_HOST"),
        key_variables: &["OLLAMA_API_KEY"],
        headers_variable: None,
        ..OPENAI
    },
];

impl Provider {
    pub fn named(name: &str) -> Option<Self> {
        PROVIDERS.into_iter().find(|provider| provider.name == name)
    }

    pub fn parse_base_url(&self, text: &str) -> Result<Url> {
        // Ollama's own clients take a bare host, and no `/v1`.
        let is_ollama = self.name == "ollama";
        let text = match text {
            bare if is_ollama && !bare.contains(':') => format!("http://{bare}:11434"),
            bare if is_ollama && !bare.contains("://") => format!("http://{bare}"),
            whole => whole.into(),
        };
        let parsed = Url::parse(&text).ok();
        let Some(mut url) = parsed.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            bail!(UsageError(format!(
                "the base URL for {}/ is not an http:// or https:// URL such as {}",
                self.name, self.base_url
            )));
        };
        if is_ollama && url.path().trim_end_matches('/').is_empty() {
            url.set_path("/v1");
        }
        Ok(url)
    }
}

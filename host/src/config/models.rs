//! The `[model]` table.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::limits::{above_zero, some_above_zero};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// `PROVIDER/NAME`.
    pub name: Option<String>,
    pub base_url: Option<String>,
    /// The variable that holds the key, in place of the provider's usual one.
    pub api_key_env: Option<String>,
    #[serde(deserialize_with = "some_above_zero")]
    pub context_window: Option<u64>,
    /// Tokens in one reply.
    #[serde(deserialize_with = "some_above_zero")]
    pub max_output_tokens: Option<u64>,
    /// How hard the model thinks.
    pub effort: Option<String>,
    /// More headers for each request. In a value, `{{secret:NAME}}` stands for that secret.
    pub headers: BTreeMap<String, String>,
    /// Whether the model gets the short prompt and tool list.
    pub small: Option<bool>,
    /// Further tries after throttling, overload or a dropped stream.
    pub retries: usize,
    /// The first wait between tries. It doubles each time.
    pub retry_delay_ms: u64,
    /// How long a model may write nothing.
    #[serde(deserialize_with = "above_zero")]
    pub idle_timeout_seconds: u64,
    /// More fields for each request's body, such as `temperature`.
    pub request: serde_json::Map<String, serde_json::Value>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            name: None,
            base_url: None,
            api_key_env: None,
            context_window: None,
            max_output_tokens: None,
            effort: None,
            headers: BTreeMap::new(),
            small: None,
            retries: 5,
            retry_delay_ms: 500,
            idle_timeout_seconds: 300,
            request: serde_json::Map::new(),
        }
    }
}

impl ModelSettings {
    /// A table that names one provider's model says nothing of another's server, key or window.
    pub fn for_provider(&self, provider: &str) -> Self {
        let named = self.name.as_deref().and_then(|name| name.split_once('/'));
        if named.is_none_or(|(named, _)| named == provider) {
            return self.clone();
        }
        Self {
            retries: self.retries,
            retry_delay_ms: self.retry_delay_ms,
            idle_timeout_seconds: self.idle_timeout_seconds,
            ..Self::default()
        }
    }
}

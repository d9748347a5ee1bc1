//! The `[network]` table.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use url::Url;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkSettings {
    /// Tools' requests go through this proxy.
    #[serde(deserialize_with = "proxy_url")]
    pub proxy: Option<Url>,
}

/// The error does not quote the URL, which can hold a password.
fn proxy_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Url>, D::Error> {
    match Url::parse(&String::deserialize(deserializer)?) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(url)),
        _ => Err(D::Error::custom(
            "the proxy is not an http:// or https:// URL such as http://proxy.example:3128",
        )),
    }
}

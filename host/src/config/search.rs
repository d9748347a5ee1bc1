//! The `[search]` table, and the documentation hosts that the first run offers.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use url::{Position, Url};

use crate::trusted::policy::Grants;

/// These rules allow only GET and HEAD. A URL can carry data to whoever reads a site's logs, so
/// there is no wildcard over subdomains that strangers run.
pub const DOCUMENTATION_HOSTS: &[&str] = &[
    "developer.mozilla.org",
    "doc.rust-lang.org",
    "docs.github.com",
    "docs.oracle.com",
    "docs.python.org",
    "docs.rs",
    "en.cppreference.com",
    "git-scm.com",
    "go.dev",
    "learn.microsoft.com",
    "man7.org",
    "nodejs.org",
    "www.postgresql.org",
    "www.rfc-editor.org",
    "www.sqlite.org",
    "www.typescriptlang.org",
];

const BRAVE_URL: &str = "https://api.search.brave.com/res/v1/web/search";
const BRAVE_KEY: &str = "BRAVE_API_KEY";

/// The table is checked as it is read, so that a mistake is reported with its place in the file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "SearchTable")]
pub struct SearchSettings(Option<Grants>);

impl SearchSettings {
    /// Returns the grants of `web_search`, or `None` when no back end is configured.
    pub fn grants(&self) -> Option<Grants> {
        self.0.clone()
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchTable {
    backend: Option<String>,
    url: Option<Url>,
    /// The name of the secret that holds the key.
    secret: Option<String>,
}

impl TryFrom<SearchTable> for SearchSettings {
    type Error = anyhow::Error;

    fn try_from(table: SearchTable) -> Result<Self> {
        let SearchTable {
            backend,
            url,
            secret,
        } = table;
        if backend.is_none() && url.is_none() && secret.is_none() {
            return Ok(Self(None));
        }
        let backend = backend.unwrap_or_default().to_ascii_lowercase();
        let (endpoint, secret) = match &*backend {
            "brave" => (
                url.unwrap_or(BRAVE_URL.parse()?),
                secret.or(Some(BRAVE_KEY.into())),
            ),
            "searxng" => {
                let url = url.context("[search] needs the `url` of the SearXNG server")?;
                (searxng_endpoint(url), secret)
            }
            _ => bail!("`backend` under [search] must be \"searxng\" or \"brave\""),
        };
        grants(backend, &endpoint, secret).map(|grants| Self(Some(grants)))
    }
}

/// People give the server's front page or its search page.
fn searxng_endpoint(mut url: Url) -> Url {
    let root = url.path().trim_end_matches('/').trim_end_matches("/search");
    url.set_path(&format!("{root}/search"));
    url
}

fn grants(backend: String, endpoint: &Url, secret: Option<String>) -> Result<Grants> {
    ensure!(
        matches!(endpoint.scheme(), "http" | "https") && !endpoint.authority().contains('@'),
        "`url` under [search] must begin with http:// or https://, and hold no user name"
    );
    let host = &endpoint[Position::BeforeHost..Position::AfterPort];
    let mut grants = Grants {
        allow_net: vec![format!("GET {host}{}", endpoint.path()).parse()?],
        env: [
            ("SEARCH_BACKEND".into(), backend),
            ("SEARCH_URL".into(), endpoint.to_string()),
        ]
        .into(),
        // The key gives access only to public pages, so replies do not make the conversation
        // private.
        public_replies: true,
        ..Grants::default()
    };
    if let Some(name) = secret {
        let grant = format!("{name}@{host}").parse().ok();
        grants.secrets.push(
            grant.context("`secret` under [search] is a variable's name, not the key itself")?,
        );
        grants.env.insert("SEARCH_KEY_NAME".into(), name);
    }
    Ok(grants)
}

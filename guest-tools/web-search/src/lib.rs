//! `web_search`, through SearXNG or Brave. The host's `[search]` settings arrive as variables.

use std::env;

use guest_common::http::Request;
use guest_common::text::head;
use serde_json::Value;
use url::Url;

const RESULTS: usize = 10;
const FIELD_BYTES: usize = 500;
const URL_BYTES: usize = 1500;
/// SearXNG's limiter turns away a request that lacks any of these.
const SEARXNG_HEADERS: [(&str, &str); 3] = [
    ("accept", "application/json, text/html"),
    ("accept-encoding", "gzip"),
    ("accept-language", "*"),
];

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/tools/web-search.wit"],
    world: "hotcell:web-search/web-search",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::web_search::tools::Guest for Tools {
    fn web_search(query: String) -> Result<String, String> {
        if query.trim().is_empty() {
            return Err("the query is empty".into());
        }
        let backend = match &*setting("SEARCH_BACKEND")? {
            "brave" => Backend::Brave,
            _ => Backend::Searxng,
        };
        let response = backend.request(&query)?.send()?;
        let body = response.bytes()?;
        if !response.is_success() {
            return Err(backend.explain(response.status, &body));
        }
        let reply = serde_json::from_slice(&body)
            .map_err(|error| format!("the search service did not answer in JSON: {error}"))?;
        let results = backend
            .results(&reply)?
            .iter()
            .filter_map(|result| backend.show(result));
        let numbered = (1..=RESULTS)
            .zip(results)
            .map(|(rank, text)| format!("{rank}. {text}"));
        let shown = numbered.collect::<Vec<_>>().join("\n");
        Ok(if shown.is_empty() {
            "[No results.]\n".into()
        } else {
            shown
        })
    }
}

#[derive(Clone, Copy)]
enum Backend {
    Brave,
    Searxng,
}

impl Backend {
    fn request(self, query: &str) -> Result<Request, String> {
        let mut url = Url::parse(&setting("SEARCH_URL")?).map_err(|error| error.to_string())?;
        let mut headers = Vec::new();
        // The key is a placeholder, which the host replaces on the way out.
        let key = setting("SEARCH_KEY_NAME").and_then(|name| setting(&name));
        let option = match self {
            Self::Brave => {
                headers.push(("accept".into(), "application/json".into()));
                headers.push(("x-subscription-token".into(), key?));
                ("text_decorations", "false")
            }
            Self::Searxng => {
                headers.extend(SEARXNG_HEADERS.map(|(name, value)| (name.into(), value.into())));
                headers.extend(key.map(|key| ("authorization".into(), format!("Bearer {key}"))));
                ("format", "json")
            }
        };
        url.query_pairs_mut().extend_pairs([("q", query), option]);
        Ok(Request {
            method: "GET".into(),
            url,
            headers,
            body: None,
        })
    }

    fn explain(self, status: u16, body: &[u8]) -> String {
        let advice = match (self, status) {
            (Self::Searxng, 429) => {
                "its limiter allows few searches in JSON; the user must add this machine's address to `pass_ip` in SearXNG's limiter.toml"
            }
            (_, 429) => "too many searches; wait before the next",
            (_, 300..=399) => {
                "it has moved; the user must correct `url` under [search] in the config"
            }
            (Self::Searxng, 403) => {
                "the user must add `json` to `search.formats` in SearXNG's settings.yml"
            }
            (Self::Brave, 401 | 403 | 422) => "it refused the key or the query",
            _ => "it failed",
        };
        let body = one_line(&String::from_utf8_lossy(body));
        format!("the search service answered HTTP {status}: {advice}\n{body}")
    }

    fn results(self, reply: &Value) -> Result<&[Value], String> {
        let results = match self {
            // With nothing found, Brave leaves `web` out.
            Self::Brave if reply["type"] == "search" && reply["web"].is_null() => return Ok(&[]),
            Self::Brave => &reply["web"]["results"],
            Self::Searxng => &reply["results"],
        };
        let results = results
            .as_array()
            .ok_or("the search service's answer holds no list of results")?;
        let failed = &reply["unresponsive_engines"];
        if results.is_empty() && failed.get(0).is_some() {
            return Err(format!(
                "nothing was found, but engines failed: {}",
                one_line(&failed.to_string())
            ));
        }
        Ok(results)
    }

    fn show(self, result: &Value) -> Option<String> {
        let url = Url::parse(result["url"].as_str()?).ok()?;
        if !matches!(url.scheme(), "http" | "https") || url.as_str().len() > URL_BYTES {
            return None;
        }
        let field = |name| result[name].as_str().unwrap_or_default();
        let [title, excerpt] = match self {
            Self::Brave => ["title", "description"]
                .map(|name| one_line(&html_escape::decode_html_entities(field(name)))),
            Self::Searxng => ["title", "content"].map(|name| one_line(field(name))),
        };
        Some(format!("{title}\n   {url}\n   {excerpt}\n"))
    }
}

fn setting(name: &str) -> Result<String, String> {
    env::var(name).map_err(|_| "web search is not set up: see [search] in the config".into())
}

/// On one line, a result's text cannot pose as another result.
fn one_line(text: &str) -> String {
    head(text, FIELD_BYTES)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

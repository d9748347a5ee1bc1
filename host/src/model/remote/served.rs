//! Asks a server which models it has, and what it knows of one.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::civil::Date;
use jiff::{Timestamp, ZonedDateTime};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, RequestBuilder};
use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::{Value, json};

use super::chat::ChatCompletions;
use super::endpoint::{Endpoint, unsent};
use super::failure::{Failure, FailureKind};
use super::headers::sensitive;
use super::protocol::{Protocol, list, text};
use super::stream::document;

const PATIENCE: Duration = Duration::from_secs(10);

/// Where servers put a model's window. llama.cpp's is the one that it was started with.
const WINDOW_FIELDS: [&str; 7] = [
    "/max_input_tokens",
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_model_len",
    "/meta/n_ctx",
    "/inputTokenLimit",
];
const OUTPUT_FIELDS: [&str; 4] = [
    "/max_tokens",
    "/max_output_tokens",
    "/top_provider/max_completion_tokens",
    "/outputTokenLimit",
];
const RETIREMENT_FIELDS: [&str; 3] = ["shutdown_date", "retires_at", "expiration_date"];
/// Most lists do not say what a model is for. These words in a name only move it down the list.
const OTHER_USES: [&str; 11] = [
    "audio",
    "embed",
    "image",
    "live",
    "moderation",
    "realtime",
    "rerank",
    "transcribe",
    "tts",
    "video",
    "whisper",
];

/// One of a provider's models.
#[derive(Debug, Serialize)]
pub struct Served {
    /// `PROVIDER/NAME`.
    pub name: String,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub deprecated: bool,
    pub retires: Option<Date>,
}

/// What a server tells of the chosen model.
#[derive(Clone, Copy, Default)]
pub struct Told {
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub takes_no_images: bool,
    /// Set when the server does not speak its provider's protocol.
    pub protocol: Option<&'static dyn Protocol>,
}

impl Endpoint {
    /// Without the retired ones. The newest that is fit for an agent comes first.
    pub async fn served_models(&self) -> Result<Vec<Served>, Failure> {
        let own_list = match self.provider.name {
            "ollama" => self.ollama_models().await?,
            _ => None,
        };
        let mut entries = match own_list {
            Some(entries) => entries,
            None => self.listed_models().await?,
        };
        entries.retain(|entry| !id(entry).is_empty() && !is_retired(entry));
        entries.sort_by_cached_key(|entry| {
            let is_ending = is_deprecated(entry);
            (!is_for_agents(entry), is_ending, Reverse(created(entry)))
        });
        let served = entries.iter().map(|entry| Served {
            name: format!("{}/{}", self.provider.name, id(entry)),
            context_window: first_count(entry, &WINDOW_FIELDS),
            max_output_tokens: first_count(entry, &OUTPUT_FIELDS),
            deprecated: is_deprecated(entry),
            retires: retirement(entry),
        });
        Ok(served.collect())
    }

    /// Fails only when the server is away, so that it is worth asking again.
    pub async fn ask_about(&self, model: &str) -> Result<Told, Failure> {
        let entry = match self.provider.name {
            "ollama" => return self.ask_ollama_about(model).await,
            "anthropic" => self.get(&format!("/v1/models/{model}")).await,
            "openrouter" => self.get(&format!("/model/{model}")).await,
            "gemini" => self.ask_gemini_about(model).await,
            _ => Ok(Value::Null),
        };
        let entry = unless_refused(entry)?.unwrap_or_default();
        let told = told_by(entry.get("data").unwrap_or(&entry));
        if told.context_window.is_some() || self.is_hosted {
            return Ok(told);
        }
        let entries = unless_refused(self.listed_models().await)?.unwrap_or_default();
        Ok(match entries.as_slice() {
            // A server with one model answers to any name.
            [only] => told_by(only),
            all => (all.iter().find(|entry| id(entry) == model)).map_or(told, told_by),
        })
    }

    async fn listed_models(&self) -> Result<Vec<Value>, Failure> {
        let mut url = self.url(self.provider.list_path);
        if self.provider.name == "anthropic" {
            url.query_pairs_mut().append_pair("limit", "1000");
        }
        let listed = json_from(self.request(Method::GET, url).await?).await?;
        match listed.get("data").unwrap_or(&listed) {
            Value::Array(entries) => Ok(entries.clone()),
            // Ollama's way to say that it has none.
            Value::Null => Ok(Vec::new()),
            _ => Err(not_a_list()),
        }
    }

    /// `None` for a server that does not have Ollama's own API, such as a gateway in front of it.
    async fn ollama_models(&self) -> Result<Option<Vec<Value>>, Failure> {
        let tags = unless_refused(self.get("/api/tags").await)?.unwrap_or_default();
        // llama.cpp has this path too, and adds `data`.
        let models = tags.get("models").filter(|_| tags.get("data").is_none());
        Ok(models.map(|models| list(models).to_vec()))
    }

    async fn ask_ollama_about(&self, model: &str) -> Result<Told, Failure> {
        if self.ollama_models().await?.is_none() {
            return Ok(Told {
                protocol: Some(&ChatCompletions::PLAIN),
                ..Told::default()
            });
        }
        let request = self.request(Method::POST, self.url("/api/show")).await?;
        let shown = json_from(request.body(json!({"model": model}).to_string())).await;
        let shown = unless_refused(shown)?.unwrap_or_default();
        let facts = &shown["model_info"];
        let architecture = text(&facts["general.architecture"]);
        let longest = facts[format!("{architecture}.context_length")].as_u64();
        let mut parameters = text(&shown["parameters"]).lines();
        let in_modelfile = parameters
            .find_map(|line| line.strip_prefix("num_ctx")?.trim().parse::<u64>().ok())
            .filter(|tokens| *tokens > 0);
        let wanted = match shown.get("remote_host") {
            // A model in Ollama's cloud takes none of this machine's memory.
            Some(_) => longest,
            None => in_modelfile,
        };
        let wanted = wanted.unwrap_or(self.provider.assumed_window);
        Ok(Told {
            context_window: Some(longest.map_or(wanted, |longest| longest.min(wanted))),
            takes_no_images: lacks(&shown["capabilities"], "vision"),
            ..Told::default()
        })
    }

    /// Only Gemini's own API, which lies above the compatible one, tells the limits.
    async fn ask_gemini_about(&self, model: &str) -> Result<Value, Failure> {
        let model = model.trim_start_matches("models/");
        let url = self.url(&format!("/../models/{model}"));
        let (client, request) = self.request(Method::GET, url).await?.build_split();
        let mut request = request.map_err(unsent)?;
        let key = self.headers.key.as_ref();
        if let Some(key) = key.and_then(|key| sensitive(key.expose_secret())) {
            request.headers_mut().remove(AUTHORIZATION);
            request.headers_mut().insert("x-goog-api-key", key);
        }
        json_from(RequestBuilder::from_parts(client, request)).await
    }

    async fn get(&self, path: &str) -> Result<Value, Failure> {
        json_from(self.request(Method::GET, self.url(path)).await?).await
    }
}

async fn json_from(request: RequestBuilder) -> Result<Value, Failure> {
    let response = request.timeout(PATIENCE).send().await.map_err(unsent)?;
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let body = document(response).await?;
    match status {
        200 => serde_json::from_str(&body).map_err(|_| not_a_list()),
        // Some gateways answer so at every path that they do not know.
        500 => Err(Failure::new(FailureKind::Lasting, "HTTP 500")),
        _ => Err(Failure::from_response(status, &headers, &body)),
    }
}

fn not_a_list() -> Failure {
    Failure::new(FailureKind::NotFound, "the answer is not a list of models")
}

fn unless_refused<T>(answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match answer {
        Err(failure)
            if matches!(
                failure.kind,
                FailureKind::Unreachable | FailureKind::Passing(_)
            ) =>
        {
            Err(failure)
        }
        answer => Ok(answer.ok()),
    }
}

fn told_by(entry: &Value) -> Told {
    Told {
        context_window: first_count(entry, &WINDOW_FIELDS),
        max_output_tokens: first_count(entry, &OUTPUT_FIELDS),
        takes_no_images: lacks(&entry["architecture"]["input_modalities"], "image"),
        protocol: None,
    }
}

/// False when the server lists nothing, since it may just not say.
fn lacks(abilities: &Value, ability: &str) -> bool {
    (abilities.as_array()).is_some_and(|listed| listed.iter().all(|one| one != ability))
}

fn first_count(entry: &Value, pointers: &[&str]) -> Option<u64> {
    let mut counts = pointers.iter().filter_map(|at| entry.pointer(at)?.as_u64());
    counts.find(|tokens| *tokens > 0)
}

fn id(entry: &Value) -> &str {
    let id = text(entry.get("id").unwrap_or(&entry["name"]));
    // Gemini lists its models so, and takes them either way.
    let is_geminis = entry["owned_by"] == "google";
    id.strip_prefix("models/")
        .filter(|_| is_geminis)
        .unwrap_or(id)
}

fn created(entry: &Value) -> Option<i64> {
    let written = || text(&entry["created_at"]).parse::<Timestamp>().ok();
    (entry["created"].as_i64()).or_else(|| Some(written()?.as_second()))
}

fn retirement(entry: &Value) -> Option<Date> {
    let date_in = |field| text(&entry[field]).get(..10)?.parse().ok();
    RETIREMENT_FIELDS.into_iter().find_map(date_in)
}

fn is_deprecated(entry: &Value) -> bool {
    entry["lifecycle"] == "deprecated" || retirement(entry).is_some()
}

/// A stated lifecycle comes before a date, since a retirement can be overdue.
fn is_retired(entry: &Value) -> bool {
    match entry["lifecycle"].as_str() {
        Some(lifecycle) => lifecycle == "retired",
        None => retirement(entry).is_some_and(|date| date <= ZonedDateTime::now().date()),
    }
}

fn is_for_agents(entry: &Value) -> bool {
    let abilities = ["supported_parameters", "capabilities"].map(|field| entry[field].as_array());
    match abilities.into_iter().flatten().next() {
        Some(abilities) => abilities.iter().any(|ability| ability == "tools"),
        None => !OTHER_USES.iter().any(|word| id(entry).contains(word)),
    }
}

//! What went wrong with a request, and whether to send it again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::protocol::{list, text};

/// How servers word a request that is too long. None has a status for it.
const OVERFLOW: [&str; 19] = [
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input is too long",
    "maximum prompt length",
    "input token count",
    "reduce the length",
    "request_too_large",
    "model token limit",
    "prompt too long",
    "prompt exceeds max length",
    "more than max tokens allowed",
    "range of input length",
    "maximum allowed input length",
    "input too long",
    "exceed_context",
];

const BAD_KEY: [&str; 3] = ["api key not valid", "valid api key", "authentication_error"];
const NO_CREDIT: [&str; 5] = [
    "insufficient_quota",
    "credit balance is too low",
    "billing_error",
    "reached your specified api usage limits",
    "key limit exceeded",
];
const NO_SUCH_MODEL: [&str; 4] = [
    "model_not_found",
    "not a valid model",
    "invalid model",
    "model not exist",
];
const NO_TOOLS: [&str; 2] = ["does not support tools", "that support tool use"];
/// The content is at fault, whatever the status.
const POLICY: [&str; 4] = ["_policy", "policy_violation", "moderation", "guardrail"];
const STALE_REASONING: [&str; 3] = [
    "bound to a different conversation",
    "invalid `signature` in `thinking`",
    "invalid_encrypted_content",
];
const WANTS_RESPONSES: [&str; 3] = [
    "use /v1/responses",
    "only supported in v1/responses",
    "use the responses api",
];
/// Errors inside a stream that the same request would meet again.
const LASTING: [&str; 4] = ["invalid_", "not_found", "permission", "data_residency"];

#[derive(Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// Worth another try, after the wait that the server asked for, if it did.
    Passing(Option<Duration>),
    Overflow,
    BadKey,
    Forbidden,
    NoCredit,
    NotFound,
    NoTools,
    Unreachable,
    /// The reasoning that was sent back no longer fits the conversation.
    StaleReasoning,
    /// Each of the model's messages must carry `reasoning_content`, if only an empty one.
    WantsReasoning,
    /// The model has tools only on Responses.
    WantsResponses,
    Lasting,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self::new(FailureKind::Passing(None), message)
    }

    pub fn filtered() -> Self {
        Self::new(
            FailureKind::Lasting,
            "the provider's content filter stopped the reply",
        )
    }

    /// What was written may be a part of a reply, and no one can tell.
    pub fn unknown_end(reason: &str) -> Self {
        Self::passing(match reason {
            "" => "the reply ended with no reason given".into(),
            reason => format!("the reply ended for the reason {reason:?}"),
        })
    }

    /// Servers word it in many ways, and llama.cpp and Ollama give it the status 500.
    pub fn is_about_images(&self) -> bool {
        let message = self.message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        match self.kind {
            FailureKind::Lasting | FailureKind::NotFound => {
                says(&["image", "vision", "multimodal", "must be a string"])
            }
            FailureKind::Passing(_) => says(&["image input"]),
            _ => false,
        }
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let parsed = serde_json::from_str(body).unwrap_or(Value::Null);
        let error = error_in(&parsed);
        let kind = match classify(Some(status), body) {
            FailureKind::Passing(_) => {
                FailureKind::Passing(retry_after(headers).or_else(|| retry_delay(error)))
            }
            kind => kind,
        };
        let message = message_in(error).unwrap_or_else(|| body.trim().into());
        Self::new(kind, format!("HTTP {status}: {message}"))
    }

    /// An error that came inside a stream whose status was 200.
    pub fn from_event(error: &Value) -> Self {
        let whole = error.to_string();
        let status = error["code"]
            .as_u64()
            .filter(|code| (400..600).contains(code));
        let kind = classify(status.map(|status| status as u16), &whole);
        Self::new(kind, message_in(error_in(error)).unwrap_or(whole))
    }
}

fn classify(status: Option<u16>, body: &str) -> FailureKind {
    let body = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match status {
        Some(401) => FailureKind::BadKey,
        // Gemini's status for a bad key is 400.
        None | Some(400) if says(&BAD_KEY) => FailureKind::BadKey,
        Some(402) => FailureKind::NoCredit,
        _ if says(&NO_CREDIT) => FailureKind::NoCredit,
        None | Some(400 | 403) if says(&POLICY) => FailureKind::Lasting,
        Some(403) => FailureKind::Forbidden,
        // One request is larger than OpenAI's limit for a minute, so no wait would help.
        Some(429) if says(&["request too large for"]) => FailureKind::Overflow,
        Some(408 | 409 | 429) => FailureKind::Passing(None),
        Some(413) => FailureKind::Overflow,
        _ if says(&OVERFLOW) => FailureKind::Overflow,
        _ if says(&STALE_REASONING) => FailureKind::StaleReasoning,
        _ if says(&WANTS_RESPONSES) => FailureKind::WantsResponses,
        _ if says(&["reasoning_content"]) && says(&["must be passed back", "is missing"]) => {
            FailureKind::WantsReasoning
        }
        _ if says(&NO_TOOLS) => FailureKind::NoTools,
        Some(404 | 405) => FailureKind::NotFound,
        None | Some(400) if says(&NO_SUCH_MODEL) => FailureKind::NotFound,
        Some(501) => FailureKind::Lasting,
        Some(500..) => FailureKind::Passing(None),
        None if !says(&LASTING) => FailureKind::Passing(None),
        _ => FailureKind::Lasting,
    }
}

fn error_in(body: &Value) -> &Value {
    let error = body.get(0).unwrap_or(body);
    error.get("error").unwrap_or(error)
}

fn message_in(error: &Value) -> Option<String> {
    let places = [&error["message"], &error["detail"], error];
    let message = places.into_iter().map(text).find(|text| !text.is_empty())?;
    // OpenRouter says only "Provider returned error", and passes that error on as a string.
    Some(match text(&error["metadata"]["raw"]) {
        "" => message.into(),
        raw => {
            let upstream = serde_json::from_str(raw).unwrap_or(Value::Null);
            let upstream = text(&error_in(&upstream)["message"]);
            let cause = if upstream.is_empty() { raw } else { upstream };
            format!("{message}: {cause}")
        }
    })
}

/// Gemini's wait is in the body, as in `"45.8s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    let mut details = list(&error["details"]).iter();
    let delay = details.find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

/// `Retry-After` is seconds or a date. OpenAI and Anthropic add a finer header.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    if let Some(thousandfold) = header("retry-after-ms").and_then(seconds) {
        return Some(thousandfold / 1000);
    }
    let after = header("retry-after")?;
    seconds(after).or_else(|| {
        let date = rfc2822::parse(after).ok()?.timestamp();
        date.duration_since(Timestamp::now()).try_into().ok()
    })
}

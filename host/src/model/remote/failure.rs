//! What went wrong with a request, and whether to send it again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::protocol::text;

/// How servers word a request that is too long. None has a status for it.
const OVERFLOW: [&str; 12] = [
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
];

/// Errors inside a stream that the same request would meet again.
const LASTING: [&str; 4] = ["invalid_", "not_found", "permission", "billing"];

#[derive(Debug)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Worth another try, after the wait that the server asked for, if it did.
    Passing(Option<Duration>),
    Overflow,
    BadKey,
    NotFound,
    Unreachable,
    Lasting,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self::new(Kind::Passing(None), message)
    }

    pub fn filtered() -> Self {
        Self::new(
            Kind::Lasting,
            "the provider's content filter stopped the reply",
        )
    }

    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let kind = match classify(Some(status), body) {
            Kind::Passing(_) => Kind::Passing(retry_after(headers)),
            kind => kind,
        };
        let parsed = serde_json::from_str(body).unwrap_or(Value::Null);
        let message = message_in(&parsed).unwrap_or(body.trim());
        Self::new(kind, format!("HTTP {status}: {message}"))
    }

    /// An error that came inside a stream whose status was 200.
    pub fn from_event(error: &Value) -> Self {
        let whole = error.to_string();
        let status = error["code"]
            .as_u64()
            .filter(|code| (400..600).contains(code));
        let kind = classify(status.map(|status| status as u16), &whole);
        Self::new(kind, message_in(error).unwrap_or(&whole))
    }
}

fn classify(status: Option<u16>, body: &str) -> Kind {
    let body = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match status {
        Some(401 | 403) => Kind::BadKey,
        // Gemini's status for a bad key is 400.
        None | Some(400)
            if says(&["api key not valid", "valid api key", "authentication_error"]) =>
        {
            Kind::BadKey
        }
        _ if says(&["insufficient_quota"]) => Kind::Lasting,
        Some(408 | 409 | 429) => Kind::Passing(None),
        Some(413) => Kind::Overflow,
        _ if says(&OVERFLOW) => Kind::Overflow,
        Some(404) => Kind::NotFound,
        Some(501) => Kind::Lasting,
        Some(500..) => Kind::Passing(None),
        None if !says(&LASTING) => Kind::Passing(None),
        _ => Kind::Lasting,
    }
}

fn message_in(error: &Value) -> Option<&str> {
    let error = error.get(0).unwrap_or(error);
    let error = error.get("error").unwrap_or(error);
    let places = [&error["message"], &error["detail"], error];
    places.into_iter().map(text).find(|text| !text.is_empty())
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

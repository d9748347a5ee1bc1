//! From a server's response to a reply.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use sse_stream::SseByteStream;

use super::failure::{Failure, Kind};
use super::protocol::{Decoder, Stage};
use crate::model::{Completion, OnDelta};

/// Several times the longest reply of any model, with each token in an event of its own.
const LONGEST_STREAM: usize = 256 << 20;
const LONGEST_DOCUMENT: usize = 8 << 20;

pub async fn read(
    response: Response,
    mut decoder: Box<dyn Decoder>,
    on_delta: &OnDelta<'_>,
) -> Result<Completion, Failure> {
    let status = response.status();
    let headers = response.headers().clone();
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let is = |kind| content_type.is_some_and(|value| value.starts_with(kind));
    if !status.is_success() {
        let body = document(response).await.unwrap_or_default();
        return Err(Failure::from_response(status.as_u16(), &headers, &body));
    } else if is("application/json") || is("text/html") {
        // Some gateways ignore `stream`, and a wrong base URL can lead to a web page.
        let event = serde_json::from_str(&document(response).await?).unwrap_or(Value::Null);
        take(decoder.as_mut(), &event, on_delta)?;
        if decoder.stage() == Stage::Writing {
            return Err(Failure::new(
                Kind::NotFound,
                "the answer is not a model's reply",
            ));
        }
    } else if let Err(failure) = read_events(response, decoder.as_mut(), on_delta).await
        && decoder.stage() == Stage::Writing
    {
        return Err(failure);
    }
    Ok(decoder.finish())
}

async fn read_events(
    response: Response,
    decoder: &mut dyn Decoder,
    on_delta: &OnDelta<'_>,
) -> Result<(), Failure> {
    // The blank line completes a last event that was sent without one.
    let blank_line = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let mut events = SseByteStream::new(bytes(response, LONGEST_STREAM).chain(blank_line));
    while decoder.stage() != Stage::Closed {
        let Some(event) = events.next().await else {
            return Err(Failure::passing(
                "the stream stopped before the reply's end",
            ));
        };
        let event = event.map_err(broken)?;
        match event.data.as_deref().unwrap_or_default().trim() {
            "" => {}
            "[DONE]" => break,
            data => match serde_json::from_str(data) {
                Ok(data) => take(decoder, &data, on_delta)?,
                Err(_) => return Err(Failure::passing("the stream held a broken event")),
            },
        }
    }
    // Only a connection that is read to its end is used again.
    tokio::spawn(tokio::time::timeout(Duration::from_secs(1), events.count()));
    Ok(())
}

fn take(decoder: &mut dyn Decoder, event: &Value, on_delta: &OnDelta) -> Result<(), Failure> {
    match &event["error"] {
        Value::Null if event["type"] == "error" => Err(Failure::from_event(event)),
        Value::Null => decoder.take(event, on_delta),
        error => Err(Failure::from_event(error)),
    }
}

async fn document(response: Response) -> Result<String, Failure> {
    let chunks: Vec<_> = bytes(response, LONGEST_DOCUMENT)
        .try_collect()
        .await
        .map_err(broken)?;
    Ok(String::from_utf8_lossy(&chunks.concat()).into_owned())
}

fn bytes(response: Response, limit: usize) -> BoxStream<'static, io::Result<Bytes>> {
    let body = Limited::new(reqwest::Body::from(response), limit);
    body.into_data_stream().map_err(io::Error::other).boxed()
}

fn broken(error: impl Into<anyhow::Error>) -> Failure {
    Failure::passing(format!(
        "the stream broke off: {}",
        error.into().root_cause()
    ))
}

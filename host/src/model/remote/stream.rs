//! From a server's response to a reply, in bounded time and space.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Limited};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout};

use super::failure::{Failure, FailureKind};
use super::protocol::{Decoder, Framing, Output, Protocol, Stage};
use crate::model::Completion;

/// Of text, reasoning and calls. It is several times the longest reply of any model.
const LONGEST_REPLY: usize = 4 << 20;
/// Such a reply, with each token in an event of its own.
const LONGEST_STREAM: usize = 256 << 20;
const LONGEST_DOCUMENT: usize = 8 << 20;
/// A reply has this many idle timeouts in all, and a second more for each `BYTES_A_SECOND` that it writes.
const IDLE_TIMEOUTS_A_REPLY: u32 = 12;
const BYTES_A_SECOND: usize = 100;

pub async fn read(
    response: Response,
    protocol: &dyn Protocol,
    idle: Duration,
    output: &mut Output<'_>,
) -> Result<Completion, Failure> {
    let (status, headers) = (response.status(), response.headers().clone());
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let is = |kind| content_type.is_some_and(|value| value.starts_with(kind));
    let whole = async |response| {
        let read = timeout(idle, document(response)).await;
        read.unwrap_or_else(|_| Err(stalled(idle)))
    };
    let (mut decoder, framing) = (protocol.decoder(), protocol.framing());
    if !status.is_success() {
        let body = whole(response).await.unwrap_or_default();
        return Err(Failure::from_response(status.as_u16(), &headers, &body));
    } else if is("text/html") || (is("application/json") && framing == Framing::Events) {
        // Some gateways ignore `stream`, and a wrong base URL can lead to a web page.
        let event = serde_json::from_str(&whole(response).await?).unwrap_or(Value::Null);
        take(decoder.as_mut(), &event, output)?;
        if decoder.stage() == Stage::Writing {
            return Err(Failure::new(
                FailureKind::NotFound,
                "the answer is not a model's reply",
            ));
        }
    } else {
        let events = events(response, framing);
        if let Err(failure) = read_events(events, decoder.as_mut(), idle, output).await
            && (decoder.stage() == Stage::Writing || output.bytes() > LONGEST_REPLY)
        {
            return Err(failure);
        }
    }
    Ok(decoder.finish())
}

/// The data of each event.
fn events(response: Response, framing: Framing) -> BoxStream<'static, Result<String, Failure>> {
    let bytes = bytes(response, LONGEST_STREAM);
    match framing {
        Framing::Lines => bytes.into_async_read().lines().map_err(broken).boxed(),
        Framing::Events => {
            // The blank line completes a last event that was sent without one.
            let blank_line = stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
            let events = SseByteStream::new(bytes.chain(blank_line)).map_err(broken);
            events
                .map_ok(|event| event.data.unwrap_or_default())
                .boxed()
        }
    }
}

async fn read_events(
    mut events: BoxStream<'static, Result<String, Failure>>,
    decoder: &mut dyn Decoder,
    idle: Duration,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let started = Instant::now();
    let mut progressed = started;
    while decoder.stage() != Stage::Closed {
        let written = output.bytes();
        let earned = Duration::from_secs((written / BYTES_A_SECOND) as u64);
        let allowed = (idle.saturating_mul(IDLE_TIMEOUTS_A_REPLY)).saturating_add(earned);
        let left_in_all = allowed.saturating_sub(started.elapsed());
        // While a model thinks unseen, keep-alives are all that its server can send.
        let was_thinking = decoder.is_thinking();
        let left = match was_thinking {
            true => left_in_all,
            false => left_in_all.min(idle.saturating_sub(progressed.elapsed())),
        };
        let next = timeout(left, events.next()).await;
        let Some(next) = next.ok().filter(|_| !left.is_zero()) else {
            return Err(match left < left_in_all {
                true => stalled(idle),
                false => dripping(allowed),
            });
        };
        let stopped = || Failure::passing("the stream stopped before the reply's end");
        match next.ok_or_else(stopped)??.trim() {
            "" => {}
            "[DONE]" => break,
            data => match serde_json::from_str(data) {
                Ok(data) => take(decoder, &data, output)?,
                Err(_) => return Err(Failure::passing("the stream held a broken event")),
            },
        }
        if output.bytes() > written || was_thinking {
            progressed = Instant::now();
        }
    }
    // Only a connection that is read to its end is used again.
    tokio::spawn(timeout(Duration::from_secs(1), events.count()));
    Ok(())
}

fn take(decoder: &mut dyn Decoder, event: &Value, output: &mut Output) -> Result<(), Failure> {
    match &event["error"] {
        Value::Null if event["type"] == "error" => return Err(Failure::from_event(event)),
        Value::Null => decoder.take(event, output)?,
        error => return Err(Failure::from_event(error)),
    }
    if output.bytes() > LONGEST_REPLY {
        let message = format!("the reply passed the limit of {} MiB", LONGEST_REPLY >> 20);
        return Err(Failure::new(FailureKind::Lasting, message));
    }
    Ok(())
}

pub async fn document(response: Response) -> Result<String, Failure> {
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

fn stalled(idle: Duration) -> Failure {
    Failure::passing(format!(
        "the model wrote nothing for {} s; model.idle_timeout_seconds allows more",
        idle.as_secs()
    ))
}

fn dripping(allowed: Duration) -> Failure {
    Failure::passing(format!(
        "the reply came too slowly to end in {} s; model.idle_timeout_seconds allows more",
        allowed.as_secs()
    ))
}

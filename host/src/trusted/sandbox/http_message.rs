//! A tool's request, whole in the host's memory, and its reply.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, Method};
use http_body_util::{BodyExt, Full};
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::Gate;
use super::reply_stream::ReplyStream;
use crate::trusted::limits::mib;
use crate::trusted::policy::{Action, Subject};

const URL_BYTES: usize = 16 << 10;

pub struct ToolRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Buffer,
}

pub enum ReplyBody {
    Whole(Bytes),
    Streamed(Box<ReplyStream>),
}

/// A body, which counts against the call until it is dropped.
pub struct Buffer {
    pub bytes: Vec<u8>,
    gate: Arc<Gate>,
    /// The bytes of all the call's buffers.
    total: Arc<AtomicU64>,
    counted: u64,
}

impl ToolRequest {
    pub async fn receive(
        request: http::Request<WasiBody>,
        mut body: Buffer,
    ) -> Result<Self, Error> {
        let (mut head, mut frames) = request.into_parts();
        let mut url =
            Url::parse(&head.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        url.set_fragment(None);
        if url.as_str().len() > URL_BYTES {
            return Err(Error::HttpRequestUriTooLong);
        }
        while let Some(frame) = frames.frame().await {
            body.push(&frame?.into_data().unwrap_or_default())?;
        }
        head.headers.remove(CONTENT_LENGTH);
        Ok(Self {
            method: head.method,
            url,
            headers: head.headers,
            body,
        })
    }

    /// Its URL is all that it says.
    pub fn is_bare(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD)
            && self.headers.is_empty()
            && self.body.bytes.is_empty()
    }

    pub fn action(&self) -> Action {
        Action::Request {
            method: self.method.to_string(),
            url: self.url.to_string(),
        }
    }

    pub fn subject(&self) -> Subject {
        let headers = self.headers.iter().map(|(name, value)| {
            let value = value.as_bytes().escape_ascii();
            (name.to_string(), value.to_string())
        });
        Subject::Request {
            method: self.method.to_string(),
            url: self.url.clone(),
            headers: headers.collect(),
            body: self.body.bytes.clone(),
        }
    }
}

impl ReplyBody {
    pub fn into_body(self) -> WasiBody {
        match self {
            Self::Whole(bytes) => whole_body(bytes),
            Self::Streamed(stream) => stream.into_body(),
        }
    }
}

impl Buffer {
    pub fn new(gate: &Arc<Gate>, total: &Arc<AtomicU64>) -> Self {
        Self {
            bytes: Vec::new(),
            gate: gate.clone(),
            total: total.clone(),
            counted: 0,
        }
    }

    pub fn push(&mut self, chunk: &[u8]) -> Result<(), Error> {
        let (limits, size) = (self.gate.limits(), chunk.len() as u64);
        let over = |what, limit, key| Err(internal(self.gate.over_limit(what, limit, key)));
        self.counted += size;
        if self.total.fetch_add(size, Ordering::Relaxed) + size > mib(limits.memory_mib) {
            return over("its unread HTTP bodies", limits.memory_mib, "memory_mib");
        }
        if self.counted > mib(limits.http_body_mib) {
            return over("an HTTP body", limits.http_body_mib, "http_body_mib");
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.total.fetch_sub(self.counted, Ordering::Relaxed);
    }
}

pub fn whole_body(bytes: impl Into<Bytes>) -> WasiBody {
    Full::new(bytes.into()).map_err(Error::from).boxed_unsync()
}

pub fn internal(error: impl ToString) -> Error {
    Error::InternalError(Some(error.to_string()))
}

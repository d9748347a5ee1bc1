//! Hands a reply on as it comes, with every secret taken out of it.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::sync::OwnedSemaphorePermit;
use wasmtime_wasi_http::{Error, WasiBody};

use super::http_message::internal;
use super::secrets::Secrets;

pub struct ReplyStream {
    /// What has come and has not been handed on.
    pub held: Vec<u8>,
    /// `None` once it has ended.
    pub rest: Option<reqwest::Response>,
    pub secrets: Arc<Secrets>,
    pub _connection: OwnedSemaphorePermit,
}

impl ReplyStream {
    pub fn into_body(self) -> WasiBody {
        let frames = futures::stream::try_unfold(self, async |mut stream| {
            Ok(stream
                .next()
                .await?
                .map(|bytes| (Frame::data(bytes), stream)))
        });
        StreamBody::new(frames).boxed_unsync()
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        loop {
            let mut ready = self.secrets.redact(std::mem::take(&mut self.held));
            let Some(rest) = &mut self.rest else {
                return Ok((!ready.is_empty()).then(|| ready.into()));
            };
            // A secret may go on in the next piece. How much waits for that must not depend on its
            // value, or a server could have it guessed byte by byte. No secret spans lines.
            let line_start = memchr::memrchr(b'\n', &ready).map_or(0, |at| at + 1);
            let unsure = ready.len().saturating_sub(self.secrets.longest_spelling());
            self.held = ready.split_off(unsure.max(line_start));
            if !ready.is_empty() {
                return Ok(Some(ready.into()));
            }
            match rest.chunk().await {
                Ok(Some(chunk)) => self.held.extend_from_slice(&chunk),
                Ok(None) => self.rest = None,
                // The error's own text may hold the URL, and so a secret.
                Err(_) => return Err(internal("the reply broke off")),
            }
        }
    }
}

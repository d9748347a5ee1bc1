//! Sends a request that has been admitted, and takes the secrets out of its reply.

use std::error::Error as _;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, RANGE};
use http::{HeaderValue, Method, Response};
use url::Url;
use wasmtime_wasi_http::Error;

use super::{Admitted, CallNetwork};
use crate::trusted::limits::mib;
use crate::trusted::policy::{Action, Marks, NetRule, flag};
use crate::trusted::sandbox::dial::LocalAddress;
use crate::trusted::sandbox::http_message::{Buffer, ReplyBody, ToolRequest, internal};
use crate::trusted::sandbox::reply_stream::ReplyStream;

impl CallNetwork {
    /// In a private conversation the method and the number of repeats could spell out what was
    /// read. So the URL goes once in a turn, as a GET, and a repeat is answered from a copy.
    pub(super) async fn send_once(
        &self,
        url: &Url,
        mut admitted: Admitted,
        whole_up_to: usize,
    ) -> Result<Response<ReplyBody>, Error> {
        let scope = self.gate.scope();
        let method = std::mem::replace(&mut admitted.request.method, Method::GET);
        admitted.patience = Duration::MAX;
        let sent = scope.flow.sent_once(scope.turn.turn);
        let mut sent = sent.lock().await;
        let reply = match sent.get(url) {
            Some(Some(copy)) => copy.clone(),
            Some(None) => {
                let reason = "it has gone out once in this turn, and no reply was kept";
                self.gate.refuse(admitted.action, reason, None);
                return Err(Error::HttpRequestDenied);
            }
            None => {
                // Noted first, since the call may be cut off while the request is under way.
                sent.insert(url.clone(), None);
                let reply = match self.send(admitted, whole_up_to).await?.into_parts() {
                    (head, ReplyBody::Whole(body)) => Response::from_parts(head, body),
                    (head, streamed) => return Ok(Response::from_parts(head, streamed)),
                };
                let copies = sent.values().flatten().chain([&reply]);
                let bytes: usize = copies.map(|copy| copy.body().len()).sum();
                if bytes as u64 <= mib(self.gate.limits().memory_mib) {
                    let copy = reply.clone().map(|body| Bytes::copy_from_slice(&body));
                    sent.insert(url.clone(), Some(copy));
                }
                reply
            }
        };
        let is_head = method == Method::HEAD;
        Ok(reply.map(|body| ReplyBody::Whole(if is_head { Bytes::new() } else { body })))
    }

    /// A reply of `whole_up_to` bytes or more is streamed.
    pub(super) async fn send(
        &self,
        admitted: Admitted,
        whole_up_to: usize,
    ) -> Result<Response<ReplyBody>, Error> {
        let Self { gate, secrets, .. } = self;
        let _connection = self
            .connections
            .clone()
            .acquire_owned()
            .await
            .map_err(internal)?;
        let ToolRequest {
            method,
            mut url,
            mut headers,
            body,
        } = admitted.request;
        let clients = &gate.shared.clients;
        let client = clients.for_request(gate.grants(), method.as_str(), &url);
        if admitted.carries_secret {
            secrets.swap_in(&mut url, &mut headers).map_err(internal)?;
            // An echo of the value could not be taken out of a compressed or sliced reply.
            headers.remove(ACCEPT_ENCODING);
            headers.remove(RANGE);
        }
        let has_body =
            !body.bytes.is_empty() || matches!(method, Method::POST | Method::PUT | Method::PATCH);
        let mut builder = client
            .map_err(internal)?
            .request(method, url)
            .headers(headers);
        if has_body {
            builder = builder
                .header(CONTENT_LENGTH, body.bytes.len())
                .body(Bytes::from_owner(body));
        }
        let failed = |error| self.failure(&admitted.action, error);
        let sent = tokio::time::timeout(admitted.patience, builder.send()).await;
        let mut reply = sent
            .map_err(|_| Error::HttpResponseTimeout)?
            .map_err(failed)?;
        gate.scope().flow.mark(Marks {
            untrusted: true,
            private: admitted.carries_secret && !gate.grants().public_replies,
        });
        let mut encodings = reply.headers().get_all(CONTENT_ENCODING).iter();
        if admitted.carries_secret && encodings.any(|encoding| encoding != "identity") {
            return Err(internal(
                "the reply is compressed, unasked, so the secret could not be kept out of it",
            ));
        }

        let (mut body, status) = (Buffer::new(gate, &self.buffered), reply.status());
        while body.bytes.len() < whole_up_to
            && let Some(chunk) = reply.chunk().await.map_err(failed)?
        {
            body.push(&chunk)?;
        }
        let received = body.bytes.len();
        body.bytes = secrets.redact(std::mem::take(&mut body.bytes));
        let mut headers = std::mem::take(reply.headers_mut());
        for value in headers.values_mut() {
            *value = HeaderValue::from_bytes(&secrets.redact(value.as_bytes().to_vec()))
                .map_err(internal)?;
        }
        let body = if received < whole_up_to {
            if body.bytes.len() != received {
                headers.insert(CONTENT_LENGTH, body.bytes.len().into());
            }
            ReplyBody::Whole(Bytes::from_owner(body))
        } else {
            if secrets.longest_spelling() > 0 {
                headers.remove(CONTENT_LENGTH);
            }
            ReplyBody::Streamed(Box::new(ReplyStream {
                held: std::mem::take(&mut body.bytes),
                rest: Some(reply),
                secrets: secrets.clone(),
                _connection,
            }))
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        *response.headers_mut() = headers;
        Ok(response)
    }

    fn failure(&self, action: &Action, error: reqwest::Error) -> Error {
        // The URL may hold a secret by now.
        let error = error.without_url();
        let causes = || std::iter::successors(error.source(), |&cause| cause.source());
        if let Some(local) = causes().find_map(|cause| cause.downcast_ref::<LocalAddress>()) {
            self.gate
                .refuse(action.clone(), local, flag_for(action, local));
            return Error::DestinationIpProhibited;
        }
        let mut cause = causes()
            .last()
            .map_or_else(|| error.to_string(), ToString::to_string);
        self.secrets.redact_text(&mut cause);
        internal(cause)
    }
}

/// The flag that names the address, for this request's method and port.
fn flag_for(action: &Action, LocalAddress(address): &LocalAddress) -> Option<String> {
    let Action::Request { method, url } = action else {
        return None;
    };
    let mut url = Url::parse(url).ok()?;
    url.set_ip_host(*address).ok()?;
    Some(flag(
        "allow-net",
        &NetRule::for_origin(method, &url)?.to_string(),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_leads_to_a_local_address_is_refused_with_the_rule_for_that_address() {
        let (method, url) = ("POST".to_owned(), "http://wiki.example:8080/a".to_owned());
        let named = flag_for(
            &Action::Request { method, url },
            &LocalAddress([10, 0, 0, 5].into()),
        );
        assert_eq!(named.unwrap(), "--allow-net 'POST 10.0.0.5:8080'");
    }
}

//! HTTP through the host. Clients such as reqwest need sockets, which a tool does not have.

use crate::wasi::http::outgoing_handler::handle;
use crate::wasi::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, Scheme};
use crate::wasi::io::streams::StreamError;

type Error = Box<dyn std::error::Error>;

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

/// Sends one request. Redirects are not followed.
pub fn request(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Result<Response, String> {
    prepare(method, url, headers)
        .and_then(|request| send(request, body))
        .map_err(|error| format!("{method} {url} failed: {error}"))
}

fn prepare(method: &str, url: &str, headers: &[(&str, &str)]) -> Result<OutgoingRequest, Error> {
    let (scheme, rest) = match url.split_once("://") {
        Some(("http", rest)) => (Scheme::Http, rest),
        Some(("https", rest)) => (Scheme::Https, rest),
        _ => return Err("not an http or https URL".into()),
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let fields = Fields::new();
    for (name, value) in headers {
        fields.append(name, value.as_bytes())?;
    }
    let request = OutgoingRequest::new(fields);
    request
        .set_method(&Method::Other(method.into()))
        .and(request.set_scheme(Some(&scheme)))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(&format!("/{path}"))))
        .map_err(|()| "the method or URL is malformed")?;
    Ok(request)
}

fn send(request: OutgoingRequest, content: &[u8]) -> Result<Response, Error> {
    let outgoing = request.body().expect("taken once");
    let pending = handle(request, None)?;
    let stream = outgoing.write().expect("taken once");
    for chunk in content.chunks(4096) {
        stream.blocking_write_and_flush(chunk)?;
    }
    drop(stream);
    OutgoingBody::finish(outgoing, None)?;

    pending.subscribe().block();
    let response = pending.get().expect("ready").expect("taken once")?;
    let incoming = response.consume().expect("taken once");
    let stream = incoming.stream().expect("taken once");
    let mut body = Vec::new();
    loop {
        match stream.blocking_read(65536) {
            Ok(chunk) => body.extend(chunk),
            Err(StreamError::Closed) => {
                return Ok(Response {
                    status: response.status(),
                    body,
                });
            }
            Err(error) => return Err(error.into()),
        }
    }
}

//! One blocking request over `wasi:http`.

use url::{Position, Url};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme,
    http_error_code,
};
use wasip2::io::streams::StreamError;

/// The most that `blocking-write-and-flush` takes.
const WRITE_BYTES: usize = 4096;
const READ_BYTES: u64 = 1 << 20;

pub struct Request {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// Follows no redirect.
    pub fn send(&self) -> Result<Response, String> {
        self.exchange()
            .map_err(|cause| format!("{} {} failed: {cause}", self.method, self.url))
    }

    fn exchange(&self) -> Result<Response, String> {
        let request = self.outgoing()?;
        let body = request.body().map_err(|()| "the request has no body")?;
        let pending = outgoing_handler::handle(request, None).map_err(explain)?;
        let sent = write_body(body, self.body.as_deref().unwrap_or_default());
        pending.subscribe().block();
        let reply = pending.get().and_then(Result::ok).ok_or("no reply came")?;
        // A refusal also breaks the body's stream, and is the better explanation.
        let reply = reply.map_err(explain)?;
        sent?;
        let as_text = |(name, value): (_, Vec<u8>)| (name, String::from_utf8_lossy(&value).into());
        Ok(Response {
            status: reply.status(),
            headers: reply.headers().entries().into_iter().map(as_text).collect(),
            body: read_body(&reply)?,
        })
    }

    fn outgoing(&self) -> Result<OutgoingRequest, String> {
        let headers = Fields::new();
        for (name, value) in &self.headers {
            headers
                .append(name, value.as_bytes())
                .map_err(|_| format!("the header `{name}` is malformed or cannot be set"))?;
        }
        let scheme = match self.url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            _ => return Err("only http and https URLs can be fetched".into()),
        };
        let request = OutgoingRequest::new(headers);
        request
            .set_method(&Method::Other(self.method.clone()))
            .map_err(|()| "that is not an HTTP method")?;
        request
            .set_scheme(Some(&scheme))
            .and(request.set_authority(Some(&self.url[Position::BeforeHost..Position::AfterPort])))
            .and(
                request.set_path_with_query(Some(
                    &self.url[Position::BeforePath..Position::AfterQuery],
                )),
            )
            .map_err(|()| "the URL has a character that must be percent-encoded")?;
        Ok(request)
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self
            .headers
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

fn write_body(body: OutgoingBody, text: &str) -> Result<(), String> {
    let stream = body.write().map_err(|()| "the body cannot be written")?;
    for chunk in text.as_bytes().chunks(WRITE_BYTES) {
        stream
            .blocking_write_and_flush(chunk)
            .map_err(explain_stream)?;
    }
    drop(stream);
    OutgoingBody::finish(body, None).map_err(explain)
}

fn read_body(reply: &IncomingResponse) -> Result<Vec<u8>, String> {
    let body = reply.consume().map_err(|()| "the reply has no body")?;
    let stream = body.stream().map_err(|()| "the body cannot be read")?;
    let mut bytes = Vec::new();
    loop {
        match stream.blocking_read(READ_BYTES) {
            Ok(chunk) => bytes.extend(chunk),
            Err(StreamError::Closed) => return Ok(bytes),
            Err(error) => return Err(explain_stream(error)),
        }
    }
}

fn explain_stream(error: StreamError) -> String {
    match error {
        StreamError::Closed => explain(ErrorCode::ConnectionTerminated),
        StreamError::LastOperationFailed(error) => {
            http_error_code(&error).map_or_else(|| error.to_debug_string(), explain)
        }
    }
}

fn explain(error: ErrorCode) -> String {
    match error {
        ErrorCode::InternalError(Some(cause)) => cause,
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => {
            "it was not allowed".into()
        }
        ErrorCode::DnsError(_) | ErrorCode::DnsTimeout => "the host's name was not found".into(),
        ErrorCode::ConnectionRefused => "the connection was refused".into(),
        ErrorCode::ConnectionTerminated | ErrorCode::HttpResponseIncomplete => {
            "the connection closed too early".into()
        }
        ErrorCode::HttpResponseBodySize(_) => "the reply is too large".into(),
        other => format!("{other:?}").replace("ErrorCode::", ""),
    }
}

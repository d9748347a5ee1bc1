//! One blocking request over `wasi:http`.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use url::{Position, Url};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, IncomingResponse, Method, OutgoingBody, OutgoingRequest,
    Scheme, http_error_code,
};
use wasip2::io::streams::{InputStream, StreamError};

/// The most that `blocking-write-and-flush` takes.
const WRITE_BYTES: usize = 4096;
const READ_BYTES: usize = 256 << 10;
/// A few kilobytes of gzip can unpack into gigabytes.
const UNPACKED_MIB: u64 = 64;

pub struct Request {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    incoming: IncomingResponse,
}

/// The stream must be dropped before the body that it belongs to, so it comes first.
struct Body {
    stream: InputStream,
    _body: IncomingBody,
}

/// A URL that a model gave.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text)
        .map_err(|error| format!("`{text}` is not a whole http or https URL: {error}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(
            "a URL cannot hold a user name or password; use an Authorization header".into(),
        );
    }
    Ok(url)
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
            incoming: reply,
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

    /// The body as it was sent. It can be taken once.
    pub fn raw_body(&self) -> Result<Box<dyn BufRead>, String> {
        let body = self
            .incoming
            .consume()
            .map_err(|()| "the reply has no body")?;
        let stream = body.stream().map_err(|()| "the body cannot be read")?;
        Ok(Box::new(BufReader::with_capacity(
            READ_BYTES,
            Body {
                stream,
                _body: body,
            },
        )))
    }

    /// The body with its `Content-Encoding` undone. Some servers compress without being asked to.
    pub fn body(&self) -> Result<Box<dyn BufRead>, String> {
        let mut body = self.raw_body()?;
        let codings = self.header("content-encoding").unwrap_or_default();
        for coding in codings.rsplit(',').take(2).map(str::trim) {
            // The answer to a HEAD names a coding and has no body.
            let Some(&first) = body.fill_buf().map_err(explain_unpacking)?.first() else {
                break;
            };
            body = match &*coding.to_ascii_lowercase() {
                "gzip" | "x-gzip" => Box::new(BufReader::new(MultiGzDecoder::new(body))),
                "deflate" if first & 0x0F == 8 => Box::new(BufReader::new(ZlibDecoder::new(body))),
                // Some servers leave out the zlib header that the standard asks for.
                "deflate" => Box::new(BufReader::new(DeflateDecoder::new(body))),
                "br" | "zstd" | "compress" => {
                    return Err(format!(
                        "the reply is compressed with {coding}; only gzip and deflate can be unpacked"
                    ));
                }
                _ => body,
            };
        }
        Ok(body)
    }

    /// All of `body`.
    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        let limit = self
            .header("content-encoding")
            .map_or(u64::MAX - 1, |_| UNPACKED_MIB << 20);
        self.body()?
            .take(limit + 1)
            .read_to_end(&mut bytes)
            .map_err(explain_unpacking)?;
        if bytes.len() as u64 > limit {
            return Err(format!(
                "the reply unpacks into more than {UNPACKED_MIB} MiB"
            ));
        }
        Ok(bytes)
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

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self
                .stream
                .blocking_read(buffer.len().min(READ_BYTES) as u64)
            {
                Ok(chunk) if chunk.is_empty() && !buffer.is_empty() => {}
                Ok(chunk) => return chunk.as_slice().read(buffer),
                Err(StreamError::Closed) => return Ok(0),
                Err(error) => return Err(io::Error::other(explain_stream(error))),
            }
        }
    }
}

fn explain_unpacking(error: io::Error) -> String {
    format!("the reply's body is damaged: {error}")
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

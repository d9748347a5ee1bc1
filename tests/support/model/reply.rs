//! What the scripted model answers.

use serde_json::Value;

use super::http::Response;
use super::request::ModelRequest;
use super::streams;

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub(super) text: String,
    /// Names and arguments.
    pub(super) calls: Vec<(String, String)>,
    pub(super) truncated: bool,
    usage: Option<(u64, u64)>,
    hangs: bool,
    /// Sent as it is, in any protocol.
    verbatim: Option<Response>,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(tool: &str, arguments: &str) -> Self {
        Self {
            calls: vec![(tool.into(), arguments.into())],
            ..Self::default()
        }
    }

    /// One more call in the same step.
    pub fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments.to_string()));
        self
    }

    /// Ends at the token limit.
    pub fn truncated(mut self) -> Self {
        self.truncated = true;
        self
    }

    /// Without this, a token is four bytes of the request or the reply.
    pub fn usage(mut self, input_tokens: u64, output_tokens: u64) -> Self {
        self.usage = Some((input_tokens, output_tokens));
        self
    }

    /// Streams `text`, then nothing until the client leaves.
    pub fn hang_after(text: &str) -> Self {
        Self {
            hangs: true,
            ..Self::text(text)
        }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::verbatim(Response::error(status, message))
    }

    pub fn overflow() -> Self {
        Self::error(400, "This model's maximum context length is 8192 tokens.")
    }

    /// An event stream, in exactly these pieces.
    pub fn stream(chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let chunks = chunks.into_iter().map(|chunk| chunk.as_ref().to_vec());
        Self::verbatim(Response::events(chunks.collect()))
    }

    /// An event stream that has `first`, and then `again` twenty times a second for ever.
    pub fn endless(first: &str, again: &str) -> Self {
        Self::verbatim(Response {
            endless: Some(again.into()),
            ..Response::events(vec![first.into()])
        })
    }

    pub fn body(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::verbatim(Response::new(status, content_type, vec![body.into()]))
    }

    /// Adds a header to an `error`, a `stream` or a `body`.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let response = self.verbatim.as_mut().expect("a verbatim reply");
        response.headers.push((name.into(), value.into()));
        self
    }

    fn verbatim(response: Response) -> Self {
        Self {
            verbatim: Some(response),
            ..Self::default()
        }
    }

    /// `number` counts the server's requests, and keeps the ids of calls apart.
    pub(super) fn respond(self, request: &ModelRequest, number: usize) -> Response {
        if let Some(response) = self.verbatim {
            return response;
        }
        let arguments: usize = self
            .calls
            .iter()
            .map(|(_, arguments)| arguments.len())
            .sum();
        let tokens = |bytes: usize| bytes.div_ceil(4) as u64;
        let counted = (
            tokens(request.raw.len()),
            tokens(self.text.len() + arguments),
        );
        let usage = self.usage.unwrap_or(counted);
        let (mut events, ending) = streams::write(request.protocol, &self, number, usage);
        if !self.hangs {
            events += &ending;
        }
        Response {
            hangs: self.hangs,
            ..Response::events(vec![events.into_bytes()])
        }
    }
}

//! A response as a page of text.

use encoding_rs::{Encoding, UTF_8};
use guest_common::documents::{is_document, is_image};
use guest_common::http::{Request, Response};
use guest_common::text::{PAGE_BYTES, add_note, binary_kind, head};
use mime::Mime;

use crate::{charset, markdown};

/// The headers that tell a caller what to do next. A HEAD shows them all.
const SHOWN_HEADERS: [&str; 5] = ["content-type", "link", "location", "refresh", "retry-after"];
const SUMMARY_BYTES: usize = 2000;
const ERROR_BODY_BYTES: usize = 4000;

pub struct Reply {
    /// The last one, after any redirects.
    pub request: Request,
    pub response: Response,
    pub was_redirected: bool,
}

impl Reply {
    /// The text from byte `offset` on. A status other than 2xx is an error.
    pub fn show(&self, offset: usize, is_repeatable: bool) -> Result<String, String> {
        let summary = self.summary();
        let summary = head(summary.trim_end(), SUMMARY_BYTES);
        let (text, is_whole) = self
            .text(offset.saturating_add(PAGE_BYTES))
            .map_err(|cause| format!("{summary}\n\n{cause}"))?;
        if !self.response.is_success() {
            return Err(format!("{summary}\n\n{}", head(&text, ERROR_BODY_BYTES)));
        }
        let length = text.len();
        if offset > 0 && offset >= length {
            return Err(format!(
                "`offset` is past the end: the text has {length} bytes"
            ));
        }
        let start = text.floor_char_boundary(offset);
        let page = first_page(&text[start..]);
        let end = start + page.len();
        let mut result = format!("{summary}\n\n{page}");
        if end < length {
            let way_on = if is_repeatable {
                format!("Go on with offset={end}.")
            } else {
                "The rest is not shown.".into()
            };
            let whole = if is_whole {
                length.to_string()
            } else {
                "the document's text".into()
            };
            add_note(
                &mut result,
                &format!("Bytes {start}-{end} of {whole}. {way_on}"),
            );
        }
        Ok(result)
    }

    fn summary(&self) -> String {
        let mut summary = format!("HTTP {}", self.response.status);
        if self.was_redirected {
            summary += &format!(" from {}", self.request.url);
        }
        for (name, value) in &self.response.headers {
            if self.request.method == "HEAD" || SHOWN_HEADERS.contains(&name.as_str()) {
                summary += &format!("\n{name}: {value}");
            }
        }
        summary
    }

    /// The text, and whether that is all of it. A document is parsed only as far as `wanted` bytes.
    fn text(&self, wanted: usize) -> Result<(String, bool), String> {
        let body = self.response.bytes()?;
        if binary_kind(&body).is_some_and(is_image) {
            let shown = crate::hotcell::parse::images::show(&body);
            return Ok((
                shown.map_err(|cause| format!("The image cannot be shown: {cause}."))?,
                true,
            ));
        }
        if !is_document(self.request.url.path(), &body) {
            return Ok((self.decode(&body)?, true));
        }
        let text = crate::hotcell::parse::documents::text(&body, 0, wanted as u32)
            .map_err(|cause| format!("The document cannot be read: {cause}."))?;
        let is_whole = text.len() <= wanted;
        Ok((text, is_whole))
    }

    fn decode(&self, body: &[u8]) -> Result<String, String> {
        let media: Option<Mime> = self
            .response
            .header("content-type")
            .and_then(|value| value.parse().ok());
        let is_html = media
            .as_ref()
            .is_some_and(|media| matches!(media.subtype().as_str(), "html" | "xhtml"));
        let label = media
            .as_ref()
            .and_then(|media| media.get_param(mime::CHARSET));
        let encoding = label
            .and_then(|label| Encoding::for_label(label.as_str().as_bytes()))
            .or_else(|| charset::declared(body, is_html));
        let (text, ..) = encoding.unwrap_or(UTF_8).decode(body);
        if binary_kind(text.as_bytes()).is_some() {
            let kind = binary_kind(body).unwrap_or_default();
            return Ok(format!(
                "[Binary content, not shown: {kind}, {} bytes.]\n",
                body.len()
            ));
        }
        if is_html {
            markdown::convert(&text, &self.request.url)
        } else {
            Ok(text.into_owned())
        }
    }
}

/// Ends at a line end if one is near, so that no link is cut in two.
fn first_page(text: &str) -> &str {
    let page = head(text, PAGE_BYTES);
    match page.rfind('\n') {
        Some(end) if page.len() < text.len() && end > PAGE_BYTES / 2 => &page[..=end],
        _ => page,
    }
}

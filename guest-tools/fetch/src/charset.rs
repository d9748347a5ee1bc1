//! The charset that a body declares near its start.

use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::node::Node;

const DECLARING_BYTES: usize = 8192;

/// From a page's `<meta>`, or else from an XML declaration.
pub fn declared(body: &[u8], is_html: bool) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(&body[..body.len().min(DECLARING_BYTES)]);
    let found = is_html
        .then(|| in_html(&start))
        .flatten()
        .or_else(|| in_xml(&start));
    // A body that could be read this far is not in UTF-16, whatever it says.
    found.map(Encoding::output_encoding)
}

fn in_xml(start: &str) -> Option<&'static Encoding> {
    let (declaration, _) = start.trim_start().strip_prefix("<?xml")?.split_once("?>")?;
    let (_, value) = declaration.split_once("encoding")?;
    Encoding::for_label(value.split(['"', '\'']).nth(1)?.as_bytes())
}

fn in_html(start: &str) -> Option<&'static Encoding> {
    let tree = HtmlToMarkdown::new().html_to_tree(start).ok()?;
    in_meta(&tree.root().find(|node| in_meta(node).is_some())?)
}

fn in_meta(node: &Node) -> Option<&'static Encoding> {
    if node.tag_name() != Some("meta") {
        return None;
    }
    if let Some(label) = node.attr("charset") {
        return Encoding::for_label(label.as_bytes());
    }
    node.attr("http-equiv")
        .filter(|name| name.eq_ignore_ascii_case("content-type"))?;
    let media: mime::Mime = node.attr("content")?.parse().ok()?;
    Encoding::for_label(media.get_param(mime::CHARSET)?.as_str().as_bytes())
}

//! HTML as Markdown, with links that can be fetched as they stand.

use std::sync::atomic::{AtomicBool, Ordering};

use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use url::Url;

use crate::{nesting, table};

const HTML_MIB: usize = 16;
/// The converter recurses, and this much fits its stack.
const DEPTH: usize = 256;
const SKIPPED: [&str; 8] = [
    "canvas", "head", "iframe", "script", "select", "style", "svg", "template",
];

/// The title, then `<main>`, then the rest, so that menus do not fill the first page.
pub fn convert(html: &str, url: &Url) -> Result<String, String> {
    if html.len() > HTML_MIB << 20 {
        return Err(format!(
            "the page is larger than {HTML_MIB} MiB, the most that is converted"
        ));
    }
    let too_deep = format!("the page nests its elements more than {DEPTH} deep");
    if nesting::is_far_deeper(html, DEPTH) {
        return Err(too_deep);
    }
    let parser = HtmlToMarkdown::builder().scripting_enabled(false).build();
    let tree = parser
        .html_to_tree(html)
        .map_err(|error| error.to_string())?;
    let root = tree.root();
    if is_deeper(&root, DEPTH) {
        return Err(too_deep);
    }
    let element = |tag| root.find(|node| node.tag_name() == Some(tag));
    let base = element("base").and_then(|base| url.join(&base.attr("href")?).ok());
    let base = base.as_ref().unwrap_or(url);
    let title = element("title").and_then(|title| Some(one_line(&title.first_child()?.text()?)));

    let mut parts: Vec<String> = title
        .iter()
        .map(|title| format!("Title: {title}"))
        .collect();
    let refresh = root.find(|node| refresh_target(node, base).is_some());
    parts.extend(
        refresh
            .and_then(|meta| refresh_target(&meta, base))
            .map(|target| format!("This page moves on to {target}").replace('\\', "\\\\")),
    );
    if let Some(main) = &element("main") {
        parts.push(
            converter(base, false)
                .convert(main)
                .map_err(|error| error.to_string())?,
        );
    }
    parts.push(
        converter(base, true)
            .convert(&root)
            .map_err(|error| error.to_string())?,
    );
    parts.retain(|part| !part.is_empty());
    Ok(unescape(&parts.join("\n\n")))
}

/// Where `<meta http-equiv="refresh" content="0; url=…">` leads. It is shown and not followed, since
/// to the host it is a link like any other.
fn refresh_target(node: &Node, base: &Url) -> Option<Url> {
    node.attr("http-equiv")
        .filter(|name| name.eq_ignore_ascii_case("refresh"))?;
    let content = node.attr("content")?;
    let after_delay = content.split_once([';', ','])?.1;
    let target = match after_delay.split_once('=') {
        Some((name, value)) if name.trim().eq_ignore_ascii_case("url") => value,
        _ => after_delay,
    };
    let target =
        Some(target.trim().trim_matches(['"', '\''])).filter(|target| !target.is_empty())?;
    base.join(target)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn is_deeper(node: &Node, depth: usize) -> bool {
    depth == 0
        || node
            .children()
            .iter()
            .any(|child| is_deeper(&child, depth - 1))
}

fn converter(base: &Url, skips_first_main: bool) -> HtmlToMarkdown {
    let (link_base, image_base) = (base.clone(), base.clone());
    let shows_main = AtomicBool::new(!skips_first_main);
    HtmlToMarkdown::builder()
        .options(Options {
            bullet_list_marker: BulletListMarker::Dash,
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            ..Options::default()
        })
        .skip_tags(SKIPPED.into())
        .add_handler(
            vec!["main"],
            move |handlers: &dyn Handlers, element: &Element| {
                let is_shown = shows_main.swap(true, Ordering::Relaxed);
                is_shown.then(|| handlers.walk_children(element.node, element.context))
            },
        )
        .add_handler(
            vec!["a"],
            move |handlers: &dyn Handlers, element: &Element| link(handlers, element, &link_base),
        )
        .add_handler(vec!["img"], move |_: &dyn Handlers, element: &Element| {
            image(element, &image_base)
        })
        .add_handler(vec!["code", "pre"], code)
        .add_handler(vec!["br"], line_break)
        .add_handler(vec!["table"], table::convert)
        .build()
}

fn link(handlers: &dyn Handlers, element: &Element, base: &Url) -> Option<HandlerResult> {
    let content = handlers.walk_children_content(element.node, element.context);
    let Some(target) = target(element, "href", base).filter(|_| !element.context.literal) else {
        return Some(content.into());
    };
    let space = |is_there| if is_there { " " } else { "" };
    let (before, after) = (
        space(content.starts_with(' ')),
        space(content.ends_with(' ')),
    );
    let text = one_line(&content);
    (!text.is_empty()).then(|| format!("{before}[{text}]({target}){after}").into())
}

fn image(element: &Element, base: &Url) -> Option<HandlerResult> {
    let alt = one_line(&element.node.attr("alt")?).replace(['[', ']'], "");
    let source = target(element, "src", base)
        .map(String::from)
        .unwrap_or_default();
    (!alt.is_empty()).then(|| format!("![{alt}]({source})").into())
}

/// Where an attribute leads, unless that is within the page or off the web.
fn target(element: &Element, attribute: &str, base: &Url) -> Option<Url> {
    let value = element
        .node
        .attr(attribute)
        .filter(|value| !value.starts_with('#'))?;
    base.join(&value)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
}

/// Code is not escaped, so its backslashes are doubled, once, to come through `unescape` whole.
fn code(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let holds_code = || {
        element
            .node
            .children()
            .iter()
            .any(|child| child.tag_name() == Some("code"))
    };
    // The converter fences only a `<pre>` that holds a `<code>`.
    let text = if element.tag == "pre" && !holds_code() {
        fenced(handlers, element)
    } else {
        handlers.fallback(element)?.content
    };
    let is_outermost = !element.context.literal;
    Some(
        if is_outermost {
            text.replace('\\', "\\\\")
        } else {
            text
        }
        .into(),
    )
}

/// In code, Markdown's two spaces would spoil a backslash at the end of the line.
fn line_break(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    if element.context.literal {
        Some("\n".into())
    } else {
        handlers.fallback(element)
    }
}

fn fenced(handlers: &dyn Handlers, element: &Element) -> String {
    let context = Context {
        literal: true,
        ..element.context
    };
    let code = handlers.walk_children_content(element.node, context);
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("\n\n{fence}\n{}\n{fence}\n\n", code.trim_end())
}

/// Drops the escapes that would spoil a name or a URL that is copied from the text.
fn unescape(markdown: &str) -> String {
    let mut text = String::with_capacity(markdown.len());
    let mut chars = markdown.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == '\\' && "\\_&$~".contains(*next));
        text.push(escaped.unwrap_or(c));
    }
    text
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

//! Turns a prompt's blocks into texts, each with its origin.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource};
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::config::UsageError;
use crate::message::{Origin, Text};
use crate::session::Session;

const PATH_KEYS: [&str; 3] = ["path", "file", "uri"];

/// The protocol does not tell a paste from typing, so all of the message's words count as typed.
pub async fn texts(
    session: &Session,
    prompt: Vec<ContentBlock>,
    cancel: &CancellationToken,
) -> Result<Vec<Text>> {
    let attach_encoded = async |name: &str, encoded: &str| {
        let bytes = BASE64_STANDARD.decode(encoded.trim());
        let bytes = bytes.context(UsageError(format!(
            "cannot attach {name}: it is not base64"
        )))?;
        session.attach_bytes(name, &bytes, cancel.clone()).await
    };
    let mut texts = Vec::new();
    for block in prompt {
        texts.push(match block {
            ContentBlock::Text(words) if words.text.trim().is_empty() => continue,
            ContentBlock::Text(words) => Text::new(Origin::Typed, &words.text),
            ContentBlock::Image(image) => attach_encoded("image", &image.data).await?,
            ContentBlock::ResourceLink(link) => match file_at(unless_hidden(session, &link.uri)?) {
                Some(file) if !file.is_dir() => session.attach(&file, cancel.clone()).await?,
                // The model can list a folder or fetch a page, under the usual rules.
                _ => Text::new(Origin::Pasted, &link.uri),
            },
            ContentBlock::Resource(embedded) => match embedded.resource {
                EmbeddedResourceResource::TextResourceContents(held) => {
                    let text = format!("{}:\n{}", unless_hidden(session, &held.uri)?, held.text);
                    Text::data(Origin::Piped, "attachment", &text)
                }
                EmbeddedResourceResource::BlobResourceContents(held) => {
                    attach_encoded(unless_hidden(session, &held.uri)?, &held.blob).await?
                }
                _ => bail!(UsageError("cannot attach this kind of resource".into())),
            },
            _ => bail!(UsageError("only text, files and images can be sent".into())),
        });
    }
    ensure!(!texts.is_empty(), UsageError("the message is empty".into()));
    Ok(texts)
}

fn file_at(uri: &str) -> Option<PathBuf> {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    url.to_file_path().ok()
}

/// Some editors attach whichever file is open, so the hidden list holds for what they send too.
fn unless_hidden<'a>(session: &Session, uri: &'a str) -> Result<&'a str> {
    for path in paths_in(uri) {
        session.check_not_hidden(uri, path.replace('\\', "/").as_ref())?;
    }
    Ok(uri)
}

/// Editors have schemes of their own, and put a file's path in the URI's path or in its query.
fn paths_in(uri: &str) -> Vec<String> {
    match Url::parse(uri) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Vec::new(),
        Ok(url) => {
            let path = percent_decode_str(url.path()).decode_utf8_lossy();
            let named = url
                .query_pairs()
                .filter(|(key, _)| PATH_KEYS.contains(&&**key));
            let values = named.map(|(_, value)| value);
            values.chain([path]).map(Into::into).collect()
        }
        Err(_) => uri.split('#').map(Into::into).collect(),
    }
}

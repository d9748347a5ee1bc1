//! The files that a message names as `@PATH`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::message::{Part, Text};
use crate::trusted::expand_tilde;

/// Spaces are in quotes, or after a backslash as a terminal writes a dropped file.
const MENTION: &str = r#"(?:^|\s)@(?:"([^"]+)"|'([^']+)'|((?:\\.|\S)+))"#;

impl Session {
    /// Adds each file that the message names to it.
    pub async fn attach_mentioned(
        &self,
        texts: &mut Vec<Text>,
        cancel: CancellationToken,
    ) -> Result<()> {
        for file in files(texts, &self.host.context.workspace) {
            texts.push(self.attach(&file, cancel.clone()).await?);
            (self.host.reporter).inform(&format!("Attached {}.", file.display()));
        }
        Ok(())
    }
}

/// Only the user's typed words count, and only what is a file, so that `@Override` stays a word.
fn files(texts: &[Text], workspace: &Path) -> Vec<PathBuf> {
    let mention = Regex::new(MENTION).expect("a valid pattern");
    let mut files = Vec::new();
    for text in texts {
        let Part::Typed(words) = text.part() else {
            continue;
        };
        for found in mention.captures_iter(words) {
            let (_, [name]) = found.extract();
            let name = name.replace('\\', "");
            let spellings = [
                &*name,
                name.trim_end_matches(['.', ',', ';', ':', '!', '?', ')']),
            ];
            let mut paths = spellings
                .into_iter()
                .map(|name| expand_tilde(Path::new(name)));
            let file = paths.find(|path| workspace.join(path).is_file());
            files.extend(file.filter(|file| !files.contains(file)));
        }
    }
    files
}

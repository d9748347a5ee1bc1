//! The files that a message names as `@PATH`.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::message::{Part, Text};
use crate::trusted::expand_tilde;

/// Spaces are in quotes, or after a backslash as a terminal writes a dropped file.
const MENTION: &str = r#"(?:^|\s)@(?:"([^"]+)"|'([^']+)'|((?:\\.|\S)+))"#;

/// Only the user's typed words count, and only what is a file, so that `@Override` stays a word.
pub fn files(texts: &[Text], workspace: &Path) -> Vec<PathBuf> {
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

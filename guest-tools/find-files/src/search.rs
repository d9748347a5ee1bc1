//! `search`.

use std::io;

use grep_matcher::{LineTerminator, Matcher};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use guest_common::files::cannot;
use guest_common::text::{PAGE_BYTES, add_note};

use crate::disk::Kind;
use crate::pattern::Pattern;
use crate::walk::Walk;

/// Of a longer line, only this much around the match is shown.
const SHOWN_LINE_BYTES: usize = 400;
const BYTES_BEFORE_MATCH: usize = 100;

pub fn search(pattern: &str, mut walk: Walk) -> Result<String, String> {
    let matcher = Pattern::parse(pattern)?;
    let mut searcher = SearcherBuilder::new()
        .line_terminator(LineTerminator::crlf())
        .binary_detection(BinaryDetection::quit(0))
        .build();
    let mut found = Found {
        matcher: &matcher,
        file: String::new(),
        lines: String::new(),
        is_full: false,
        saw_binary: false,
    };
    while let Some(entry) = walk.next() {
        if entry.kind != Kind::File {
            continue;
        }
        walk.shown(&entry.path).clone_into(&mut found.file);
        let searched = walk
            .disk
            .read(&entry.path)
            .and_then(|file| searcher.search_reader(&matcher, file, &mut found));
        match searched {
            Err(error) if walk.is_single => return Err(cannot("search", &found.file)(error)),
            Err(error) => walk.note_failure(&entry.path, error),
            Ok(()) if found.is_full => break,
            Ok(()) => {}
        }
    }
    if found.is_full {
        let note = "There are more matches. Narrow `pattern`, `path` or `glob` for the rest.";
        add_note(&mut found.lines, note);
    }
    if walk.is_single && found.saw_binary {
        add_note(
            &mut found.lines,
            &format!("{} is a binary file.", found.file),
        );
    }
    Ok(walk.finish(found.lines, "No matches."))
}

struct Found<'a> {
    matcher: &'a Pattern,
    /// The one being searched.
    file: String,
    lines: String,
    is_full: bool,
    saw_binary: bool,
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let line = format!(
            "{}:{}:{}\n",
            self.file.replace('\n', "\\n"),
            found.line_number().unwrap_or_default(),
            self.excerpt(found.bytes().trim_ascii_end()),
        );
        self.is_full = self.lines.len() + line.len() > PAGE_BYTES;
        if !self.is_full {
            self.lines += &line;
        }
        Ok(!self.is_full)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.saw_binary = true;
        Ok(false)
    }
}

impl Found<'_> {
    fn excerpt(&self, line: &[u8]) -> String {
        if line.len() <= SHOWN_LINE_BYTES {
            return String::from_utf8_lossy(line).into_owned();
        }
        let at = self
            .matcher
            .find(line)
            .ok()
            .flatten()
            .map_or(0, |found| found.start());
        let start = at.saturating_sub(BYTES_BEFORE_MATCH);
        let end = line.len().min(start + SHOWN_LINE_BYTES);
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        let text = String::from_utf8_lossy(&line[start..end]);
        let whole_characters = text.trim_matches(char::REPLACEMENT_CHARACTER);
        [
            ellipsis(start > 0),
            whole_characters,
            ellipsis(end < line.len()),
        ]
        .concat()
    }
}

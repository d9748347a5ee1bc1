//! `search`.

use std::io::{self, BufRead, Read};
use std::time::{Duration, Instant};

use encoding_rs::Encoding;
use grep_matcher::{LineTerminator, Matcher};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};
use guest_common::documents;
use guest_common::files::cannot;
use guest_common::text::{PAGE_BYTES, add_note, binary_kind};

use crate::disk::{Disk, Kind};
use crate::left_out::Reason;
use crate::pattern::Pattern;
use crate::walk::Walk;

/// Of a longer line, only this much around the match is shown.
const SHOWN_LINE_BYTES: usize = 400;
const BYTES_BEFORE_MATCH: usize = 100;
/// A file with a longer line is named as unreadable, and the search goes on.
const LONGEST_LINE_BYTES: usize = 128 << 20;
/// Documents that come after this much parsing are named, so that a folder of them still gets an answer.
const PARSING_TIME: Duration = Duration::from_secs(20);
/// How much of a document's text is asked for at once. It fits the limit on a result.
const DOCUMENT_BYTES: u32 = 12 << 20;

pub fn search(
    pattern: &str,
    encoding: Option<&'static Encoding>,
    mut walk: Walk,
) -> Result<String, String> {
    let matcher = Pattern::parse(pattern)?;
    let named = encoding.and_then(|named| grep_searcher::Encoding::new(named.name()).ok());
    let mut search = Search {
        searcher: SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .heap_limit(Some(LONGEST_LINE_BYTES))
            .encoding(named)
            .build(),
        encoding,
        needs_decoding: !pattern.is_ascii(),
        parsing_time: Duration::ZERO,
        found: Found {
            matcher: &matcher,
            file: String::new(),
            lines: String::new(),
            lines_before: 0,
            is_full: false,
        },
    };
    while let Some(entry) = walk.next().filter(|_| !search.found.is_full) {
        walk.shown(&entry.path).clone_into(&mut search.found.file);
        search.found.lines_before = 0;
        let searched = match entry.kind {
            Kind::File => search.file(&walk.disk, &entry.path),
            Kind::Link => Ok(Some(Reason::Link)),
            Kind::Folder | Kind::Other => continue,
        };
        match searched {
            Err(error) if walk.is_single => {
                return Err(cannot("search", &search.found.file)(error));
            }
            Err(error) => walk.note_failure(&entry.path, error),
            Ok(Some(reason)) => walk.leave_out(reason, &entry.path),
            Ok(None) => {}
        }
    }
    let mut found = search.found;
    if found.is_full {
        let note = "There are more matches. Narrow `pattern`, `path` or `glob` for the rest.";
        add_note(&mut found.lines, note);
    }
    Ok(walk.finish(found.lines, "No matches."))
}

struct Search<'a> {
    searcher: Searcher,
    encoding: Option<&'static Encoding>,
    /// Whether the pattern could miss in a file that is not UTF-8.
    needs_decoding: bool,
    parsing_time: Duration,
    found: Found<'a>,
}

impl Search<'_> {
    /// Says why the file was not searched in full, if it was not. As for `read_file`, its start
    /// decides whether it is binary, so a log with a few NULs from a crash is searched to its end.
    fn file(&mut self, disk: &Disk, path: &str) -> io::Result<Option<Reason>> {
        let mut file = disk.read(path)?;
        let start = file.fill_buf()?;
        if documents::is_document(path, start) {
            return self.document(file);
        }
        let encoding = Encoding::for_bom(start)
            .map(|(marked, _)| marked)
            .or(self.encoding);
        if encoding.is_none_or(Encoding::is_ascii_compatible) && binary_kind(start).is_some() {
            return Ok(Some(Reason::Binary));
        }
        let may_miss = self.needs_decoding
            && encoding.is_none()
            && str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
        self.searcher
            .search_reader(self.found.matcher, file, &mut self.found)?;
        Ok(may_miss.then_some(Reason::NotUtf8))
    }

    /// Lines are numbered as `read_file` numbers them.
    fn document(&mut self, file: impl Read) -> io::Result<Option<Reason>> {
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .build();
        if self.parsing_time > PARSING_TIME {
            return Ok(Some(Reason::NoTime));
        }
        let content = documents::content(file)?;
        loop {
            let began = Instant::now();
            let text = crate::hotcell::parse::documents::text(
                &content,
                self.found.lines_before,
                DOCUMENT_BYTES,
            );
            self.parsing_time += began.elapsed();
            let text = text.map_err(io::Error::other)?;
            searcher.search_slice(self.found.matcher, text.as_bytes(), &mut self.found)?;
            if self.found.is_full || text.len() <= DOCUMENT_BYTES as usize {
                return Ok(None);
            }
            if self.parsing_time > PARSING_TIME {
                return Ok(Some(Reason::NoTime));
            }
            self.found.lines_before += text.lines().count() as u64;
        }
    }
}

struct Found<'a> {
    matcher: &'a Pattern,
    /// The one being searched.
    file: String,
    lines: String,
    /// How many lines of it came before the part that is being searched.
    lines_before: u64,
    is_full: bool,
}

impl Sink for Found<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let line = format!(
            "{}:{}:{}\n",
            self.file.replace('\n', "\\n"),
            self.lines_before + found.line_number().unwrap_or_default(),
            self.excerpt(found.bytes().trim_ascii_end())
                .replace('\0', ""),
        );
        self.is_full = self.lines.len() + line.len() > PAGE_BYTES;
        if !self.is_full {
            self.lines += &line;
        }
        Ok(!self.is_full)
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

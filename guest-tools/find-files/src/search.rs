//! Searches files, one after another.

use std::io::{self, BufRead, Read};
use std::mem::take;
use std::time::{Duration, Instant};

use encoding_rs::Encoding;
use grep_matcher::{LineTerminator, Matcher};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};
use guest_common::documents;
use guest_common::files::{cannot, workspace};
use guest_common::text::binary_kind;

use crate::disk::Disk;
use crate::left_out::Reason;
use crate::part::Part;
use crate::pattern::Pattern;
use crate::walk::with_slash;

/// Of a longer line, only this much around the match is shown.
const SHOWN_LINE_BYTES: usize = 400;
const BYTES_BEFORE_MATCH: usize = 100;
/// A file with a longer line is named as unreadable, and the search goes on.
const LONGEST_LINE_BYTES: usize = 128 << 20;
/// Documents that come after this much parsing are named, so that a folder of them still gets an answer.
const PARSING_TIME: Duration = Duration::from_secs(20);
/// How much of a document's text is asked for at once. It fits the limit on a result.
const DOCUMENT_BYTES: u32 = 12 << 20;

pub struct Search<'a> {
    disk: Disk,
    /// It ends in a slash.
    workspace: String,
    searcher: Searcher,
    encoding: Option<&'static Encoding>,
    /// Whether the pattern could miss in a file that is not UTF-8.
    needs_decoding: bool,
    found: Found<'a>,
}

impl<'a> Search<'a> {
    pub fn new(
        matcher: &'a Pattern,
        needs_decoding: bool,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self, String> {
        let named = encoding.and_then(|named| grep_searcher::Encoding::new(named.name()).ok());
        Ok(Self {
            disk: Disk::new()?,
            workspace: with_slash(&workspace()),
            searcher: SearcherBuilder::new()
                .line_terminator(LineTerminator::crlf())
                .heap_limit(Some(LONGEST_LINE_BYTES))
                .encoding(named)
                .build(),
            encoding,
            needs_decoding,
            found: Found {
                matcher,
                file: String::new(),
                lines_before: 0,
                part: Part::default(),
            },
        })
    }

    /// A file that cannot be read is an error.
    pub fn only(&mut self, path: &str) -> io::Result<Part> {
        self.add(path).map(|()| take(&mut self.found.part))
    }

    /// Stops when the page is full. `parsing_time` is what earlier documents have taken.
    pub fn each(
        &mut self,
        paths: impl IntoIterator<Item: AsRef<str>>,
        parsing_time: Duration,
    ) -> Part {
        self.found.part.parsing_time = parsing_time;
        for path in paths {
            if let Err(error) = self.add(path.as_ref()) {
                let failure = cannot("read", &self.found.file)(error);
                self.found.part.left_out.push((Reason::Unreadable, failure));
            }
            if self.found.part.is_full {
                break;
            }
        }
        take(&mut self.found.part)
    }

    fn add(&mut self, path: &str) -> io::Result<()> {
        let shown = path.strip_prefix(&self.workspace).unwrap_or(path);
        shown.clone_into(&mut self.found.file);
        self.found.lines_before = 0;
        let left_out = self.file(path)?.map(|reason| (reason, shown.to_owned()));
        self.found.part.left_out.extend(left_out);
        Ok(())
    }

    /// Says why the file was not searched in full, if it was not. As for `read_file`, its start
    /// decides whether it is binary, so a log with a few NULs from a crash is searched to its end.
    fn file(&mut self, path: &str) -> io::Result<Option<Reason>> {
        let mut file = self.disk.read(path)?;
        let start = file.fill_buf()?;
        if documents::is_document(path, start) {
            return self.document(file);
        }
        let encoding = Encoding::for_bom(start)
            .map(|(marked, _)| marked)
            .or(self.encoding);
        // This rules out most files several times sooner than `binary_kind` does. No PDF gets here.
        let is_binary = memchr::memchr(0, start).is_some() && binary_kind(start).is_some();
        if is_binary && encoding.is_none_or(Encoding::is_ascii_compatible) {
            return Ok(Some(Reason::Binary));
        }
        let may_miss = self.needs_decoding
            && encoding.is_none()
            && str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
        let (searcher, found) = (&mut self.searcher, &mut self.found);
        match file.whole() {
            // A slice is not copied, and its lines are counted only up to a match.
            Some(whole) => searcher.search_slice(found.matcher, whole, found)?,
            None => searcher.search_reader(found.matcher, file, found)?,
        }
        Ok(may_miss.then_some(Reason::NotUtf8))
    }

    /// Lines are numbered as `read_file` numbers them.
    fn document(&mut self, file: impl Read) -> io::Result<Option<Reason>> {
        let mut searcher = SearcherBuilder::new()
            .line_terminator(LineTerminator::crlf())
            .build();
        if self.found.part.parsing_time > PARSING_TIME {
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
            self.found.part.parsing_time += began.elapsed();
            let text = text.map_err(io::Error::other)?;
            searcher.search_slice(self.found.matcher, text.as_bytes(), &mut self.found)?;
            if self.found.part.is_full || text.len() <= DOCUMENT_BYTES as usize {
                return Ok(None);
            }
            if self.found.part.parsing_time > PARSING_TIME {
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
    /// How many lines of it came before the part that is being searched.
    lines_before: u64,
    part: Part,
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
        self.part.add_line(&line);
        Ok(!self.part.is_full)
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

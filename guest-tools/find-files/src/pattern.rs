//! The `pattern` parameter.

use grep_matcher::{LineMatchKind, LineTerminator, Match, Matcher, NoCaptures, NoError};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use guest_common::text::{PAGE_BYTES, head};
use memchr::memmem::Finder;
use regex_automata::{Input, meta};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

/// A shorter literal is on too many lines to be worth looking for first.
const SHORTEST_CLUE: usize = 3;

pub enum Pattern {
    /// Left alone, the regex engine would try `fn \w+_test` at every `fn `. This finds `_test`
    /// first, and so needs none of the tables that take ripgrep's matcher 10 ms to build.
    Clued {
        /// The longest text that every match holds.
        clue: Box<Finder<'static>>,
        /// It is given one line at a time.
        regex: meta::Regex,
    },
    Other(RegexMatcher),
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if let Some(clued) = Self::clued(text) {
            return Ok(clued);
        }
        let regex = RegexMatcherBuilder::new()
            .multi_line(true)
            .crlf(true)
            .build(text);
        regex.map(Self::Other).map_err(|error| {
            format!(
                "{}\nA pattern matches within one line. Put `\\` before any of ()[]{{}}.*+?|^$ that is meant literally.",
                head(&error.to_string(), PAGE_BYTES)
            )
        })
    }

    fn clued(text: &str) -> Option<Self> {
        let mut parser = ParserBuilder::new().multi_line(true).crlf(true).build();
        let hir = parser.parse(text).ok().filter(|hir| !has_line_end(hir))?;
        let HirKind::Concat(parts) = hir.kind() else {
            return None;
        };
        let literals = parts.iter().filter_map(|part| match part.kind() {
            HirKind::Literal(literal) if literal.0.len() >= SHORTEST_CLUE => Some(&*literal.0),
            _ => None,
        });
        let clue = Finder::new(literals.max_by_key(|bytes| bytes.len())?).into_owned();
        let config = meta::Config::new().dfa(false).onepass(false);
        let regex = meta::Builder::new().configure(config).build_from_hir(&hir);
        Some(Self::Clued {
            clue: Box::new(clue),
            regex: regex.ok()?,
        })
    }
}

/// Such a pattern is left to ripgrep's matcher, which refuses it.
fn has_line_end(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.iter().any(|byte| b"\r\n".contains(byte)),
        other => other.subs().iter().any(has_line_end),
    }
}

fn line_from(line: &[u8], at: usize) -> Input<'_> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    Input::new(line).range(at.min(line.len())..)
}

impl Matcher for Pattern {
    type Captures = NoCaptures;
    type Error = NoError;

    fn find_at(&self, text: &[u8], at: usize) -> Result<Option<Match>, NoError> {
        match self {
            Self::Clued { regex, .. } => Ok(regex
                .find(line_from(text, at))
                .map(|found| Match::new(found.start(), found.end()))),
            Self::Other(regex) => regex.find_at(text, at),
        }
    }

    fn shortest_match_at(&self, text: &[u8], at: usize) -> Result<Option<usize>, NoError> {
        match self {
            Self::Clued { regex, .. } => Ok(regex
                .search_half(&line_from(text, at))
                .map(|end| end.offset())),
            Self::Other(regex) => regex.shortest_match_at(text, at),
        }
    }

    fn new_captures(&self) -> Result<NoCaptures, NoError> {
        Ok(NoCaptures::new())
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        match self {
            Self::Clued { .. } => Some(LineTerminator::crlf()),
            Self::Other(regex) => regex.line_terminator(),
        }
    }

    fn find_candidate_line(&self, text: &[u8]) -> Result<Option<LineMatchKind>, NoError> {
        match self {
            Self::Clued { clue, .. } => Ok(clue.find(text).map(LineMatchKind::Candidate)),
            Self::Other(regex) => regex.find_candidate_line(text),
        }
    }
}

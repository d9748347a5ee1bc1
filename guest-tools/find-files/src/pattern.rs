//! The `pattern` parameter.

use grep_matcher::{LineMatchKind, LineTerminator, Match, Matcher, NoCaptures, NoError};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use guest_common::text::{PAGE_BYTES, head};
use memchr::memmem::Finder;
use regex_syntax::hir::HirKind;

/// A shorter literal is on too many lines to be worth looking for first.
const SHORTEST_CLUE: usize = 3;

/// Left alone, the regex engine would try `fn \w+_test` at every `fn `. This finds `_test` first.
pub struct Pattern {
    regex: RegexMatcher,
    /// The longest text that every match holds.
    clue: Option<Finder<'static>>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let regex = RegexMatcherBuilder::new()
            .multi_line(true)
            .crlf(true)
            .build(text);
        let regex = regex.map_err(|error| {
            format!(
                "{}\nA pattern matches within one line. Put `\\` before any of ()[]{{}}.*+?|^$ that is meant literally.",
                head(&error.to_string(), PAGE_BYTES)
            )
        })?;
        Ok(Self {
            regex,
            clue: clue(text),
        })
    }
}

fn clue(pattern: &str) -> Option<Finder<'static>> {
    let HirKind::Concat(parts) = regex_syntax::parse(pattern).ok()?.into_kind() else {
        return None;
    };
    let literals = parts.iter().filter_map(|part| match part.kind() {
        HirKind::Literal(literal) if literal.0.len() >= SHORTEST_CLUE => Some(&*literal.0),
        _ => None,
    });
    Some(Finder::new(literals.max_by_key(|bytes| bytes.len())?).into_owned())
}

impl Matcher for Pattern {
    type Captures = NoCaptures;
    type Error = NoError;

    fn find_at(&self, text: &[u8], at: usize) -> Result<Option<Match>, NoError> {
        self.regex.find_at(text, at)
    }

    fn shortest_match_at(&self, text: &[u8], at: usize) -> Result<Option<usize>, NoError> {
        self.regex.shortest_match_at(text, at)
    }

    fn new_captures(&self) -> Result<NoCaptures, NoError> {
        Ok(NoCaptures::new())
    }

    fn line_terminator(&self) -> Option<LineTerminator> {
        self.regex.line_terminator()
    }

    fn find_candidate_line(&self, text: &[u8]) -> Result<Option<LineMatchKind>, NoError> {
        match &self.clue {
            Some(clue) => Ok(clue.find(text).map(LineMatchKind::Candidate)),
            None => self.regex.find_candidate_line(text),
        }
    }
}

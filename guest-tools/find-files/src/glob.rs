//! The `glob` parameter.

use globset::{GlobBuilder, GlobMatcher};

pub struct Glob {
    matchers: Vec<GlobMatcher>,
    is_negated: bool,
    /// With no slash it matches names, at any depth.
    is_for_names: bool,
}

impl Glob {
    pub fn parse(text: &str) -> Result<Self, String> {
        let negated = text.strip_prefix('!');
        let pattern = negated.unwrap_or(text);
        let build = |pattern: &str| {
            let glob = GlobBuilder::new(pattern.trim_start_matches("./"))
                .literal_separator(true)
                .build();
            glob.map(|glob| glob.compile_matcher())
        };
        // Web frameworks name folders `[slug]`, so brackets also match themselves.
        let literal = pattern
            .contains('[')
            .then(|| build(&pattern.replace('[', r"\[").replace(']', r"\]")).ok());
        let matchers = match (build(pattern), literal.flatten()) {
            (Err(error), None) => return Err(error.to_string()),
            (usual, literal) => usual.into_iter().chain(literal).collect(),
        };
        Ok(Self {
            matchers,
            is_negated: negated.is_some(),
            is_for_names: !pattern.contains('/'),
        })
    }

    /// `spellings` are the paths by which the caller may know the file.
    pub fn keeps(&self, name: &str, spellings: &[&str]) -> bool {
        let matches = |path: &str| self.matchers.iter().any(|matcher| matcher.is_match(path));
        let is_match = if self.is_for_names {
            matches(name)
        } else {
            spellings.iter().any(|path| matches(path))
        };
        is_match != self.is_negated
    }
}

//! The `glob` parameter.

use globset::{GlobBuilder, GlobMatcher};

pub struct Glob {
    matcher: GlobMatcher,
    is_negated: bool,
    /// With no slash it matches names, at any depth.
    is_for_names: bool,
}

impl Glob {
    pub fn parse(text: &str) -> Result<Self, String> {
        let negated = text.strip_prefix('!');
        let pattern = negated.unwrap_or(text);
        let glob = GlobBuilder::new(pattern.trim_start_matches("./"))
            .literal_separator(true)
            .build()
            .map_err(|error| error.to_string())?;
        Ok(Self {
            matcher: glob.compile_matcher(),
            is_negated: negated.is_some(),
            is_for_names: !pattern.contains('/'),
        })
    }

    /// `spellings` are the paths by which the caller may know the file.
    pub fn keeps(&self, name: &str, spellings: &[&str]) -> bool {
        let is_match = if self.is_for_names {
            self.matcher.is_match(name)
        } else {
            spellings.iter().any(|path| self.matcher.is_match(path))
        };
        is_match != self.is_negated
    }
}

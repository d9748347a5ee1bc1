//! Highlights a code block line by line, in the terminal's own colours so that any theme suits it.

use std::sync::LazyLock;

use console::{Style, colors_enabled};
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// The grammars take very long over minified code.
const LONGEST_LINE: usize = 500;
/// The first of these that a piece of code lies in gives its style.
const STYLES: [(&str, Style); 9] = [
    ("comment", Style::new().dim()),
    ("markup.inserted", Style::new().green()),
    ("markup.deleted", Style::new().red()),
    ("string", Style::new().green()),
    ("constant", Style::new().yellow()),
    ("keyword.operator", Style::new()),
    ("keyword", Style::new().magenta()),
    ("storage", Style::new().magenta()),
    ("entity", Style::new().cyan()),
];

/// It is loaded for the first block that names a language, so no start waits for it.
static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// It has no parser for a language that is not known, or once parsing has failed.
pub struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    /// `label` is what follows the opening fence.
    pub fn new(label: &str) -> Self {
        let label = label.trim().to_lowercase();
        let language = match label.split([' ', ',', ':', '{']).next().unwrap_or_default() {
            "" => return Self(None),
            _ if !colors_enabled() => return Self(None),
            "ts" | "tsx" | "typescript" | "jsx" | "mjs" => "js",
            "shell" | "console" => "sh",
            "golang" => "go",
            "csharp" => "cs",
            language => language,
        };
        let grammar = GRAMMARS.find_syntax_by_token(language);
        Self(grammar.map(|grammar| (ParseState::new(grammar), ScopeStack::new())))
    }

    /// `line` is safe to show already, and has no line end.
    pub fn highlight(&mut self, line: &str) -> String {
        self.styled(line).unwrap_or_else(|| {
            self.0 = None;
            Style::new().cyan().apply_to(line).to_string()
        })
    }

    fn styled(&mut self, line: &str) -> Option<String> {
        let (parser, scopes) = self.0.as_mut().filter(|_| line.len() <= LONGEST_LINE)?;
        let (line, mut styled) = (format!("{line}\n"), String::new());
        let steps = parser.parse_line(&line, &GRAMMARS).ok()?;
        for (piece, step) in ScopeRegionIterator::new(&steps, &line) {
            scopes.apply(step).ok()?;
            let piece = piece.trim_end_matches('\n');
            if !piece.is_empty() {
                styled += &style_of(scopes.as_slice()).apply_to(piece).to_string();
            }
        }
        Some(styled)
    }
}

fn style_of(scopes: &[Scope]) -> Style {
    let holds = |kind: Scope| scopes.iter().any(|&scope| kind.is_prefix_of(scope));
    let mut styles = STYLES.into_iter();
    let found = styles.find(|(kind, _)| Scope::new(kind).is_ok_and(holds));
    found.map(|(_, style)| style).unwrap_or_default()
}

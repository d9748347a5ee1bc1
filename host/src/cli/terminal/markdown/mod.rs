//! Markdown for a terminal, shown word by word as it arrives. Nothing is redrawn.

mod code;
mod inline;
mod table;

use console::{Style, measure_text_width, style};

use super::clean;
use code::Highlighter;

/// Text that waits for a span to close is shown unstyled once it reaches this length.
const LONGEST_WAIT: usize = 400;

pub struct Markdown {
    width: usize,
    /// The part of the current line that has not been shown.
    pending: String,
    /// This is set once the line's first word has shown what kind of line it is.
    prose: Option<Prose>,
    /// The marker that closes the open code block, and what colours its lines.
    fence: Option<(String, Highlighter)>,
    table: Vec<String>,
    output: String,
}

struct Prose {
    style: Style,
    /// Each wrapped line starts with this.
    indent: String,
    column: usize,
}

impl Markdown {
    pub fn new(width: usize) -> Self {
        Self {
            width: width.max(1),
            pending: String::new(),
            prose: None,
            fence: None,
            table: Vec::new(),
            output: String::new(),
        }
    }

    pub fn render(source: &str, width: usize) -> String {
        let mut markdown = Self::new(width);
        markdown.push(source) + &markdown.finish()
    }

    /// Takes more source, and gives what can be shown now.
    pub fn push(&mut self, source: &str) -> String {
        for piece in source.split_inclusive('\n') {
            self.pending.push_str(piece);
            if piece.ends_with('\n') {
                self.end_line();
            } else {
                self.show_settled_words();
            }
        }
        std::mem::take(&mut self.output)
    }

    /// Gives all that is left, ending at the start of a line.
    pub fn finish(mut self) -> String {
        if !self.pending.is_empty() || self.prose.is_some() {
            self.end_line();
        }
        self.end_table();
        self.output
    }

    fn show_settled_words(&mut self) {
        if self.prose.is_none() {
            let start = self.pending.trim_start();
            let needs_whole_line = start.starts_with(['|', '~']) || start.starts_with("``");
            if self.fence.is_some() || needs_whole_line || !start.contains(inline::can_break_after)
            {
                return;
            }
            self.start_prose();
        }
        let settled = match inline::settled_length(&self.pending) {
            0 if self.pending.len() > LONGEST_WAIT => self.pending.len(),
            settled => settled,
        };
        let words: String = self.pending.drain(..settled).collect();
        self.show_words(&words);
    }

    fn end_line(&mut self) {
        self.pending.truncate(self.pending.trim_end().len());
        if self.prose.is_none() {
            if self.take_whole_line() {
                return self.pending.clear();
            }
            self.start_prose();
        }
        let words = std::mem::take(&mut self.pending);
        self.show_words(&words);
        self.output.push('\n');
        self.prose = None;
    }

    /// Handles a line of code, a table's row or a horizontal rule. Returns false for any other
    /// line.
    fn take_whole_line(&mut self) -> bool {
        let line = self.pending.clone();
        let text = line.trim();
        let shown = if let Some((fence, highlighter)) = &mut self.fence {
            if text.starts_with(&*fence) && text.chars().all(|c| fence.contains(c)) {
                self.fence = None;
                style(clean(&line)).dim()
            } else {
                style(highlighter.highlight(&clean(&line)))
            }
        } else if text.starts_with('|') {
            self.table.push(text.to_owned());
            return true;
        } else if let Some(fence) = opening_fence(text) {
            self.fence = Some((fence.to_owned(), Highlighter::new(&text[fence.len()..])));
            style(clean(&line)).dim()
        } else if matches!(text, "---" | "***" | "___") {
            style("─".repeat(self.width.min(40))).dim()
        } else {
            return false;
        };
        self.end_table();
        self.output.push_str(&format!("{shown}\n"));
        true
    }

    fn start_prose(&mut self) {
        self.end_table();
        let text = self.pending.trim_start_matches([' ', '\t']);
        let margin = " ".repeat((self.pending.len() - text.len()).min(self.width / 2));
        let (first, rest) = text.split_once(' ').unwrap_or(("", text));
        let is_number = first
            .strip_suffix(['.', ')'])
            .is_some_and(|n| n.parse::<u16>().is_ok());
        let (marker, style, rest) = match first {
            "-" | "*" | "+" => ("• ".to_owned(), Style::new(), rest),
            ">" => ("▏ ".to_owned(), Style::new().italic(), rest),
            "#" | "##" | "###" | "####" => (String::new(), Style::new().bold().underlined(), rest),
            _ if is_number => (format!("{first} "), Style::new(), rest),
            _ => (String::new(), Style::new(), text),
        };
        let column = margin.len() + measure_text_width(&marker);
        self.output.push_str(&format!("{margin}{marker}"));
        self.pending = rest.to_owned();
        self.prose = Some(Prose {
            style,
            indent: " ".repeat(column),
            column,
        });
    }

    fn show_words(&mut self, source: &str) {
        let Some(prose) = self.prose.as_mut().filter(|_| !source.is_empty()) else {
            return;
        };
        let mut words = vec![String::new()];
        for (style, text) in inline::spans(source, &prose.style) {
            for piece in text.split_inclusive(inline::can_break_after) {
                // One word can have several styles, as when a comma follows a code span.
                let word = words.pop().unwrap_or_default() + &style.apply_to(piece).to_string();
                words.push(word);
                words.extend(piece.ends_with(inline::can_break_after).then(String::new));
            }
        }
        for word in words.iter().filter(|word| !word.is_empty()) {
            let width = measure_text_width(word);
            if prose.column > prose.indent.len() && prose.column + width > self.width {
                self.output.push_str(&format!("\n{}", prose.indent));
                prose.column = prose.indent.len();
            }
            self.output.push_str(word);
            prose.column += width;
        }
    }

    fn end_table(&mut self) {
        let source = std::mem::take(&mut self.table);
        self.output.push_str(&table::render(&source, self.width));
    }
}

fn opening_fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let label = line.trim_start_matches(mark);
    line.strip_suffix(label)
        .filter(|fence| fence.len() >= 3 && !label.contains(mark))
}

//! Puts a page's spans in reading order.
//!
//! Position alone cannot tell columns of prose from a table, and the order of drawing alone scatters
//! a form whose labels come before its values. So the page is read top to bottom, except that prose
//! which was drawn in one go, beside earlier prose, is a column of its own.

use super::glyphs::Span;

/// Prose is at least this many lines of at least this many bytes.
const PROSE_LINES: usize = 5;
const PROSE_BYTES: usize = 24;

/// The spans on one baseline, left to right, with a wide gap between each two.
pub type Line = Vec<Span>;

pub fn in_reading_order(mut spans: Vec<Span>) -> Vec<Vec<Line>> {
    spans.sort_by_key(|span| span.turns);
    let mut columns: Vec<Vec<Span>> = Vec::new();
    let mut has_prose = false;
    for run in downward_runs(spans) {
        let is_prose = is_prose(&run);
        match columns.last_mut() {
            Some(column) if column[0].turns == run[0].turns && !(is_prose && has_prose) => {
                column.extend(run);
                has_prose |= is_prose;
            }
            _ => {
                columns.push(run);
                has_prose = is_prose;
            }
        }
    }
    columns.into_iter().map(lines).collect()
}

/// Cuts wherever the drawing turns, or jumps far back up the page.
fn downward_runs(spans: Vec<Span>) -> Vec<Vec<Span>> {
    let mut runs: Vec<Vec<Span>> = Vec::new();
    for span in spans {
        let goes_on = |run: &&mut Vec<Span>| {
            run.last().is_some_and(|last| {
                last.turns == span.turns
                    && last.baseline - span.baseline < PROSE_LINES as f64 * last.size
            })
        };
        match runs.last_mut().filter(goes_on) {
            Some(run) => run.push(span),
            None => runs.push(vec![span]),
        }
    }
    runs
}

fn is_prose(run: &[Span]) -> bool {
    let lines = run.chunk_by(Span::is_level_with);
    let is_long = |line: &&[Span]| line.len() == 1 && line[0].text.len() >= PROSE_BYTES;
    lines.filter(is_long).count() >= PROSE_LINES
}

fn lines(mut spans: Vec<Span>) -> Vec<Line> {
    spans.sort_by(|one, other| one.baseline.total_cmp(&other.baseline));
    let mut levels: Vec<Vec<Span>> = Vec::new();
    for span in spans {
        // By the smaller font, so that one large letter does not draw two lines together.
        let is_level = |level: &&mut Vec<Span>| {
            span.baseline - level[0].baseline < 0.6 * span.size.min(level[0].size)
        };
        match levels.last_mut().filter(is_level) {
            Some(level) => level.push(span),
            None => levels.push(vec![span]),
        }
    }
    levels.into_iter().map(line).collect()
}

fn line(mut spans: Vec<Span>) -> Line {
    spans.sort_by(|one, other| one.left.total_cmp(&other.left));
    // A shadow or an outline is the same text again.
    spans.dedup_by(|again, first| {
        again.text == first.text && again.left - first.left < 0.2 * first.size
    });
    let mut line = Line::new();
    for span in spans {
        let apart = match line.last_mut() {
            Some(last) => last.join(span),
            None => Some(span),
        };
        line.extend(apart);
    }
    for span in &mut line {
        span.text = in_logical_order(span.text.trim());
    }
    line
}

/// Hebrew and Arabic are placed left to right like the rest, which is backwards for a reader.
fn in_logical_order(text: &str) -> String {
    let is_right_to_left = |c: char| {
        matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
            && !c.is_numeric()
    };
    if !text.contains(is_right_to_left) {
        return text.to_owned();
    }
    let words: Vec<&str> = text.split(' ').collect();
    let turned = |word: &str| {
        let letters: Vec<char> = word.chars().collect();
        let parts = letters.chunk_by(|one, other| one.is_numeric() && other.is_numeric());
        parts.rev().flatten().collect::<String>()
    };
    let mut phrases: Vec<String> = words
        .chunk_by(|one, other| one.contains(is_right_to_left) == other.contains(is_right_to_left))
        .map(|phrase| match phrase[0].contains(is_right_to_left) {
            true => phrase
                .iter()
                .rev()
                .map(|word| turned(word))
                .collect::<Vec<_>>()
                .join(" "),
            false => phrase.join(" "),
        })
        .collect();
    if text.matches(is_right_to_left).count() * 2 > text.matches(char::is_alphabetic).count() {
        phrases.reverse();
    }
    phrases.join(" ")
}

//! Cuts one page out of a stream of text, in constant memory.

use std::io::{self, BufRead, Read};

use guest_common::encoding::HOW_TO_NAME;
use guest_common::text::{PAGE_BYTES, add_note, counted, head};

/// A few bytes more than a page show whether anything follows it.
pub const LOOKED_AT_BYTES: u64 = PAGE_BYTES as u64 + 4;

/// Both count from 1. A column is a byte of the line as UTF-8.
#[derive(Clone, Copy)]
pub struct Place {
    pub line: u64,
    pub column: u64,
}

/// `text` begins at line `first`. Unless `whole` describes it, it is read to its end to count its lines.
pub fn page(
    mut text: impl BufRead,
    first: u64,
    start: Place,
    limit: u64,
    whole: Option<String>,
) -> io::Result<String> {
    skip_to(&mut text, first, start)?;
    let mut bytes = Vec::with_capacity(text.fill_buf()?.len().min(PAGE_BYTES) + 4);
    (&mut text).take(LOOKED_AT_BYTES).read_to_end(&mut bytes)?;
    let rest = bytes.split_off(page_length(&bytes, limit));
    let (length, lines) = (bytes.len(), memchr::memchr_iter(b'\n', &bytes).count());
    let mut page = String::from_utf8(bytes).unwrap_or_else(|error| lossy(error.as_bytes()));
    if rest.is_empty() {
        return Ok(page);
    }

    let next = start.line + lines as u64;
    let note = if next == start.line {
        let column = start.column + length as u64;
        format!("Line {next} is longer than a page. Go on with offset={next}, column={column}.")
    } else {
        let whole = match whole {
            Some(whole) => whole,
            None => {
                (next - 1 + skip_lines(&mut rest.as_slice().chain(text), u64::MAX)?).to_string()
            }
        };
        format!(
            "Lines {}-{} of {whole}. Go on with offset={next}.",
            start.line,
            next - 1
        )
    };
    add_note(&mut page, &note);
    Ok(page)
}

fn lossy(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    add_note(
        &mut text,
        &format!(
            "The file is not UTF-8: \u{FFFD} stands for each byte that is not. {HOW_TO_NAME}."
        ),
    );
    text
}

fn skip_to(text: &mut impl BufRead, first: u64, start: Place) -> io::Result<()> {
    let lines = skip_lines(text, start.line - first)?;
    if text.fill_buf()?.is_empty() {
        let lines = counted(lines, "line");
        return Err(io::Error::other(format!(
            "`offset` is past its end: it has {lines}"
        )));
    }
    // The dot makes a second line if the skipped bytes hold a line end, even as their last.
    let mut before = text.take(start.column - 1).chain(&b"."[..]);
    let lines = skip_lines(&mut before, 2)?;
    if lines > 1 || text.fill_buf()?.is_empty() {
        return Err(io::Error::other(format!(
            "`column` is past the end of line {}",
            start.line
        )));
    }
    Ok(())
}

/// Skips up to `wanted` lines, and says how many there were. The last needs no line end.
fn skip_lines(text: &mut impl BufRead, wanted: u64) -> io::Result<u64> {
    let mut skipped = 0;
    let mut is_inside_line = false;
    while skipped < wanted {
        let buffer = text.fill_buf()?;
        let Some(&last) = buffer.last() else {
            return Ok(skipped + u64::from(is_inside_line));
        };
        is_inside_line = last != b'\n';
        let ends = (memchr::memchr_iter(b'\n', buffer).count() as u64).min(wanted - skipped);
        skipped += ends;
        let used = if skipped == wanted {
            length_of_lines(buffer, ends)
        } else {
            buffer.len()
        };
        text.consume(used);
    }
    Ok(skipped)
}

/// The bytes in the first `count` lines that end within `bytes`.
fn length_of_lines(bytes: &[u8], count: u64) -> usize {
    let ends = memchr::memchr_iter(b'\n', bytes).take(count.try_into().unwrap_or(usize::MAX));
    ends.last().map_or(0, |end| end + 1)
}

/// Whole lines where any fit, or else as much of the first as fits.
fn page_length(bytes: &[u8], limit: u64) -> usize {
    let fitting = &bytes[..fitting_length(bytes)];
    let is_all = fitting.len() == bytes.len()
        && (memchr::memchr_iter(b'\n', fitting).count() as u64) < limit;
    if is_all {
        return fitting.len();
    }
    match length_of_lines(fitting, limit) {
        0 => fitting.len(),
        length => length,
    }
}

/// How many bytes fill a page, given that a byte that is not UTF-8 is shown as three.
fn fitting_length(bytes: &[u8]) -> usize {
    // Most files are so short that they fit even then.
    if bytes.len() * char::REPLACEMENT_CHARACTER.len_utf8() <= PAGE_BYTES {
        return bytes.len();
    }
    // `from_utf8` takes a word at a time, and `utf8_chunks` a byte.
    if let Ok(text) = str::from_utf8(bytes) {
        return head(text, PAGE_BYTES).len();
    }
    let (mut length, mut room) = (0, PAGE_BYTES);
    for chunk in bytes.utf8_chunks() {
        let valid = head(chunk.valid(), room).len();
        length += valid;
        match (room - valid).checked_sub(char::REPLACEMENT_CHARACTER.len_utf8()) {
            Some(left) if valid == chunk.valid().len() => room = left,
            _ => break,
        }
        length += chunk.invalid().len();
    }
    length
}

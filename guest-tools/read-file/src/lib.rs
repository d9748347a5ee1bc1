//! `read_file`: one page of a text file, in constant memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use guest_common::encoding::{self, HOW_TO_NAME};
use guest_common::files::{cannot, resolve};
use guest_common::look_alike;
use guest_common::text::{PAGE_BYTES, add_note, binary_kind, counted, head};

/// A larger file is not read to its end just to count its lines.
const COUNTED_BYTES: u64 = 32 << 20;
const BUFFER_BYTES: u64 = 64 << 10;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/tools/read-file.wit"],
    world: "hotcell:read-file/read-file",
    generate_all,
});

struct Tools;
export!(Tools);

impl exports::hotcell::read_file::tools::Guest for Tools {
    fn read_file(
        path: String,
        offset: Option<u64>,
        limit: Option<u64>,
        column: Option<u64>,
        encoding: Option<String>,
    ) -> Result<String, String> {
        let encoding = encoding::named(encoding)?;
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(u64::MAX);
        let start = Place {
            line: offset.unwrap_or(1).max(1),
            column: column.unwrap_or(1).max(1),
        };
        let file = resolve(&path)?;
        let read = |file: &Path| read(file, encoding, start, limit);
        read(&file)
            .or_else(|error| {
                let is_missing = error.kind() == ErrorKind::NotFound;
                let real = is_missing
                    .then(|| look_alike::find(&file))
                    .flatten()
                    .ok_or(error)?;
                let mut page = read(&real)?;
                let note = format!(
                    "The file's exact path is {}.",
                    look_alike::spelled_out(&real)
                );
                add_note(&mut page, &note);
                Ok(page)
            })
            .map_err(cannot("read", &path))
    }
}

/// Both count from 1. A column is a byte of the line as UTF-8.
#[derive(Clone, Copy)]
struct Place {
    line: u64,
    column: u64,
}

fn read(
    path: &Path,
    encoding: Option<&'static Encoding>,
    start: Place,
    limit: u64,
) -> io::Result<String> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder; use list_files"));
    }
    let size = metadata.len();
    let capacity = size.clamp(1024, BUFFER_BYTES) as usize;
    let mut decoded = DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(BufReader::with_capacity(capacity, file));
    let mut opening = Vec::with_capacity(capacity);
    (&mut decoded)
        .take(BUFFER_BYTES)
        .read_to_end(&mut opening)?;
    if let Some(kind) = binary_kind(&opening) {
        return Ok(format!(
            "[A binary file, not shown: {kind}, {size} bytes.]\n"
        ));
    }
    if opening.is_empty() {
        return Ok("[The file is empty.]\n".into());
    }

    let mut text = opening.chain(BufReader::with_capacity(capacity, decoded));
    skip_to(&mut text, start)?;
    let mut bytes = Vec::with_capacity(capacity.min(PAGE_BYTES) + 4);
    // A few bytes more than a page show whether anything follows it.
    (&mut text)
        .take(PAGE_BYTES as u64 + 4)
        .read_to_end(&mut bytes)?;
    let (shown, rest) = bytes.split_at(page_length(&bytes, limit));
    let mut page = str::from_utf8(shown).map_or_else(|_| lossy(shown), str::to_owned);
    if rest.is_empty() {
        return Ok(page);
    }

    let next = start.line + memchr::memchr_iter(b'\n', shown).count() as u64;
    let note = if next == start.line {
        let column = start.column + shown.len() as u64;
        format!("Line {next} is longer than a page. Go on with offset={next}, column={column}.")
    } else {
        let whole = if size <= COUNTED_BYTES {
            (next - 1 + skip_lines(&mut rest.chain(text), u64::MAX)?).to_string()
        } else {
            format!("a file of {size} bytes")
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

fn skip_to(text: &mut impl BufRead, start: Place) -> io::Result<()> {
    let lines = skip_lines(text, start.line - 1)?;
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

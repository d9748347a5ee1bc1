//! Tells a script's code from its quoted text, comments and here-documents.

use std::ops::Range;

/// Stands for each byte that is not code.
const BLANK: u8 = b'_';

#[derive(Default)]
pub struct Scan {
    /// The script with all else blanked, byte for byte.
    pub code: String,
    /// Where code has `\"` or `\'`.
    pub escaped_quotes: Vec<usize>,
    /// Each `$'…'` with a backslash in it that stands within `${…}`.
    pub escapes_in_patterns: Vec<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    Parentheses,
    DoubleQuotes,
    Braces,
}

pub fn scan(script: &str) -> Scan {
    let (bytes, mut scan) = (script.as_bytes(), Scan::default());
    let (mut code, mut open, mut documents, mut at) =
        (vec![BLANK; bytes.len()], Vec::new(), Vec::new(), 0);
    while at < bytes.len() {
        let (rest, within) = (&bytes[at..], open.last().copied());
        let is_code = matches!(within, None | Some(Within::Parentheses));
        let mut enter = |inner, length| {
            open.push(inner);
            length
        };
        let length = match rest {
            [b'\\', next, ..] => {
                scan.escaped_quotes
                    .extend((is_code && b"\"'".contains(next)).then_some(at));
                2
            }
            [b'$', b'{', ..] => enter(Within::Braces, 2),
            [b'$', b'(', ..] => {
                code[at..at + 2].copy_from_slice(b"$(");
                enter(Within::Parentheses, 2)
            }
            [b'"', ..] if within == Some(Within::DoubleQuotes) => open.pop().map_or(1, |_| 1),
            _ if within == Some(Within::DoubleQuotes) => 1,
            [b'"', ..] => enter(Within::DoubleQuotes, 1),
            [b'$', b'\'', ..] => {
                let length = length_with_escapes(rest);
                if !is_code && rest[..length].contains(&b'\\') {
                    scan.escapes_in_patterns.push(at..at + length);
                }
                length
            }
            [b'\'', inside @ ..] => 2 + length_before(inside, b'\''),
            [b'}', ..] if !is_code => open.pop().map_or(1, |_| 1),
            _ if !is_code => 1,
            [b'#', ..] if at == 0 || b" \t\n;(&|".contains(&bytes[at - 1]) => {
                length_before(rest, b'\n')
            }
            [b'<', b'<', b'<', ..] => 3,
            [b'<', b'<', ..] => {
                documents.extend(closing_word(&script[at + 2..]));
                2
            }
            [b'\n', ..] => {
                code[at] = b'\n';
                documents.drain(..).fold(1, |length, word| {
                    length + length_of_document(&script[at + length..], &word)
                })
            }
            [byte, ..] => {
                match byte {
                    b'(' => open.push(Within::Parentheses),
                    b')' => drop(open.pop()),
                    _ => {}
                }
                code[at] = if byte.is_ascii() { *byte } else { BLANK };
                1
            }
            [] => break,
        };
        at += length;
    }
    scan.code = code.into_iter().map(char::from).collect();
    scan
}

fn length_before(bytes: &[u8], end: u8) -> usize {
    memchr::memchr(end, bytes).unwrap_or(bytes.len())
}

/// Of the `$'…'` that begins the bytes.
fn length_with_escapes(bytes: &[u8]) -> usize {
    let mut at = 2;
    while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'\'') {
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(at + 1)
}

/// What ends the here-document that begins after `<<`. A number there is a shift.
fn closing_word(after: &str) -> Option<String> {
    let word = after
        .trim_start_matches(['-', ' ', '\t'])
        .split([' ', '\t', '\n', ';', '|', '&', '<', '>', ')'])
        .next()?;
    Some(word.replace(['\'', '"', '\\'], "")).filter(|word| word.parse::<u64>().is_err())
}

fn length_of_document(text: &str, closing_word: &str) -> usize {
    let mut length = 0;
    for line in text.split_inclusive('\n') {
        length += line.len();
        if line.trim_start_matches('\t').trim_end_matches('\n') == closing_word {
            break;
        }
    }
    length
}

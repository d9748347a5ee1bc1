//! A file as text and back, with no byte lost. A byte-order mark stays in the text.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use guest_common::encoding::HOW_TO_NAME;
use guest_common::text::binary_kind;

pub const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Clone, Copy)]
pub enum Coding {
    Known(&'static Encoding),
    /// Not UTF-8, and not named. Each byte is one character, which carries the file through an
    /// edit of its ASCII unharmed.
    Unknown,
}

impl Coding {
    /// A byte-order mark counts for more than `named`, as it does for reading.
    pub fn decode(
        bytes: Vec<u8>,
        named: Option<&'static Encoding>,
    ) -> Result<(String, Self), String> {
        let known = Encoding::for_bom(&bytes)
            .map(|(marked, _)| marked)
            .or(named);
        if known.is_none_or(Encoding::is_ascii_compatible)
            && let Some(kind) = binary_kind(&bytes)
        {
            return Err(format!("it is a binary file ({kind})"));
        }
        let Some(encoding) = known else {
            return Ok(match String::from_utf8(bytes) {
                Ok(text) => (text, Self::Known(UTF_8)),
                Err(error) => (
                    error.as_bytes().iter().copied().map(char::from).collect(),
                    Self::Unknown,
                ),
            });
        };
        let (name, coding) = (encoding.name(), Self::Known(encoding));
        let text = encoding
            .decode_without_bom_handling_and_without_replacement(&bytes)
            .ok_or_else(|| format!("it is not valid {name}"))?;
        // Some encodings have two spellings of one character.
        if !coding.encode(&text).is_ok_and(|again| again == bytes) {
            return Err(format!(
                "saving it as {name} would change bytes outside the edit. Leave `encoding` out, and edit only ASCII"
            ));
        }
        Ok((text.into_owned(), coding))
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>, String> {
        let Self::Known(encoding) = self else {
            return Ok(text.chars().map(|c| c as u8).collect());
        };
        // encoding_rs only reads UTF-16.
        for (utf16, order) in [
            (UTF_16LE, u16::to_le_bytes as fn(_) -> _),
            (UTF_16BE, u16::to_be_bytes),
        ] {
            if encoding == utf16 {
                return Ok(text.encode_utf16().flat_map(order).collect());
            }
        }
        let (bytes, _, lacks_some) = encoding.encode(text);
        let lacks = |c: &char| encoding.encode(c.encode_utf8(&mut [0; 4])).2;
        match lacks_some.then(|| text.chars().find(lacks)).flatten() {
            Some(c) => Err(format!("{} has no `{c}`", encoding.name())),
            None => Ok(bytes.into_owned()),
        }
    }

    /// Refuses an edit whose meaning depends on an encoding that was not named.
    pub fn check_edit(self, text: &str, old: &str, new: &str) -> Result<(), String> {
        if matches!(self, Self::Known(_)) {
            return Ok(());
        }
        // In Shift-JIS, GBK and Big5, the second byte of a character can be ASCII from `0` on.
        let may_split_a_character = || {
            let first_line = old.lines().next().unwrap_or_default();
            first_line.starts_with(|c| c >= '0')
                && text
                    .match_indices(first_line)
                    .any(|(at, _)| text[..at].ends_with(|c: char| !c.is_ascii()))
        };
        if !old.is_ascii() || !new.is_ascii() || may_split_a_character() {
            return Err(format!(
                "it is not UTF-8, and this edit touches more than ASCII. {HOW_TO_NAME}"
            ));
        }
        Ok(())
    }
}

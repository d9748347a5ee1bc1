//! A file as text and back, with no byte lost. A byte-order mark stays in the text.

use guest_common::text::binary_kind;

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
    /// One character a byte, so it carries any other encoding through an edit unharmed.
    Latin1,
}

impl Encoding {
    pub fn decode(bytes: Vec<u8>) -> Result<(String, Self), String> {
        match bytes[..] {
            [0xFF, 0xFE, ..] => return Ok((utf16(&bytes, u16::from_le_bytes)?, Self::Utf16Le)),
            [0xFE, 0xFF, ..] => return Ok((utf16(&bytes, u16::from_be_bytes)?, Self::Utf16Be)),
            _ => {}
        }
        if let Some(kind) = binary_kind(&bytes) {
            return Err(format!("it is a binary file ({kind})"));
        }
        Ok(match String::from_utf8(bytes) {
            Ok(text) => (text, Self::Utf8),
            Err(error) => (
                error.as_bytes().iter().copied().map(char::from).collect(),
                Self::Latin1,
            ),
        })
    }

    pub fn encode(self, text: String) -> Result<Vec<u8>, String> {
        match self {
            Self::Utf8 => Ok(text.into_bytes()),
            Self::Utf16Le => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Utf16Be => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::Latin1 => {
                let unfit = |c| format!("it is not UTF-8, and Latin-1 has no `{c}`");
                text.chars()
                    .map(|c| u8::try_from(c).map_err(|_| unfit(c)))
                    .collect()
            }
        }
    }

    /// A sentence to end a result with, where the encoding could surprise.
    pub fn remark(self) -> &'static str {
        match self {
            Self::Latin1 => " The file is not UTF-8, so `old` and `new` are taken as Latin-1.",
            _ => "",
        }
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, odd) = bytes.as_chunks();
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .ok()
        .filter(|_| odd.is_empty())
        .ok_or_else(|| "it begins as UTF-16 but is not valid UTF-16".into())
}

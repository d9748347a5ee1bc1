//! Tells which content is worth handing to a parser.

use std::io::{self, Read};

/// The tool, the host and the parser each hold a copy.
const LARGEST_MIB: u64 = 128;
/// A PDF may have this much before its header, and an archive names its first part within it.
const OPENING_BYTES: usize = 1024;
const OFFICE_ENDINGS: [&str; 9] = [
    "doc", "docm", "docx", "ppt", "pptm", "pptx", "xls", "xlsm", "xlsx",
];
const FIRST_PARTS: [&str; 6] = [
    "[Content_Types].xml",
    "_rels/",
    "docProps/",
    "ppt/",
    "word/",
    "xl/",
];
/// Where an archive's first name begins.
const FIRST_NAME: usize = 30;

/// Content decides. The name only settles what content leaves open, so that no other archive waits for the parser.
pub fn is_document(name: &str, start: &[u8]) -> bool {
    let start = &start[..start.len().min(OPENING_BYTES)];
    let ends_in = |wanted: &&str| {
        name.rsplit('.')
            .next()
            .is_some_and(|end| end.eq_ignore_ascii_case(wanted))
    };
    match start {
        [b'P', b'K', 3, 4, ..] => {
            let first = start.get(FIRST_NAME..).unwrap_or_default();
            OFFICE_ENDINGS.iter().any(ends_in)
                || FIRST_PARTS
                    .iter()
                    .any(|part| first.starts_with(part.as_bytes()))
        }
        [0xD0, 0xCF, 0x11, 0xE0, ..] => OFFICE_ENDINGS.iter().any(ends_in),
        _ => {
            start.starts_with(b"%PDF-")
                || (ends_in(&"pdf") && start.windows(5).any(|bytes| bytes == b"%PDF-"))
        }
    }
}

/// Whether a model can be shown content of this media type.
pub fn is_image(kind: &str) -> bool {
    matches!(
        kind,
        "image/gif" | "image/jpeg" | "image/png" | "image/webp"
    )
}

/// All of a file, for a parser.
pub fn content(file: impl Read) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.take((LARGEST_MIB << 20) + 1)
        .read_to_end(&mut content)?;
    if content.len() as u64 > LARGEST_MIB << 20 {
        return Err(io::Error::other(format!(
            "it is larger than {LARGEST_MIB} MiB, the most that is parsed"
        )));
    }
    Ok(content)
}

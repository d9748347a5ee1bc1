//! `write_file`.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use guest_common::files::making_folders;

use crate::encoding::{BYTE_ORDER_MARK, Coding};

/// Gives the number of bytes written.
pub fn write(file: &Path, content: &str, named: Option<&'static Encoding>) -> io::Result<usize> {
    let mut bytes = encode(content, named.unwrap_or(UTF_8), false)?;
    match making_folders(file, || {
        File::options().write(true).create_new(true).open(file)
    }) {
        Ok(mut new) => new.write_all(&bytes)?,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            // read_file hides the mark, so the model cannot write it back.
            if let Some(marked) = (named.is_none() && may_read())
                .then(|| marked_encoding(file))
                .flatten()
            {
                bytes = encode(content, marked, true)?;
            }
            fs::write(file, &bytes)?;
        }
        Err(error) => return Err(error),
    }
    Ok(bytes.len())
}

/// A read makes a conversation private, so the host says when one would change nothing.
fn may_read() -> bool {
    std::env::args().any(|argument| argument == "--may-read")
}

fn marked_encoding(file: &Path) -> Option<&'static Encoding> {
    let mut start = Vec::new();
    File::open(file)
        .ok()?
        .take(3)
        .read_to_end(&mut start)
        .ok()?;
    Some(Encoding::for_bom(&start)?.0)
}

/// UTF-16 always gets a mark, since few programs read it without one.
fn encode(content: &str, encoding: &'static Encoding, is_marked: bool) -> io::Result<Vec<u8>> {
    let coding = Coding::Known(encoding);
    let is_utf16 = encoding.name().starts_with("UTF-16");
    if (is_marked || is_utf16) && !content.starts_with(BYTE_ORDER_MARK) {
        coding.encode(&format!("{BYTE_ORDER_MARK}{content}"))
    } else {
        coding.encode(content)
    }
    .map_err(io::Error::other)
}

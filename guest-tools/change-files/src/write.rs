//! `write_file`.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use guest_common::files::making_folders;

use crate::encoding::{BYTE_ORDER_MARK, Coding};

/// Gives the number of bytes written.
pub fn write(file: &Path, content: &str, named: Option<&'static Encoding>) -> io::Result<usize> {
    let mut bytes = encode(content, named.unwrap_or(UTF_8), false)?;
    // read_file hides the mark, so the model cannot write it back.
    let keeps_mark = named.is_none() && may_read();
    match File::options().read(keeps_mark).write(true).open(file) {
        Ok(old) => {
            if let Some(marked) = keeps_mark.then(|| marked_encoding(&old)).flatten() {
                bytes = encode(content, marked, true)?;
            }
            overwrite(&old, &bytes)?;
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            making_folders(file, || File::create(file))?.write_all(&bytes)?;
        }
        Err(error) => return Err(error),
    }
    Ok(bytes.len())
}

/// It is not emptied first, which would free its blocks only to claim them again.
pub fn overwrite(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)?;
    // Only from the first write on does the host guard the file against the user's own save.
    let length = bytes.len() as u64;
    if file.metadata()?.len() > length {
        file.set_len(length)?;
    }
    Ok(())
}

/// A read makes a conversation private, so the host says when one would change nothing.
fn may_read() -> bool {
    std::env::args().any(|argument| argument == "--may-read")
}

fn marked_encoding(file: &File) -> Option<&'static Encoding> {
    let mut start = Vec::new();
    file.take(3).read_to_end(&mut start).ok()?;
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

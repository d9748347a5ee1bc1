//! Turns a document into text. It gets the bytes on stdin, and is granted nothing.

mod office;
mod output;
mod pdf;

use std::io::{self, Read};

use output::{Output, Stop};

const ZIP: &[u8] = b"PK";
/// The container of old Office files, and of new ones that have a password.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";

wit_bindgen::generate!({
    path: "../../wit/parse",
    world: "document-parser",
});

struct Parser;
export!(Parser);

impl Guest for Parser {
    fn text(skipped_lines: u64, wanted_bytes: u32) -> Result<String, String> {
        let mut content = Vec::new();
        io::stdin()
            .read_to_end(&mut content)
            .map_err(|error| error.to_string())?;
        let mut output = Output::new(skipped_lines, wanted_bytes as usize);
        let ended = if content.starts_with(ZIP) {
            office::write(&content, &mut output)
        } else if content.starts_with(COMPOUND_FILE) {
            Err(Stop::failed(explain_compound_file(&content)))
        } else {
            pdf::write(content, &mut output)
        };
        output.finish(ended)
    }
}

fn explain_compound_file(content: &[u8]) -> &'static str {
    let stream: Vec<u8> = "EncryptedPackage"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    match memchr::memmem::find(content, &stream) {
        Some(_) => output::ENCRYPTED,
        None => {
            "it is in Office's old binary format. Ask the user to save it as DOCX, XLSX or PPTX"
        }
    }
}

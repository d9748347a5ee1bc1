//! `read_file`: one page of a text file or a document, or an image.

mod page;

use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use guest_common::disk::File;
use guest_common::files::{cannot, resolve};
use guest_common::look_alike;
use guest_common::text::{add_note, binary_kind};
use guest_common::{documents, encoding};

use page::{LOOKED_AT_BYTES, Place, page};

/// A larger file is not read to its end just to count its lines.
const COUNTED_BYTES: u64 = 32 << 20;
const BUFFER_BYTES: u64 = 64 << 10;

wit_bindgen::generate!({
    path: ["../../wit/wasi", "../../wit/parse", "../../wit/tools/read-file.wit"],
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

fn read(
    path: &Path,
    encoding: Option<&'static Encoding>,
    start: Place,
    limit: u64,
) -> io::Result<String> {
    let file = File::open(path)?;
    let Some(size) = file.size()? else {
        return Err(io::Error::other("it is a folder; use list_files"));
    };
    // With room to spare, the read that takes the last byte also finds the end.
    let capacity = size.saturating_add(1).clamp(1024, BUFFER_BYTES) as usize;
    let mut decoded = DecodeReaderBytesBuilder::new()
        .encoding(encoding)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build_with_buffer(
            BufReader::with_capacity(capacity, file),
            vec![0; capacity / 8],
        )?;
    let mut opening = Vec::with_capacity(capacity);
    (&mut decoded)
        .take(BUFFER_BYTES)
        .read_to_end(&mut opening)?;
    if documents::is_document(&path.to_string_lossy(), &opening) {
        return read_document(path, start, limit);
    }
    if let Some(kind) = binary_kind(&opening) {
        if documents::is_image(kind) {
            let content = documents::content(File::open(path)?)?;
            return hotcell::parse::images::show(&content).map_err(io::Error::other);
        }
        return Ok(format!(
            "[A binary file, not shown: {kind}, {size} bytes.]\n"
        ));
    }
    if opening.is_empty() {
        return Ok("[The file is empty.]\n".into());
    }

    let text = opening.chain(BufReader::with_capacity(capacity, decoded));
    let whole = (size > COUNTED_BYTES).then(|| format!("a file of {size} bytes"));
    page(text, 1, start, limit, whole)
}

/// The parser goes only as far as this page needs.
fn read_document(path: &Path, start: Place, limit: u64) -> io::Result<String> {
    let content = documents::content(File::open(path)?)?;
    let wanted = start
        .column
        .saturating_add(LOOKED_AT_BYTES)
        .try_into()
        .unwrap_or(u32::MAX);
    let text = hotcell::parse::documents::text(&content, start.line - 1, wanted)
        .map_err(io::Error::other)?;
    if text.is_empty() {
        return Err(io::Error::other("`offset` is past the end of its text"));
    }
    let whole = (text.len() > wanted as usize).then(|| "the document's text".to_owned());
    page(text.as_bytes(), start.line, start, limit, whole)
}

//! DOCX, XLSX and PPTX: zip archives of XML parts that point to each other.

mod cells;
mod docx;
mod numbering;
mod package;
mod pptx;
mod xlsx;
mod xml;

use crate::output::{Output, Result, Stop};
use package::Package;

pub fn write(content: &[u8], output: &mut Output) -> Result {
    let package = Package::open(content)?;
    let root = package.relations("")?;
    let usual = [
        "word/document.xml",
        "xl/workbook.xml",
        "ppt/presentation.xml",
    ];
    let main = root
        .of_kind("officeDocument")
        .chain(usual)
        .find(|part| package.has(part));
    let main =
        main.ok_or_else(|| Stop::failed("it is a zip archive, but no DOCX, XLSX or PPTX file"))?;
    match &*package.root_name(main)? {
        "document" => docx::write(&package, main, output),
        "workbook" => xlsx::write(&package, main, output),
        "presentation" => pptx::write(&package, main, output),
        _ => Err(Stop::failed(
            "it is an Office file, but no DOCX, XLSX or PPTX file",
        )),
    }
}

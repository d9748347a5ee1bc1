//! Documents, archives and images, written byte by byte so that no binary file is kept.

use std::io::{Seek, Write};
use std::process::Command;

/// With a header of 10 bytes, and the checksum and the length as the last 8.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).and(file.rewind()).unwrap();
    Command::new("gzip")
        .arg("-n")
        .stdin(file)
        .output()
        .unwrap()
        .stdout
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let (mut entries, mut index) = (Vec::new(), Vec::new());
    let (long, short) = (
        |n: usize| (n as u32).to_le_bytes(),
        |n: usize| (n as u16).to_le_bytes(),
    );
    for (name, content) in files {
        let packed = gzip(content.as_bytes());
        let (data, trailer) = packed[10..].split_at(packed.len() - 18);
        let sizes = [
            &trailer[..4],
            &long(data.len()),
            &trailer[4..],
            &short(name.len()),
            &[0; 2],
        ]
        .concat();
        let header = [&b"\x14\0\0\0\x08\0\0\0\x21\0"[..], &sizes].concat();
        index.extend(
            [
                &b"PK\x01\x02\x14\0"[..],
                &header,
                &[0; 10],
                &long(entries.len()),
                name.as_bytes(),
            ]
            .concat(),
        );
        entries.extend([&b"PK\x03\x04"[..], &header, name.as_bytes(), data].concat());
    }
    let (count, end) = (short(files.len()), b"PK\x05\x06\0\0\0\0");
    [
        &entries[..],
        &index,
        end,
        &count,
        &count,
        &long(index.len()),
        &long(entries.len()),
        &[0; 2],
    ]
    .concat()
}

/// A relation's id is its place in the list, from 0.
pub fn relations(targets: &[(&str, &str)]) -> String {
    let relation = |(id, (kind, target)): (usize, &(&str, &str))| {
        let mode = if target.contains("://") {
            "External"
        } else {
            "Internal"
        };
        format!(
            r#"<Relationship Id="{id}" Type="x/{kind}" Target="{target}" TargetMode="{mode}"/>"#
        )
    };
    format!(
        "<Relationships>{}</Relationships>",
        targets.iter().enumerate().map(relation).collect::<String>()
    )
}

/// One sheet, named Sales.
pub fn xlsx(rows: &str, strings: &str, styles: &str) -> Vec<u8> {
    let parts = [
        ("worksheet", "/xl/sheet.xml"),
        ("sharedStrings", "strings.xml"),
        ("styles", "styles.xml"),
    ];
    zip(&[
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="Sales" r:id="0"/></sheets></workbook>"#,
        ),
        ("xl/_rels/workbook.xml.rels", &relations(&parts)),
        (
            "xl/sheet.xml",
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ),
        ("xl/strings.xml", &format!("<sst>{strings}</sst>")),
        (
            "xl/styles.xml",
            &format!("<styleSheet>{styles}</styleSheet>"),
        ),
    ])
}

/// Each row has a text of its own, as real sheets do, and three numbers.
pub fn long_xlsx(rows: usize) -> Vec<u8> {
    let row = |n| {
        format!(
            r#"<row><c t="s"><v>{n}</v></c><c><v>{n}</v></c><c><v>{}.5</v></c><c><v>7</v></c></row>"#,
            n % 97
        )
    };
    let strings: String = (0..rows)
        .map(|n| format!("<si><t>customer {n}</t></si>"))
        .collect();
    xlsx(&(0..rows).map(row).collect::<String>(), &strings, "")
}

/// Draws text in 10 points, at a place that is measured from the top left.
pub fn text_at(x: usize, y: usize, text: &str) -> String {
    format!("BT /F 10 Tf {x} {} Td ({text}) Tj ET\n", 800 - y)
}

/// Each page is its drawing commands. `trailer` is more for the file's trailer.
pub fn pdf(pages: &[String], trailer: &str) -> Vec<u8> {
    let kids: String = (0..pages.len())
        .map(|page| format!("{} 0 R ", 3 + 2 * page))
        .collect();
    let font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>";
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!(
            "<</Type/Pages/Kids[{kids}]/Count {}/MediaBox[0 0 600 800]{font}>>",
            pages.len()
        ),
    ];
    for page in pages {
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R/Contents {} 0 R>>",
            objects.len() + 2
        ));
        objects.push(format!(
            "<</Length {}>>\nstream\n{page}\nendstream",
            page.len()
        ));
    }
    let size = objects.len() + 1;
    let (mut file, mut index) = (
        "%PDF-1.4\n".to_owned(),
        format!("xref\n0 {size}\n0000000000 65535 f \n"),
    );
    for (object, number) in objects.iter().zip(1..) {
        index += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let start = file.len();
    format!(
        "{file}{index}trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{start}\n%%EOF\n"
    )
    .into()
}

pub fn long_pdf(pages: usize) -> Vec<u8> {
    let line = |page: usize, line: usize| {
        text_at(
            50,
            50 + 12 * line,
            &format!("This is line {line} of page {page}, which says little else."),
        )
    };
    pdf(
        &(1..=pages)
            .map(|page| (1..=50).map(|at| line(page, at)).collect())
            .collect::<Vec<_>>(),
        "",
    )
}

/// A black image of one bit a pixel. `orientation` is as a camera records it.
pub fn png(width: u32, height: u32, orientation: u8) -> Vec<u8> {
    let chunk = |kind: &[u8], data: &[u8]| {
        let packed = gzip(&[kind, data].concat());
        let checksum: Vec<u8> = packed[packed.len() - 8..][..4]
            .iter()
            .rev()
            .copied()
            .collect();
        [&(data.len() as u32).to_be_bytes(), kind, data, &checksum].concat()
    };
    let length = (width.div_ceil(8) + 1) * height;
    let packed = gzip(&vec![0; length as usize]);
    let adler = ((length % 65521) << 16 | 1).to_be_bytes();
    [
        b"\x89PNG\r\n\x1a\n".to_vec(),
        chunk(
            b"IHDR",
            &[
                &width.to_be_bytes()[..],
                &height.to_be_bytes(),
                &[1, 0, 0, 0, 0],
            ]
            .concat(),
        ),
        chunk(
            b"eXIf",
            &[
                &b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"[..],
                &[orientation],
                &[0; 6],
            ]
            .concat(),
        ),
        chunk(
            b"IDAT",
            &[b"\x78\x9c", &packed[10..packed.len() - 8], &adler].concat(),
        ),
        chunk(b"IEND", b""),
    ]
    .concat()
}

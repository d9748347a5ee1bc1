//! PDF, DOCX, XLSX and PPTX.

use regex::Regex;
use serde_json::json;

use super::assert_says;
use super::made::{long_pdf, long_xlsx, pdf, relations, text_at, xlsx, zip};
use crate::support::cell::{Called, Cell};
use crate::support::web::{Reply, Web};

fn read(name: &str, content: impl AsRef<[u8]>) -> Called {
    let cell = Cell::new();
    cell.write(name, content);
    cell.call("read_file", json!({"path": name}), &[])
}

/// Without the blank ones, and the rules of tables.
#[track_caller]
fn lines(content: Vec<u8>) -> Vec<String> {
    let text = read("file", content).ok();
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("| ---"));
    lines.map(String::from).collect()
}

fn docx(body: &str) -> Vec<u8> {
    zip(&[(
        "word/document.xml",
        &format!("<w:document><w:body>{body}</w:body></w:document>"),
    )])
}

#[test]
fn a_pdfs_table_keeps_its_rows_and_empty_cells_though_it_is_drawn_by_columns() {
    let cells = [
        (50, 100, "Item"),
        (50, 114, "Flour"),
        (50, 128, "Delivery"),
        (200, 100, "Count"),
        (205, 114, "2"),
        (300, 100, "Price"),
        (295, 114, "12.50"),
        (300, 128, "4.00"),
        (50, 60, r"Caf\351 invoice"),
    ];
    let page = cells.map(|(x, y, text)| text_at(x, y, text)).concat();
    assert_eq!(
        lines(pdf(&[page], "")),
        [
            "[Page 1 of 1]",
            "Café invoice",
            "| Item | Count | Price |",
            "| Flour | 2 | 12.50 |",
            "| Delivery | | 4.00 |"
        ]
    );
}

#[test]
fn a_pdfs_columns_of_prose_are_read_one_after_the_other() {
    let (mut page, mut wanted) = (String::new(), vec!["[Page 1 of 1]".to_owned()]);
    for (x, line) in [50, 320]
        .into_iter()
        .flat_map(|x| (0..8).map(move |line| (x, line)))
    {
        wanted.push(format!("Line {line} of the column that is at {x}"));
        page += &text_at(x, 100 + 12 * line, wanted.last().unwrap());
    }
    assert_eq!(lines(pdf(&[page], "")), wanted);
}

#[test]
fn a_docx_has_its_headings_numbers_tables_and_notes_and_not_what_was_deleted() {
    let item = |level, text| {
        format!(
            r#"<p><pPr><numPr><ilvl val="{level}"/><numId val="1"/></numPr></pPr><r><t>{text}</t></r></p>"#
        )
    };
    let cell =
        |settings, text| format!("<tc><tcPr>{settings}</tcPr><p><r><t>{text}</t></r></p></tc>");
    let body = [
        r#"<p><pPr><pStyle val="H"/></pPr><r><t>Terms &amp; fees</t></r></p>"#.into(),
        item(0, "Rent"),
        item(1, "Due"),
        item(0, "Notice"),
        r#"<p><del><r><delText>old</delText></r></del><ins><r><t>See </t></r></ins><r><rPr><vanish/></rPr><t>unseen</t></r>
        <hyperlink r:id="3"><r><t>this</t></r></hyperlink><r><footnoteReference id="2"/></r></p>"#.into(),
        format!(
            "<tbl><tr>{}{}</tr><tr>{}{}{}</tr></tbl>",
            cell(r#"<vMerge val="restart"/>"#, "a"), cell(r#"<gridSpan val="2"/>"#, "b|c"),
            cell("<vMerge/>", ""), cell("", ""), cell("", "d")
        ),
    ];
    let numbering = r#"<numbering><abstractNum abstractNumId="0">
        <lvl ilvl="0"><start val="1"/><numFmt val="decimal"/><lvlText val="%1."/></lvl>
        <lvl ilvl="1"><start val="4"/><numFmt val="lowerRoman"/><lvlText val="%1(%2)"/></lvl>
        </abstractNum><num numId="1"><abstractNumId val="0"/></num></numbering>"#;
    let parts = [
        ("styles", "s.xml"),
        ("numbering", "n.xml"),
        ("footnotes", "f.xml"),
        ("hyperlink", "https://example.com/"),
    ];
    let file = zip(&[
        (
            "word/document.xml",
            &format!(
                "\u{feff}<document><body>{}</body></document>",
                body.concat()
            ),
        ),
        ("word/_rels/document.xml.rels", &relations(&parts)),
        (
            "word/s.xml",
            r#"<styles><style styleId="H"><name val="heading 2"/></style></styles>"#,
        ),
        ("word/n.xml", numbering),
        (
            "word/f.xml",
            r#"<footnotes><footnote id="2"><p><r><t>Net.</t></r></p></footnote></footnotes>"#,
        ),
    ]);
    assert_eq!(
        lines(file),
        [
            "## Terms & fees",
            "1. Rent",
            "  1(iv) Due",
            "2. Notice",
            "See [this](https://example.com/)[Footnote 2]",
            r"| a | b\|c | b\|c |",
            "| a | | d |",
            "[Footnote 2] Net."
        ]
    );
}

#[test]
fn a_sheet_shows_dates_and_numbers_in_their_formats_and_each_cell_in_its_column() {
    let styles = r##"<numFmts><numFmt numFmtId="164" formatCode="#,##0.00\ &quot;€&quot;"/>
        <numFmt numFmtId="165" formatCode="d mmm yyyy"/><numFmt numFmtId="166" formatCode="00000"/></numFmts>
        <cellStyleXfs><xf numFmtId="9"/></cellStyleXfs>
        <cellXfs><xf numFmtId="0"/><xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="14"/><xf numFmtId="10"/><xf numFmtId="166"/></cellXfs>"##;
    let rows = r#"<row r="2"><c r="A2" t="s"><v>0</v></c><c r="C2" s="1"><v>1234.5</v></c><c s="2"><v>45352</v></c></row>
        <row r="3"><c r="A3" s="3"/></row>
        <row r="9"><c s="3"><v>45352</v></c><c s="4"><v>0.125</v></c><c s="5"><v>501</v></c><c><v>0.30000000000000004</v></c></row>
        <row><c t="b"><v>1</v></c><c t="e"><v>#DIV/0!</v></c><c><f>SUM(A1:A2)</f></c><c><v>4006381333931</v></c></row>"#;
    let strings = "<si><r><t>two\n</t></r><r><t>lines</t></r><rPh><t>sound</t></rPh></si>";
    assert_eq!(
        lines(xlsx(rows, strings, styles)),
        [
            "[Sheet 1 of 1: Sales]",
            "| | A | B | C | D |",
            "| 2 | two<br>lines | | 1,234.50 € | 1 Mar 2024 |",
            "| 9 | 2024-03-01 | 12.50% | 00501 | 0.3 |",
            "| 10 | TRUE | #DIV/0! | =SUM(A1:A2) | 4006381333931 |"
        ]
    );
}

#[test]
fn slides_come_in_their_shown_order_with_the_title_first_and_the_notes_last() {
    let shape = |role, text| {
        format!(
            r#"<sp><nvSpPr><nvPr><ph type="{role}"/></nvPr></nvSpPr><txBody><p><r><t>{text}</t></r></p></txBody></sp>"#
        )
    };
    let table = "<graphicFrame><tbl><tr><tc><p><r><t>Q1</t></r></p></tc><tc/><tc><p><r><t>7</t></r></p></tc></tr></tbl></graphicFrame>";
    let file = zip(&[
        (
            "ppt/presentation.xml",
            r#"<presentation><sldIdLst><sldId r:id="1" id="256"/><sldId id="257" r:id="0"/></sldIdLst></presentation>"#,
        ),
        (
            "ppt/_rels/presentation.xml.rels",
            &relations(&[("slide", "s/1.xml"), ("slide", "s/2.xml")]),
        ),
        ("ppt/s/1.xml", &format!(r#"<sld show="0">{table}</sld>"#)),
        (
            "ppt/s/2.xml",
            &format!(
                "<sld>{}{}</sld>",
                shape("body", "Up"),
                shape("title", "Sales")
            ),
        ),
        (
            "ppt/s/_rels/2.xml.rels",
            &relations(&[("notesSlide", "../notes.xml")]),
        ),
        (
            "ppt/notes.xml",
            &format!(
                "<notes>{}{}</notes>",
                shape("body", "Smile"),
                shape("sldNum", "1")
            ),
        ),
    ]);
    assert_eq!(
        lines(file),
        [
            "[Slide 1 of 2]",
            "# Sales",
            "Up",
            "[Notes] Smile",
            "[Slide 2 of 2, hidden]",
            "| Q1 | | 7 |"
        ]
    );
}

#[test]
fn a_document_that_cannot_be_read_says_why() {
    let scan = "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI".to_owned();
    let key = "ab".repeat(32);
    let password =
        format!("/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{key}>/U<{key}>>>");
    let locked: Vec<u8> = "EncryptedPackage"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (name, content, cause) in [
        (
            "a.pdf",
            pdf(&[scan.clone(), scan.clone()], ""),
            "it is scanned",
        ),
        (
            "a.pdf",
            pdf(&[text_at(9, 9, "x")], &password),
            "it is encrypted",
        ),
        ("a.pdf", b"%PDF-1.4\n1 0 obj".to_vec(), "it is damaged"),
        (
            "a.xlsx",
            [&b"\xD0\xCF\x11\xE0"[..], &locked].concat(),
            "it is encrypted",
        ),
        ("a.doc", b"\xD0\xCF\x11\xE0\0".to_vec(), "old binary format"),
        ("a.docx", docx("<p/>")[..60].to_vec(), "it is damaged"),
        ("a.docx", zip(&[("a.txt", "")]), "no DOCX, XLSX or PPTX"),
        ("a.docx", docx(&"<p>".repeat(100_000)), "more than 200 deep"),
        ("a.docx", docx(&" ".repeat(20 << 20)), "zip bomb"),
    ] {
        assert_says(&read(name, content).is("error"), cause);
    }
    assert_says(
        &lines(pdf(&[scan, text_at(9, 9, "x")], ""))[0],
        "[Page 1 of 2: an image with no text",
    );
    assert_says(&read("a.zip", zip(&[("a.txt", "")])).ok(), "A binary file");
}

#[test]
fn the_pages_of_a_long_document_join_up_and_search_gives_their_line_numbers() {
    let cell = Cell::new();
    cell.write("book.pdf", long_pdf(30));
    cell.write("sales.xlsx", long_xlsx(2000));
    let note = Regex::new(r"\[Lines.*offset=(\d+)\.\]\n$").unwrap();
    for (path, each, count, last) in [
        ("book.pdf", "This is line", 1500, "line 50 of page 30"),
        ("sales.xlsx", "customer", 2000, "customer 1999"),
    ] {
        let (mut whole, mut offset) = (String::new(), Some("1".to_owned()));
        while offset.is_some() {
            let page = cell
                .call("read_file", json!({"path": path, "offset": offset}), &[])
                .ok();
            offset = note.captures(&page).map(|found| found[1].to_owned());
            whole += &note.replace(&page, "");
        }
        assert_eq!(whole.matches(each).count(), count);
        let (line, number) = whole.lines().zip(1..).last().unwrap();
        assert_eq!(
            cell.call("search", json!({"pattern": last}), &[]).ok(),
            format!("{path}:{number}:{line}\n")
        );
    }
}

#[test]
fn search_names_a_document_that_it_cannot_read() {
    let cell = Cell::new();
    cell.write("bad.pdf", "%PDF-1.4");
    assert_says(
        &cell.call("search", json!({"pattern": "x"}), &[]).ok(),
        "cannot read bad.pdf: it is damaged",
    );
}

#[test]
fn a_fetched_document_is_paged_and_its_parser_leaves_no_effect() {
    let web = Web::start();
    web.route(
        "/paper",
        Reply::new("application/octet-stream", long_pdf(15)),
    );
    let fetch = |offset: &str| {
        let called = Cell::new().call(
            "fetch",
            json!({"url": web.url("/paper"), "offset": offset}),
            &["--allow-net", &web.host()],
        );
        assert_eq!(called.effects.len(), 1, "{called:?}");
        called.ok()
    };
    let first = fetch("0");
    assert_says(&first, "[Page 1 of 15]\n\nThis is line 1 of page 1,");
    let offset = first
        .rsplit("offset=")
        .next()
        .unwrap()
        .trim_end_matches(".]\n");
    assert!(fetch(offset).ends_with("line 50 of page 15, which says little else.\n"));
}

#[test]
fn reading_text_compiles_no_parser_and_a_parser_imports_no_authority() {
    let cell = Cell::new();
    let cache = cell.home.join("own-cache");
    let cell = cell.with_env("HOTCELL_CACHE", cache.display().to_string());
    cell.write("a.txt", "plain");
    cell.call("read_file", json!({"path": "a.txt"}), &[]).ok();
    let compiled = cache.join("compiled").read_dir().unwrap().flatten();
    assert_eq!(
        compiled
            .filter(|file| file.path().extension().is_some_and(|end| end == "cwasm"))
            .count(),
        1
    );

    for parser in ["documents", "images"] {
        let report = cell
            .hotcell(&[
                "audit",
                &format!("{}/{parser}.wasm", env!("HOTCELL_GUESTS")),
                "--json",
            ])
            .json();
        for import in report[0]["imports"].as_array().unwrap() {
            assert!(
                ["stdio", "environment", "clock", "random"]
                    .contains(&import["kind"].as_str().unwrap()),
                "{import}"
            );
        }
    }
}

//! DOCX, as it reads with its tracked changes accepted.

use guest_common::table;

use super::numbering::Numbering;
use super::package::{Package, Relations};
use super::xml::Element;
use crate::output::{Output, Result};

/// The most that Word allows.
const MOST_COLUMNS: usize = 63;
/// A longer text is not repeated in the places that its cell spans.
const REPEATED_BYTES: usize = 100;

struct Document {
    /// Those of the part that is being read.
    relations: Relations,
    numbering: Numbering,
}

pub fn write(package: &Package, main: &str, output: &mut Output) -> Result {
    let parts = package.relations(main)?;
    let definitions = parts.of_kind("styles").chain(parts.of_kind("numbering"));
    let mut document = Document {
        relations: package.relations(main)?,
        numbering: Numbering::new(package.all(definitions, &["style", "abstractNum", "num"])?),
    };
    package.each(main, &["p", "tbl", "altChunk"], |block| {
        output.block(&document.block(&block))
    })?;

    let mut said = Vec::new();
    for (kind, name, label) in [
        ("footnotes", "footnote", "Footnote"),
        ("endnotes", "endnote", "Endnote"),
        ("comments", "comment", "Comment"),
        ("header", "hdr", "Header"),
        ("footer", "ftr", "Footer"),
    ] {
        for part in parts.of_kind(kind) {
            document.relations = package.relations(part)?;
            for note in package.all([part], &[name])? {
                let text = document.blocks(&note);
                let id = note
                    .attribute("id")
                    .map(|id| format!(" {id}"))
                    .unwrap_or_default();
                let author = note
                    .attribute("author")
                    .map(|name| format!(", by {name}"))
                    .unwrap_or_default();
                let whole = format!("[{label}{id}{author}] {}", text.trim());
                // Each section has its own copy of the header.
                if !text.trim().is_empty() && !said.contains(&whole) {
                    output.block(&whole)?;
                    said.extend(id.is_empty().then_some(whole));
                }
            }
        }
    }
    Ok(())
}

impl Document {
    fn blocks(&mut self, parent: &Element) -> String {
        let blocks = parent
            .find(&["p", "tbl"])
            .into_iter()
            .map(|block| self.block(block));
        blocks.collect::<Vec<_>>().join("\n")
    }

    fn block(&mut self, block: &Element) -> String {
        match block.name() {
            "tbl" => self.table(block),
            "altChunk" => "[An embedded file is not shown.]".into(),
            _ => {
                let text = self.inline(block);
                if text.trim().is_empty() && block.at("pPr/rPr/del").is_some() {
                    return String::new();
                }
                let prefix = self.numbering.prefix(block);
                if text.trim().is_empty() {
                    String::new()
                } else {
                    prefix + &text
                }
            }
        }
    }

    fn inline(&mut self, parent: &Element) -> String {
        let mut text = String::new();
        for child in &parent.children {
            let id = || child.attribute("id").unwrap_or_default();
            match child.name() {
                "pPr" | "rPr" | "del" | "moveFrom" | "Fallback" | "rt" => {}
                "r" if is_hidden(child) => {}
                "t" => text += &child.text,
                "tab" | "ptab" => text.push('\t'),
                "br" if child.attribute("type").as_deref() == Some("page") => {
                    text += "\n[Page break]\n"
                }
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                "footnoteReference" => text += &format!("[Footnote {}]", id()),
                "endnoteReference" => text += &format!("[Endnote {}]", id()),
                "commentReference" => text += &format!("[Comment {}]", id()),
                "txbxContent" => text += &format!("\n{}\n", self.blocks(child)),
                "pic" => text += "[Image]",
                "hyperlink" => {
                    let words = self.inline(child);
                    text += &match self.relations.target(child, "id") {
                        Some(url) if url != words => format!("[{words}]({url})"),
                        _ => words,
                    };
                }
                _ => text += &self.inline(child),
            }
        }
        text
    }

    fn table(&mut self, element: &Element) -> String {
        let count = |element: &Element, path| {
            element
                .value(path)?
                .parse::<usize>()
                .ok()
                .map(|count| count.min(MOST_COLUMNS))
        };
        let repeated = |text: &String| {
            if text.len() > REPEATED_BYTES {
                "〃".into()
            } else {
                text.clone()
            }
        };
        let mut rows: Vec<Vec<String>> = Vec::new();
        for row in element
            .find(&["tr"])
            .into_iter()
            .filter(|row| row.at("trPr/del").is_none())
        {
            let mut cells = vec![String::new(); count(row, "trPr/gridBefore").unwrap_or(0)];
            for cell in row.find(&["tc"]) {
                let goes_on = cell.at("tcPr/vMerge").is_some()
                    && cell.value("tcPr/vMerge").as_deref() != Some("restart");
                let above = rows
                    .last()
                    .and_then(|above| above.get(cells.len()))
                    .filter(|_| goes_on);
                let text = above.map_or_else(|| self.blocks(cell), repeated);
                let (again, columns) = (
                    repeated(&text),
                    count(cell, "tcPr/gridSpan").unwrap_or(1).max(1),
                );
                cells.push(text);
                cells.resize(cells.len() + columns - 1, again);
            }
            rows.push(cells);
        }
        table::whole(&rows)
    }
}

fn is_hidden(run: &Element) -> bool {
    run.at("rPr/vanish").is_some()
        && !matches!(run.value("rPr/vanish").as_deref(), Some("0" | "false"))
}

//! XLSX: each sheet as a table, with the row numbers and column letters that formulas use.

use guest_common::table;

use super::cells::Cells;
use super::package::Package;
use super::xml::Element;
use crate::output::{Output, Result, Stop};

/// A sheet's stated size is often wrong, so this many rows decide how wide its heading is.
const MEASURED_ROWS: usize = 500;
/// The most that Excel allows.
const MOST_COLUMNS: usize = 16_384;

pub fn write(package: &Package, main: &str, output: &mut Output) -> Result {
    let parts = package.relations(main)?;
    let cells = Cells::new(package, main, &parts)?;
    let sheets = package.all([main], &["sheet"])?;
    for (sheet, number) in sheets.iter().zip(1..) {
        let name = sheet.attribute("name").unwrap_or_default();
        let is_hidden = sheet
            .attribute("state")
            .is_some_and(|state| state != "visible");
        let remark = if is_hidden { ", hidden" } else { "" };
        output.block(&format!(
            "[Sheet {number} of {}{remark}: {name}]",
            sheets.len()
        ))?;
        if let Some(part) = parts.target(sheet, "id") {
            write_sheet(package, part, &cells, output)?;
        }
    }
    Ok(())
}

fn write_sheet(package: &Package, part: &str, cells: &Cells, output: &mut Output) -> Result {
    let (mut held, mut width, mut number) = (Vec::new(), None, 0_usize);
    let ended = package.each(part, &["row"], |row| {
        number = row.number("r").unwrap_or(number.saturating_add(1));
        let texts = texts(&row, number, cells);
        held.extend((texts.len() > 1).then_some(texts));
        if width.is_some() || held.len() == MEASURED_ROWS {
            write_rows(&mut held, &mut width, output)?;
        }
        Ok(())
    });
    if !matches!(ended, Err(Stop::Enough)) {
        write_rows(&mut held, &mut width, output)?;
    }
    ended
}

/// The first rows bring the heading with them.
fn write_rows(
    rows: &mut Vec<Vec<String>>,
    width: &mut Option<usize>,
    output: &mut Output,
) -> Result {
    if let (None, Some(widest)) = (*width, rows.iter().map(Vec::len).max()) {
        output.lines(&(table::row((0..widest).map(letters)) + &table::rule(widest)))?;
        *width = Some(widest);
    }
    rows.drain(..).try_for_each(|mut row| {
        row.resize(row.len().max(width.unwrap_or(0)), String::new());
        output.lines(&table::row(row))
    })
}

/// The row's number, then its cells up to the last that shows anything.
fn texts(row: &Element, number: usize, cells: &Cells) -> Vec<String> {
    let (mut texts, mut column) = (vec![number.to_string()], 0);
    for cell in row.named("c") {
        column = cell
            .attribute("r")
            .and_then(|place| column_of(&place))
            .unwrap_or(column + 1);
        let text = cells.text(cell);
        if !text.is_empty() {
            texts.resize(texts.len().max(column + 1), String::new());
            texts[column] = text;
        }
    }
    texts
}

/// `A1` is in column 1.
fn column_of(place: &str) -> Option<usize> {
    let letters = place.bytes().take_while(u8::is_ascii_alphabetic).take(4);
    let column = letters.fold(0, |column, letter| {
        column * 26 + usize::from(letter.to_ascii_uppercase() - b'@')
    });
    (1..=MOST_COLUMNS).contains(&column).then_some(column)
}

fn letters(column: usize) -> String {
    match column.checked_sub(1) {
        Some(index) => format!(
            "{}{}",
            letters(index / 26),
            char::from(b'A' + (index % 26) as u8)
        ),
        None => String::new(),
    }
}

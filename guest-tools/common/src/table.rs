//! Rows of a Markdown table. Cells are not padded, since a model reads them and pays for each space.

/// One line. Whatever a cell holds, it stays one cell.
pub fn row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut line = String::from("|");
    for cell in cells {
        let parts = cell.as_ref().split(['\n', '\r']).map(str::trim);
        for (index, part) in parts.filter(|part| !part.is_empty()).enumerate() {
            line += if index == 0 { " " } else { "<br>" };
            line += &part.replace('|', "\\|");
        }
        line += " |";
    }
    line + "\n"
}

/// The line under the first row.
pub fn rule(columns: usize) -> String {
    row(vec!["---"; columns])
}

/// A whole table, as wide as its widest row.
pub fn whole(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut text = String::new();
    for (index, cells) in rows.iter().enumerate() {
        text += &row((0..columns).map(|column| cells.get(column).map_or("", String::as_str)));
        if index == 0 {
            text += &rule(columns);
        }
    }
    text
}

//! Aligned columns.

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};

use super::one_line;

const GAP: &str = "  ";
const NARROWEST_COLUMN: usize = 8;

/// Prints the rows on stdout, each cell cleaned. In a terminal the widest columns are cut to fit.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let bold = |name| style(name).bold().to_string();
    let mut lines: Vec<Vec<String>> = vec![header.iter().map(bold).collect()];
    for row in rows {
        lines.push(row.iter().map(|cell| one_line(cell)).collect());
    }
    super::write_stdout(&align(&lines, super::width()));
}

/// Aligns cells that are already safe to show. The first line sets the number of columns.
pub fn align(lines: &[Vec<String>], window: Option<usize>) -> String {
    let mut widths = vec![0; lines.first().map_or(0, Vec::len)];
    for line in lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    if let Some(window) = window {
        let gaps = GAP.len() * widths.len();
        shrink(&mut widths, window.saturating_sub(gaps));
    }
    let join = |line: &Vec<String>| {
        let cells = line
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| fit(cell, width));
        format!("{}\n", cells.collect::<Vec<_>>().join(GAP).trim_end())
    };
    lines.iter().map(join).collect()
}

fn fit(cell: &str, width: usize) -> String {
    pad_str(
        &truncate_str(cell, width, "…"),
        width,
        Alignment::Left,
        None,
    )
    .into_owned()
}

fn shrink(widths: &mut [usize], room: usize) {
    while widths.iter().sum::<usize>() > room {
        match widths.iter_mut().max() {
            Some(widest) if *widest > NARROWEST_COLUMN => {
                *widest = (*widest - 1).min(room.max(NARROWEST_COLUMN))
            }
            _ => return,
        }
    }
}

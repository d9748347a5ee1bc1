//! Aligned columns.

use console::{Alignment, measure_text_width, pad_str, style, truncate_str};

use super::one_line;

const GAP: &str = "  ";
const NARROWEST_COLUMN: usize = 8;

/// Prints the rows on stdout, each cell cleaned. In a terminal the widest columns are cut to fit.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut lines: Vec<Vec<String>> = vec![header.iter().map(|&name| name.into()).collect()];
    for row in rows {
        lines.push(row.iter().map(|cell| one_line(cell)).collect());
    }
    let mut widths = vec![0; header.len()];
    for line in &lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    if let Some(window) = super::width() {
        shrink(&mut widths, window.saturating_sub(GAP.len() * header.len()));
    }
    for (number, line) in lines.iter().enumerate() {
        let cells = line
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| fit(cell, width));
        let text = cells.collect::<Vec<_>>().join(GAP);
        match number {
            0 => super::print_styled(style(text.trim_end()).bold()),
            _ => super::print_styled(text.trim_end()),
        }
    }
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

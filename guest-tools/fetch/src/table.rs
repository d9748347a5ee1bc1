//! An HTML table as a Markdown one, with every cell under its own heading.

use guest_common::table;
use htmd::Element;
use htmd::element_handler::{HandlerResult, Handlers};
use htmd::node::Node;

/// Spans multiply, so a small page could ask for a huge grid. A larger one is shown as plain blocks.
const MOST_CELLS: usize = 1_000_000;
/// A longer text is not repeated in the places that its cell spans.
const REPEATED_BYTES: usize = 100;
/// The limit that HTML itself sets.
const WIDEST_SPAN: usize = 1000;

struct Cell {
    text: String,
    columns: usize,
    rows: usize,
}

pub fn convert(handlers: &dyn Handlers, element: &Element) -> Option<HandlerResult> {
    let content = |node: &Node| handlers.walk_children_content(node, element.context);
    let cell = |node: Node| Cell {
        text: content(&node).trim().to_owned(),
        columns: span(&node, "colspan").clamp(1, WIDEST_SPAN),
        // Zero means to the end of the group.
        rows: Some(span(&node, "rowspan"))
            .filter(|rows| *rows > 0)
            .unwrap_or(usize::MAX),
    };
    let groups: Vec<Vec<Vec<Cell>>> = ["thead", "tbody", "tfoot"]
        .into_iter()
        .flat_map(|group| children(element.node, &[group]))
        .map(|group| {
            let cells = |row: Node| {
                children(&row, &["th", "td"])
                    .into_iter()
                    .map(cell)
                    .collect()
            };
            children(&group, &["tr"]).into_iter().map(cells).collect()
        })
        .collect();
    let captions = children(element.node, &["caption"]);
    let mut blocks: Vec<String> = captions.iter().map(content).collect();
    match (!is_layout(element.node)).then(|| grid(&groups)).flatten() {
        Some(rows) if rows.iter().any(|row| row.len() > 1) => blocks.push(table::whole(&rows)),
        _ => blocks.extend(groups.into_iter().flatten().flatten().map(|cell| cell.text)),
    }
    let blocks = blocks.iter().map(|block| block.trim());
    let blocks: Vec<&str> = blocks.filter(|block| !block.is_empty()).collect();
    Some(format!("\n\n{}\n\n", blocks.join("\n\n")).into())
}

/// Such a table arranges the page, and what it holds would not fit in a cell.
fn is_layout(table: &Node) -> bool {
    let holds_blocks = |part: Node| {
        let block = part.find(|node| matches!(node.tag_name(), Some("table" | "pre" | "h1")));
        block.is_some()
    };
    matches!(table.attr("role").as_deref(), Some("presentation" | "none"))
        || table.children().iter().any(holds_blocks)
}

fn grid(groups: &[Vec<Vec<Cell>>]) -> Option<Vec<Vec<String>>> {
    let (mut grid, mut width) = (Vec::new(), 0);
    for group in groups {
        // For each column, the cell that covers it and the row at which that ends.
        let mut covers: Vec<(&Cell, usize)> = Vec::new();
        for (index, cells) in group.iter().enumerate() {
            let (mut row, mut cells) = (Vec::new(), cells.iter().peekable());
            while cells.peek().is_some() || row.len() < covers.len() {
                if let Some((above, _)) = covers.get(row.len()).filter(|(_, end)| *end > index) {
                    row.push(above.repeated());
                } else if let Some(cell) = cells.next() {
                    let (start, cover) = (row.len(), (cell, index.saturating_add(cell.rows)));
                    row.push(cell.text.clone());
                    row.resize(start + cell.columns, cell.repeated());
                    covers.resize(covers.len().max(row.len()), cover);
                    covers[start..row.len()].fill(cover);
                } else {
                    row.push(String::new());
                }
                width = width.max(row.len());
                if width.saturating_mul(grid.len() + 1) > MOST_CELLS {
                    return None;
                }
            }
            grid.push(row);
        }
    }
    grid.retain(|row| row.iter().any(|text| !text.is_empty()));
    trim_columns(&mut grid, groups);
    Some(grid)
}

/// Pages write `colspan=100` for "all". Columns in which no cell begins are dropped from the end.
fn trim_columns(grid: &mut [Vec<String>], groups: &[Vec<Vec<Cell>>]) {
    let most_cells = groups.iter().flatten().map(Vec::len).max().unwrap_or(0);
    let last_change = |row: &Vec<String>| {
        row.windows(2)
            .rposition(|pair| pair[0] != pair[1] && !pair[1].is_empty())
    };
    let needed = grid
        .iter()
        .filter_map(last_change)
        .max()
        .map_or(0, |at| at + 2);
    for row in grid {
        row.truncate(needed.max(most_cells));
    }
}

impl Cell {
    fn repeated(&self) -> String {
        if self.text.len() > REPEATED_BYTES {
            "〃".into()
        } else {
            self.text.clone()
        }
    }
}

fn span(cell: &Node, name: &str) -> usize {
    cell.attr(name)
        .and_then(|value| value.trim().parse().ok())
        .unwrap_or(1)
}

fn children<'a>(parent: &Node<'a>, tags: &[&str]) -> Vec<Node<'a>> {
    std::iter::successors(parent.first_child(), Node::next_sibling)
        .filter(|node| node.tag_name().is_some_and(|tag| tags.contains(&tag)))
        .collect()
}

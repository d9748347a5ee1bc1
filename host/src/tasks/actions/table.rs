//! STATE.md as lines, with its table found. An edit changes only the lines that it must.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result};

use super::cells::{self, Column, Impact};
use super::layout::{as_heading, headings, is_delimiter, names_columns, split, table_under};
use crate::config::UsageError;
use crate::tasks::markdown::{self, Line, is_heading};

const HEADING: &str = "## Pending Human Actions";
const EMPTY_TABLE: &str =
    "| # | Action | Impact | Urgent | Filed | Status |\n|---|---|---|---|---|---|";

const MOST_TWINS: usize = 16;
const MOST_COLUMNS: usize = 50;
const MOST_LINES: usize = 10_000;

pub struct Document {
    /// Each line keeps its line end.
    lines: Vec<String>,
    newline: &'static str,
    table: Option<Table>,
}

struct Table {
    heading: String,
    /// The range runs from the header to the last row.
    lines: Range<usize>,
    columns: Vec<Option<Column>>,
}

/// One row as the file has it. A column that the table lacks is absent.
pub struct TableRow {
    /// Lines are counted from 0.
    pub line: usize,
    pub cells: BTreeMap<Column, String>,
}

/// The table as a person or the host last left it.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Snapshot {
    pub heading: String,
    table: String,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self {
            heading: HEADING.to_owned(),
            table: EMPTY_TABLE.to_owned(),
        }
    }
}

impl Document {
    /// If several headings would do, `known_heading` is preferred.
    pub fn parse(text: &str, known_heading: &str) -> Result<Self> {
        let seen = markdown::lines(text);
        let heading = headings(&seen, known_heading).into_iter().next();
        let table = heading.and_then(|heading| Some((heading, table_under(&seen, heading)?)));
        let table = table.map(|(heading, lines)| {
            let header = split(&seen[lines.start].text);
            let columns: Vec<_> = header.into_iter().map(Column::named).collect();
            let wrong = |fault: &str| {
                let line = lines.start + 1;
                UsageError(format!("STATE.md, line {line}: the table of pending actions {fault}"))
            };
            if !columns.contains(&Some(Column::Action)) {
                return Err(wrong("has no Action column; name its columns #, Action, Impact, Urgent, Filed and Status"));
            }
            if columns.len() > MOST_COLUMNS || lines.len() > MOST_LINES {
                return Err(wrong(&format!("is over the limit of {MOST_COLUMNS} columns or {MOST_LINES} lines")));
            }
            Ok(Table { heading: seen[heading].text.clone(), lines, columns })
        });
        Ok(Self {
            table: table.transpose()?,
            ..Self::plain(text)
        })
    }

    fn plain(text: &str) -> Self {
        Self {
            lines: text.split_inclusive('\n').map(str::to_owned).collect(),
            newline: if text.contains("\r\n") { "\r\n" } else { "\n" },
            table: None,
        }
    }

    /// Parses `text` with `snapshot` in place of whatever table it has.
    pub fn with_table(text: &str, snapshot: &Snapshot) -> Result<Self> {
        let seen = markdown::lines(text);
        let mut document = Self::plain(text);
        let newline = document.newline;
        let table = snapshot.table.replace('\n', newline) + newline;
        let section = format!("{}{newline}{newline}{table}", as_heading(&snapshot.heading));
        let headings = headings(&seen, &snapshot.heading);
        // A second table under the same heading would mislead whoever reads the file.
        for &twin in headings
            .iter()
            .skip(1)
            .take(MOST_TWINS)
            .filter(|&&other| seen[other].text == seen[headings[0]].text)
        {
            table_under(&seen, twin)
                .into_iter()
                .flatten()
                .for_each(|line| document.lines[line].clear());
        }
        if let Some(last) = document
            .lines
            .last_mut()
            .filter(|last| !last.ends_with('\n'))
        {
            last.push_str(newline);
        }
        match headings
            .first()
            .map(|&heading| (heading, table_under(&seen, heading)))
        {
            Some((_, Some(old))) => drop(document.lines.splice(old, [table])),
            Some((heading, None)) => {
                let end = (heading + 1..seen.len()).find(|&line| is_heading(&seen, line));
                let after = if end.is_some() { newline } else { "" };
                document.lines.insert(
                    end.unwrap_or(seen.len()),
                    format!("{newline}{table}{after}"),
                );
            }
            None if text.is_empty() => document.lines.push(section.clone()),
            None => document.lines.push(format!("{newline}{section}")),
        }
        match Self::parse(&document.text(), &snapshot.heading) {
            Ok(placed)
                if placed
                    .snapshot()
                    .is_some_and(|found| found.table == snapshot.table) =>
            {
                Ok(placed)
            }
            // Something in the text, such as an unclosed comment, hid the table. At the top of the
            // file nothing can hide it.
            _ => Self::parse(
                &format!("{section}{newline}## Notes{newline}{newline}{text}"),
                &snapshot.heading,
            ),
        }
    }

    pub fn text(&self) -> String {
        self.lines.concat()
    }

    pub fn text_outside_table(&self) -> String {
        let table = self
            .table
            .as_ref()
            .map_or(0..0, |table| table.lines.clone());
        self.lines[..table.start].concat() + &self.lines[table.end..].concat()
    }

    /// When no table is under the heading, finds the line of one elsewhere that looks like ours.
    pub fn stray_table(&self) -> Option<usize> {
        match self.table {
            Some(_) => None,
            None => markdown::lines(&self.text()).iter().position(names_columns),
        }
    }

    pub fn snapshot(&self) -> Option<Snapshot> {
        let table = self.table.as_ref()?;
        let lines = self.lines[table.lines.clone()].concat();
        let text = lines.lines().collect::<Vec<_>>().join("\n");
        Some(Snapshot {
            heading: table.heading.clone(),
            table: text,
        })
    }

    pub fn entries(&self) -> Vec<TableRow> {
        let Some(table) = &self.table else {
            return Vec::new();
        };
        let seen = markdown::lines(&self.lines[table.lines.clone()].concat());
        let entry = |(line, seen): (usize, Line)| {
            let mut cells = BTreeMap::new();
            for (column, cell) in table.columns.iter().zip(table.cells_of(&seen.text)) {
                cells.entry(*column).or_insert(cell);
            }
            let cells = cells
                .into_iter()
                .filter_map(|(column, cell)| Some((column?, cell)));
            TableRow {
                line,
                cells: cells.collect(),
            }
        };
        let header = split(&self.lines[table.lines.start]);
        let is_row = |entry: &TableRow| {
            split(&self.lines[entry.line]) != header
                && !cells::is_placeholder(&entry.cells[&Column::Action])
        };
        table
            .lines
            .clone()
            .zip(seen)
            .map(entry)
            .filter(is_row)
            .collect()
    }

    pub fn has(&self, column: Column) -> bool {
        self.table
            .as_ref()
            .is_some_and(|table| table.columns.contains(&Some(column)))
    }

    /// Does nothing for a column that the table lacks, except that Status is added: a closed row must look closed.
    pub fn set(&mut self, line: usize, column: Column, text: &str) {
        if column == Column::Status {
            self.add_status_column();
        }
        let Some(table) = &self.table else { return };
        if let Some(index) = table
            .columns
            .iter()
            .position(|known| *known == Some(column))
        {
            let mut cells = table.cells_of(&self.lines[line]);
            cells[index] = format!(" {} ", cells::escape(text));
            self.lines[line] = self.join(&cells);
        }
    }

    fn add_status_column(&mut self) {
        let Some(table) = self.table.as_ref().filter(|_| !self.has(Column::Status)) else {
            return;
        };
        for line in table
            .lines
            .clone()
            .filter(|&line| self.lines[line].contains('|'))
            .collect::<Vec<_>>()
        {
            let cell = match line {
                _ if line == table.lines.start => " Status ",
                _ if is_delimiter(&self.lines[line]) => "---",
                _ => " ",
            };
            let mut cells = table.cells_of(&self.lines[line]);
            cells.insert(table.columns.len(), cell.to_owned());
            self.lines[line] = self.join(&cells);
        }
        self.table
            .iter_mut()
            .for_each(|table| table.columns.push(Some(Column::Status)));
    }

    pub fn append(&mut self, cell: impl Fn(Column) -> String) -> Result<()> {
        let table = self
            .table
            .as_ref()
            .context("STATE.md has no table to add a row to")?;
        let text = |column: &Option<Column>| column.map(|column| cells::escape(&cell(column)));
        let cells: Vec<_> = table
            .columns
            .iter()
            .map(|column| format!(" {} ", text(column).unwrap_or_default()))
            .collect();
        let end = table.lines.end;
        if !self.lines[end - 1].ends_with('\n') {
            self.lines[end - 1].push_str(self.newline);
        }
        self.lines.insert(end, self.join(&cells));
        self.table.iter_mut().for_each(|table| table.lines.end += 1);
        Ok(())
    }

    fn join(&self, cells: &[String]) -> String {
        format!("|{}|{}", cells.join("|"), self.newline)
    }
}

impl Table {
    /// Splits a line into at least one cell for each column, still escaped and padded.
    fn cells_of(&self, line: &str) -> Vec<String> {
        let mut cells: Vec<String> = split(line).into_iter().map(str::to_owned).collect();
        let position = |column| self.columns.iter().position(|known| *known == Some(column));
        let ends_in_comment = cells
            .last()
            .is_some_and(|last| last.trim().starts_with("<!--"));
        let surplus = cells
            .len()
            .saturating_sub(self.columns.len() + usize::from(ends_in_comment));
        // A bare pipe typed in the action shows as surplus cells that push the impact aside.
        if let Some(action) = position(Column::Action).filter(|_| surplus > 0) {
            let impact = position(Column::Impact).filter(|&impact| impact > action);
            if impact.is_none_or(|impact| Impact::read(&cells[impact]).is_none()) {
                let whole = cells[action..=action + surplus].join("\\|");
                cells.splice(action..=action + surplus, [whole]);
            }
        }
        cells.resize(cells.len().max(self.columns.len()), " ".to_owned());
        cells
    }
}

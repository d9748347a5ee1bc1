//! Takes a person's edits of the table into the store's rows, and the store's changes into the table.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::Result;
use jiff::tz::TimeZone;

use super::cells::{self, Column, Impact};
use super::ledger::Ledger;
use super::row::{Decision, Row, RowAnswer, RowPlace};
use super::table::{Document, TableRow};
use crate::tasks::clock;

impl Ledger<'_> {
    pub(super) fn merge(&mut self, document: &mut Document) -> Result<()> {
        let entries = document.entries();
        let owners = self.owners(&entries);
        let owned: HashSet<usize> = owners.iter().flatten().copied().collect();
        for (index, row) in self.rows.iter_mut().enumerate() {
            if !owned.contains(&index) && matches!(row.place, RowPlace::Written | RowPlace::Changed)
            {
                row.place = RowPlace::Removed;
                if std::mem::take(&mut row.open) {
                    row.answer = Some(RowAnswer::new(Decision::Done, None, self.now));
                }
            }
        }
        let highest = entries.iter().filter_map(number_of).max().unwrap_or(0);
        self.file.last_number = self.file.last_number.max(highest);

        let mut taken = HashSet::new();
        let mut placed = Vec::new();
        let mut pairs = Vec::from_iter(entries.iter().zip(owners));
        // Known rows go first, so that a copy pasted above a row cannot take its number.
        pairs.sort_by_key(|(_, owner)| owner.is_none());
        for (entry, owner) in pairs {
            let index = owner.unwrap_or_else(|| {
                self.push(Row {
                    place: RowPlace::Written,
                    ..Row::default()
                })
            });
            let wanted = number_of(entry).unwrap_or(self.rows[index].number);
            self.rows[index].number = self.free_number(wanted, &mut taken);
            if self.rows[index].place == RowPlace::Written {
                self.adopt(index, entry);
            }
            write_changes(&mut self.rows[index], entry, document);
            placed.push((entry, index));
        }
        // In a Status column that was just added, a blank cell would reopen a closed row.
        for (entry, index) in placed {
            let (row, is_new) = (
                &self.rows[index],
                !entry.cells.contains_key(&Column::Status),
            );
            if is_new && !row.open && document.has(Column::Status) {
                document.set(entry.line, Column::Status, &row.status);
            }
        }
        for index in 0..self.rows.len() {
            if self.rows[index].place == RowPlace::Unwritten {
                self.rows[index].number = self.free_number(self.rows[index].number, &mut taken);
                let row = &mut self.rows[index];
                document.append(|column| row.cell(column))?;
                row.place = RowPlace::Written;
            }
        }
        Ok(())
    }

    /// Matches each entry to its stored row: by number and text, then by text if it was renumbered,
    /// then by number if it was reworded.
    fn owners(&self, entries: &[TableRow]) -> Vec<Option<usize>> {
        let mut owners = vec![None; entries.len()];
        for (by_number, by_text) in [(true, true), (false, true), (true, false)] {
            let key = |number: Option<u32>, text: &str| {
                (
                    number.filter(|_| by_number),
                    by_text.then(|| text.to_owned()),
                )
            };
            let owned: HashSet<usize> = owners.iter().flatten().copied().collect();
            let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
            for (index, row) in self.rows.iter().enumerate() {
                // A row that never reached the file was not reworded there.
                let could_be =
                    row.place != RowPlace::Removed && (by_text || row.place != RowPlace::Unwritten);
                if could_be && !owned.contains(&index) {
                    free.entry(key(Some(row.number), &row.action))
                        .or_default()
                        .push_back(index);
                }
            }
            for (entry, owner) in entries
                .iter()
                .zip(&mut owners)
                .filter(|(_, owner)| owner.is_none())
            {
                *owner = free
                    .get_mut(&key(number_of(entry), &action_of(entry)))
                    .and_then(VecDeque::pop_front);
            }
        }
        self.pair_leftovers(entries, &mut owners);
        owners
    }

    /// When there are no numbers to go by, one missing open row and one new entry count as a
    /// rewording.
    fn pair_leftovers(&self, entries: &[TableRow], owners: &mut [Option<usize>]) {
        let owned: HashSet<usize> = owners.iter().flatten().copied().collect();
        let is_gone = |index: &usize| {
            let row = &self.rows[*index];
            row.open && row.place == RowPlace::Written && !owned.contains(index)
        };
        let is_new = |index: &usize| {
            owners[*index].is_none() && !entries[*index].cells.contains_key(&Column::Number)
        };
        let gone: Vec<_> = (0..self.rows.len()).filter(is_gone).collect();
        let new: Vec<_> = (0..entries.len()).filter(is_new).collect();
        if let ([row], [entry]) = (&gone[..], &new[..]) {
            owners[*entry] = Some(*row);
        }
    }

    fn free_number(&mut self, wanted: u32, taken: &mut HashSet<u32>) -> u32 {
        let number = if wanted == 0 || taken.contains(&wanted) {
            self.next_number()
        } else {
            wanted
        };
        taken.insert(number);
        number
    }

    fn adopt(&mut self, index: usize, entry: &TableRow) {
        let (row, now) = (&mut self.rows[index], self.now);
        let cell = |column| entry.cells.get(&column).map(|cell| cells::unescape(cell));
        let mut doubts = Vec::new();
        let is_new = row.action.is_empty();
        // Words that the host did not write there may hold anything that the user has.
        row.marks.private |= row.action != action_of(entry);
        row.action = action_of(entry);
        row.urgent = cell(Column::Urgent).map_or(row.urgent, |cell| cells::is_yes(&cell));

        if let Some(cell) = cell(Column::Impact).filter(|cell| !cell.is_empty()) {
            row.impact = Impact::read(&cell).unwrap_or_else(|| {
                doubts.push(format!(
                    "`{cell}` is not CRITICAL, HIGH or MEDIUM, and counts as MEDIUM"
                ));
                Impact::Medium
            });
        }
        if let Some(cell) = cell(Column::Filed).filter(|cell| !cell.is_empty()) {
            let readings = cells::dates(&cell, now);
            let known = clock::local(row.filed).date();
            // Keep the stored time if the date agrees with it, since the store knows the hour too.
            if let Some(date) = readings
                .last()
                .filter(|_| is_new || !readings.contains(&known))
            {
                row.filed = date
                    .to_zoned_datetime(TimeZone::system())
                    .map_or(now, |day| day.timestamp());
            }
            if readings.len() != 1 {
                let fault = if readings.is_empty() {
                    "is not a date"
                } else {
                    "can be read two ways"
                };
                let date = row.cell(Column::Filed);
                doubts.push(format!(
                    "`{cell}` {fault}, and counts as {date}; write it as YYYY-MM-DD"
                ));
            }
        }

        let is_struck = entry.cells[&Column::Action].trim_start().starts_with("~~");
        let status = if is_struck {
            Some("Done".to_owned())
        } else {
            cell(Column::Status)
        };
        if let Some(status) = status.filter(|status| *status != row.status) {
            let was_open = std::mem::replace(&mut row.open, !cells::is_closed(&status));
            let is_rejected = cells::is_no(&status);
            if row.open {
                row.answer = None;
            } else if !is_new && (was_open || is_rejected) {
                let verdict = if is_rejected {
                    Decision::Rejected
                } else {
                    Decision::Done
                };
                row.answer = Some(RowAnswer::new(verdict, None, now));
            }
            row.status = status;
        }
        if row.open && row.status.to_lowercase().contains("approved") {
            doubts.push(format!(
                "text cannot approve a row; run `hotcell actions approve {}`",
                row.number
            ));
        }
        if row.open {
            let line = entry.line + 1;
            self.warnings.extend(
                doubts
                    .iter()
                    .map(|doubt| format!("STATE.md, line {line}: {doubt}")),
            );
        }
    }
}

fn write_changes(row: &mut Row, entry: &TableRow, document: &mut Document) {
    if number_of(entry) != Some(row.number) {
        document.set(entry.line, Column::Number, &row.cell(Column::Number));
    }
    if std::mem::replace(&mut row.place, RowPlace::Written) != RowPlace::Written {
        // The host only ever closes a row, or raises an open row's impact or urgency.
        let changed: &[Column] = if row.open {
            &[Column::Impact, Column::Urgent]
        } else {
            &[Column::Status]
        };
        for &column in changed {
            document.set(entry.line, column, &row.cell(column));
        }
    }
}

fn number_of(entry: &TableRow) -> Option<u32> {
    cells::number(entry.cells.get(&Column::Number)?)
}

fn action_of(entry: &TableRow) -> String {
    cells::unescape(&entry.cells[&Column::Action])
}

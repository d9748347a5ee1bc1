//! What one cell of the table says, in the spellings that people use.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::tasks::clock;
use crate::tasks::markdown::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Number,
    Action,
    Impact,
    Urgent,
    Filed,
    Status,
}

impl Column {
    pub fn named(header: &str) -> Option<Self> {
        let words = words(header);
        let named = |word: &String| match word.as_str() {
            "no" | "nr" | "num" | "number" | "id" => Some(Self::Number),
            "action" | "actions" | "task" | "what" | "request" | "description" => {
                Some(Self::Action)
            }
            "impact" | "priority" | "severity" => Some(Self::Impact),
            "urgent" | "urgency" => Some(Self::Urgent),
            "filed" | "created" | "opened" | "added" | "since" => Some(Self::Filed),
            "status" | "state" => Some(Self::Status),
            _ => None,
        };
        match words.as_slice() {
            [] | [_] if header.contains(['#', '№']) => Some(Self::Number),
            [only] if only == "date" => Some(Self::Filed),
            [.., last] if named(last) == Some(Self::Number) => Some(Self::Number),
            words => words.iter().find_map(named),
        }
    }
}

/// The most pressing impact sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all(serialize = "UPPERCASE"))]
pub enum Impact {
    #[serde(rename(deserialize = "critical"), alias = "CRITICAL")]
    Critical,
    #[serde(rename(deserialize = "high"), alias = "HIGH")]
    High,
    #[default]
    #[serde(rename(deserialize = "medium"), alias = "MEDIUM")]
    Medium,
}

impl Impact {
    pub fn read(cell: &str) -> Option<Self> {
        match words(cell).first()?.as_str() {
            "critical" | "crit" => Some(Self::Critical),
            "high" => Some(Self::High),
            "medium" | "med" => Some(Self::Medium),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Critical => "CRITICAL",
            Self::High => "HIGH",
            Self::Medium => "MEDIUM",
        }
    }
}

pub fn number(cell: &str) -> Option<u32> {
    let number = words(cell).first()?.parse().ok()?;
    (1..=1_000_000).contains(&number).then_some(number)
}

pub fn is_yes(cell: &str) -> bool {
    let says = ["yes", "y", "true", "x", "1", "urgent"];
    match words(cell).first() {
        Some(word) => says.contains(&word.as_str()),
        None => cell.contains(['!', '✓', '✔', '✅', '🚨']),
    }
}

fn starts_with_one_of(status: &str, says: &[&str]) -> bool {
    words(status)
        .first()
        .is_some_and(|word| says.contains(&word.as_str()))
}

pub fn is_no(status: &str) -> bool {
    starts_with_one_of(
        status,
        &[
            "rejected",
            "declined",
            "cancelled",
            "canceled",
            "dropped",
            "wontfix",
        ],
    )
}

/// An unknown status counts as open. So does "approved", since no text in the file gives a yes.
pub fn is_closed(status: &str) -> bool {
    let done = [
        "done",
        "closed",
        "resolved",
        "fixed",
        "complete",
        "completed",
        "obsolete",
        "x",
    ];
    status.starts_with(['✓', '✔', '✅']) || starts_with_one_of(status, &done) || is_no(status)
}

/// Whether this text only fills an empty table, and is not a real row.
pub fn is_placeholder(action: &str) -> bool {
    let words = words(action).join(" ");
    matches!(words.as_str(), "" | "none" | "none yet" | "n a" | "nothing")
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// The days that a cell can mean, earliest first: two for `01/02/2026`, none for `soon`.
pub fn dates(cell: &str, now: Timestamp) -> Vec<Date> {
    let today = clock::local(now).date();
    let month_named = words(cell).iter().find_map(|word| {
        let word = word.trim_matches(|c: char| c.is_ascii_digit());
        MONTHS
            .iter()
            .position(|month| word.len() >= 3 && month.starts_with(word))
    });
    let before_time = cell.split_once(':').map_or(cell, |(before, _)| {
        before.trim_end_matches(|c: char| c.is_ascii_digit())
    });
    let numbers: Vec<i32> = before_time
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect();
    let date = |year: i32, month: i32, day: i32| {
        let year = if year < 100 { 2000 + year } else { year };
        let year = i16::try_from(year)
            .ok()
            .filter(|year| (1971..3000).contains(year))?;
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    };
    let last_time_it_was = |month, day| {
        let year = i32::from(today.year());
        date(year, month, day)
            .filter(|date| *date <= today)
            .or_else(|| date(year - 1, month, day))
    };
    let readings = match (
        month_named.map(|index| index as i32 + 1),
        numbers.as_slice(),
    ) {
        (Some(month), &[year @ (1000..), day, ..] | &[day, year, ..]) => {
            [date(year, month, day), None]
        }
        (Some(month), &[day]) => [last_time_it_was(month, day), None],
        (None, &[year @ (1000..), month, day, ..]) => [date(year, month, day), None],
        (None, &[first, second, year, ..]) => {
            [date(year, first, second), date(year, second, first)]
        }
        (None, &[first, second]) => [
            last_time_it_was(first, second),
            last_time_it_was(second, first),
        ],
        (None, &[packed]) => [
            date(packed / 10_000, packed / 100 % 100, packed % 100).filter(|_| packed > 10_000_000),
            None,
        ],
        _ => [None, None],
    };
    let mut readings: Vec<Date> = readings.into_iter().flatten().collect();
    readings.sort();
    readings.dedup();
    // A row cannot have been filed in the future.
    if readings.len() == 2 && readings[1] > today {
        readings.pop();
    }
    readings
}

/// Keeps any text inside its cell, and keeps a Markdown viewer from loading what it names.
pub fn escape(text: &str) -> String {
    let mut cell = String::new();
    for c in text.chars() {
        match c {
            '\\' | '|' | '<' | '[' | '~' => cell.extend(['\\', c]),
            '\n' => cell.push_str("<br>"),
            c => cell.push(c),
        }
    }
    cell
}

pub fn unescape(cell: &str) -> String {
    let (mut text, mut rest) = (String::new(), cell.trim());
    while let Some(c) = rest.chars().next() {
        let length = if c == '\\' && rest[1..].starts_with(['\\', '|', '<', '[', '~']) {
            text.push_str(&rest[1..2]);
            2
        } else if let Some(tag) = ["<br>", "<br/>", "<br />"]
            .iter()
            .find(|tag| rest.starts_with(**tag))
        {
            text.push('\n');
            tag.len()
        } else {
            text.push(c);
            c.len_utf8()
        };
        rest = &rest[length..];
    }
    text
}

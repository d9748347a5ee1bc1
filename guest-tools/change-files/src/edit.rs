//! Replaces exact text, whatever the file's line ends.

use std::borrow::Cow;

use guest_common::look_alike::plain;
use guest_common::text::head;

const LINES_NAMED: usize = 10;
const QUOTED_BYTES: usize = 300;

pub struct Edited {
    pub text: String,
    pub count: usize,
    pub first_line: usize,
}

pub fn replace(text: &str, old: &str, new: &str, all: bool) -> Result<Edited, String> {
    let view = View::of(text);
    let (old, new) = (view.spell(old), view.spell(new));
    if old.is_empty() {
        return Err("`old` is empty; to write a whole file, use write_file".into());
    }
    if old == new {
        return Err("`old` and `new` are the same".into());
    }
    let starts = find(&view.text, &old, all)?;

    // What the two share at either end is left alone, and so keeps its own line ends.
    let before = shared_length(old.chars(), new.chars());
    let after = shared_length(old[before..].chars().rev(), new[before..].chars().rev());
    let inserted = &new[before..new.len() - after];
    let inserted_crlf = inserted.replace('\n', "\r\n");

    let mut edited = String::with_capacity(text.len() + inserted_crlf.len());
    let mut copied = 0;
    for start in &starts {
        edited += &text[copied..view.original(start + before)];
        edited += if view.is_crlf_at(start + before) {
            &inserted_crlf
        } else {
            inserted
        };
        copied = view.original(start + old.len() - after);
    }
    edited += &text[copied..];
    Ok(Edited {
        text: edited,
        count: starts.len(),
        first_line: line_at(&view.text, starts[0]),
    })
}

/// The text with every CRLF as `\n`, and the way back to the original.
struct View<'a> {
    text: Cow<'a, str>,
    /// Offsets in `text` of the line ends that were CRLF.
    crlf: Vec<usize>,
    /// Offsets in `text` of every line end, when any was CRLF.
    ends: Vec<usize>,
}

impl<'a> View<'a> {
    fn of(original: &'a str) -> Self {
        let found = original.match_indices("\r\n").enumerate();
        let crlf: Vec<usize> = found.map(|(removed, (at, _))| at - removed).collect();
        if crlf.is_empty() {
            return Self {
                text: original.into(),
                crlf,
                ends: Vec::new(),
            };
        }
        let text = original.replace("\r\n", "\n");
        let ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self {
            text: text.into(),
            crlf,
            ends,
        }
    }

    fn spell(&self, argument: &str) -> String {
        if self.crlf.is_empty() {
            argument.into()
        } else {
            argument.replace("\r\n", "\n")
        }
    }

    fn original(&self, offset: usize) -> usize {
        offset + self.crlf.partition_point(|&end| end < offset)
    }

    /// A last line with no end of its own goes by the line before.
    fn is_crlf_at(&self, offset: usize) -> bool {
        let line = self.ends.partition_point(|&end| end < offset);
        let end = self.ends.get(line).or(self.ends.last());
        end.is_some_and(|end| self.crlf.binary_search(end).is_ok())
    }
}

/// Where to replace: at least one place.
fn find(text: &str, old: &str, all: bool) -> Result<Vec<usize>, String> {
    let mut starts: Vec<usize> = text.match_indices(old).map(|(at, _)| at).collect();
    match starts[..] {
        [] => return Err(not_found(text, old)),
        _ if all => return Ok(starts),
        // `aa` is in `aaa` twice.
        [only] => {
            let next = text.ceil_char_boundary(only + 1);
            starts.extend(text[next..].find(old).map(|at| next + at));
        }
        _ => {}
    }
    if starts.len() == 1 {
        return Ok(starts);
    }
    let named = starts.iter().take(LINES_NAMED);
    let lines: Vec<String> = named.map(|&at| line_at(text, at).to_string()).collect();
    Err(format!(
        "`old` is not unique: it matches {} times (lines {}{}). Add the lines around it, or set `all`",
        starts.len(),
        lines.join(", "),
        if starts.len() > LINES_NAMED {
            ", …"
        } else {
            ""
        },
    ))
}

/// Points at the likely place, since the usual mistake is in spacing, in quotes or in a later line.
fn not_found(text: &str, old: &str) -> String {
    let loose = |line: &str| plain(line).split_whitespace().collect::<Vec<_>>().join(" ");
    let first = old.lines().map(loose).find(|line| !line.is_empty());
    let similar = first.and_then(|first| {
        let lines = || text.lines().zip(1..);
        let same = lines().find(|(line, _)| loose(line) == first);
        same.or_else(|| lines().find(|(line, _)| loose(line).contains(&first)))
    });
    match similar {
        Some((line, number)) => format!(
            "`old` was not found, though line {number} is like its first line. Read from there and copy the text exactly, spacing and quotes included. That line begins: {}",
            head(line, QUOTED_BYTES)
        ),
        None => "`old` was not found. Read the file and copy the text exactly".into(),
    }
}

fn shared_length(one: impl Iterator<Item = char>, other: impl Iterator<Item = char>) -> usize {
    one.zip(other)
        .take_while(|(a, b)| a == b)
        .map(|(a, _)| a.len_utf8())
        .sum()
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}

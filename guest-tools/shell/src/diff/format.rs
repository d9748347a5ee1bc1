//! The differences between two texts, in diff's normal or unified format.

use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use super::Options;

/// Empty when the options make the texts equal.
pub fn hunks(before: &[u8], after: &[u8], options: &Options) -> Vec<u8> {
    let mut hunks = Hunks {
        old: lines(before),
        new: lines(after),
        output: Vec::new(),
    };
    let keys =
        |lines: &[&[u8]]| -> Vec<_> { lines.iter().map(|line| key(line, options)).collect() };
    let steps = capture_diff_slices(Algorithm::Myers, &keys(&hunks.old), &keys(&hunks.new));
    for group in group_diff_ops(steps, options.context_lines().unwrap_or(0)) {
        if options.ignore_blank_lines && hunks.changes_only_blank_lines(&group) {
            continue;
        }
        match options.context_lines() {
            Some(_) => hunks.unified(&group),
            None => group.iter().for_each(|step| hunks.normal(step)),
        }
    }
    hunks.output
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// What of a line is compared.
fn key(line: &[u8], options: &Options) -> Vec<u8> {
    let mut key = line.to_vec();
    if options.strip_trailing_cr && key.ends_with(b"\r\n") {
        key.remove(key.len() - 2);
    }
    if options.ignore_all_space {
        key.retain(|byte| !byte.is_ascii_whitespace());
    } else if options.ignore_space_change {
        let spaced = |byte: &u8| {
            if byte.is_ascii_whitespace() {
                b' '
            } else {
                *byte
            }
        };
        key = key.trim_ascii_end().iter().map(spaced).collect();
        key.dedup_by(|one, other| *one == b' ' && *other == b' ');
    }
    if options.ignore_case {
        key.make_ascii_lowercase();
    }
    key
}

struct Hunks<'a> {
    old: Vec<&'a [u8]>,
    new: Vec<&'a [u8]>,
    output: Vec<u8>,
}

impl Hunks<'_> {
    fn changes_only_blank_lines(&self, group: &[DiffOp]) -> bool {
        let changes = group.iter().filter(|step| step.tag() != DiffTag::Equal);
        changes
            .flat_map(|step| {
                self.old[step.old_range()]
                    .iter()
                    .chain(&self.new[step.new_range()])
            })
            .all(|line| *line == b"\n")
    }

    fn normal(&mut self, step: &DiffOp) {
        let (tag, old, new) = step.as_tag_tuple();
        let letter = match tag {
            DiffTag::Equal => return,
            DiffTag::Delete => 'd',
            DiffTag::Insert => 'a',
            DiffTag::Replace => 'c',
        };
        let span = |lines: &Range<usize>| match lines.len() {
            0 | 1 => lines.end.to_string(),
            _ => format!("{},{}", lines.start + 1, lines.end),
        };
        self.output
            .extend(format!("{}{letter}{}\n", span(&old), span(&new)).bytes());
        show(&mut self.output, "< ", &self.old[old]);
        if tag == DiffTag::Replace {
            self.output.extend(b"---\n");
        }
        show(&mut self.output, "> ", &self.new[new]);
    }

    fn unified(&mut self, group: &[DiffOp]) {
        self.output
            .extend(format!("{}\n", similar::udiff::UnifiedHunkHeader::new(group)).bytes());
        for (tag, old, new) in group.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                show(&mut self.output, " ", &self.old[old]);
            } else {
                show(&mut self.output, "-", &self.old[old]);
                show(&mut self.output, "+", &self.new[new]);
            }
        }
    }
}

fn show(output: &mut Vec<u8>, mark: &str, lines: &[&[u8]]) {
    for line in lines {
        output.extend(mark.as_bytes().iter().chain(*line));
        if !line.ends_with(b"\n") {
            output.extend(b"\n\\ No newline at end of file\n");
        }
    }
}

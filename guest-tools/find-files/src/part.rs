//! What was found in a run of files, and its form on the way from a twin.

use std::time::Duration;

use guest_common::text::PAGE_BYTES;

use crate::left_out::Reason;

#[derive(Default)]
pub struct Part {
    pub lines: String,
    /// There were more lines than fit in a page.
    pub is_full: bool,
    pub parsing_time: Duration,
    pub left_out: Vec<(Reason, String)>,
}

impl Part {
    pub fn add_line(&mut self, line: &str) {
        self.is_full |= self.lines.len() + line.len() > PAGE_BYTES;
        if !self.is_full {
            self.lines += line;
        }
    }

    /// `later` is of the files that come next.
    pub fn append(&mut self, later: Self) {
        if !self.is_full {
            (later.lines.split_inclusive('\n')).for_each(|line| self.add_line(line));
            self.is_full |= later.is_full;
            self.parsing_time = self.parsing_time.max(later.parsing_time);
            self.left_out.extend(later.left_out);
        }
    }

    /// Fields with a NUL between them.
    pub fn encode(&self) -> String {
        let (is_full, millis) = (self.is_full, self.parsing_time.as_millis());
        let mut text = format!("{}\0{is_full}\0{millis}", self.lines);
        for (reason, example) in &self.left_out {
            text += &format!("\0{}\0{}", *reason as usize, example.replace('\0', ""));
        }
        text
    }

    pub fn decode(text: &str) -> Option<Self> {
        let fields = Vec::from_iter(text.split('\0'));
        let ([lines, is_full, millis], left_out) = fields.split_first_chunk()?;
        let left_out = left_out.as_chunks().0.iter().map(|[reason, example]| {
            let reason = Reason::ALL.get(reason.parse::<usize>().ok()?)?;
            Some((*reason, (*example).to_owned()))
        });
        Some(Self {
            lines: (*lines).to_owned(),
            is_full: is_full.parse().ok()?,
            parsing_time: Duration::from_millis(millis.parse().ok()?),
            left_out: left_out.collect::<Option<_>>()?,
        })
    }
}

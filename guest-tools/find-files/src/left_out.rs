//! Says what was passed over, so that an absence is not taken for proof.

use std::collections::BTreeMap;

use guest_common::encoding::HOW_TO_NAME;
use guest_common::text::{add_note, counted, head};

const EXAMPLES: usize = 3;
const EXAMPLE_BYTES: usize = 150;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Ignored,
    Link,
    Binary,
    NotUtf8,
    NoTime,
    Unreadable,
}

impl Reason {
    /// In the order above.
    pub const ALL: [Self; 6] = [
        Self::Ignored,
        Self::Link,
        Self::Binary,
        Self::NotUtf8,
        Self::NoTime,
        Self::Unreadable,
    ];
}

/// For each reason, how many paths there were, and the first few.
#[derive(Default)]
pub struct LeftOut(BTreeMap<Reason, (u64, Vec<String>)>);

impl LeftOut {
    pub fn add(&mut self, reason: Reason, example: &str) {
        let (count, examples) = self.0.entry(reason).or_default();
        *count += 1;
        if examples.len() < EXAMPLES {
            examples.push(head(example, EXAMPLE_BYTES).replace('\n', "\\n"));
        }
    }

    /// Nearly every walk meets ignored paths, so they are named only when nothing was found.
    pub fn add_notes(&self, result: &mut String, found_nothing: bool) {
        for (reason, (count, examples)) in &self.0 {
            let (noun, advice) = match reason {
                Reason::Ignored if !found_nothing => continue,
                Reason::Ignored => ("ignored path", " Give one as `path` to look in it.".into()),
                Reason::Link => ("link", " Give one as `path` to follow it.".into()),
                Reason::Binary => ("binary file", String::new()),
                Reason::NotUtf8 => (
                    "file",
                    format!(" Each is not UTF-8, so only its ASCII can match. {HOW_TO_NAME}."),
                ),
                Reason::NoTime => (
                    "document",
                    " There was no time to search all of each. Narrow `path` or `glob`.".into(),
                ),
                Reason::Unreadable => ("unreadable path", String::new()),
            };
            let more = if *count > EXAMPLES as u64 {
                ", …"
            } else {
                ""
            };
            let (paths, examples) = (counted(*count, noun), examples.join(", "));
            add_note(
                result,
                &format!("Left out: {paths} ({examples}{more}).{advice}"),
            );
        }
    }
}

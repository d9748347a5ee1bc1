//! The goals in HEARTBEAT.md.

use anyhow::Result;
use jiff::SignedDuration;
use sha2::{Digest, Sha256};

use crate::config::UsageError;
use crate::config::unattended::Period;
use crate::tasks::markdown::{self, Line, is_heading};

const CADENCE: &str = "every:";

#[derive(Clone, Debug)]
pub struct Goal {
    /// The text is kept as the user wrote it.
    pub text: String,
    pub every: Option<SignedDuration>,
}

impl Goal {
    /// A goal's key stays the same if only its spacing, case, bullet or place in the file changes.
    pub fn key(&self) -> String {
        let text = bullet_text(&self.text).unwrap_or(&self.text);
        hex::encode(&Sha256::digest(markdown::words(text).join(" "))[..8])
    }

    fn ends_in_mid_sentence(&self) -> bool {
        let words = markdown::words(&self.text);
        let ends_in_cadence = words.iter().rev().take(3).any(|word| word == "every");
        !ends_in_cadence && !self.text.ends_with(['.', ')', '!', '?'])
    }
}

/// A goal is a list item or a paragraph, with what is indented or fenced under it.
pub fn parse(text: &str) -> Result<Vec<Goal>> {
    let lines = markdown::lines(text);
    // Each goal is kept with the indent of its first line and the cadence of its heading.
    let mut goals: Vec<(Goal, usize, Option<SignedDuration>)> = Vec::new();
    let (mut section_cadence, mut after_gap, mut in_goal) = (None, false, false);
    for (index, line) in lines.iter().enumerate().skip(front_matter_lines(&lines)) {
        let wrong = |why: String| UsageError(format!("HEARTBEAT.md, line {}: {why}", index + 1));
        let cadence = if line.is_code {
            None
        } else {
            cadence(&line.text).map_err(wrong)?
        };
        if is_heading(&lines, index) {
            (section_cadence, in_goal) = (cadence, false);
            continue;
        }
        let start = line.text.trim_start();
        let bullet = bullet_text(start).filter(|_| !line.is_code);
        let is_empty = markdown::words(bullet.unwrap_or(start)).is_empty();
        if is_empty && !(line.is_code && in_goal) {
            after_gap = true;
            continue;
        }
        let indent = line
            .text
            .replace('\t', "    ")
            .chars()
            .take_while(|c| c.is_whitespace())
            .count();
        let is_only_cadence = markdown::words(start)
            .first()
            .is_some_and(|word| word == "every")
            && cadence.is_some()
            && markdown::words(start).len() <= 3;
        let continued = goals.last_mut().filter(|(goal, own_indent, _)| {
            let is_open =
                goal.every.is_none() || (cadence.is_none() && goal.ends_in_mid_sentence());
            let wraps = bullet.is_none() && !after_gap && is_open;
            in_goal && (line.is_code || is_only_cadence || wraps || indent > own_indent + 1)
        });
        match continued {
            Some((goal, ..)) if goal.every.is_some() && cadence.is_some() => {
                return Err(wrong(
                    "this goal has a cadence already; make each goal a list item of its own"
                        .to_owned(),
                )
                .into());
            }
            Some((goal, ..)) => {
                goal.text.extend(["\n", &line.text]);
                goal.every = goal.every.or(cadence);
            }
            None => goals.push((
                Goal {
                    text: start.to_owned(),
                    every: cadence,
                },
                indent,
                section_cadence,
            )),
        }
        (after_gap, in_goal) = (false, true);
    }
    let is_ticked = |goal: &Goal| {
        bullet_text(&goal.text).is_some_and(|text| text.to_lowercase().starts_with("[x]"))
    };
    let goals = goals.into_iter().map(|(goal, _, section)| Goal {
        every: goal.every.or(section),
        ..goal
    });
    Ok(goals.filter(|goal| !is_ticked(goal)).collect())
}

fn front_matter_lines(lines: &[Line]) -> usize {
    let is_fence = |line: &Line| line.text == "---";
    let is_field = |line: &Line| {
        line.text
            .split(' ')
            .next()
            .is_some_and(|key| key.ends_with(':'))
    };
    match lines {
        [first, second, rest @ ..] if is_fence(first) && is_field(second) => {
            rest.iter().position(is_fence).map_or(0, |end| end + 3)
        }
        _ => 0,
    }
}

/// What follows the marker of a list item.
fn bullet_text(line: &str) -> Option<&str> {
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[char] = if after_digits.len() < line.len() {
        &['.', ')']
    } else {
        &['-', '*', '+', '•']
    };
    let rest = after_digits.strip_prefix(markers)?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim_start())
}

fn cadence(line: &str) -> Result<Option<SignedDuration>, String> {
    let lower = line
        .to_lowercase()
        .replace(['*', '`'], "")
        .replace("every :", CADENCE);
    let Some((_, rest)) = lower.split_once(CADENCE) else {
        // Without a colon, "every" may be prose, as in "(every file)". So it counts only before a
        // length.
        let inside = lower
            .split_once("(every ")
            .and_then(|(_, rest)| rest.split_once(')'));
        return Ok(inside.and_then(|(length, _)| Some(length.parse::<Period>().ok()?.0)));
    };
    let value = rest
        .split([')', ']', ',', ';', ':', '|'])
        .next()
        .unwrap_or(rest);
    let words: Vec<&str> = value.split_whitespace().take(4).collect();
    // The goal's own words may follow the length.
    let read = |count: usize| {
        words[..count]
            .join(" ")
            .trim_end_matches('.')
            .parse::<Period>()
    };
    let longest = (1..=words.len()).rev().find_map(|count| read(count).ok());
    longest
        .map_or_else(|| read(words.len()), Ok)
        .map(|period| Some(period.0))
}

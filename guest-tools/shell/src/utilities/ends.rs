//! `head` and `tail`.

use std::collections::VecDeque;
use std::io::{Seek, SeekFrom};

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};
use memchr::memchr_iter;

use super::{Context, Input, Source, Utility, failure, size, spell_out_count};

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Ends {
    #[arg(short = 'n', long, allow_hyphen_values = true, default_value = "10")]
    lines: String,
    #[arg(short = 'c', long, allow_hyphen_values = true)]
    bytes: Option<String>,
    #[arg(short, long, alias = "silent")]
    quiet: bool,
    #[arg(short, long)]
    verbose: bool,
    #[arg(short, long)]
    zero_terminated: bool,
    #[arg(default_value = "-")]
    files: Vec<String>,
}

/// What is counted.
#[derive(Clone, Copy)]
enum Unit {
    Byte,
    LineEndingIn(u8),
}

#[async_trait]
impl Utility for Ends {
    fn modernise(arguments: &mut Vec<String>) {
        spell_out_count(arguments, 'n');
        if let Some(first) = arguments
            .first_mut()
            .filter(|word| word.starts_with('+') && word.parse::<u64>().is_ok())
        {
            first.insert_str(0, "-n");
        }
    }

    async fn run(self, context: &Context<'_>) -> Result<i32> {
        let (unit, text) = match &self.bytes {
            Some(text) => (Unit::Byte, text),
            None => (
                Unit::LineEndingIn(if self.zero_terminated { 0 } else { b'\n' }),
                &self.lines,
            ),
        };
        let count = size(text.trim().trim_start_matches(['+', '-']))
            .map_err(|_| failure(format!("invalid number: '{text}'")))?;
        let (mut status, mut gap) = (0, "");
        for name in &self.files {
            let Some(input) = context.open_or_warn(name, &mut status).await? else {
                continue;
            };
            if self.verbose || (self.files.len() > 1 && !self.quiet) {
                let name = if name == "-" { "standard input" } else { name };
                context.print(format!("{gap}==> {name} <==\n")).await?;
                gap = "\n";
            }
            match (context.0.name, text.chars().next()) {
                ("head", Some('-')) => unit.cut_at_end(input, count, true, context).await?,
                ("head", _) => unit.cut_at_start(input, count, true, context).await?,
                (_, Some('+')) => {
                    unit.cut_at_start(input, count.saturating_sub(1), false, context)
                        .await?
                }
                _ => unit.cut_at_end(input, count, false, context).await?,
            }
        }
        Ok(status)
    }
}

impl Unit {
    /// Prints what lies before the first `count` units end, or what lies after.
    async fn cut_at_start(
        self,
        mut input: Input,
        mut count: u64,
        is_before: bool,
        context: &Context<'_>,
    ) -> Result<()> {
        while (count > 0 || !is_before)
            && let Some(chunk) = input.chunk().await?
        {
            let (before, after) = chunk.split_at(self.length(&chunk, count));
            count -= self.ends_in(before);
            context
                .print(if is_before { before } else { after })
                .await?;
        }
        Ok(())
    }

    /// Prints what lies before the last `count` units, or those units.
    async fn cut_at_end(
        self,
        mut input: Input,
        count: u64,
        is_before: bool,
        context: &Context<'_>,
    ) -> Result<()> {
        if let (Source::File(file), Self::Byte, false) = (&mut input.source, self, is_before) {
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(count),
            ))?;
        }
        let (mut held, mut units) = (VecDeque::<(Vec<u8>, u64)>::new(), 0);
        while let Some(chunk) = input.chunk().await? {
            let ends = self.ends_in(&chunk);
            units += ends;
            held.push_back((chunk, ends));
            while let Some((old, ends)) = held.pop_front_if(|(_, ends)| units - *ends > count) {
                units -= ends;
                context
                    .print(if is_before { &old[..] } else { &[] })
                    .await?;
            }
        }
        let held: Vec<u8> = held.into_iter().flat_map(|(chunk, _)| chunk).collect();
        let is_open =
            matches!((self, held.last()), (Self::LineEndingIn(end), Some(last)) if *last != end);
        let (before, after) =
            held.split_at(self.length(&held, (units + u64::from(is_open)).saturating_sub(count)));
        context.print(if is_before { before } else { after }).await
    }

    fn ends_in(self, bytes: &[u8]) -> u64 {
        match self {
            Self::Byte => bytes.len() as u64,
            Self::LineEndingIn(end) => memchr_iter(end, bytes).count() as u64,
        }
    }

    /// The bytes in the first `count` units, or all of them.
    fn length(self, bytes: &[u8], count: u64) -> usize {
        match (self, count.min(bytes.len() as u64) as usize) {
            (Self::Byte, count) | (_, count @ 0) => count,
            (Self::LineEndingIn(end), count) => memchr_iter(end, bytes)
                .nth(count - 1)
                .map_or(bytes.len(), |at| at + 1),
        }
    }
}

//! `cut`.

use std::ops::RangeInclusive;

use bashkit::clap::{self, ArgGroup, Parser};
use bashkit::{Result, async_trait};

use super::{Context, Utility, failure};

#[derive(Parser)]
#[command(args_override_self = true, group = ArgGroup::new("list").required(true))]
pub struct Cut {
    #[arg(short, long, group = "list", allow_hyphen_values = true, value_parser = list)]
    bytes: Option<List>,
    /// Whole characters, where GNU's takes bytes
    #[arg(short, long, group = "list", allow_hyphen_values = true, value_parser = list)]
    characters: Option<List>,
    #[arg(short, long, group = "list", allow_hyphen_values = true, value_parser = list)]
    fields: Option<List>,
    #[arg(short, long, allow_hyphen_values = true, default_value = "\t")]
    delimiter: String,
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["bytes", "characters"])]
    output_delimiter: Option<String>,
    #[arg(short = 's', long)]
    only_delimited: bool,
    #[arg(long)]
    complement: bool,
    #[arg(short, long)]
    zero_terminated: bool,
    #[arg(default_value = "-")]
    files: Vec<String>,
}

#[derive(Clone)]
struct List(Vec<RangeInclusive<usize>>);

fn list(text: &str) -> std::result::Result<List, &'static str> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let number = |text: &str, open_end| {
            if text.is_empty() {
                Some(open_end)
            } else {
                text.parse().ok()
            }
        };
        let range = Some(number(first, 1)?..=number(last, usize::MAX)?)
            .filter(|_| !first.is_empty() || !last.is_empty())?;
        (*range.start() > 0 && !range.is_empty()).then_some(range)
    };
    let ranges: Option<_> = text.split([',', ' ']).map(range).collect();
    ranges
        .map(List)
        .ok_or("write a list such as 1,3-5, counted from 1")
}

#[async_trait]
impl Utility for Cut {
    /// clap would drop the sign of `-d=`.
    fn modernise(arguments: &mut Vec<String>) {
        for word in arguments.iter_mut().filter(|word| *word == "-d=") {
            *word = "--delimiter==".into();
        }
    }

    async fn run(self, context: &Context<'_>) -> Result<i32> {
        let delimiter = match self.delimiter.as_bytes() {
            [] => &[0][..],
            _ if self.delimiter.chars().count() > 1 => {
                return Err(failure("the delimiter must be a single character"));
            }
            bytes => bytes,
        };
        let (end, mut status) = (if self.zero_terminated { 0 } else { b'\n' }, 0);
        for name in &self.files {
            let Some(mut input) = context.open_or_warn(name, &mut status).await? else {
                continue;
            };
            while let Some(lines) = input.lines(end).await? {
                let mut output = Vec::new();
                for line in lines
                    .strip_suffix(&[end])
                    .unwrap_or(&lines)
                    .split(|byte| *byte == end)
                {
                    if self.cut(line, delimiter, &mut output) {
                        output.push(end);
                    }
                }
                context.print(output).await?;
            }
        }
        Ok(status)
    }
}

impl Cut {
    /// Says whether the line is kept.
    fn cut(&self, line: &[u8], delimiter: &[u8], output: &mut Vec<u8>) -> bool {
        if let Some(list) = &self.bytes {
            self.pick(list, line.chunks(1), b"", output);
        } else if let Some(list) = &self.characters {
            let characters =
                line.chunk_by(|before, byte| !before.is_ascii() && byte & 0xC0 == 0x80);
            self.pick(list, characters, b"", output);
        } else if let Some(list) = &self.fields {
            let mut ends = memchr::memchr_iter(delimiter[0], line)
                .filter(|at| line[*at..].starts_with(delimiter))
                .peekable();
            if ends.peek().is_none() {
                output.extend(if self.only_delimited { &[] } else { line });
                return !self.only_delimited;
            }
            let mut start = 0;
            let field = |end| &line[std::mem::replace(&mut start, end + delimiter.len())..end];
            let between = self
                .output_delimiter
                .as_ref()
                .map_or(delimiter, String::as_bytes);
            self.pick(list, ends.chain([line.len()]).map(field), between, output);
        }
        true
    }

    fn pick<'a>(
        &self,
        list: &List,
        parts: impl Iterator<Item = &'a [u8]>,
        between: &[u8],
        output: &mut Vec<u8>,
    ) {
        let is_picked =
            |number: &usize| list.0.iter().any(|range| range.contains(number)) != self.complement;
        for (index, (part, _)) in parts
            .zip(1..)
            .filter(|(_, number)| is_picked(number))
            .enumerate()
        {
            output.extend_from_slice(if index == 0 { b"" } else { between });
            output.extend_from_slice(part);
        }
    }
}

//! `split`.

use std::fs::File;
use std::io::Write;

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};

use super::{Context, Source, Utility, about, failure, size, spell_out_count};

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Split {
    #[arg(short, long, group = "way", value_parser = above_zero, default_value = "1000")]
    lines: u64,
    #[arg(short, long, group = "way", value_parser = above_zero)]
    bytes: Option<u64>,
    /// N parts, or with l/N as many that end at line ends
    #[arg(short, long, group = "way")]
    number: Option<String>,
    #[arg(short = 'a', long)]
    suffix_length: Option<u32>,
    #[arg(short = 'd', long, num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    numeric_suffixes: Option<u64>,
    #[arg(long, default_value = "")]
    additional_suffix: String,
    #[arg(default_value = "-")]
    file: String,
    #[arg(default_value = "x")]
    prefix: String,
}

fn above_zero(text: &str) -> std::result::Result<u64, String> {
    Some(size(text)?)
        .filter(|count| *count > 0)
        .ok_or("it must be above 0".into())
}

#[async_trait]
impl Utility for Split {
    fn modernise(arguments: &mut Vec<String>) {
        spell_out_count(arguments, 'l');
        // clap would take what follows `-d` in one word for its value.
        if let Some(at) = arguments
            .iter()
            .position(|word| word.len() > 2 && word.starts_with("-d"))
        {
            arguments[at].remove(1);
            arguments.insert(at, "-d".into());
        }
    }

    async fn run(self, context: &Context<'_>) -> Result<i32> {
        let mut input = context.open(&self.file).await?;
        let keeps_lines = self
            .number
            .as_ref()
            .map_or(self.bytes.is_none(), |number| number.starts_with("l/"));
        let parts = self.number.as_ref().map(|number| {
            above_zero(number.trim_start_matches("l/"))
                .map_err(|_| failure("-n takes only N and l/N"))
        });
        let (parts, part_bytes) = match (parts.transpose()?, &input.source) {
            (None, _) => (None, self.bytes),
            (Some(parts), Source::File(file)) => {
                (Some(parts), Some((file.metadata()?.len() / parts).max(1)))
            }
            (Some(_), _) => return Err(failure("-n needs the name of a file, to know its size")),
        };

        let (mut made, mut position, mut lines, mut open) = (0, 0, 0, None);
        while let Some(chunk) = if keeps_lines {
            input.lines(b'\n').await?
        } else {
            input.chunk().await?
        } {
            let mut rest = &chunk[..];
            while !rest.is_empty() {
                let part = part_bytes.map_or(lines / self.lines, |bytes| position / bytes);
                let part = part.min(parts.unwrap_or(u64::MAX) - 1);
                while made <= part {
                    if let Some(mut done) =
                        open.replace(std::io::BufWriter::new(self.create(context, made)?))
                    {
                        done.flush()?;
                    }
                    made += 1;
                }
                let length = match part_bytes.filter(|_| !keeps_lines) {
                    Some(bytes) => (bytes - position % bytes).min(rest.len() as u64) as usize,
                    None => memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1),
                };
                open.iter_mut()
                    .try_for_each(|file| file.write_all(&rest[..length]))?;
                (rest, position, lines) = (&rest[length..], position + length as u64, lines + 1);
            }
        }
        open.iter_mut().try_for_each(Write::flush)?;
        (made..parts.unwrap_or(0)).try_for_each(|part| self.create(context, part).map(drop))?;
        Ok(0)
    }
}

impl Split {
    fn create(&self, context: &Context<'_>, part: u64) -> Result<File> {
        let (base, first) = if self.numeric_suffixes.is_some() {
            (10, b'0')
        } else {
            (26, b'a')
        };
        let (mut number, mut suffix) = (
            part.saturating_add(self.numeric_suffixes.unwrap_or(0)),
            String::new(),
        );
        for _ in 0..self.suffix_length.unwrap_or(2).min(20) {
            suffix.insert(0, char::from(first + (number % base) as u8));
            number /= base;
        }
        if number > 0 {
            return Err(failure("output file suffixes exhausted; give a larger -a"));
        }
        let name = format!("{}{suffix}{}", self.prefix, self.additional_suffix);
        if context.resolve(&name) == context.resolve(&self.file) {
            return Err(failure(format!("'{name}' would overwrite input; aborting")));
        }
        File::create(context.resolve(&name)).map_err(about(&name))
    }
}

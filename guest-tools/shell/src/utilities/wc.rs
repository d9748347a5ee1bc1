//! `wc`.

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};
use unicode_width::UnicodeWidthChar;

use super::{Context, Input, Source, Utility};

/// What GNU gives a column when it cannot know the input's size.
const WIDTH_FOR_A_PIPE: usize = 7;

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Wc {
    #[arg(short, long)]
    lines: bool,
    #[arg(short, long)]
    words: bool,
    #[arg(short = 'm', long)]
    chars: bool,
    #[arg(short = 'c', long)]
    bytes: bool,
    #[arg(short = 'L', long)]
    max_line_length: bool,
    files: Vec<String>,
}

/// In the order of the options.
type Counts = [u64; 5];

#[async_trait]
impl Utility for Wc {
    async fn run(mut self, context: &Context<'_>) -> Result<i32> {
        if !self.shown().contains(&true) {
            (self.lines, self.words, self.bytes) = (true, true, true);
        }
        let (mut rows, mut total, mut status, mut width) = (Vec::new(), Counts::default(), 0, 1);
        let stdin = self.files.is_empty().then_some("");
        for name in self.files.iter().map(String::as_str).chain(stdin) {
            let source = if self.files.is_empty() { "-" } else { name };
            let Some(input) = context.open_or_warn(source, &mut status).await? else {
                continue;
            };
            if !matches!(input.source, Source::File(_)) {
                width = WIDTH_FOR_A_PIPE;
            }
            let counts = self.count(input).await?;
            total = std::array::from_fn(|at| {
                if at == 4 {
                    total[at].max(counts[at])
                } else {
                    total[at] + counts[at]
                }
            });
            rows.push((counts, name));
        }
        let shown = |counts: Counts| {
            counts
                .into_iter()
                .zip(self.shown())
                .filter(|(_, is_shown)| *is_shown)
        };
        let is_one_number = self.files.len() <= 1 && shown(total).count() == 1;
        let width = if is_one_number {
            1
        } else {
            width.max(total[3].to_string().len())
        };
        rows.extend((self.files.len() > 1).then_some((total, "total")));
        for (counts, name) in rows {
            let mut cells: Vec<String> = shown(counts)
                .map(|(count, _)| format!("{count:width$}"))
                .collect();
            cells.extend((!name.is_empty()).then(|| name.into()));
            context.print(cells.join(" ") + "\n").await?;
        }
        Ok(status)
    }
}

impl Wc {
    fn shown(&self) -> [bool; 5] {
        [
            self.lines,
            self.words,
            self.chars,
            self.bytes,
            self.max_line_length,
        ]
    }

    async fn count(&self, mut input: Input) -> Result<Counts> {
        let [mut lines, mut words, mut chars, mut bytes, mut longest] = Counts::default();
        let needs_text = self.words || self.chars || self.max_line_length;
        while let Some(chunk) = if needs_text {
            input.lines(b'\n').await?
        } else {
            input.chunk().await?
        } {
            lines += memchr::memchr_iter(b'\n', &chunk).count() as u64;
            bytes += chunk.len() as u64;
            let (mut is_in_word, mut column) = (false, 0);
            for text in chunk.utf8_chunks().take_while(|_| needs_text) {
                for c in text.valid().chars() {
                    chars += 1;
                    words += u64::from(!is_in_word && !c.is_whitespace());
                    is_in_word = !c.is_whitespace();
                    column = match c {
                        _ if !self.max_line_length => continue,
                        '\n' | '\r' => 0,
                        '\t' => column / 8 * 8 + 8,
                        _ => column + c.width().unwrap_or(0) as u64,
                    };
                    longest = longest.max(column);
                }
            }
        }
        Ok([lines, words, chars, bytes, longest])
    }
}

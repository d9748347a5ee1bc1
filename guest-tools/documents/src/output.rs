//! Collects the wanted part of the text, and stops the parser once that is there.

use std::fmt::Display;

pub const ENCRYPTED: &str = "it is encrypted. Ask the user for a copy without a password";

/// Why a parser ended before the document did.
pub enum Stop {
    Enough,
    Failed(String),
}

pub type Result<T = ()> = std::result::Result<T, Stop>;

impl Stop {
    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn damaged(cause: impl Display) -> Self {
        Self::Failed(format!("it is damaged: {cause}"))
    }
}

pub struct Output {
    text: String,
    lines: u64,
    skipped_lines: u64,
    wanted_bytes: usize,
    needs_blank_line: bool,
}

impl Output {
    pub fn new(skipped_lines: u64, wanted_bytes: usize) -> Self {
        Self {
            text: String::new(),
            lines: 0,
            skipped_lines,
            wanted_bytes,
            needs_blank_line: false,
        }
    }

    /// Lines with a blank one on either side.
    pub fn block(&mut self, text: &str) -> Result {
        self.end_block();
        self.lines(text)?;
        self.end_block();
        Ok(())
    }

    pub fn end_block(&mut self) {
        self.needs_blank_line = self.lines > 0;
    }

    pub fn lines(&mut self, text: &str) -> Result {
        for line in text.trim_end().lines() {
            if std::mem::take(&mut self.needs_blank_line) {
                self.line("")?;
            }
            self.line(line)?;
        }
        Ok(())
    }

    fn line(&mut self, line: &str) -> Result {
        self.lines += 1;
        if self.lines > self.skipped_lines {
            self.text
                .extend(line.chars().filter(|c| *c == '\t' || !c.is_control()));
            self.text.push('\n');
        }
        if self.text.len() > self.wanted_bytes {
            Err(Stop::Enough)
        } else {
            Ok(())
        }
    }

    /// What could be read of a damaged document is still given.
    pub fn finish(mut self, ended: Result) -> std::result::Result<String, String> {
        match ended {
            Err(Stop::Failed(cause)) if self.lines == 0 => return Err(cause),
            Err(Stop::Failed(cause)) => {
                drop(self.block(&format!("[The rest cannot be read, since {cause}.]")))
            }
            Ok(()) if self.lines == 0 => drop(self.line("[The document has no text.]")),
            Ok(()) | Err(Stop::Enough) => {}
        }
        Ok(self.text)
    }
}

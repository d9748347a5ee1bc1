//! Commands that work on bytes and hold little of a file at once. bashkit's own read a whole file as
//! text, which loses the bytes that are not UTF-8 and cannot fit a large file.

pub mod bc;
pub mod cut;
pub mod ends;
pub mod expr;
pub mod rm;
pub mod split;
pub mod tee;
pub mod wc;

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::marker::PhantomData;
use std::path::PathBuf;

use bashkit::clap::Parser;
use bashkit::{
    Command, CommandContext, CommandInput, CommandStatus, Result, async_trait, normalize_path,
};

use crate::files::reason;
use crate::{bytes, slashes};

/// Stands for `<`, and is followed by the file.
pub const STDIN_OPTION: &str = "--stdin-is-file";
const CHUNK_BYTES: u64 = 64 << 10;
/// As if SIGPIPE had ended the command.
const READER_LEFT: i32 = 141;

/// A command's options. One that is not listed is refused.
#[async_trait]
pub trait Utility: Parser + Send + Sync {
    /// The exit status of an error.
    const FAILURE: i32 = 1;

    /// Rewrites the old forms of options, which clap does not take.
    fn modernise(_arguments: &mut Vec<String>) {}

    async fn run(self, context: &Context<'_>) -> Result<i32>;
}

pub struct Run<U>(PhantomData<U>);

pub fn command<U: Utility>() -> Run<U> {
    Run(PhantomData)
}

#[async_trait]
impl<U: Utility> Command for Run<U> {
    async fn execute(&self, context: CommandContext<'_>) -> Result<CommandStatus> {
        let context = Context(context);
        let mut arguments = context.0.args.to_vec();
        if let Some(at) = context.stdin_option() {
            arguments.drain(at..at + 2);
        }
        U::modernise(&mut arguments);
        arguments.insert(0, context.0.name.into());
        let ended = match U::try_parse_from(arguments) {
            Ok(utility) => utility.run(&context).await,
            Err(help) if !help.use_stderr() => context.print(help.to_string()).await.map(|()| 0),
            Err(wrong) => {
                let text = wrong.to_string();
                let cause = text
                    .split("\n\n")
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches("error: ");
                Err(failure(format!(
                    "{cause}. `{} --help` lists what is supported",
                    context.0.name
                )))
            }
        };
        Ok(CommandStatus::with_code(match ended {
            Ok(status) => status,
            Err(bashkit::Error::Io(error)) if error.kind() == ErrorKind::BrokenPipe => READER_LEFT,
            Err(error @ bashkit::Error::Io(_)) => {
                context.warn(reason(&error)).await.map(|()| U::FAILURE)?
            }
            Err(error) => return Err(error),
        }))
    }
}

pub fn failure(cause: impl ToString) -> bashkit::Error {
    io::Error::other(cause.to_string()).into()
}

/// For `map_err`: puts a file's name before an error.
pub fn about<E: Into<bashkit::Error>>(name: &str) -> impl Fn(E) -> bashkit::Error {
    move |error| failure(format!("{name}: {}", reason(&error.into())))
}

pub struct Context<'a>(pub CommandContext<'a>);

impl Context<'_> {
    pub fn resolve(&self, name: &str) -> PathBuf {
        normalize_path(&self.0.cwd.join(name))
    }

    pub async fn print(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.0.stdout.write_all(bytes.as_ref()).await
    }

    pub async fn warn(&self, problem: String) -> Result<()> {
        self.0
            .stderr
            .write_all(format!("{}: {problem}\n", self.0.name).as_bytes())
            .await
    }

    fn stdin_option(&self) -> Option<usize> {
        self.0
            .args
            .windows(2)
            .position(|pair| pair[0] == STDIN_OPTION)
    }

    /// `-` is stdin.
    pub async fn open(&self, name: &str) -> Result<Input> {
        let name = match self.stdin_option() {
            Some(at) if name == "-" || name == "/dev/stdin" => &self.0.args[at + 1],
            _ => name,
        };
        let path = self.resolve(name);
        let source = if name == "-" || name == "/dev/stdin" {
            Source::Stdin(self.0.stdin.clone())
        } else if path.starts_with("/dev") {
            Source::Held(Cursor::new(
                self.0.fs.read_file(&path).await.map_err(about(name))?,
            ))
        } else {
            slashes::names_a_folder(&path).map_err(about(name))?;
            let file = File::open(&path).map_err(about(name))?;
            if file.metadata()?.is_dir() {
                return Err(failure(format!("{name}: Is a directory")));
            }
            Source::File(file)
        };
        Ok(Input {
            source,
            path,
            rest: Vec::new(),
        })
    }

    /// Says why a file does not open and sets `status`, so that a command goes on to the next.
    pub async fn open_or_warn(&self, name: &str, status: &mut i32) -> Result<Option<Input>> {
        match self.open(name).await {
            Ok(input) => Ok(Some(input)),
            Err(error) => {
                *status = 1;
                self.warn(reason(&error)).await.map(|()| None)
            }
        }
    }
}

pub enum Source {
    File(File),
    Held(Cursor<Vec<u8>>),
    Stdin(CommandInput),
}

pub struct Input {
    pub source: Source,
    path: PathBuf,
    /// The start of a line that `lines` has not given yet.
    rest: Vec<u8>,
}

impl Input {
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let reader: &mut (dyn Read + Send) = match &mut self.source {
            Source::Stdin(stdin) => return stdin.read_chunk().await,
            Source::File(file) => file,
            Source::Held(bytes) => bytes,
        };
        let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
        reader.take(CHUNK_BYTES).read_to_end(&mut chunk)?;
        bytes::note_read(&self.path, &chunk);
        Ok((!chunk.is_empty()).then_some(chunk))
    }

    /// Some whole lines. Only the last of the input may lack its `end`.
    pub async fn lines(&mut self, end: u8) -> Result<Option<Vec<u8>>> {
        while let Some(mut chunk) = self.chunk().await? {
            let Some(last) = memchr::memrchr(end, &chunk) else {
                self.rest.append(&mut chunk);
                continue;
            };
            self.rest.extend(&chunk[..=last]);
            return Ok(Some(std::mem::replace(
                &mut self.rest,
                chunk.split_off(last + 1),
            )));
        }
        Ok(Some(std::mem::take(&mut self.rest)).filter(|last| !last.is_empty()))
    }

    pub async fn all(mut self) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            all.extend(chunk);
        }
        Ok(all)
    }
}

/// A count such as `10`, `2K` or `1MB`.
pub fn size(text: &str) -> std::result::Result<u64, String> {
    let (digits, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let scale = match unit.split_at_checked(1) {
        None if unit.is_empty() => Some(1),
        Some(("b", "")) => Some(512),
        Some((prefix, end @ ("" | "iB" | "B"))) => {
            let base: u64 = if end == "B" { 1000 } else { 1024 };
            "KMGT"
                .find(&prefix.to_uppercase())
                .map(|power| base.pow(power as u32 + 1))
        }
        _ => None,
    };
    let count = digits
        .parse::<u64>()
        .ok()
        .zip(scale)
        .and_then(|(count, scale)| count.checked_mul(scale));
    count.ok_or_else(|| "it is not a number".into())
}

/// Turns the old `-5` into `-OPTION 5`.
pub fn spell_out_count(arguments: &mut [String], option: char) {
    let is_count = |word: &str| {
        word.strip_prefix('-')
            .is_some_and(|digits| digits.parse::<u64>().is_ok())
    };
    for at in 0..arguments.len() {
        let is_value = at > 0 && ["-n", "-c", "--lines", "--bytes"].contains(&&*arguments[at - 1]);
        if is_count(&arguments[at]) && !is_value {
            arguments[at].insert(1, option);
        }
    }
}

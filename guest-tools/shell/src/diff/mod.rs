//! `diff`. bashkit's own has no folders and few options, and misses a lacking final newline.

mod format;

use std::collections::BTreeSet;
use std::path::PathBuf;

use bashkit::clap::{self, Parser};
use bashkit::{Builtin, BuiltinContext, ExecResult, async_trait, normalize_path};
use glob::Pattern;

use crate::files::reason;

#[derive(Parser)]
#[command(name = "diff", args_override_self = true)]
struct Options {
    #[arg(short, long)]
    unified: bool,
    /// Lines of context in a unified diff
    #[arg(short = 'U')]
    context: Option<usize>,
    #[arg(short, long)]
    recursive: bool,
    #[arg(short = 'q', long)]
    brief: bool,
    #[arg(short = 's', long)]
    report_identical_files: bool,
    #[arg(short = 'N', long)]
    new_file: bool,
    #[arg(short = 'a', long)]
    text: bool,
    #[arg(short, long)]
    ignore_case: bool,
    #[arg(short = 'w', long)]
    ignore_all_space: bool,
    #[arg(short = 'b', long)]
    ignore_space_change: bool,
    #[arg(short = 'B', long)]
    ignore_blank_lines: bool,
    #[arg(long)]
    strip_trailing_cr: bool,
    #[arg(short = 'x', long)]
    exclude: Vec<Pattern>,
    #[arg(short = 'L', long)]
    label: Vec<String>,
    old: String,
    new: String,
}

pub struct Diff;

#[async_trait]
impl Builtin for Diff {
    async fn execute(&self, context: BuiltinContext<'_>) -> bashkit::Result<ExecResult> {
        let arguments = context.args.iter().map(String::as_str);
        let options = match Options::try_parse_from(["diff"].into_iter().chain(arguments)) {
            Ok(options) => options,
            Err(usage) => return Ok(ExecResult::err(usage.to_string(), 2)),
        };
        let mut job = Job {
            options: &options,
            context: &context,
            output: Vec::new(),
            problems: String::new(),
            differs: false,
        };
        job.run().await;
        Ok(ExecResult {
            exit_code: if job.problems.is_empty() {
                job.differs.into()
            } else {
                2
            },
            stdout: job.output.into(),
            stderr: job.problems.into(),
            ..ExecResult::default()
        })
    }
}

struct Job<'a> {
    options: &'a Options,
    context: &'a BuiltinContext<'a>,
    output: Vec<u8>,
    problems: String,
    differs: bool,
}

impl Job<'_> {
    async fn run(&mut self) {
        let Options { old, new, .. } = self.options;
        let namesake = |folder, file: &str| inside(folder, file.rsplit('/').next().unwrap_or(file));
        match (self.is_folder(old).await, self.is_folder(new).await) {
            (true, true) => self.folders(old, new).await,
            (true, false) => self.files(&namesake(old, new), new, false).await,
            (false, true) => self.files(old, &namesake(new, old), false).await,
            (false, false) => self.files(old, new, false).await,
        }
    }

    async fn folders(&mut self, old: &str, new: &str) {
        let (in_old, in_new) = (self.names(old).await, self.names(new).await);
        for name in in_old.union(&in_new) {
            let is_in_both = in_old.contains(name) && in_new.contains(name);
            if !is_in_both && !self.options.new_file {
                let folder = if in_old.contains(name) { old } else { new };
                self.differs = true;
                self.say(format!("Only in {folder}: {name}"));
                continue;
            }
            let (old, new) = (inside(old, name), inside(new, name));
            if !self.is_folder(&old).await && !self.is_folder(&new).await {
                self.files(&old, &new, true).await;
            } else if self.options.recursive {
                Box::pin(self.folders(&old, &new)).await;
            } else {
                self.say(format!("Common subdirectories: {old} and {new}"));
            }
        }
    }

    async fn files(&mut self, old: &str, new: &str, is_in_folder: bool) {
        let (Some(before), Some(after)) = (self.read(old).await, self.read(new).await) else {
            return;
        };
        let options = self.options;
        let is_binary = !options.text && (before.contains(&0) || after.contains(&0));
        let hunks = match is_binary || before == after {
            true => Vec::new(),
            false => format::hunks(&before, &after, options),
        };
        if before == after || (hunks.is_empty() && !is_binary) {
            if options.report_identical_files {
                self.say(format!("Files {old} and {new} are identical"));
            }
            return;
        }
        self.differs = true;
        if options.brief || is_binary {
            let kind = if options.brief {
                "Files"
            } else {
                "Binary files"
            };
            return self.say(format!("{kind} {old} and {new} differ"));
        }
        if is_in_folder {
            let arguments = self.context.args.iter().map(String::as_str);
            let flags = arguments.filter(|word| *word != options.old && *word != options.new);
            self.say(format!(
                "diff {}",
                flags
                    .chain([old, new])
                    .map(quoted)
                    .collect::<Vec<_>>()
                    .join(" ")
            ));
        }
        if options.context_lines().is_some() {
            self.say(format!(
                "--- {}",
                options.label.first().map_or(old, String::as_str)
            ));
            self.say(format!(
                "+++ {}",
                options.label.get(1).map_or(new, String::as_str)
            ));
        }
        self.output.extend(hunks);
    }

    async fn read(&mut self, path: &str) -> Option<Vec<u8>> {
        if path == "-" {
            let input = self.context.stdin.map(|input| input.as_bytes().to_vec());
            return Some(input.unwrap_or_default());
        }
        let content = self.context.fs.read_file(&self.resolve(path)).await;
        self.or_report(path, content)
    }

    async fn names(&mut self, folder: &str) -> BTreeSet<String> {
        let entries = self.context.fs.read_dir(&self.resolve(folder)).await;
        let entries = self.or_report(folder, entries).unwrap_or_default();
        let excluded = &self.options.exclude;
        let names = entries.into_iter().map(|entry| entry.name);
        names
            .filter(|name| !excluded.iter().any(|pattern| pattern.matches(name)))
            .collect()
    }

    /// Under -N, what is absent is empty.
    fn or_report<T: Default>(&mut self, path: &str, result: bashkit::Result<T>) -> Option<T> {
        match result {
            Ok(found) => Some(found),
            Err(bashkit::Error::Io(error))
                if self.options.new_file && error.kind() == std::io::ErrorKind::NotFound =>
            {
                Some(T::default())
            }
            Err(error) => {
                self.problems += &format!("diff: {path}: {}\n", reason(&error));
                None
            }
        }
    }

    async fn is_folder(&self, path: &str) -> bool {
        let found = self.context.fs.stat(&self.resolve(path)).await;
        found.is_ok_and(|found| found.file_type.is_dir())
    }

    fn resolve(&self, path: &str) -> PathBuf {
        normalize_path(&self.context.cwd.join(path))
    }

    fn say(&mut self, line: String) {
        self.output.extend((line + "\n").bytes());
    }
}

impl Options {
    /// None in the normal format, which shows no context.
    fn context_lines(&self) -> Option<usize> {
        self.context.or(self.unified.then_some(3))
    }
}

fn inside(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

fn quoted(word: &str) -> String {
    match word.contains([' ', '*', '?', '[']) {
        true => format!("'{word}'"),
        false => word.to_owned(),
    }
}

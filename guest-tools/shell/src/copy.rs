//! `cp` and `mv`. bashkit's own ignore options that they do not know, so its `mv -n` overwrites.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bashkit::clap::{self, Parser};
use bashkit::{BashkitContext, ClapBuiltin, FileSystem, async_trait, normalize_path};

use crate::files::reason;

#[derive(Parser)]
#[command(name = "cp|mv", args_override_self = true)]
pub struct Options {
    #[arg(short, long, short_alias = 'R')]
    recursive: bool,
    #[arg(short, long)]
    archive: bool,
    #[arg(short, long)]
    preserve: bool,
    #[arg(short, long)]
    force: bool,
    /// Also -i, since nobody is there to say yes
    #[arg(short, long, short_alias = 'i')]
    no_clobber: bool,
    #[arg(short, long)]
    update: bool,
    #[arg(short, long)]
    backup: bool,
    #[arg(short, long)]
    verbose: bool,
    #[arg(short = 'L', long)]
    dereference: bool,
    #[arg(long)]
    parents: bool,
    #[arg(short, long)]
    target_directory: Option<String>,
    #[arg(short = 'T', long)]
    no_target_directory: bool,
    #[arg(required = true)]
    paths: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transfer {
    Copy,
    Move,
}

#[async_trait]
impl ClapBuiltin for Transfer {
    type Args = Options;

    async fn execute_clap(
        &self,
        options: Options,
        context: &mut BashkitContext<'_>,
    ) -> bashkit::Result<()> {
        let mut job = Job {
            transfer: *self,
            options: &options,
            files: context.fs(),
            folder: context.cwd().to_owned(),
            log: String::new(),
            problems: Vec::new(),
        };
        job.run().await;
        context.write_stdout(job.log);
        let name = if *self == Self::Copy { "cp" } else { "mv" };
        for problem in job.problems {
            context.write_stderr(format!("{name}: {problem}\n"));
            context.set_exit_code(1);
        }
        Ok(())
    }
}

struct Job<'a> {
    transfer: Transfer,
    options: &'a Options,
    files: Arc<dyn FileSystem>,
    folder: PathBuf,
    log: String,
    problems: Vec<String>,
}

impl Job<'_> {
    async fn run(&mut self) {
        let options = self.options;
        let (target, sources) = match (&options.target_directory, options.paths.split_last()) {
            (Some(target), _) => (target, options.paths.as_slice()),
            (None, Some((target, sources))) if !sources.is_empty() => (target, sources),
            _ => {
                return self
                    .problems
                    .push("missing destination file operand".into());
            }
        };
        let is_into = !options.no_target_directory && self.is_folder(target).await;
        let needs_folder = sources.len() > 1
            || options.target_directory.is_some()
            || (target.ends_with('/') && !self.is_folder(&sources[0]).await);
        if needs_folder && !is_into {
            return self
                .problems
                .push(format!("target '{target}' is not a directory"));
        }
        for source in sources {
            let source = source.as_str();
            let name = match source.trim_end_matches('/').rsplit('/').next() {
                _ if options.parents => source,
                Some("..") | None => ".",
                Some(name) => name,
            };
            let target = match is_into {
                true => format!("{}/{name}", target.trim_end_matches('/')),
                false => target.clone(),
            };
            self.attempt(source, &target, true).await;
        }
    }

    async fn attempt(&mut self, source: &str, target: &str, is_named: bool) {
        if let Err(problem) = Box::pin(self.transfer(source, target, is_named)).await {
            self.problems.push(problem);
        }
    }

    async fn transfer(&mut self, source: &str, target: &str, is_named: bool) -> Result<(), String> {
        let (options, files) = (self.options, self.files.clone());
        let (from, to) = (self.resolve(source), self.resolve(target));
        let is_copy = self.transfer == Transfer::Copy;
        let found = match is_copy && (is_named || options.dereference) {
            true => files.stat(&from).await,
            false => files.lstat(&from).await,
        }
        .map_err(|error| format!("cannot stat '{source}': {}", reason(&error)))?;
        let failed = |error| format!("'{source}' to '{target}': {}", reason(&error));
        if from == to {
            return Err(format!("'{source}' and '{target}' are the same file"));
        }
        if to.starts_with(&from) {
            return Err(format!("cannot put '{source}' into itself, '{target}'"));
        }
        let is_folder = found.file_type.is_dir();
        if is_folder && is_copy && !options.recursive && !options.archive {
            return Err(format!("-r not specified; omitting directory '{source}'"));
        }

        let existing = files.stat(&to).await.ok();
        if let Some(existing) = existing.as_ref().filter(|_| !(is_folder && is_copy)) {
            if options.no_clobber || (options.update && existing.modified >= found.modified) {
                return Ok(());
            }
            if options.backup {
                let backup = self.resolve(&format!("{target}~"));
                files.rename(&to, &backup).await.map_err(failed)?;
            }
        }
        if options.parents {
            let parent = to.parent().unwrap_or(Path::new("/"));
            files.mkdir(parent, true).await.map_err(failed)?;
        }
        if options.verbose {
            let verb = if is_copy { "" } else { "renamed " };
            self.log += &format!("{verb}'{source}' -> '{target}'\n");
        }

        if !is_copy {
            return files.rename(&from, &to).await.map_err(failed);
        }
        if found.file_type.is_symlink() {
            return files.symlink(&from, &to).await.map_err(failed);
        }
        if is_folder {
            if existing.is_none() {
                files.mkdir(&to, false).await.map_err(failed)?;
            }
            for entry in files.read_dir(&from).await.map_err(failed)? {
                let inside =
                    |folder: &str| format!("{}/{}", folder.trim_end_matches('/'), entry.name);
                self.attempt(&inside(source), &inside(target), false).await;
            }
            return Ok(());
        }
        let content = files.read_file(&from).await.map_err(failed)?;
        files.write_file(&to, &content).await.map_err(failed)?;
        if options.preserve || options.archive {
            files
                .set_modified_time(&to, found.modified)
                .await
                .map_err(failed)?;
        }
        Ok(())
    }

    fn resolve(&self, path: &str) -> PathBuf {
        normalize_path(&self.folder.join(path))
    }

    async fn is_folder(&self, path: &str) -> bool {
        let found = self.files.stat(&self.resolve(path)).await;
        found.is_ok_and(|found| found.file_type.is_dir())
    }
}

//! `rm`. bashkit's own hides every failure under `-f`, and empties the folder for `rm -r .`.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};

use super::{Context, Utility, failure};
use crate::files::words;
use crate::slashes::{has_slash, not_a_folder};

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Rm {
    #[arg(short, long, short_alias = 'R')]
    recursive: bool,
    #[arg(short, long)]
    force: bool,
    #[arg(short, long)]
    dir: bool,
    #[arg(short, long)]
    verbose: bool,
    #[arg(short, long, short_alias = 'I', hide = true)]
    interactive: bool,
    #[arg(required_unless_present = "force")]
    paths: Vec<String>,
}

#[derive(Default)]
struct Removals {
    log: String,
    problems: Vec<String>,
}

#[async_trait]
impl Utility for Rm {
    async fn run(self, context: &Context<'_>) -> Result<i32> {
        if self.interactive {
            return Err(failure(
                "-i is not supported, since nobody is there to say yes",
            ));
        }
        let mut done = Removals::default();
        for name in &self.paths {
            match name.trim_end_matches('/').rsplit('/').next() {
                _ if name.is_empty() && self.force => {}
                Some("" | "." | "..") => done.problems.push(format!("refusing to remove '{name}'")),
                _ => self.attempt(name, &context.resolve(name), &mut done),
            }
        }
        context.print(done.log).await?;
        let status = i32::from(!done.problems.is_empty());
        for problem in done.problems {
            context.warn(problem).await?;
        }
        Ok(status)
    }
}

impl Rm {
    fn attempt(&self, name: &str, path: &Path, done: &mut Removals) {
        let Err(error) = self.remove(name, path, done) else {
            return;
        };
        let is_absent = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        // A link that is named with a slash stays, so even -f must say so.
        if !(self.force && is_absent) || path.is_dir() {
            let problem = format!("cannot remove '{name}': {}", words(&error));
            done.problems.push(problem);
        }
    }

    fn remove(&self, name: &str, path: &Path, done: &mut Removals) -> io::Result<()> {
        let is_folder = fs::symlink_metadata(path)?.is_dir();
        match is_folder {
            false if has_slash(name) => return Err(not_a_folder()),
            false => fs::remove_file(path)?,
            true if self.recursive => {
                let problems = done.problems.len();
                for entry in fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()? {
                    let folder = name.trim_end_matches('/');
                    let inside = format!("{folder}/{}", entry.file_name().display());
                    self.attempt(&inside, &entry.path(), done);
                }
                if done.problems.len() > problems {
                    return Ok(());
                }
                fs::remove_dir(path)?;
            }
            true if self.dir => fs::remove_dir(path)?,
            true => return Err(io::Error::other("Is a directory")),
        }
        if self.verbose {
            let kind = if is_folder { "directory " } else { "" };
            done.log += &format!("removed {kind}'{name}'\n");
        }
        Ok(())
    }
}

//! `unzip`.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::Path;

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};
use zip::ZipArchive;

use super::{destination, matches, unpack};
use crate::files::reason;
use crate::utilities::{Context, Utility, about, failure};

/// An archive that unpacks into more than `SMALL_BYTES` may be at most `RATIO` times its size.
const SMALL_BYTES: u128 = 256 << 20;
const RATIO: u128 = 200;
const NOTHING_MATCHED: i32 = 11;

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Unzip {
    /// List
    #[arg(short)]
    list: bool,
    /// With -1, list only the names
    #[arg(short = 'Z', requires = "names_only")]
    info: bool,
    #[arg(short = '1')]
    names_only: bool,
    /// Test
    #[arg(short)]
    test: bool,
    /// Unpack to stdout
    #[arg(short)]
    pipe: bool,
    #[arg(short)]
    quiet: bool,
    /// Overwrite
    #[arg(short)]
    overwrite: bool,
    /// Never overwrite
    #[arg(short)]
    never_overwrite: bool,
    /// Make no folders
    #[arg(short)]
    junk_paths: bool,
    #[arg(short, default_value = ".")]
    directory: String,
    #[arg(short = 'x', num_args = 1..)]
    exclude: Vec<String>,
    archive: String,
    names: Vec<String>,
}

type Archive = ZipArchive<BufReader<File>>;

#[async_trait]
impl Utility for Unzip {
    const FAILURE: i32 = 9;

    async fn run(self, context: &Context<'_>) -> Result<i32> {
        let open = |name: &str| File::open(context.resolve(name));
        let file = open(&self.archive)
            .or_else(|_| open(&format!("{}.zip", self.archive)))
            .map_err(about(&self.archive))?;
        let packed_bytes = u128::from(file.metadata()?.len());
        let mut archive = ZipArchive::new(BufReader::new(file))
            .map_err(failure)
            .map_err(about(&self.archive))?;
        let is_listing = self.list || self.info;
        if !is_listing
            && archive
                .decompressed_size()
                .is_some_and(|size| size > SMALL_BYTES.max(packed_bytes * RATIO))
        {
            return Err(failure(format!(
                "{} looks like a zip bomb: it unpacks into more than {RATIO} times its size",
                self.archive
            )));
        }
        if !self.quiet && !self.pipe && !self.info {
            context
                .print(format!("Archive:  {}\n", self.archive))
                .await?;
        }
        let (mut wanted, mut unmatched, mut status) = (Vec::new(), self.names.clone(), 0);
        for (index, name) in archive.file_names().enumerate() {
            let name = name.map_err(failure)?.into_owned();
            let is_in =
                |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, &name));
            unmatched.retain(|pattern| !matches(pattern, &name));
            if (self.names.is_empty() || is_in(&self.names)) && !is_in(&self.exclude) {
                wanted.push((index, name));
            }
        }
        if is_listing {
            context.print(self.listing(&mut archive, &wanted)?).await?;
            wanted.clear();
        }
        for (index, name) in wanted {
            match self.take(
                &mut archive,
                index,
                &name,
                &context.resolve(&self.directory),
            ) {
                Ok(printed) => context.print(printed).await?,
                Err(error) => status = context.warn(reason(&error)).await.map(|()| 1)?,
            }
        }
        for pattern in unmatched {
            status = context
                .warn(format!("filename not matched: {pattern}"))
                .await
                .map(|()| NOTHING_MATCHED)?;
        }
        if self.test && status == 0 {
            context
                .print(format!(
                    "No errors detected in compressed data of {}.\n",
                    self.archive
                ))
                .await?;
        }
        Ok(status)
    }
}

impl Unzip {
    /// Tests, prints or unpacks one entry, and gives what is to be printed.
    fn take(
        &self,
        archive: &mut Archive,
        index: usize,
        name: &str,
        folder: &Path,
    ) -> Result<Vec<u8>> {
        let mut entry = archive
            .by_index(index)
            .map_err(failure)
            .map_err(about(name))?;
        let mut printed = Vec::new();
        if self.test || self.pipe {
            let sink: &mut dyn Write = if self.pipe {
                &mut printed
            } else {
                &mut io::sink()
            };
            io::copy(&mut entry, sink).map_err(about(name))?;
            return Ok(printed);
        }
        // Windows' own programs part names with backslashes.
        let name = name.replace('\\', "/");
        let kept = if self.junk_paths {
            name.rsplit('/').next().unwrap_or_default()
        } else {
            &name
        };
        let target = destination(folder, kept)?;
        let refuse = |cause| Err(failure(format!("{name}: {cause}")));
        if name.ends_with('/') {
            fs::create_dir_all(&target).map_err(about(&name))?;
        } else if entry.is_symlink() {
            return refuse("links cannot be made in this sandbox");
        } else if !self.overwrite && target.symlink_metadata().is_ok() {
            return if self.never_overwrite {
                Ok(printed)
            } else {
                refuse("it exists, and is not replaced without -o")
            };
        } else {
            unpack(&mut entry, &target).map_err(about(&name))?;
            if !self.quiet {
                writeln!(
                    printed,
                    "  inflating: {}",
                    Path::new(&self.directory)
                        .join(kept)
                        .display()
                        .to_string()
                        .trim_start_matches("./")
                )?;
            }
        }
        Ok(printed)
    }

    fn listing(&self, archive: &mut Archive, entries: &[(usize, String)]) -> Result<String> {
        if self.info {
            return Ok(entries
                .iter()
                .map(|(_, name)| format!("{name}\n"))
                .collect());
        }
        let (mut text, mut total) = (
            String::from(
                "  Length      Date    Time    Name\n---------  ---------- -----   ----\n",
            ),
            0_u64,
        );
        for (index, name) in entries {
            let entry = archive.by_index_raw(*index).map_err(failure)?;
            total = total.saturating_add(entry.size());
            text += &format!(
                "{:9}  {:.16}   {name}\n",
                entry.size(),
                entry.last_modified().unwrap_or_default().to_string()
            );
        }
        let (count, plural) = (entries.len(), if entries.len() == 1 { "" } else { "s" });
        Ok(text
            + &format!(
                "---------                     -------\n{total:9}                     {count} file{plural}\n"
            ))
    }
}

//! `zip`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, ErrorKind, Seek, Write};
use std::path::Path;

use bashkit::clap::{self, Parser};
use bashkit::{Result, async_trait};
use chrono::{Datelike, Timelike, Utc};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

use super::{matches, stored, walk};
use crate::files::usual_mode;
use crate::utilities::{Context, Utility, about, failure};

#[derive(Parser)]
#[command(args_override_self = true)]
pub struct Zip {
    #[arg(short, long)]
    recurse_paths: bool,
    #[arg(short, long)]
    quiet: bool,
    #[arg(short, long)]
    junk_paths: bool,
    #[arg(short = 'D', long)]
    no_dir_entries: bool,
    #[arg(short = '0', long)]
    store: bool,
    /// -1 to -9 and -X change nothing here
    #[arg(short = '9', short_aliases = ['1', '2', '3', '4', '5', '6', '7', '8', 'X'])]
    level: bool,
    #[arg(short = 'x', long, num_args = 1..)]
    exclude: Vec<String>,
    archive: String,
    #[arg(required = true)]
    names: Vec<String>,
}

#[async_trait]
impl Utility for Zip {
    const FAILURE: i32 = 12;

    /// An archive that exists is added to. It is replaced only once the new one is whole.
    async fn run(mut self, context: &Context<'_>) -> Result<i32> {
        if self.archive != "-" && Path::new(&self.archive).extension().is_none() {
            self.archive += ".zip";
        }
        let (mut writer, path) = (
            ZipWriter::new(Cursor::new(Vec::new())),
            context.resolve(&self.archive),
        );
        let added = self.add_files(&mut writer, context.0.cwd, &path)?;
        match File::open(&path) {
            Ok(old) => keep_others(&mut writer, old, &added)
                .map_err(failure)
                .map_err(about(&self.archive))?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(about(&self.archive)(error)),
        }
        let bytes = writer.finish().map_err(failure)?.into_inner();
        if self.archive == "-" {
            return context.print(bytes).await.map(|()| 0);
        }
        fs::write(path, bytes).map_err(about(&self.archive))?;
        for name in added.iter().filter(|_| !self.quiet) {
            context.print(format!("  adding: {name}\n")).await?;
        }
        Ok(0)
    }
}

impl Zip {
    fn add_files(
        &self,
        writer: &mut ZipWriter<impl Write + Seek>,
        folder: &Path,
        archive: &Path,
    ) -> Result<BTreeSet<String>> {
        let (mut names, mut added) = (Vec::new(), BTreeSet::new());
        for name in &self.names {
            walk(
                folder,
                name,
                &|found| found != name && !self.recurse_paths,
                &mut names,
            )?;
        }
        let mut seen = BTreeSet::new();
        for name in names {
            let path = bashkit::normalize_path(&folder.join(&name));
            let found = fs::metadata(&path).map_err(about(&name))?;
            let mut entry = stored(&name)
                .trim_start_matches("./")
                .trim_end_matches('/')
                .to_owned();
            let is_unwanted = entry.is_empty()
                || entry == "."
                || (found.is_dir() && (self.junk_paths || self.no_dir_entries));
            entry += if found.is_dir() { "/" } else { "" };
            let is_excluded = self
                .exclude
                .iter()
                .any(|pattern| matches(pattern.trim_start_matches("./"), &entry));
            if is_unwanted || is_excluded || path == archive || !seen.insert(path.clone()) {
                continue;
            }
            if found.is_dir() && path.is_symlink() {
                return Err(failure(format!(
                    "{name}: a link to a folder is not followed; leave it out with -x '{entry}'"
                )));
            }
            if self.junk_paths {
                entry = entry.rsplit('/').next().unwrap_or_default().into();
            }
            self.add(writer, &entry, &path, &found)
                .map_err(about(&name))?;
            added.insert(entry);
        }
        if added.is_empty() {
            Err(failure("Nothing to do!"))
        } else {
            Ok(added)
        }
    }

    fn add(
        &self,
        writer: &mut ZipWriter<impl Write + Seek>,
        entry: &str,
        path: &Path,
        found: &fs::Metadata,
    ) -> io::Result<()> {
        let time = chrono::DateTime::<Utc>::from(found.modified()?);
        let [month, day, hour, minute, second] = [
            time.month(),
            time.day(),
            time.hour(),
            time.minute(),
            time.second(),
        ]
        .map(|part| part as u8);
        let time =
            DateTime::from_date_and_time(time.year() as u16, month, day, hour, minute, second);
        let method = if self.store {
            CompressionMethod::Stored
        } else {
            CompressionMethod::Deflated
        };
        let options = SimpleFileOptions::default()
            .compression_method(method)
            .unix_permissions(usual_mode(path, found))
            .last_modified_time(time.unwrap_or_default());
        if found.is_dir() {
            return Ok(writer.add_directory(entry, options)?);
        }
        writer.start_file(entry, options)?;
        io::copy(
            &mut BufReader::with_capacity(256 << 10, File::open(path)?),
            writer,
        )
        .map(drop)
    }
}

fn keep_others(
    writer: &mut ZipWriter<impl Write + Seek>,
    old: File,
    added: &BTreeSet<String>,
) -> zip::result::ZipResult<()> {
    let mut old = ZipArchive::new(BufReader::new(old))?;
    for index in 0..old.len() {
        let entry = old.by_index_raw(index)?;
        if !added.contains(&*entry.name()?) {
            writer.raw_copy_file(entry)?;
        }
    }
    Ok(())
}

//! `tar`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use bashkit::clap::{self, ArgGroup, Parser};
use bashkit::{Result, async_trait};
use tar::{Archive, Builder, Entry, EntryType, Header};

use super::{destination, matches, stored, unpack, walk};
use crate::files::{reason, set_modified, usual_mode};
use crate::utilities::{Context, Source, Utility, about, failure};

#[derive(Parser)]
#[command(args_override_self = true, disable_help_flag = true, group = ArgGroup::new("mode").required(true))]
pub struct Tar {
    #[arg(short, long, group = "mode")]
    create: bool,
    #[arg(short = 'x', long, group = "mode")]
    extract: bool,
    #[arg(short = 't', long, group = "mode")]
    list: bool,
    #[arg(short, long, allow_hyphen_values = true, default_value = "-")]
    file: String,
    #[arg(short = 'z', long)]
    gzip: bool,
    #[arg(short = 'j', long)]
    bzip2: bool,
    #[arg(short, long)]
    auto_compress: bool,
    #[arg(short, long)]
    verbose: bool,
    /// Only once, and for every name
    #[arg(short = 'C', long)]
    directory: Vec<String>,
    #[arg(short = 'T', long, allow_hyphen_values = true)]
    files_from: Option<String>,
    #[arg(short = 'O', long)]
    to_stdout: bool,
    #[arg(long)]
    exclude: Vec<String>,
    #[arg(long, default_value = "0")]
    strip_components: usize,
    /// These change nothing here
    #[arg(short = 'p', long, aliases = ["no-same-owner", "no-same-permissions", "wildcards"])]
    preserve_permissions: bool,
    #[arg(long, action = clap::ArgAction::Help)]
    help: Option<bool>,
    names: Vec<String>,
}

/// What a run prints, and what went wrong with single entries.
#[derive(Default)]
struct Report {
    printed: Vec<u8>,
    problems: Vec<String>,
}

#[async_trait]
impl Utility for Tar {
    const FAILURE: i32 = 2;

    /// In `tar xfC a.tar out`, each letter that takes a value takes the next word.
    fn modernise(arguments: &mut Vec<String>) {
        if arguments
            .first()
            .is_some_and(|first| !first.starts_with('-'))
        {
            let mut words = std::mem::take(arguments).into_iter();
            for letter in words.next().unwrap_or_default().chars() {
                arguments.push(format!("-{letter}"));
                arguments.extend("fCT".contains(letter).then(|| words.next()).flatten());
            }
            arguments.extend(words);
        }
    }

    async fn run(mut self, context: &Context<'_>) -> Result<i32> {
        let folder = match &self.directory[..] {
            [] => context.resolve("."),
            [name] => fs::read_dir(context.resolve(name))
                .map(|_| context.resolve(name))
                .map_err(about(name))?,
            _ => return Err(failure("-C can be given only once")),
        };
        if let Some(list) = &self.files_from {
            let list = context.open(list).await?.all().await?;
            self.names.extend(
                String::from_utf8_lossy(&list)
                    .lines()
                    .filter(|line| !line.is_empty())
                    .map(String::from),
            );
        }
        let mut report = Report::default();
        let ended = if self.create {
            self.pack(&folder, &context.resolve(&self.file), &mut report)
        } else {
            let input = context.open(&self.file).await?;
            match &input.source {
                Source::File(file) => self.read(BufReader::new(file), &folder, &mut report),
                _ => self.read(Cursor::new(input.all().await?), &folder, &mut report),
            }
        };
        context.print(report.printed).await?;
        for problem in &report.problems {
            context.warn(problem.clone()).await?;
        }
        ended.map(|()| {
            if report.problems.is_empty() {
                0
            } else {
                Self::FAILURE
            }
        })
    }
}

impl Tar {
    /// A pattern matches any run of whole names in the path.
    fn is_excluded(&self, name: &str) -> bool {
        let parts: Vec<&str> = name.trim_end_matches('/').split('/').collect();
        let runs = || {
            (1..=parts.len())
                .flat_map(|length| parts.windows(length))
                .map(|run| run.join("/"))
        };
        self.exclude
            .iter()
            .any(|pattern| runs().any(|run| matches(pattern, &run)))
    }

    fn pack(&self, folder: &Path, archive: &Path, report: &mut Report) -> Result<()> {
        if self.names.is_empty() {
            return Err(failure("refusing to create an empty archive"));
        }
        let mut names = Vec::new();
        for name in &self.names {
            walk(folder, name, &|name| self.is_excluded(name), &mut names)?;
        }
        names.retain(|name| bashkit::normalize_path(&folder.join(name)) != archive);
        let ends_in =
            |ends: [&str; 2]| self.auto_compress && ends.iter().any(|end| self.file.ends_with(end));
        if ends_in([".xz", ".zst"]) {
            return Err(failure("only gzip and bzip2 are supported"));
        }
        let mut sink: Box<dyn Write> = if self.file == "-" {
            Box::new(&mut report.printed)
        } else {
            let listed = names.iter().filter(|_| self.verbose);
            listed.for_each(|name| {
                drop(writeln!(
                    report.printed,
                    "{name}{}",
                    slash(&folder.join(name), name)
                ))
            });
            Box::new(BufWriter::with_capacity(
                256 << 10,
                File::create(archive).map_err(about(&self.file))?,
            ))
        };
        if self.gzip || ends_in([".gz", ".tgz"]) {
            append_all(
                flate2::write::GzEncoder::new(&mut sink, Default::default()),
                folder,
                &names,
            )?
            .finish()?;
        } else if self.bzip2 || ends_in([".bz2", ".tbz2"]) {
            append_all(
                bzip2::write::BzEncoder::new(&mut sink, Default::default()),
                folder,
                &names,
            )?
            .finish()?;
        } else {
            append_all(&mut sink, folder, &names)?;
        }
        Ok(sink.flush()?)
    }

    fn read(&self, mut packed: impl BufRead, folder: &Path, report: &mut Report) -> Result<()> {
        let plain: Box<dyn Read> = match packed.fill_buf()? {
            [0x1F, 0x8B, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
                Box::new(bzip2::bufread::MultiBzDecoder::new(packed))
            }
            [0xFD, b'7', ..] | [0x28, 0xB5, ..] => {
                return Err(failure("only gzip and bzip2 are supported"));
            }
            _ => Box::new(packed),
        };
        let (mut archive, mut unmatched) = (Archive::new(plain), self.names.clone());
        for entry in archive.entries()? {
            let mut entry = entry.map_err(about(&self.file))?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let asks_for =
                |wanted: &String| matches(wanted, &name) || Path::new(&name).starts_with(wanted);
            unmatched.retain(|wanted| !asks_for(wanted));
            let is_wanted = self.names.is_empty() || self.names.iter().any(asks_for);
            if !is_wanted
                || self.is_excluded(&name)
                || entry.header().entry_type().is_pax_global_extensions()
            {
                continue;
            }
            if self.list && self.verbose {
                write!(report.printed, "{} ", details(&entry)?)?;
            }
            if self.list || (self.verbose && !self.to_stdout) {
                writeln!(report.printed, "{name}")?;
            }
            if self.extract && self.to_stdout {
                io::copy(&mut entry, &mut report.printed)?;
            } else if self.extract
                && let Err(error) = self.extract(&mut entry, &name, folder)
            {
                report.problems.push(format!(
                    "{name}: {}",
                    reason(&error).trim_start_matches(&format!("{name}: "))
                ));
            }
        }
        report.problems.extend(
            unmatched
                .iter()
                .map(|name| format!("{name}: Not found in archive")),
        );
        // The checksum of a compressed archive is at its very end.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(about(&self.file))?;
        Ok(())
    }

    fn extract(&self, entry: &mut Entry<impl Read>, name: &str, folder: &Path) -> Result<()> {
        let place = |name: &str| {
            let kept: Vec<&str> = name
                .split('/')
                .filter(|part| !part.is_empty())
                .skip(self.strip_components)
                .collect();
            (!kept.is_empty())
                .then(|| destination(folder, &kept.join("/")))
                .transpose()
        };
        let Some(target) = place(name)? else {
            return Ok(());
        };
        if str::from_utf8(&entry.path_bytes()).is_err() {
            return Err(failure("the name is not UTF-8"));
        }
        match entry.header().entry_type() {
            EntryType::Directory => return Ok(fs::create_dir_all(target)?),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                if unpack(entry, &target)? < entry.size() {
                    return Err(failure("the archive ends before this file does"));
                }
            }
            EntryType::Link => {
                let first = place(&String::from_utf8_lossy(
                    &entry.link_name_bytes().unwrap_or_default(),
                ))?;
                unpack(&mut &fs::read(first.unwrap_or_default())?[..], &target)?;
            }
            _ => return Err(failure("links and devices cannot be made in this sandbox")),
        }
        let modified = UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
        Ok(set_modified(&target, modified.unwrap_or(UNIX_EPOCH))?)
    }
}

fn slash(path: &Path, name: &str) -> &'static str {
    if !name.ends_with('/') && fs::symlink_metadata(path).is_ok_and(|found| found.is_dir()) {
        "/"
    } else {
        ""
    }
}

fn append_all<W: Write>(sink: W, folder: &Path, names: &[String]) -> Result<W> {
    let mut builder = Builder::new(sink);
    for name in names {
        append(&mut builder, &folder.join(name), name).map_err(about(name))?;
    }
    Ok(builder.into_inner()?)
}

fn append(builder: &mut Builder<impl Write>, path: &Path, name: &str) -> io::Result<()> {
    let (found, mut header) = (fs::symlink_metadata(path)?, Header::new_gnu());
    let name = format!(
        "{}{}",
        Some(stored(name))
            .filter(|name| !name.is_empty())
            .unwrap_or("."),
        slash(path, name)
    );
    header.set_mode(usual_mode(path, &found));
    header.set_mtime(
        found
            .modified()?
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs(),
    );
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(if found.is_file() { found.len() } else { 0 });
    if found.is_symlink() {
        header.set_entry_type(EntryType::Symlink);
        builder.append_link(&mut header, name, fs::read_link(path)?)
    } else if found.is_dir() {
        header.set_entry_type(EntryType::Directory);
        builder.append_data(&mut header, name, io::empty())
    } else {
        header.set_entry_type(EntryType::Regular);
        builder.append_data(
            &mut header,
            name,
            BufReader::with_capacity(256 << 10, File::open(path)?),
        )
    }
}

/// The columns of `tar -tv` before the name.
fn details(entry: &Entry<impl Read>) -> io::Result<String> {
    let header = entry.header();
    let kind = match header.entry_type() {
        EntryType::Directory => 'd',
        EntryType::Symlink => 'l',
        _ => '-',
    };
    let mode = header.mode()?;
    let rights: String = "rwxrwxrwx"
        .chars()
        .zip((0..9).rev())
        .map(|(c, bit)| if mode >> bit & 1 == 1 { c } else { '-' })
        .collect();
    let time = chrono::DateTime::from_timestamp_secs(header.mtime()? as i64).unwrap_or_default();
    let (user, group) = (header.uid().unwrap_or(0), header.gid().unwrap_or(0));
    Ok(format!(
        "{kind}{rights} {user}/{group} {:15} {}",
        entry.size(),
        time.format("%F %R")
    ))
}

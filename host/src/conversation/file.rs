//! One conversation's file. It is only appended to, by the process that holds its lock.
//!
//! Nothing here syncs: a line that `write` has taken survives `kill -9`, and a power cut can only
//! lose the last lines, together with the marks that they brought.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde::Deserialize;

use super::latest::LatestNote;
use super::record::{Header, Kind, Record, VERSION};
use super::store::Salvaged;
use super::{Transcript, store};
use crate::config::{Home, UsageError};
use crate::message::Part;

const TITLE_CHARS: usize = 100;

pub struct Writer {
    path: PathBuf,
    header: Header,
    /// The first record creates the file, so that an empty conversation leaves nothing behind.
    file: Option<File>,
    /// The bytes of the whole lines in the file.
    length: u64,
    /// Notes from before the first turn wait here, since notes alone are not worth a file.
    held: String,
    latest: LatestNote,
}

impl Writer {
    pub fn create(home: &Home, workspace: &Path, kind: Kind) -> Self {
        let id = hex::encode(rand::random::<[u8; 6]>());
        Self {
            path: store::path(home, workspace, &id),
            header: Header {
                version: VERSION,
                id,
                kind,
                workspace: workspace.to_string_lossy().into_owned().into(),
                created: Timestamp::now(),
                title: String::new(),
            },
            file: None,
            length: 0,
            held: String::new(),
            latest: LatestNote::default(),
        }
    }

    pub fn open(path: &Path) -> Result<(Self, Transcript)> {
        let file = File::options().read(true).append(true).open(path);
        let file = file.with_context(|| format!("cannot open {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(UsageError(format!(
                "conversation {} is open in another hotcell process; end that one first",
                store::id_of(path)
            ))),
            locked => locked.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        let (transcript, length) = read_records(path, &file)?;
        if file.metadata()?.len() > length {
            file.set_len(length)?;
        }
        let writer = Self {
            path: path.to_owned(),
            header: transcript.header.clone(),
            file: Some(file),
            length,
            held: String::new(),
            latest: LatestNote::default(),
        };
        Ok((writer, transcript))
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn append(&mut self, record: &Record) -> Result<()> {
        self.write(record)
            .with_context(|| format!("cannot save the conversation in {}", self.path.display()))
    }

    fn write(&mut self, record: &Record) -> Result<()> {
        let line = serde_json::to_string(record)? + "\n";
        let mut lines = String::new();
        if self.length == 0 {
            if matches!(record, Record::Note { .. }) {
                self.held += &line;
                return Ok(());
            }
            self.header.title = title(record);
            lines = serde_json::to_string(&self.header)? + "\n" + &self.held;
        }
        lines += &line;
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(create_locked(&self.path)?),
        };
        if let Some(folder) = self
            .path
            .parent()
            .filter(|_| self.header.kind.is_attended())
        {
            self.latest.write(folder, &self.header.id);
        }
        if let Err(error) = file.write_all(lines.as_bytes()) {
            // Half a line would spoil the next one too.
            file.set_len(self.length)?;
            return Err(error.into());
        }
        self.length += lines.len() as u64;
        Ok(())
    }
}

fn create_locked(path: &Path) -> Result<File> {
    let folder = path.parent().context("it has no folder")?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let mut options = File::options();
    let file = options
        .append(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    file.lock()?;
    Ok(file)
}

fn title(first: &Record) -> String {
    let text = match first {
        Record::Turn { parts, .. } => {
            let typed = parts.iter().find(|part| matches!(part, Part::Typed(_)));
            match typed.or(parts.first()) {
                Some(Part::Data(data)) => data.tool(),
                Some(Part::Typed(text) | Part::Pasted(text) | Part::Host(text)) => text,
                None => "",
            }
        }
        Record::Call(call) => &call.tool,
        _ => "",
    };
    let line = text.trim_start().lines().next().unwrap_or_default();
    line.chars().take(TITLE_CHARS).collect()
}

/// Takes no lock, so it also reads a conversation that is going on.
pub fn read(path: &Path) -> Result<Transcript> {
    Ok(read_records(path, &open_to_read(path)?)?.0)
}

/// For showing only: a line that is left out may have held marks, so nothing may go on from this.
pub fn salvage(path: &Path) -> Salvaged {
    let mut salvaged = Salvaged::default();
    let read = |salvaged: &mut Salvaged| {
        let (mut reader, mut line) = (BufReader::new(open_to_read(path)?), Vec::new());
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line)?;
            let parsed = match number {
                1 if !line.is_empty() => {
                    parse_header(path, &line).map(|it| salvaged.header = Some(it))
                }
                _ if !line.ends_with(b"\n") => break,
                _ => parse(path, number, &line).map(|record| {
                    if let Record::Call(call) = record {
                        salvaged.calls.push(call);
                    }
                }),
            };
            salvaged
                .damage
                .extend(parsed.err().map(|error| error.to_string()));
        }
        anyhow::Ok(())
    };
    if let Err(error) = read(&mut salvaged) {
        salvaged.damage.push(format!("{error:#}"));
    }
    salvaged
}

pub fn read_header(path: &Path) -> Result<Header> {
    let mut line = Vec::new();
    BufReader::new(open_to_read(path)?).read_until(b'\n', &mut line)?;
    parse_header(path, &line)
}

fn open_to_read(path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Also returns the length of the whole lines. A last line without a line end was cut off by a
/// kill.
fn read_records(path: &Path, file: &File) -> Result<(Transcript, u64)> {
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    let mut length = reader.read_until(b'\n', &mut line)?;
    let header = parse_header(path, &line)?;
    let mut records = Vec::new();
    loop {
        line.clear();
        reader.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok((Transcript { header, records }, length as u64));
        }
        length += line.len();
        records.push(parse(path, records.len() + 2, &line)?);
    }
}

fn parse_header(path: &Path, line: &[u8]) -> Result<Header> {
    #[derive(Deserialize)]
    struct HeaderVersion {
        version: u32,
    }
    if !line.ends_with(b"\n") {
        bail!(UsageError(format!("{} has no header", path.display())));
    }
    let HeaderVersion { version } = parse(path, 1, line)?;
    if version > VERSION {
        bail!(UsageError(format!(
            "{} is a conversation of version {version}, and this hotcell reads up to version \
             {VERSION}; upgrade hotcell",
            path.display()
        )));
    }
    parse(path, 1, line)
}

fn parse<'a, T: Deserialize<'a>>(path: &Path, number: usize, line: &'a [u8]) -> Result<T> {
    serde_json::from_slice(line).map_err(|error| {
        UsageError(format!(
            "line {number} of {} is damaged: {error}",
            path.display()
        ))
        .into()
    })
}

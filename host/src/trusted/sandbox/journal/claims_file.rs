//! The file in which calls tell each other what they change: one for all workspaces, since those
//! can overlap. It is only appended to, so one read shows a call all that is new.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::log::whole_lines;
use super::{create_private_folder, lock_file};
use crate::trusted::sync::lock;

const FILE_NAME: &str = "claims";
/// Each append ends with a line of this length: the offset of the oldest claim that still counts.
const FOOTER_BYTES: u64 = 21;
const EMPTIED_ABOVE: u64 = 256 << 10;

/// The last call's handle, unlocked. Opening the file costs a small read more than using it does.
static IDLE: Mutex<Option<(Arc<File>, Identity)>> = Mutex::new(None);

type Identity = (u64, u64);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// No later call may change this path.
    Hold(PathBuf),
    /// The call is about to change this file.
    Content(PathBuf),
    /// The call is about to make, move or remove this name.
    Name(PathBuf),
    /// Another call has found its journal gone, and does not know how it ended.
    End,
    Kept,
    RolledBack,
}

pub struct ClaimsFile {
    path: PathBuf,
    /// Its shared lock keeps the file from being emptied.
    file: Arc<File>,
    identity: Identity,
    read_to: u64,
}

impl ClaimsFile {
    pub fn exists_in(data: &Path) -> bool {
        data.join(FILE_NAME).exists()
    }

    pub fn open(data: &Path) -> io::Result<Self> {
        let path = data.join(FILE_NAME);
        let (file, found) = Self::reuse(&path).map_or_else(|| Self::open_anew(&path), Ok)?;
        let (length, mut footer) = (found.len(), [0; FOOTER_BYTES as usize]);
        file.read_at(&mut footer, length.saturating_sub(FOOTER_BYTES))?;
        // Without a sound footer, the start of the file is always right.
        let oldest = str::from_utf8(&footer).ok();
        let oldest = oldest.and_then(|text| text.strip_suffix('\n')?.parse().ok());
        Ok(Self {
            path,
            file,
            identity: (found.dev(), found.ino()),
            read_to: oldest.filter(|oldest| *oldest <= length).unwrap_or(0),
        })
    }

    fn reuse(path: &Path) -> Option<(Arc<File>, Metadata)> {
        let (file, identity) = lock(&IDLE).take()?;
        let found = file.lock_shared().and_then(|()| path.metadata()).ok()?;
        ((found.dev(), found.ino()) == identity).then_some((file, found))
    }

    fn open_anew(path: &Path) -> io::Result<(Arc<File>, Metadata)> {
        let mut options = File::options();
        options.read(true).append(true).create(true).mode(0o600);
        let file = options.open(path).or_else(|_| {
            create_private_folder(path.parent().unwrap_or(path))?;
            options.open(path)
        })?;
        let found = file.lock_shared().and_then(|()| file.metadata())?;
        Ok((Arc::new(file), found))
    }

    /// The new claims, each with its offset and the folder of its call's journal.
    pub fn read_on(&mut self) -> io::Result<Vec<(u64, PathBuf, Claim)>> {
        let (mut bytes, mut chunk) = (Vec::new(), [0; 1024]);
        while let count @ 1.. =
            (self.file).read_at(&mut chunk, self.read_to + bytes.len() as u64)?
        {
            bytes.extend_from_slice(&chunk[..count]);
            if count < chunk.len() {
                break;
            }
        }
        let mut claims = Vec::new();
        for line in whole_lines(&bytes) {
            if let Ok((call, claim)) = serde_json::from_slice(line) {
                claims.push((self.read_to, call, claim));
            }
            self.read_to += line.len() as u64;
        }
        Ok(claims)
    }

    /// Hold it from the last `read_on` until after `append`.
    pub fn lock(&self) -> io::Result<File> {
        lock_file(&self.path.with_extension("lock"))
    }

    /// `oldest` is the offset of the first claim of any call that is open before this one is added.
    pub fn append(&self, call: &Path, claim: &Claim, oldest: Option<u64>) -> io::Result<()> {
        // The first newline ends what a kill or a full disk left of a line.
        let line = format!("\n{}\n", serde_json::to_string(&(call, claim))?);
        let oldest = oldest.unwrap_or(match claim {
            Claim::End | Claim::Kept | Claim::RolledBack => {
                self.read_to + line.len() as u64 + FOOTER_BYTES
            }
            _ => self.read_to,
        });
        (&*self.file).write_all(format!("{line}{oldest:020}\n").as_bytes())
    }

    /// Call it with the lock held, when no claim counts. It does nothing while another call reads.
    pub fn empty_if_large(self) -> io::Result<()> {
        if self.read_to > EMPTIED_ABOVE && self.file.try_lock().is_ok() {
            self.file.set_len(0)?;
        }
        Ok(())
    }
}

impl Drop for ClaimsFile {
    fn drop(&mut self) {
        if self.file.unlock().is_ok() {
            *lock(&IDLE) = Some((self.file.clone(), self.identity));
        }
    }
}

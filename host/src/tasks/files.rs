//! The host's own reads and writes of HEARTBEAT.md and STATE.md.

use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use crate::config::UsageError;

#[derive(Clone, Copy)]
pub struct WorkspaceFile {
    pub name: &'static str,
    limit_kib: u64,
}

pub const GOALS: WorkspaceFile = WorkspaceFile {
    name: "HEARTBEAT.md",
    limit_kib: 32,
};
pub const STATE: WorkspaceFile = WorkspaceFile {
    name: "STATE.md",
    limit_kib: 4096,
};

impl WorkspaceFile {
    /// Returns `None` when there is no such file.
    pub fn read(self, workspace: &Path) -> Result<Option<String>> {
        self.read_in(&open(workspace)?)
            .map_err(|error| UsageError(format!("cannot read {}: {error:#}", self.name)).into())
    }

    fn read_in(self, folder: &Dir) -> Result<Option<String>> {
        let metadata = match folder.symlink_metadata(self.name) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        // A link could lead to a hidden file, and this text goes to the model.
        ensure!(
            metadata.is_file(),
            "it must be a plain file, not a link or a folder"
        );
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let (mut bytes, limit) = (Vec::new(), self.limit_kib * 1024);
        folder
            .open_with(self.name, &options)?
            .take(limit + 1)
            .read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 <= limit,
            "it is over the limit of {} KiB",
            self.limit_kib
        );
        let text = String::from_utf8(bytes).context("save it as UTF-8")?;
        ensure!(
            text.contains('\n') || !text.trim_end().contains('\r'),
            "its lines end in a lone CR; save it with LF or CRLF"
        );
        Ok(Some(text))
    }

    /// A crash leaves the old text or the new.
    pub fn write(self, workspace: &Path, text: &str) -> Result<()> {
        let write = || -> Result<()> {
            let folder = open(workspace)?;
            let draft = format!(".{}.hotcell", self.name);
            // A crash may have left a draft behind.
            let _ = folder.remove_file(&draft);
            let mut file =
                folder.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
            if let Ok(metadata) = folder.metadata(self.name) {
                file.set_permissions(metadata.permissions())?;
            }
            file.write_all(text.as_bytes())?;
            file.sync_data()?;
            Ok(folder.rename(&draft, &folder, self.name)?)
        };
        write().with_context(|| format!("cannot write {}", self.name))
    }

    /// Renames an unreadable file, so that its content is not lost.
    pub fn set_aside(self, workspace: &Path) -> Result<()> {
        let folder = open(workspace)?;
        let name = format!("{}.unreadable-{:08x}", self.name, rand::random::<u32>());
        Ok(folder.rename(self.name, &folder, name)?)
    }
}

fn open(workspace: &Path) -> Result<Dir> {
    Dir::open_ambient_dir(workspace, ambient_authority())
        .with_context(|| format!("cannot open {}", workspace.display()))
}

//! Notes which chat or run was written to last, so that `--continue` need not look at them all.
//! The note is only a shortcut: without it, the times of the files decide.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The note starts with its format's version.
const START: &str = "1 ";

/// Kept open by a conversation's writer.
#[derive(Default)]
pub struct LatestNote(Option<File>);

impl LatestNote {
    /// `folder` holds the workspace's conversations.
    pub fn write(&mut self, folder: &Path, id: &str) {
        let mut options = File::options();
        options.write(true).create(true).truncate(false);
        self.0 = self.0.take().or_else(|| options.open(path(folder)).ok());
        let write = |file: &File| file.write_all_at(format!("{START}{id}\n").as_bytes(), 0);
        if self.0.as_ref().is_none_or(|file| write(file).is_err()) {
            // An outdated note would be worse than none.
            let _ = fs::remove_file(path(folder));
            self.0 = None;
        }
    }

    pub fn read(folder: &Path) -> Option<String> {
        let text = fs::read_to_string(path(folder)).ok()?;
        Some(text.strip_prefix(START)?.strip_suffix('\n')?.to_owned())
    }
}

fn path(folder: &Path) -> PathBuf {
    folder.with_file_name("latest")
}

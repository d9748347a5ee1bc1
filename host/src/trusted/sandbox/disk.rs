//! Gets bytes to the disk, and overlaps the waits for it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::mpsc;

use tokio::task::spawn_blocking;

/// A sync on a thread of its own. The disk can serve several with one flush.
#[must_use]
pub struct Syncing(mpsc::Receiver<io::Result<()>>);

impl Syncing {
    pub fn file(file: File) -> Self {
        Self::start(move || file.sync_all())
    }

    pub fn folder(path: &Path) -> Self {
        let path = path.to_owned();
        Self::start(|| File::open(path)?.sync_all())
    }

    fn start(sync: impl FnOnce() -> io::Result<()> + Send + 'static) -> Self {
        let (sender, result) = mpsc::sync_channel(1);
        spawn_blocking(move || sender.send(sync()));
        Self(result)
    }

    pub fn wait(self) -> io::Result<()> {
        self.0.recv().map_err(io::Error::other)?
    }
}

/// Sends a file's bytes on their way, without waiting.
pub fn start_writing(file: &File) {
    let _ = write_back(file, false);
}

/// Waits until the disk has been handed a file's bytes. Its next flush keeps them.
pub fn finish_writing(file: &File) -> io::Result<()> {
    match write_back(file, true) {
        Err(error) if error.kind() == io::ErrorKind::Unsupported => file.sync_data(),
        written => written,
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "rustix does not have this system call")]
fn write_back(file: &File, waits: bool) -> io::Result<()> {
    use libc::{SYNC_FILE_RANGE_WAIT_AFTER, SYNC_FILE_RANGE_WAIT_BEFORE, SYNC_FILE_RANGE_WRITE};
    use std::os::fd::AsRawFd;

    let flags = match waits {
        true => SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER,
        false => SYNC_FILE_RANGE_WRITE,
    };
    // SAFETY: it takes no pointer, and the file is open.
    match unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(target_os = "linux"))]
fn write_back(_: &File, _: bool) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

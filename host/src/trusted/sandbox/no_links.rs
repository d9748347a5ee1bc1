//! File operations on a resolved path that fail if a symlink has since been put anywhere in it.
//! Whatever the sandbox does to a tool's path goes through here, so the path that was judged is
//! the path that is touched.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

#[cfg(target_os = "linux")]
const WALK: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
#[cfg(not(target_os = "linux"))]
const WALK: OFlags = OFlags::DIRECTORY;

/// Never blocks, not even on a FIFO.
pub fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    Ok(open_fd(path, flags | OFlags::NONBLOCK | OFlags::NOCTTY)?.into())
}

fn open_fd(path: &Path, flags: OFlags) -> rustix::io::Result<OwnedFd> {
    let mode = Mode::from_raw_mode(if flags.contains(OFlags::CREATE) {
        0o666
    } else {
        0
    });
    let flags = flags | OFlags::CLOEXEC;
    #[cfg(target_os = "linux")]
    match fs::openat2(fs::CWD, path, flags, mode, fs::ResolveFlags::NO_SYMLINKS) {
        // An old kernel, or a container that filters the call.
        Err(Errno::NOSYS | Errno::PERM) => {}
        opened => return opened,
    }
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => {
            fs::openat(open_fd(parent, WALK)?, name, flags | OFlags::NOFOLLOW, mode)
        }
        _ => fs::open(path, flags, mode),
    }
}

/// True when one system call shows that there is no symlink in the path.
pub fn is_surely_plain(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if let Ok(_) | Err(Errno::NOENT) = fs::openat2(
        fs::CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        fs::ResolveFlags::NO_SYMLINKS,
    ) {
        return true;
    }
    path.parent().is_none()
}

/// Runs a `…at` system call on the path's last name.
pub fn at<T>(
    path: &Path,
    call: impl FnOnce(&OwnedFd, &OsStr) -> rustix::io::Result<T>,
) -> io::Result<T> {
    let folder = open_fd(path.parent().unwrap_or(path), WALK)?;
    Ok(call(&folder, path.file_name().unwrap_or(OsStr::new(".")))?)
}

/// `None` when nothing is there.
pub fn stat(path: &Path) -> io::Result<Option<Stat>> {
    match at(path, |folder, name| {
        fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
    }) {
        Err(error)
            if matches!(
                Errno::from_io_error(&error),
                Some(Errno::NOENT | Errno::NOTDIR)
            ) =>
        {
            Ok(None)
        }
        found => found.map(Some),
    }
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

#[allow(
    clippy::useless_conversion,
    reason = "its type differs between systems"
)]
pub fn mode(stat: &Stat) -> u32 {
    stat.st_mode.into()
}

pub fn is_same_file(one: &Stat, other: &Stat) -> bool {
    (one.st_dev, one.st_ino) == (other.st_dev, other.st_ino)
}

pub fn create(path: &Path) -> io::Result<File> {
    open(path, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    at(path, |folder, name| {
        fs::mkdirat(folder, name, Mode::from_raw_mode(0o777))
    })
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    at(path, |folder, name| {
        fs::unlinkat(folder, name, AtFlags::empty())
    })
}

pub fn remove_folder(path: &Path) -> io::Result<()> {
    at(path, |folder, name| {
        fs::unlinkat(folder, name, AtFlags::REMOVEDIR)
    })
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    at(from, |from, old| {
        Ok(at(to, |to, new| fs::renameat(from, old, to, new)))
    })?
}

/// Fails if anything is at `to`.
pub fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    at(to, |to, new| {
        fs::renameat_with(fs::CWD, from, to, new, fs::RenameFlags::NOREPLACE)
    })
}

pub fn create_link(path: &Path, target: &Path) -> io::Result<()> {
    at(path, |folder, name| fs::symlinkat(target, folder, name))
}

pub fn link_target(path: &Path) -> io::Result<PathBuf> {
    let target = at(path, |folder, name| {
        fs::readlinkat(folder, name, Vec::new())
    })?;
    Ok(OsStr::from_bytes(target.as_bytes()).into())
}

pub fn read_link(path: &Path) -> io::Result<String> {
    let target = link_target(path)?.into_os_string();
    Ok(target.into_string().map_err(|_| Errno::ILSEQ)?)
}

//! Mounts overlays ahead of bubblewrap, which has no way to mark one `volatile`. Without that mark,
//! overlayfs syncs each file that it copies, as it does for every object that rustc hard-links, and
//! syncs the whole file system when it is unmounted.

use std::path::PathBuf;

pub struct VolatileOverlay {
    /// It starts with the lowest.
    pub lower: Vec<PathBuf>,
    pub layer: PathBuf,
    /// No other mount can use it after this one.
    pub work: PathBuf,
    /// Where bubblewrap finds it.
    pub at: PathBuf,
}

#[cfg(not(target_os = "linux"))]
pub fn mount_before<'a>(
    _: &mut std::process::Command,
    _: impl Iterator<Item = &'a VolatileOverlay>,
) -> std::io::Result<()> {
    Err(std::io::ErrorKind::Unsupported.into())
}

/// The command gets namespaces that hold these mounts and are otherwise the user's own. The jail's
/// namespaces lie inside those.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn mount_before<'a>(
    command: &mut std::process::Command,
    overlays: impl Iterator<Item = &'a VolatileOverlay>,
) -> std::io::Result<()> {
    use rustix::fs::{Mode, OFlags};
    use rustix::thread::{UnshareFlags, unshare_unsafe};
    use std::ffi::CString;
    use std::io;
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::process::CommandExt;

    let mut mounts = Vec::new();
    for overlay in overlays {
        let mut options = b"userxattr,volatile".to_vec();
        let keys = std::iter::once(",lowerdir=").chain(std::iter::repeat(":"));
        let upper = [(",upperdir=", &overlay.layer), (",workdir=", &overlay.work)];
        for (key, folder) in keys.zip(overlay.lower.iter().rev()).chain(upper) {
            options.extend(key.as_bytes());
            for byte in folder.as_os_str().as_bytes() {
                options.extend(br"\,:".contains(byte).then_some(b'\\'));
                options.push(*byte);
            }
        }
        // The kernel reads one page, and a path that was cut short could name another folder.
        if options.len() >= 4096 {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let at = CString::new(overlay.at.as_os_str().as_bytes())?;
        mounts.push((at, CString::new(options)?));
    }
    let to_itself = |id: u32| format!("{id} {id} 1");
    let identity = [
        (c"/proc/self/setgroups", "deny".to_owned()),
        (
            c"/proc/self/uid_map",
            to_itself(rustix::process::getuid().as_raw()),
        ),
        (
            c"/proc/self/gid_map",
            to_itself(rustix::process::getgid().as_raw()),
        ),
    ];
    let mount = move || {
        // SAFETY: the child has one thread, and shares no handles by this.
        unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)? };
        for (file, text) in &identity {
            let file = rustix::fs::open(*file, OFlags::WRONLY, Mode::empty())?;
            rustix::io::write(file, text.as_bytes())?;
        }
        for (at, options) in &mounts {
            let (kind, flags) = (c"overlay".as_ptr(), libc::MS_NOSUID | libc::MS_NODEV);
            // SAFETY: each pointer is to a C string that outlives the call.
            if unsafe { libc::mount(kind, at.as_ptr(), kind, flags, options.as_ptr().cast()) } < 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: it makes only system calls, which neither allocate nor lock.
    unsafe { command.pre_exec(mount) };
    Ok(())
}

//! Whether this machine can run the jail's tests.

use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

/// Where the answer is no, the test is named as skipped. CI sets `HOTCELL_SKIP_NOTHING`, and it fails.
pub fn has_jail_and(programs: &[&str]) -> bool {
    static HAS_JAIL: LazyLock<bool> = LazyLock::new(|| {
        let trial =
            "--unshare-all --ro-bind / / --overlay-src /usr/share --tmp-overlay /usr/share true";
        succeeds(Command::new("bwrap").args(trial.split(' ')))
    });
    let is_missing =
        |program: &&str| !succeeds(Command::new("sh").args(["-c", "command -v \"$0\"", program]));
    let missing = match *HAS_JAIL {
        true => programs.iter().copied().find(is_missing),
        false => Some("bubblewrap 0.11 or later, with user namespaces"),
    };
    let Some(missing) = missing else {
        return true;
    };
    let test = std::thread::current();
    let note = format!(
        "skipped {}: it needs {missing}\n",
        test.name().unwrap_or_default()
    );
    assert!(std::env::var_os("HOTCELL_SKIP_NOTHING").is_none(), "{note}");
    // The test harness would hide what `eprint!` wrote.
    std::io::stderr().write_all(note.as_bytes()).unwrap();
    false
}

fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

/// Under root, the process becomes user 1000 of a user namespace. It has no privilege there, and
/// root's files are its own, so the toolchains in root's home stay in reach.
#[cfg(target_os = "linux")]
pub fn drop_root(command: &mut Command) {
    use rustix::fs::{Mode, OFlags};
    use std::os::unix::process::CommandExt;

    let become_user = || {
        // SAFETY: the child has one thread.
        #[allow(unsafe_code)]
        unsafe {
            rustix::thread::unshare_unsafe(rustix::thread::UnshareFlags::NEWUSER)?;
        }
        for (file, text) in [
            (c"/proc/self/setgroups", "deny"),
            (c"/proc/self/uid_map", "1000 0 1"),
            (c"/proc/self/gid_map", "1000 0 1"),
        ] {
            rustix::io::write(
                rustix::fs::open(file, OFlags::WRONLY, Mode::empty())?,
                text.as_bytes(),
            )?;
        }
        Ok(())
    };
    if rustix::process::getuid().is_root() {
        // SAFETY: only system calls, which neither allocate nor lock.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(become_user);
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn drop_root(_: &mut Command) {}

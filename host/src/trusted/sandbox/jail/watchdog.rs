//! Looks at a jail's processes, memory and disk from outside. A user who is not root cannot count
//! on control groups, so the limits are kept by looking often.

use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;

use super::hidden::HiddenWatch;
use crate::trusted::Limits;
use crate::trusted::limits::mib;

/// What a jail must leave free of the disk and of memory, or half of what was free if that is less.
const RESERVE_BYTES: u64 = 1 << 30;
const RESERVE_NAMES: u64 = 50_000;

pub struct Watchdog {
    /// The jail's own `/proc`.
    processes: Option<Dir>,
    hidden: HiddenWatch,
    most_processes: u64,
    memory_mib: u64,
    write_mib: u64,
    layers: PathBuf,
    memory_at_start: HostMemory,
    disk_reserve: (u64, u64),
    /// What would be free if the jail had written nothing.
    free_without_jail: u64,
}

struct HostMemory {
    total: u64,
    available: u64,
    shared: u64,
}

impl Watchdog {
    pub fn new(limits: &Limits, layers: &Path, hidden: HiddenWatch) -> io::Result<Self> {
        let (memory, (bytes, names)) = (HostMemory::now()?, free_at(layers)?);
        Ok(Self {
            processes: None,
            hidden,
            most_processes: limits.command_processes,
            memory_mib: (limits.command_memory_mib).unwrap_or((memory.total / 2) >> 20),
            write_mib: limits.command_write_mib,
            layers: layers.to_owned(),
            memory_at_start: memory,
            disk_reserve: (RESERVE_BYTES.min(bytes / 2), RESERVE_NAMES.min(names / 2)),
            free_without_jail: bytes,
        })
    }

    pub fn watch(&mut self, processes: OwnedFd) {
        self.processes = Some(Dir::from_std_file(processes.into()));
    }

    /// One system call can make a file of any size, sooner than any look could see it.
    pub fn largest_file(&self) -> u64 {
        mib(self.write_mib).min(self.free_without_jail - self.disk_reserve.0 / 2)
    }

    /// `/tmp` is in memory.
    pub fn tmp_bytes(&self) -> u64 {
        mib(self.memory_mib).min(self.memory_at_start.total)
    }

    /// An error says what the jail did, to follow "the command".
    pub fn check(&mut self) -> Result<(), String> {
        if self.hidden.has_found_one() {
            return Err("could see a hidden file".to_owned());
        }
        let (threads, own_memory) = self.count().map_err(cannot_look)?;
        if threads > self.most_processes {
            return Err(format!(
                "passed the limit of {} processes and threads (limits.command_processes)",
                self.most_processes
            ));
        }
        let (now, start) = (
            HostMemory::now().map_err(cannot_look)?,
            &self.memory_at_start,
        );
        // Shared memory and files in /tmp belong to no process, so all that is new is put down to the jail.
        if own_memory + now.shared.saturating_sub(start.shared) > mib(self.memory_mib) {
            return Err(format!(
                "passed the limit of {} MiB of memory (limits.command_memory_mib)",
                self.memory_mib
            ));
        }
        if now.available < (RESERVE_BYTES / 2).min(start.available / 4) {
            return Err("was about to use up the machine's memory".to_owned());
        }
        self.disk()
    }

    pub fn disk(&mut self) -> Result<(), String> {
        let (bytes, names) = free_at(&self.layers).map_err(cannot_look)?;
        if bytes < self.disk_reserve.0 || names < self.disk_reserve.1 {
            return Err("was about to fill the disk".to_owned());
        }
        // Other programs write too, so the layers are weighed before the jail is blamed.
        if self.free_without_jail.saturating_sub(bytes) >= mib(self.write_mib) {
            let found = walkdir::WalkDir::new(&self.layers).into_iter().flatten();
            let sizes = found.filter_map(|entry| Some(entry.metadata().ok()?.blocks() * 512));
            let written: u64 = sizes.sum();
            if written >= mib(self.write_mib) {
                return Err(wrote_too_much(self.write_mib));
            }
            self.free_without_jail = bytes + written;
        }
        Ok(())
    }

    /// The jail's threads, and the bytes that its processes have to themselves.
    fn count(&self) -> io::Result<(u64, u64)> {
        let processes = self.processes.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let (mut threads, mut kib) = (0, 0);
        for entry in processes.entries()?.flatten() {
            let name = PathBuf::from(entry.file_name());
            if threads <= self.most_processes
                && name.to_str().is_some_and(|id| id.parse::<u32>().is_ok())
                && let Ok(status) = processes.read(name.join("status"))
            {
                let status = String::from_utf8_lossy(&status);
                threads += figure(&status, "Threads:");
                kib += figure(&status, "RssAnon:") + figure(&status, "VmSwap:");
            }
        }
        Ok((threads, kib << 10))
    }
}

impl HostMemory {
    fn now() -> io::Result<Self> {
        let report = fs::read_to_string("/proc/meminfo")?;
        Ok(Self {
            total: figure(&report, "MemTotal:") << 10,
            available: figure(&report, "MemAvailable:") << 10,
            shared: figure(&report, "Shmem:") << 10,
        })
    }
}

pub fn wrote_too_much(limit_mib: u64) -> String {
    format!("passed the limit of {limit_mib} MiB written (limits.command_write_mib)")
}

fn cannot_look(error: io::Error) -> String {
    format!("could not be watched ({error})")
}

/// Free bytes and free inodes.
fn free_at(folder: &Path) -> io::Result<(u64, u64)> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok((disk.f_bavail.saturating_mul(disk.f_frsize), disk.f_favail))
}

fn figure(report: &str, label: &str) -> u64 {
    let line = report.lines().find_map(|line| line.strip_prefix(label));
    let figure = line.and_then(|line| line.split_whitespace().next()?.parse().ok());
    figure.unwrap_or(0)
}
